"""Tests that reject a change which the user has stated. A patch to the code would only cancel it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fixvote.errors import BadInput
from fixvote.locating.intent import claim_of_the_result, is_setting, shows
from fixvote.locating.recent import RecentEdit
from fixvote.proposals.remedies.expectations import Expectation, expectation_of
from fixvote.runners.harness import Harness
from fixvote.runners.reports import function_name
from fixvote.runners.workbench import Run
from fixvote.source.patch import Change, changes_of
from fixvote.source.snapshot import Snapshot
from fixvote.source.swaps import Swap
from fixvote.support.progress import Progress

_MOST_TESTS = 50
_MOST_SETTINGS = 3  # each costs a run
_MOST_UPDATES = 8  # a run shows only the first wrong value of each test


@dataclass(frozen=True)
class OutOfDate:
    stated_by: str  # a place, or a test
    expectations: tuple[Expectation, ...]
    swaps: tuple[Swap, ...] = ()  # without which these tests pass
    update: tuple[Change, ...] = ()  # of the tests; a run has confirmed it
    still_failing: tuple[str, ...] = ()  # with the update


def find_out_of_date(recent: RecentEdit, harness: Harness, progress: Progress) -> OutOfDate | None:
    if not recent.claims or (found := _old_expectations(recent, harness)) is None:
        return None
    for stated_by, swaps in _meant(recent, found):
        if shown := [each for each in found if any(shows(each, swap, recent.new_names) for swap in swaps)]:
            verdict = recent.run_without([swap.undo for swap in swaps], progress)
            mended = [e for e in shown if verdict.outcome == "passed" or e.rejection.test in verdict.mended]
            needing = (test for test in verdict.broken if recent.is_changed_test(test))
            if mended and (stated_by := stated_by or next(needing, "")):
                return OutOfDate(stated_by, tuple(mended), swaps)
    stated = [
        (each, claim)
        for each in found
        if (claim := claim_of_the_result(each, recent.claims, recent.new_names))
    ]
    # Among the many tests that a slip breaks, one may agree with a claim by chance.
    if recent.is_relevant and stated and 2 * len(stated) >= len(found):
        return OutOfDate(stated[0][1].place, tuple(each for each, _ in stated))
    return None


def with_update(old: OutOfDate, recent: RecentEdit, harness: Harness, progress: Progress) -> OutOfDate:
    project, left = recent.project, list(old.expectations)
    names = {function_name(each.rejection.test) for each in left}
    for _ in range(_MOST_UPDATES):
        try:
            edits = project.with_edits(dict.fromkeys(e for each in left for e in each.update(old.swaps)))
        except BadInput:  # two cases of one test want different values in one place
            break
        if (changes := changes_of(edits)) == project.changes:
            break
        progress.step("updating the test")
        run, project = harness.run_to_end(changes), Snapshot(project.root, project.paths, changes)
        if run.passed or _fails_only_elsewhere(run, names, harness.failed_run):
            return replace(old, update=changes, still_failing=run.failing)
        left = [
            each
            for each in _expectations(run, harness, project)
            if function_name(each.rejection.test) in names
            if any(shows(each, swap, recent.new_names) for swap in old.swaps)
            or claim_of_the_result(each, recent.claims, recent.new_names)
        ]
    return old


def _fails_only_elsewhere(run: Run, updated: set[str], before: Run) -> bool:
    """An update that keeps a file from loading, or breaks another test, is no update."""
    has_run = bool(run.failing) and not run.fails_outside_tests
    breaks_none = set(run.failing).isdisjoint(before.passed_tests)
    return has_run and breaks_none and updated.isdisjoint(map(function_name, run.failing))


def _old_expectations(recent: RecentEdit, harness: Harness) -> Sequence[Expectation] | None:
    """None if a test that the user has just written fails too, since the code then has a bug."""
    places = [each.place for each in harness.rejections(harness.failed_run)]
    if any(place and recent.is_new_line(*place) for place in places):
        return None
    found = [
        e
        for e in _expectations(harness.failed_run, harness, recent.project)
        if e.rejection.test not in recent.older
    ]
    values = ((each.file, each.expected) for each in found if each.expected)
    return None if any(recent.is_new_line(recent.project.path_of(f), v.line) for f, v in values) else found


def _expectations(run: Run, harness: Harness, project: Snapshot) -> Iterator[Expectation]:
    first = harness.rejections(run)[:_MOST_TESTS]
    return filter(None, (expectation_of(each, project) for each in first))


def _meant(recent: RecentEdit, found: Sequence[Expectation]) -> Iterator[tuple[str, tuple[Swap, ...]]]:
    """The swaps that are stated, with a place. Then each setting, which a changed test may need."""
    # Only what the tests object to is taken back, or else a slip beside it could pass for meant.
    stated = [pair for pair in recent.stated if any(shows(each, pair[0], recent.new_names) for each in found)]
    if stated:
        lines = {(swap.undo.file.path, swap.undo.lines[0]) for swap, _ in stated}
        # The closing bracket of a call that was put around some code is a swap of its own.
        closers = (s for s in recent.swaps if s.texts in (((), (")",)), ((")",), ())))
        own = [swap for swap in closers if (swap.undo.file.path, swap.undo.lines[0]) in lines]
        yield stated[0][1].place, (*(swap for swap, _ in stated), *own)
    if any(claim.is_test for claim in recent.claims):
        yield from [("", (swap,)) for swap in recent.swaps if is_setting(swap)][:_MOST_SETTINGS]
