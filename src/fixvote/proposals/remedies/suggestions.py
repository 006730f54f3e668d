"""The fix that the tool itself suggests."""

from collections.abc import Iterator, Sequence

from fixvote.proposals.remedies.imports import with_import
from fixvote.proposals.remedies.names import respelt
from fixvote.proposals.remedies.remedy import Remedy, Site
from fixvote.runners.diagnostics import Row
from fixvote.source.edits import edits_between, lines_of
from fixvote.source.files import newline_of


def suggested(site: Site) -> Iterator[Remedy]:
    for diff in site.error.diffs:
        if (text := _applied(diff, site)) is not None:
            message = f"Apply the suggested fix\n\n{site.error}"
            yield Remedy(message, tuple(edits_between(site.file, text)))
    for statement in site.error.imports:
        yield with_import(site, statement)
    for hint in site.error.hints:
        yield from respelt(site, hint)


def compilers_fixes(site: Site) -> Iterator[Remedy]:
    """What an editor would offer there. A compiler does not print these."""
    if site.compiler:
        for message, edits in site.compiler.fixes(site.error, site.file, site.project.changes):
            yield Remedy(f"{message}\n\n{site.error}", edits)


def _applied(diff: Sequence[Row], site: Site) -> str | None:
    """None if the diff does not fit the file."""
    lines, newline = lines_of(site.file.text), newline_of(site.file.text)
    has_tabs = "\n\t" in site.file.text
    for mark, number, text in diff:
        if has_tabs:  # the tools draw a tab as four spaces
            depth = len(text) - len(text.lstrip(" "))
            text = "\t" * (depth // 4) + text[depth - depth % 4 :]
        if mark == "-":
            same = [n for n, line in enumerate(lines) if line.split() == text.split()]
            if not same:
                return None
            del lines[min((abs(n + 1 - number), n) for n in same)[1]]
        elif mark == "^":
            row, start = site.error.line - 1, site.error.column - 1
            lines[row : row + 1] = [
                old[:start] + text + old[start + number :] for old in lines[row : row + 1]
            ]
        elif 0 < number <= len(lines) + (mark == "+"):
            lines[number - 1 : number - (mark == "+")] = [text + newline]
        else:
            return None
    return "".join(lines)
