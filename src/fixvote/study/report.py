"""Writing a run's report: predictions, figures as JSON, the plot, and one page that needs no other file."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache

import jinja2

from fixvote.source.languages import language_named
from fixvote.source.matching import diff
from fixvote.source.tokens import lex
from fixvote.study.corpus import is_right
from fixvote.study.folder import PAGE, PLOT, PREDICTIONS, RESULTS, Folder
from fixvote.study.methods import TABLE_SAMPLES
from fixvote.study.plot import accuracy_plot
from fixvote.study.results import Results, answers_in, results_of
from fixvote.study.tables import study_tables
from fixvote.support.storage import write_atomically
from fixvote.support.text import escape_unprintable

_CONTEXT = 10  # tokens on each side of a change


def write_report(folder: Folder, price: Sequence[float] = ()) -> Results:
    results, answers = results_of(folder, price), answers_in(folder)
    by_bug = {bug: [found[bug] for found in answers.values() if bug in found] for bug in folder.bugs}
    predictions = "".join(
        json.dumps({"id": answer.id, "method": answer.method, "code": answer.code}) + "\n"
        for row in by_bug.values()
        for answer in row
    )
    write_atomically(folder.path / PREDICTIONS, predictions.encode())
    write_atomically(folder.path / RESULTS, json.dumps(results.to_json(), indent=2).encode() + b"\n")
    if plot := accuracy_plot(results.methods):
        write_atomically(folder.path / PLOT, plot.encode())
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = pages.get_template("report.html.jinja").render(
        results=results,
        header=folder.header,
        tables=study_tables(results),
        plot=plot,
        bugs={bug: row for bug, row in by_bug.items() if row},
        changes=changes,
        is_right=is_right,
        table_samples=TABLE_SAMPLES,
    )
    write_atomically(folder.path / PAGE, escape_unprintable(page).encode())
    return results


@lru_cache(maxsize=256)
def changes(before: str, after: str, language: str) -> tuple[tuple[str, str], ...]:
    """A diff as parts marked same, del, ins or gap. It is by tokens: a function may be on one line."""
    old, new = _pieces(before, language), _pieces(after, language)
    # Where layout makes the blocks, a change of lines is a change.
    layout = " " if language_named(language).blocks == "indentation" else None
    old_keys, new_keys = ([piece.strip(layout) for piece in side] for side in (old, new))
    parts: list[tuple[str, str]] = []
    done = 0
    for gone, come in diff(old_keys, new_keys):
        parts += _shortened(new[done : come.start], first=not parts, last=False)
        parts += [("del", "".join(old[n] for n in gone)), ("ins", "".join(new[n] for n in come))]
        done = come.stop
    if parts:
        parts += _shortened(new[done:], first=False, last=True)
    return tuple(part for part in parts if part[1])


def _pieces(code: str, language: str) -> list[str]:
    """Tokens, each with the space before it."""
    ends = [token.end for token in lex(code, language)]
    return [code[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _shortened(same: Sequence[str], *, first: bool, last: bool) -> Iterator[tuple[str, str]]:
    head, tail = 0 if first else _CONTEXT, 0 if last else _CONTEXT
    if len(same) <= head + tail + _CONTEXT:
        yield "same", "".join(same)
    else:
        yield from [
            ("same", "".join(same[:head])),
            ("gap", " … "),
            ("same", "".join(same[len(same) - tail :])),
        ]
