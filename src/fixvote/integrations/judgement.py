"""What a verdict on somebody's change says, worded once for the terminal and for the other fronts."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from fixvote.integrations.wording import Json, Line, reservations, verdict
from fixvote.support.text import counted, some_of

_MOST_SHOWN = 10
_TESTS_NAMED = 3


def judgement(result: Json) -> Iterator[Line]:
    """It does not say how to accept a loss, since that is for the user, and an agent may read this."""
    evidence, reason = result.get("evidence") or {}, result.get("reason")
    # What the edits to tests lose is told in full, so the bare fact of an edit adds nothing.
    doubts = [doubt for doubt in evidence.get("doubts", ()) if doubt["kind"] != "edits_a_test"]
    result = {**result, "evidence": {**evidence, "doubts": doubts}}
    if reason == "partial" or (result["status"] == "verified" and not result["detail"]):
        yield from verdict(result)
    else:
        yield from _headline(result, evidence)
        yield from reservations(result)
    yield from _hunks("The change that broke it", evidence.get("broken_by", ()))
    yield from losses(evidence.get("losses", ()))
    if accepted := [loss["test"] for loss in evidence.get("accepted", ())]:
        yield f"Accepted by you: the changes to {some_of(accepted, _TESTS_NAMED)}.", "dim"
    for doubt in evidence.get("accepted_doubts", ()):
        yield f"Accepted by you: {doubt['path']}:{doubt['line']}: {doubt['detail']}.", "dim"
    yield from _hunks("New lines that no test runs", evidence.get("untested", ()))
    tried = counted(evidence.get("edits_tried", 0), "small edit")
    if unnoticed := evidence.get("unnoticed"):
        yield from _hunks(f"Of {tried} to the new lines, no test noticed {len(unnoticed)}", unnoticed)
    elif evidence.get("edits_tried"):
        yield f"The tests noticed every one of {tried} to the new lines.", "green"


def can_be_accepted(result: Json) -> bool:
    return result["reason"] == "suspicious" or bool((result.get("evidence") or {}).get("losses"))


def _headline(result: Json, evidence: Json) -> Iterator[Line]:
    if result["reason"] == "weakens_the_tests":
        yield f"Not verified: the change weakens {counted(len(evidence['weakened']), 'test')}.", "bold red"
    elif result["status"] != "verified":
        yield f"Not verified: {result['detail']}.", "bold red"
    else:
        yield f"Verified: {result['detail']}.", "bold green"
        if mended := evidence["mended"]:
            yield f"Mended: {some_of(mended, _TESTS_NAMED)}.", "green"
        if guarded := evidence["guarded"]:
            yield f"{counted(guarded, 'test')} still {'passes' if guarded == 1 else 'pass'}.", "green"
        if failing := evidence["still_failing"]:
            yield f"Failing, as before the change: {some_of(failing, _TESTS_NAMED)}.", "yellow"


def losses(found: Sequence[Json], named: int = _TESTS_NAMED) -> Iterator[Line]:
    """Tests that one edit has weakened are told together. No edit is left out, since it may be accepted."""
    for _, (first, *others) in groupby(found, lambda loss: (loss["detail"], loss["change"])):
        yield "", ""
        yield f"{first['test']} {first['detail']}", "bold"
        if others:
            yield f"  and likewise {some_of([loss['test'] for loss in others], named)}", ""
        yield from _hunk(first["change"]) if first["change"] else ()


def _hunks(heading: str, hunks: Sequence[Json]) -> Iterator[Line]:
    if hunks:
        yield "", ""
        yield heading, "bold"
    for hunk in hunks[:_MOST_SHOWN]:
        yield from _hunk(hunk)
    if (more := len(hunks) - _MOST_SHOWN) > 0:
        yield f"  and {more} more; --json lists them all", ""


def _hunk(hunk: Json) -> Iterator[Line]:
    yield f"  {hunk['path']}:{hunk['line']}", ""
    for sign, text, style in (("-", hunk["was"], "red"), ("+", hunk["now"], "green")):
        yield from ((f"    {sign} {line}", style) for line in textwrap.dedent(text).splitlines())
