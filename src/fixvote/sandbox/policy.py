"""What a run may touch, and what it was refused.

A run reads what the user can. It writes only to its own folders, reaches only what it started itself, and
signals only its own processes. The user may grant more.
"""

import json
import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fixvote.errors import BadInput

Way = Literal["landlock", "bubblewrap", "plain bubblewrap", "seatbelt", "none"]
Kind = Literal["write", "net", "other"]

# Writing to these changes no file.
GPU_DEVICES = ("nvidia*", "dri", "kfd")
DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", *GPU_DEVICES)
_MOST_LOG_BYTES = 1_000_000
_MOST_NAMED = 5


@dataclass(frozen=True)
class Access:
    """What the user's settings allow."""

    contained: bool = True
    write: Sequence[str] = ()  # real paths
    net: Sequence[str] = ()  # each HOST:PORT, HOST or the path of a socket
    do_without: Sequence[str] = ()  # addresses and paths that stay refused, and that the tests do not need

    @property
    def is_granted(self) -> bool:
        """Whether a run can change something real."""
        return bool(self.write or self.net) or not self.contained


@dataclass(frozen=True)
class Policy:
    """How one run is contained."""

    way: Way
    own: Sequence[str] = ()  # the folders that exist for this run
    stand_ins: Sequence[str] = ()  # those of them that link to the user's files: see `stand_in.py`
    write: Sequence[str] = ()
    net: Sequence[str] = ()
    log: str = os.devnull  # where refusals are noted

    @property
    def writable(self) -> tuple[str, ...]:
        return (*self.own, *self.write)


def is_watched(way: Way) -> bool:
    """Whether the supervisor is asked about a run's calls, and so knows what was refused."""
    return way in ("landlock", "bubblewrap")


@dataclass(frozen=True, order=True)
class Refusal:
    kind: Kind
    target: str  # what the user would have to grant; empty if that is unknown, or cannot be granted
    attempt: str = field(compare=False)  # it follows "tried to"

    @property
    def flag(self) -> str:
        return f"--allow-{self.kind} {shlex.quote(self.target)}" if self.target else "--no-sandbox"


@dataclass(frozen=True)
class Logged:
    refusal: Refusal
    process: int  # as the run itself numbers it
    progress: int  # the size that the run's records had, which tells what test was running


def log_refusal(log: str, entry: Logged) -> None:
    refusal = entry.refusal
    with suppress(OSError), open(log, "a") as file:
        if file.tell() < _MOST_LOG_BYTES:
            file.write(
                json.dumps([refusal.kind, refusal.target, refusal.attempt, entry.process, entry.progress])
            )
            file.write("\n")


def read_refusals(log: str) -> list[Logged]:
    lines = Path(log).read_text().split("\n")[:-1] if os.path.isfile(log) else []
    return [Logged(Refusal(*row[:3]), *row[3:]) for row in map(json.loads, lines)]


def attempts(refusals: Iterable[Refusal]) -> str:
    return " and to ".join(refusal.attempt for refusal in sorted(set(refusals))[:_MOST_NAMED])


def flags(refusals: Iterable[Refusal]) -> str:
    return " ".join(dict.fromkeys(refusal.flag for refusal in sorted(set(refusals))[:_MOST_NAMED]))


class NoSandbox(BadInput):
    reason = "no_sandbox"


class NeedsAccess(BadInput):
    reason = "needs_access"

    def __init__(self, refusals: Iterable[Refusal], who: str = "the tests") -> None:
        self.refusals = sorted(set(refusals))[:_MOST_NAMED]
        self.seen = f"{who} tried to {attempts(self.refusals)}, which the sandbox refuses"
        spared = " ".join(f"--do-without {shlex.quote(each.target)}" for each in self.refusals if each.target)
        super().__init__(
            f"{self.seen}; {spared and f'if they can do without that, say so with {spared}; '}"
            f"to allow it, also to the changed code that fixvote tries, pass {flags(self.refusals)}"
        )
