"""Putting the plugin beside a copy of the project, and telling it what the next run is to do.

Every Python that a command starts loads it, so it also works under tox, make or a script.
"""

import os
import shutil
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.runners.request import Record, Selection
from fixvote.sandbox.folders import remove
from fixvote.sandbox.scratch import Scratch


def plugin_folder(scratch: Scratch) -> str:
    return f"{scratch.folder}/plugin"


class Plugin:
    def __init__(self, scratch: Scratch, earlier: Scratch | None) -> None:
        """`earlier` is another copy of the project, whose bytecode can be read."""
        self._folder, self._tops = plugin_folder(scratch), (scratch.cwd, scratch.copy)
        self.records = scratch.exchange / "records"
        self.invitation = scratch.exchange / "warm.txt"  # it makes the command a warm server
        self._places = {
            "root": str(scratch.root),
            "copy": str(scratch.copy),
            "records": str(self.records),
            "invitation": str(self.invitation),
            "bytecode": str(scratch.bytecode),
            "own": [f"{folder}/" for folder in scratch.policy.own],
            "earlier_copy": earlier and (str(earlier.bytecode), str(earlier.copy)),
            "sources": [os.path.normpath(top / name) for top in self._tops for name in ("src", "lib", ".")],
        }
        shutil.copytree(
            Path(__file__).with_name("plugin"), self._folder, ignore=shutil.ignore_patterns("__*")
        )

    def ask_for(
        self, without: Collection[str], tests: Selection, record: Record | None, *, dump: bool
    ) -> None:
        """It reads a file, as tox passes on few variables. With `dump`, a stopped run records its stack."""
        settings = {
            **self._places,
            **vars(tests),
            "without": [*without, *tests.without],
            "files": list(tests.files),
            "without_files": list(tests.without_files),
            "record": record and {"kind": type(record).__name__.lower(), **asdict(record)},
            "dump": dump,
        }
        remove(self.records)
        remove(Path(f"{self.records}.enough"))
        _replace(Path(self._folder, "settings.txt"), ascii(settings))

    def enter_new_environments(self) -> None:
        """Load it in the environments that tox or nox made in the copy, whatever their PYTHONPATH."""
        line = f"import sys; sys.path.append({self._folder!a}); import fixvote_plugin\n"
        for top in set(self._tops):
            for packages in top.glob(".[tn]ox/*/lib/*/site-packages"):
                if packages.resolve() == packages and not packages.parts[-4].startswith("."):
                    _replace(packages / "fixvote_plugin.pth", line)


def _replace(path: Path, text: str) -> None:
    """Write without following a link that a test may have left."""
    if path.parent.resolve() != path.parent:
        raise BadInput(f"a test replaced {path.parent}, which fixvote needs")
    path.unlink(missing_ok=True)
    path.write_text(text)
