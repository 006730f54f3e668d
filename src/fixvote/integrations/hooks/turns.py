"""What is remembered of an agent's session in one project, from one call of a hook to the next."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from fixvote.support.storage import cache_folder, write_atomically

_VERSION = 1
_DAYS_KEPT = 7


@dataclass
class Turn:
    since: str = ""  # the commit that holds the files as the turn began; empty if none was noted
    content: str = ""  # of those files
    history: dict[str, Any] = field(default_factory=dict)  # where it stood then
    began: float = 0
    is_open: bool = False  # no stop has let the agent go yet
    judged: str = ""  # the content that the last verdict was for
    notice: str = ""  # that verdict for the user, until it is shown
    blocked_for: list[str] = field(default_factory=list)  # a digest of each finding
    blocks: int = 0
    blocked_by: str = ""  # the file of hooks that made the last block
    blocked_at: float = 0

    def begin(self, since: str, content: str, history: dict[str, Any]) -> None:
        self.history = history
        self.since, self.content, self.began, self.is_open = since, content, time.time(), True
        self.judged = content
        self.forget_findings()

    def forget_findings(self) -> None:
        """They are mended or left behind, so one that comes back is new."""
        self.notice, self.blocked_for, self.blocks = "", [], 0


@contextmanager
def remembered_turn(root: Path, session: str, seconds: float) -> Iterator[tuple[Turn, Path]]:
    """The turn, which is saved afterwards, and the folder for its git objects.

    An agent that reads two files of hooks runs fixvote twice at once, so the second waits up to `seconds`.
    """
    folder = cache_folder("turns", f"v{_VERSION}", digest(f"{root}\0{session}"))
    with FileLock(folder / "lock", timeout=seconds):
        file = folder / "turn.json"
        try:
            turn = Turn(**json.loads(file.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            turn = Turn()
            _forget_old(folder.parent)
        try:
            yield turn, folder / "objects"
        finally:
            write_atomically(file, json.dumps(asdict(turn)).encode())


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


def _forget_old(sessions: Path) -> None:
    for entry in os.scandir(sessions):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - _DAYS_KEPT * 86_400:
                shutil.rmtree(entry)
