"""Calling a helper that the user has just extracted, where its code was only removed."""

import re
from collections.abc import Iterator, Mapping
from itertools import zip_longest

from fixvote.proposals.remedies.remedy import Remedy
from fixvote.source.edits import Edit, lines_of
from fixvote.source.files import SourceFile
from fixvote.source.functions import Function
from fixvote.source.languages import language_named
from fixvote.source.matching import diff
from fixvote.source.reworking import body_of, has_moved_into, parameters_of, reworked, tokens_of
from fixvote.source.snapshot import Snapshot

_ASSIGNS = re.compile(r"(?m)^\s*((?:(?:let|const|var) )?[\w.$]+ :?= )")


def called_helpers(project: Snapshot, earlier: Mapping[str, SourceFile]) -> Iterator[Remedy]:
    files = [(old, now) for path, old in earlier.items() if (now := project.read(path))]
    gaps = [gap for pair in files for gap in _gaps(*pair)]
    for helper in (function for pair in files for was, function in reworked(*pair) if not was):
        choices = [
            [
                Edit(gap.file, gap.start, gap.start, line)
                for line in _calls(helper, gap.text, gap.file.language)
            ]
            for gap in gaps
            if helper.bare_name in gap.file.text and has_moved_into(helper, gap.text, gap.file.language)
        ]
        for edits in zip_longest(*choices):
            chosen = tuple(edit or own[0] for edit, own in zip(edits, choices, strict=True))
            yield Remedy(f"Call {helper.bare_name} where its code was removed", chosen)


def _gaps(old: SourceFile, now: SourceFile) -> Iterator[Edit]:
    """Edits that would put back what was removed. A diff of whole files would match it with the helper."""
    old_lines, lines = lines_of(old.text), lines_of(now.text)
    for was, function in reworked(old, now):
        before = old_lines[was.start_line - 1 : was.end_line] if was else []
        first = function.start_line - 1
        for gone, come in diff(before, after := lines[first : function.end_line]):
            if gone and not "".join(after[come.start : come.stop]).strip():
                place = sum(map(len, lines[: first + come.start]))
                yield Edit(now, place, place, "".join(before[gone.start : gone.stop]).lstrip("\r\n"))


def _calls(helper: Function, removed: str, language: str) -> Iterator[str]:
    """The lines that could stand for the removed code, likeliest first."""
    body, tokens = body_of(helper, language), tokens_of(removed, language)
    # Where the helper has a parameter, the removed code has the argument.
    stood = {
        body[own.start]: "".join(tokens[other.start : other.stop])
        for own, other in reversed(diff(body, tokens))
        if len(own) == 1 and other
    }
    needed = (
        p.name
        for p in parameters_of(helper, language)
        if p.name in stood or p.name in tokens or not p.default
    )
    receiver = language_named(language).dialect.own if helper.owner else ""
    call = f"{receiver}{helper.bare_name}({', '.join(stood.get(name, name) for name in needed)})"
    call = f"await {call}" if "await" in tokens else call
    code = removed.rstrip()
    heads = ["return "] * ("return" in tokens) + _ASSIGNS.findall(code)[::-1] if "return" in body else []
    margin, end = code[: len(code) - len(code.lstrip())], ";" * (";" in tokens[-2:])
    newline = "\r\n" if "\r\n" in removed else "\n"
    return (f"{margin}{head}{call}{end}{newline}" for head in dict.fromkeys([*heads, ""]))
