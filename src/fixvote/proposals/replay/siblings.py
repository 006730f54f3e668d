"""The other copies of the mistake that a patch mends: whole functions, and single lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from fixvote.proposals.replay.carrying import Carrier
from fixvote.proposals.replay.likeness import Place, has_variables, line_edits, words_in
from fixvote.source.edits import Edit, edits_between, line_at, replacing
from fixvote.source.files import SourceFile, decode_source
from fixvote.source.imports import is_import
from fixvote.source.indentation import indent_at
from fixvote.source.languages import language_named, language_of
from fixvote.source.patch import Change
from fixvote.source.snapshot import Snapshot, code_after, lies_in
from fixvote.source.sources import shared_folders
from fixvote.source.splice import splice
from fixvote.source.targets import Target

# How many words and operators a copy shares with the mended code.
_IN_OLD_CODE = 6  # and as many again for each further name that differs
_WHOLE_LINE = 4  # if no name differs
_IN_NEW_CODE = 3  # and one more for each name that differs; the user may well have pasted the line
_MOST_OLD_COPIES = 5  # what the project does more often than this is its habit, and no mistake
_MOST_FILES = 300  # the nearest ones

Lines = frozenset[tuple[str, int]]  # each a path from the root, and a number


@dataclass(frozen=True)
class Copy:
    target: Target  # a function, or one line under its function's name
    edits: tuple[Edit, ...]

    def clashes_with(self, edits: Sequence[Edit]) -> bool:
        return any(
            own.file.path == other.file.path and own.start <= other.end and other.start <= own.end
            for own in self.edits
            for other in edits
        )


@lru_cache(maxsize=64)  # a result asks several times
def siblings_of(
    changes: tuple[Change, ...], project: Snapshot, written: Lines = frozenset()
) -> tuple[Copy, ...]:
    """Those in the patched files, and in the project's other source files. `written` lines are the user's."""
    edits = [edit for change in changes for edit in edits_in(change, project)]
    at_edits = {edit: project.target_at(edit.file, edit.lines[0]) for edit in edits}
    additions = [edit for edit, target in at_edits.items() if not lies_in(edit, target)]
    # A helper or a field goes into the target's class, where others cannot count on it.
    has_members = any(not is_import(e.text.strip(), language_named(e.file.language)) for e in additions)
    found: list[Copy] = []
    for target in dict.fromkeys(target for edit, target in at_edits.items() if edit not in additions):
        code = code_after(target, edits)
        files = [target.file, *_other_files(target, code, project, written)]
        for copy in (
            *_functions(target, code, files, project),
            *_lines(target, code, files, project, written),
        ):
            file, own = copy.target.file, copy.target.function
            is_cut_off = has_members and (file, own.owner) != (target.file, target.function.owner)
            is_taken = copy.clashes_with(edits) or any(copy.target.overlaps(other.target) for other in found)
            is_test = project.paths and not project.may_change(file, own.start, own.end)
            found += [] if is_cut_off or is_taken or is_test else [copy]
    return tuple(found)


def edits_in(change: Change, project: Snapshot) -> Iterator[Edit]:
    """A line that is added at the end of a function, or removed there, is given as an edit within it."""
    file = decode_source(change.before, change.path)
    for edit in edits_between(file, decode_source(change.after, change.path).text):
        lines = edit.text or file.text[edit.start : edit.end]
        end = re.search(r"\r?\n\Z", file.text[max(edit.start - 2, 0) : edit.start])
        if end and lines.endswith(end[0]) and not (edit.text and edit.end > edit.start):
            above = project.target_at(file, edit.lines[0] - 1).function
            if re.match(rf"{indent_at(file.text, above.start)}[ \t]", lines):
                text, back = edit.text and end[0] + edit.text.removesuffix(end[0]), len(end[0])
                edit = Edit(file, edit.start - back, edit.end - back, text)
        yield edit


def _other_files(target: Target, code: str, project: Snapshot, written: Lines) -> Iterator[SourceFile]:
    """Those that have every name which the fix takes from its own file."""
    language, edited = language_named(target.file.language), {path for path, _ in written}
    old, new = (re.findall(r"(?<![\w.])[^\W\d]\w*", text) for text in (target.function.code, code))
    needed = {name for name in new if new.count(name) > old.count(name)}
    needed -= {*language.builtins, *language.keywords.split()}
    needed &= {name for name in needed if name not in old or not name.islower()}
    paths = [path for path in project.paths if language_of(path) == target.file.language]
    paths.sort(key=lambda path: (path not in edited, -shared_folders(path, project.path_of(target))))
    for path in paths[:_MOST_FILES]:
        file = project.saved(path)
        if file and file.path != target.file.path and all(name in file.text for name in needed):
            yield from [file] if needed <= words_in(file.text) and not project.is_test_file(path) else ()


def _functions(target: Target, code: str, files: Sequence[SourceFile], project: Snapshot) -> Iterator[Copy]:
    """Reading a file as functions is slow, so another file must at least mention the function's name."""
    if not target.function.is_statement:
        carrier = Carrier(target.function.code, code, target.file.language)
        for file in (file for file in files if target.function.bare_name in file.text):
            for other in (Target(file, function) for function in project.functions(file)):
                if not other.overlaps(target) and (fixed := carrier.carry(other.function.code)):
                    yield Copy(other, splice(other, fixed))


def _lines(
    target: Target, code: str, files: Sequence[SourceFile], project: Snapshot, written: Lines
) -> Iterator[Copy]:
    for change in line_edits(target.function.code, code, target.file.language):
        old, new = list[Copy](), list[Copy]()
        for file, place in ((f, place) for f in files for place in change.places_in(f.text, f.language)):
            if place.same - place.renamed >= _IN_NEW_CODE:
                edit = replacing(file, place.edit.start, place.edit.end, place.edit.text)
                line = line_at(file, place.edit.start)
                is_new = bool(written) and (project.path_of(file), line) in written
                if (is_new or _is_close(place)) and (copy := _at(edit, line, place, target, project)):
                    (new if is_new else old).append(copy)
        yield from new
        yield from old if len(old) <= 1 + _MOST_OLD_COPIES else ()  # one is the mended place itself


def _is_close(place: Place) -> bool:
    is_same_line = place.is_whole and not place.renamed
    return place.same >= (_WHOLE_LINE if is_same_line else _IN_OLD_CODE * max(1, place.renamed))


def _at(edit: Edit, line: int, place: Place, origin: Target, project: Snapshot) -> Copy | None:
    file, around = edit.file, project.target_at(edit.file, line).function
    if not has_variables(place, origin.function.code, around.code):
        return None
    start = file.text.rfind("\n", 0, edit.start) + 1
    text = file.text[start:].partition("\n")[0]
    at_line = replace(around, start_line=line, end_line=line, code=text, start=start, end=start + len(text))
    return Copy(Target(file, at_line), (edit,))
