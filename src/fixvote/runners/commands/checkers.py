"""The type checkers and linters that can fail a command, in the scripts and Makefiles that it runs."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from fixvote.runners.adapters.javascript.base import package_scripts
from fixvote.runners.commands.purposes import checker_in, only_moves_files, purpose_of
from fixvote.runners.commands.scripts import scripts_of
from fixvote.runners.commands.steps import Step, steps_of
from fixvote.sandbox.folders import read_start

_MOST_NESTED = 6


def checkers_of(command: str, folder: Path) -> Counter[str]:
    """How often each runs. A step that is not understood may be one too, and counts under the empty name."""
    found: Counter[str] = Counter()
    for text, where in _deciding_steps(command, folder, 0):
        if name := checker_in(text):
            found[name] += 1
        elif purpose_of(text, where, "") in ("build", "unknown") and not _does_nothing(text):
            found[""] += 1
    return found


def _does_nothing(text: str) -> bool:
    return only_moves_files(text) or text in ("true", ":", "exit 0")


def _deciding_steps(command: str, folder: Path, nesting: int) -> Iterator[tuple[str, Path]]:
    for step in steps_of(command, folder) if nesting < _MOST_NESTED else ():
        if re.match(r"[\s)]*\|\| *+(?!exit [1-9])", command[step.end :]):  # its failure is ignored
            continue
        inner = list(_scripts(step))
        for text, where in inner:
            yield from _deciding_steps(text, where, nesting + 1)
        if not inner:
            yield command[step.start : step.end], step.folder


def _scripts(step: Step) -> Iterator[tuple[str, Path]]:
    """What the step stands for, if it only starts other commands."""
    for script in scripts_of(step):
        hooks = (package_scripts(script.folder).get(script.hook(when)) for when in ("pre", "post"))
        yield from ((text, script.folder) for text in (script.text, *hooks) if text)
    if step.words[0] == "make":
        rules = re.findall(
            r"(?m)^([\w. -]+):(?!=)(.*)((?:\n\t.*)*)", read_start(str(step.folder / "Makefile"))
        )
        for _, needs, recipe in (rule for rule in rules if set(rule[0].split()) & set(step.words[1:])):
            lines = [f"make {needs}", *(line.strip("\t@") for line in recipe.split("\n"))]
            yield from ((line, step.folder) for line in lines if line.strip() != "make" and line[:1] != "-")
    elif name := next((word for word in step.words[:2] if word.endswith(".sh")), None):
        yield from ((line, step.folder) for line in read_start(str(step.folder / name)).splitlines())
