"""Tools that name an environment after the project's path, and so would make a new one for the copy.

Each is asked in the user's folder where the environment is, and a variable then leads it there.
"""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.runners.adapters.arguments import unquoted
from fixvote.runners.commands.calls import find_calls
from fixvote.runners.commands.steps import steps_of
from fixvote.runners.environment import without_keys
from fixvote.sandbox.folders import is_environment
from fixvote.sandbox.policy import Access
from fixvote.sandbox.ways import output_of


@dataclass(frozen=True)
class _Manager:
    question: str
    sign: str = ""  # a file that shows a project to use it
    overruling: str = ""  # a variable that would make it ignore VIRTUAL_ENV
    reinstalls: bool = False  # it installs the project again when it is run from another path


_MANAGERS = {
    "poetry": _Manager("env info --path", "poetry.lock", "CONDA_DEFAULT_ENV"),
    "pipenv": _Manager("--venv", "Pipfile", "PIPENV_IGNORE_VIRTUALENVS"),
    "hatch": _Manager("env find", reinstalls=True),
}


def managed_environment(commands: Sequence[str], cwd: Path, *, contained: bool) -> dict[str, str]:
    """The variables to add, if a command uses such a tool. Raises BadInput if the tool cannot be led."""
    for name, tool, folder in (each for command in commands for each in _uses(command, cwd)):
        manager = _MANAGERS[name]
        found = output_of([*tool, *manager.question.split()], folder, without_keys(), Access(contained))
        if not (found and is_environment(found)):
            continue
        if manager.reinstalls:
            example = shlex.quote(shlex.join([f"{found}/bin/python", "-m", "pytest"]))
            raise BadInput(
                f"{name} would install the scratch copy into an environment; "
                f"run the tests with your environment's own Python, as in --test {example}"
            )
        cleared = {manager.overruling: ""} if manager.overruling in os.environ else {}
        return {"VIRTUAL_ENV": found, **cleared}
    return {}


def _uses(command: str, cwd: Path) -> Iterator[tuple[str, list[str], Path]]:
    """Each tool's name, the words that start it, and where it runs."""
    for step in steps_of(command, cwd):
        words = [os.path.expandvars(os.path.expanduser(unquoted(word))) for word in step.words]  # noqa: PTH111
        start = next((at for at, word in enumerate(words) if Path(word).name in _MANAGERS), len(words))
        if end := next((at for at in range(start, len(words)) if words[at] in ("run", "test")), None):
            # The tool's own options stay, since they can choose the project.
            first = start - 2 if start > 1 and words[start - 1] == "-m" else start
            yield Path(words[start]).name, words[first:end], step.folder
    if not find_calls(command, cwd):  # make or a script may start the tool
        yield from ((name, [name], cwd) for name, its in _MANAGERS.items() if (cwd / its.sign).is_file())
