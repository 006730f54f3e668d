"""The tests, type checkers and linters that can fail a command, in the scripts and Makefiles that it runs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from fixvote.runners.adapters.javascript.base import package_scripts
from fixvote.runners.commands.purposes import checker_in, only_moves_files, purpose_of
from fixvote.runners.commands.scripts import scripts_of
from fixvote.runners.commands.steps import Step, steps_of
from fixvote.sandbox.folders import read_start

_MOST_NESTED = 6
_SUCCEEDS = ("true", ":", "exit 0")
_HANDS_ON_A_FAILURE = re.compile(r"\$\?|\bexit [1-9$]|\|\| *(?:false|exit *(?:$|[;)]))")


def checkers_of(command: str, folder: Path) -> Counter[str]:
    """How often each runs. A step that is not understood may be one too, and counts under the empty name."""
    found: Counter[str] = Counter()
    for text, where in (step[:2] for step in _steps(command, folder, 0) if step[2]):
        if name := checker_in(text):
            found[name] += 1
        elif purpose_of(text, where, "") in ("build", "unknown") and not _does_nothing(text):
            found[""] += 1
    return found


def steps_that_test(command: str, folder: Path) -> dict[str, bool]:
    """Whether each can fail the command. With no known test tool, a step of unknown purpose may test."""
    steps = [(*step, purpose_of(step[0], step[1], "")) for step in _steps(command, folder, 0)]
    wanted = "test" if any(purpose == "test" for *_, purpose in steps) else "unknown"
    found: dict[str, bool] = {}
    for text, _, decides, purpose in steps:
        if purpose == wanted and not _does_nothing(text):
            found[text] = decides or found.get(text, False)
    return found


def _does_nothing(text: str) -> bool:
    return only_moves_files(text) or text in _SUCCEEDS


def _steps(command: str, folder: Path, nesting: int) -> Iterator[tuple[str, Path, bool]]:
    """Each with its folder, and whether its failure is that of the command."""
    steps = steps_of(command, folder) if nesting < _MOST_NESTED else []
    for index, step in enumerate(steps):
        decides, scripts = not _is_ignored(command, steps[index:]), list(_scripts(step))
        for script in scripts:
            yield from ((text, where, decides and its) for text, where, its in _steps(*script, nesting + 1))
        if not scripts:
            yield command[step.start : step.end], step.folder, decides


def _is_ignored(command: str, steps: Sequence[Step]) -> bool:
    """Whether the command goes on from a failure of the first of these steps, and forgets it."""
    is_kept = bool(_HANDS_ON_A_FAILURE.search(command, steps[0].end))
    for step, following in pairwise(steps):
        gap = command[step.end : following.start]
        if step.depth > steps[0].depth and following.depth > steps[0].depth:
            continue  # a group that the failure keeps from running
        if "||" in gap:
            return not is_kept or command[following.start : following.end] in _SUCCEEDS
        if step is steps[0] and "|" in gap and "pipefail" not in command:
            return not is_kept
        if "&&" not in gap and re.search(r"[;\n]", gap):
            return not (is_kept or re.search(r"\bset -\w*e", command))
    return False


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
