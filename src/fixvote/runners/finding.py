"""Finding a project's test command from its own files.

The files only choose among the tools' usual commands. None of them can supply a command of its own.
"""

import shlex
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.runners.adapters.place import Command, Place
from fixvote.runners.adapters.registry import RUNNERS
from fixvote.runners.commands.calls import find_calls
from fixvote.runners.environment import without_keys
from fixvote.sandbox.policy import Access
from fixvote.sandbox.ways import output_of
from fixvote.support.overlay import ON_DISK, Overlay

_FINDERS = list(dict.fromkeys(runner.find for runner in RUNNERS))
_GUESSERS = list(dict.fromkeys(runner.guess for runner in RUNNERS))
_IN_TURN = (_FINDERS, *([guess] for guess in _GUESSERS))


def find_command(cwd: Path, root: Path, *, contained: bool = True, before: Overlay = ON_DISK) -> Command:
    """The command of the nearest project at or above `cwd`. Raises BadInput if it has several, or none.

    A change cannot choose what judges it, so the files from `before` it decide, if they have a command.
    """

    def ask(argv: Sequence[str], folder: Path) -> str | None:
        return output_of(argv, folder, without_keys(), Access(contained))

    folders = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(root)]
    for files, finders in product((before, ON_DISK) if before.files else (ON_DISK,), _IN_TURN):
        for place in (Place(folder, root, ask, files) for folder in folders):
            found = [command for find in finders for command in find(place)]
            if len(found) > 1:
                choices = " or ".join(f"--test {shlex.quote(command.text)}" for command in found)
                where = "" if place.folder == cwd else f", from {place.folder}"
                raise BadInput(f"this project has several test commands; pass {choices}{where}")
            if found:
                return found[0]
    inner = (Place(folder, root, ask, before) for folder in sorted(cwd.glob("[!.]*/")))
    below = [place.folder.name for place in inner if any(any(find(place)) for find in _FINDERS)]
    inside = f"run fixvote in {' or '.join(below[:5])}, " if below else ""
    raise BadInput(
        f"found no test command in {cwd}; {inside}give a failing command with --test, "
        "or name a function (path::name or path:LINE)"
    )


def is_only_a_runner(command: str) -> bool:
    """Whether the command does nothing but run tests: it has no other step, and its tool builds nothing."""
    return any(call.runner.only_runs_tests and call.is_alone for call in find_calls(command, Path()))


def is_python(command: str) -> bool:
    """Whether one of its steps is a tool that the plugin follows."""
    return any(call.runner.has_plugin for call in find_calls(command, Path()))
