"""Finding functions by the names that other code uses, where no trace shows what runs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from fixvote.locating.project import Project
from fixvote.source.sources import is_named_in
from fixvote.source.targets import Target

_NAME = re.compile(r"[A-Za-z_]\w*")
_CALL = re.compile(r"\b(\w++)\s*+(?:<[\w, ]*+>)?\(")
_REFUSES_CALL = re.compile(r"TypeError: ([\w.<>]++)\(\) (?:got|takes|missing) ")
_LACKS_FIELD = re.compile(r"AttributeError: '(\w++)' object has no attribute")
_FILES_SEARCHED = 200
_CALL_DEPTH = 3


def names_in(code: str) -> set[str]:
    return set(_NAME.findall(code))


def follow_names(project: Project, code: str, also_called: Sequence[Target] = ()) -> dict[Target, int]:
    """The functions that `code` names at depth 0, those that they call at depth 1, and so on."""
    depths: dict[Target, int] = {}
    for depth in range(_CALL_DEPTH):
        names = set(_CALL.findall(code)) if depth else names_in(code)
        reached = [*_nearest_named(project, names, code, list(depths)), *(() if depth else also_called)]
        depths |= dict.fromkeys(reached, depth)
        code = "\n".join(target.function.code for target in reached)
    return depths


def _nearest_named(project: Project, names: set[str], code: str, known: Sequence[Target]) -> list[Target]:
    """Of the functions that share a name, the code is taken to mean those nearest to it."""
    mentioned, known_files, skipped = names_in(code), {target.file.path for target in known}, set(known)
    pattern = re.compile(rf"\b(?:{'|'.join(sorted(names)) or '(?!)'})\b")
    paths = [path for path, text in project.texts.items() if pattern.search(text)]
    paths.sort(key=lambda path: PurePosixPath(path).stem not in mentioned)
    nearness: dict[str, dict[Target, int]] = defaultdict(dict)
    for path in paths[:_FILES_SEARCHED]:
        for target in project.functions(path):
            name, owner = target.function.bare_name, target.function.owner.rpartition(".")[2]
            if name in names and target not in skipped:
                is_at_hand = owner in mentioned or target.file.path in known_files
                nearness[name][target] = project.closeness_to_test(path) + 4 * is_at_hand
    nearest = []
    for namesakes in nearness.values():
        best = max(namesakes.values())
        nearest += [target for target, value in namesakes.items() if value == best]
    return nearest


def files_named_in(project: Project, text: str) -> list[str]:
    """The files whose module name is in the text, as in an import or in a command that runs the file."""
    nearest_first = sorted(project.paths, key=lambda path: (-project.closeness_to_test(path), path))
    return [path for path in nearest_first if is_named_in(path, text)][:_FILES_SEARCHED]


def blamed(project: Project, output: str) -> list[Target]:
    """What a Python failure points at: a function that refuses its arguments, or that left a field unset."""
    names = [name.replace(".<locals>", "") for name in _REFUSES_CALL.findall(output)]
    names += [f"{owner}.__init__" for owner in _LACKS_FIELD.findall(output)]
    return [
        target
        for name in dict.fromkeys(names)
        for path, text in project.texts.items()
        if all(part in text for part in name.split("."))
        for target in project.functions(path)
        if target.function.name == name
    ]
