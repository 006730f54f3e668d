"""The form that the embedded model was taught: code, a commit message, and only the lines that change.

An edit is a diff with no headers or numbers. A line with "-" or " " stands for the next line of the code that
reads the same, and a line with "+" goes in after it.
"""

from collections.abc import Sequence

from fixvote.source.matching import diff


def edit_between(buggy: str, fixed: str) -> list[str]:
    """It quotes a line that stays only where its place would otherwise be mistaken."""
    old, new = buggy.split("\n"), fixed.split("\n")
    edit, done = [], 0
    for gone, come in diff(old, new):
        # New lines that replace none hang on the line above them.
        first = gone.start - (not gone and gone.start > done)
        while first > done and _find(old, old[first], done) != first:
            first -= 1
        edit += [f" {line}" for line in old[first : gone.start]]
        edit += [*(f"-{old[number]}" for number in gone), *(f"+{new[number]}" for number in come)]
        done = gone.stop
    return edit


def with_edit(code: str, edit: Sequence[str]) -> str | None:
    """None if the edit quotes a line that the code does not have."""
    old, new, done = code.split("\n"), list[str](), 0
    for line in edit:
        mark, text = line[:1], line[1:]
        if mark == "+":
            new.append(text)
        elif mark in ("-", " ") and (found := _find(old, text, done)) is not None:
            new += old[done : found + (mark == " ")]
            done = found + 1
        else:
            return None
    return "\n".join([*new, *old[done:]])


def _find(lines: Sequence[str], line: str, start: int) -> int | None:
    return next((n for n in range(start, len(lines)) if lines[n].strip() == line.strip()), None)
