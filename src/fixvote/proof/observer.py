"""Running the tests to record how some functions behave."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from fixvote.proof.behaviour import Behaviour, behaviour_of
from fixvote.proof.guard.suites import Suites
from fixvote.runners import thresholds
from fixvote.runners.failures import Failure
from fixvote.runners.focus import spread_of
from fixvote.runners.harness import Harness
from fixvote.runners.reports import Report
from fixvote.runners.request import Selection, Variations
from fixvote.sandbox.scratch import Scratch
from fixvote.source.files import decode_source
from fixvote.source.functions import functions_in
from fixvote.source.languages import language_of
from fixvote.source.patch import Change
from fixvote.source.revision import revisions_of
from fixvote.support.secrets import Secrets

Watched = frozenset[tuple[Path, str]]  # functions, each by its file and its name

_OTHER_TESTS = 12
_FEW_TESTS = 50


def changed_functions(changes: Iterable[Change]) -> Watched:
    return frozenset(
        (revision.before.path, function.name)
        for revision in revisions_of(changes)
        for function in (*(was for was, _ in revision.functions), *revision.new_functions)
    )


def spans_of(
    scratch: Scratch, changes: Sequence[Change], watched: Watched
) -> dict[str, list[tuple[str, str, int, int]]]:
    """The path, whole name and lines of each watched function, by its bare name."""
    patched, spans = {change.path: change.after for change in changes}, defaultdict(list)
    for path in {path for path, _ in watched}:
        file = decode_source(patched.get(path) or scratch.original(path), path)
        for found in (function for function in functions_in(file) if (path, function.name) in watched):
            spans[found.bare_name].append(
                (scratch.name_of(path), found.name, found.start_line, found.end_line)
            )
    return dict(spans)


def _passing_through(traced: Report, lines: Collection[tuple[str, int]]) -> list[str]:
    return [test for test in traced.reaching(lines) if traced.outcomes.get(test) == "passed"]


class Observer:
    def __init__(self, harness: Harness, failure: Failure, suites: Suites) -> None:
        self._harness, self._failure, self._suites = harness, failure, suites
        self._seen: dict[tuple[tuple[Change, ...], Watched], Behaviour] = {}

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets.at(self._harness.root)

    def behaviour(self, changes: Sequence[Change], watched: Watched) -> Behaviour:
        """Empty if nothing can be observed. A bug that hangs would hang this run too."""
        key = tuple(changes), watched
        if self._is_due(changes, watched):
            run = self._harness.record(changes, *self._request(changes, watched))
            self._seen[key] = behaviour_of(run.report.recorded, self._failure.failing, self._secrets)
        return self._seen.get(key, Behaviour())

    def foresee(self, changes: Sequence[Change]) -> None:
        """Begin the runs that the proof of these changes will ask for."""
        watched = changed_functions(changes)
        versions = (version for version in (changes, ()) if self._is_due(version, watched))
        self._harness.foresee([(version, *self._request(version, watched)) for version in versions])

    def _is_due(self, changes: Sequence[Change], watched: Watched) -> bool:
        # With the network, a driver written in C could take the varied calls to a real service.
        harness, languages = self._harness, (language_of(path) for path, _ in watched)
        is_recorded = any(name and harness.can_record(name) for name in languages)
        can_observe = is_recorded and not (harness.access.net or self._failure.timed_out)
        return can_observe and (tuple(changes), watched) not in self._seen

    def _request(self, changes: Sequence[Change], watched: Watched) -> tuple[Selection, Variations]:
        harness, failing = self._harness, spread_of(self._failure.failing)
        guarding = _passing_through(self._suites.entries, self._lines(self._suites.entries_with, watched))
        others = guarding or _passing_through(harness.traced, self._lines((), watched))
        is_small = self._failure.seconds < thresholds.SLOW and len(harness.failed_run.outcomes) <= _FEW_TESTS
        only = [*failing, *spread_of(others, _OTHER_TESTS)] if failing and (guarding or not is_small) else ()
        tests = Selection(only, to_the_end=True, wider=bool(guarding))
        return tests, Variations(
            spans_of(self._harness.bench.scratch, changes, watched), self._failure.failing
        )

    def _lines(self, changes: Sequence[Change], watched: Watched) -> set[tuple[str, int]]:
        spans = [
            span
            for spans in spans_of(self._harness.bench.scratch, changes, watched).values()
            for span in spans
        ]
        return {(path, line) for path, _, first, last in spans for line in range(first, last + 1)}
