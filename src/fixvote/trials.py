"""Which candidate wins by the tests: each runs once, and a winner must hold up."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from fixvote.cases import Case, Entry
from fixvote.progress import Progress
from fixvote.source.patch import Change
from fixvote.testing.harness import Failure, Harness, NotReproduced, Verdict
from fixvote.values import Attempt

SLOW_SECONDS = 10
# Once a pass has failed to repeat, two in a row prove little.
_REPEATS_WHEN_FLAKY = 8


@dataclass(frozen=True)
class Trial:
    changes: tuple[Change, ...]  # what ran; later samples may prefer another spelling of the same code
    verdict: Verdict
    confirmed: bool = False


class Trials:
    def __init__(self, harness: Harness, failure: Failure, progress: Progress) -> None:
        self.failure = failure
        self.slow = failure.seconds > SLOW_SECONDS and not failure.timed_out
        self.saw_flake = False
        self._harness = harness
        self._progress = progress
        self._trials: dict[tuple[Case, str, tuple[str, ...]], Trial] = {}

    def of(self, entry: Entry) -> Trial | None:
        return self._trials.get(_identity(entry))

    def has_failed(self, entry: Entry) -> bool:
        trial = self.of(entry)
        return trial is not None and trial.verdict.outcome != "passed"

    def winner(self, entries: Iterable[Entry], on_failure: Callable[[], None] = lambda: None) -> Entry | None:
        """The first entry that holds up. Those after it could not win, and are not run."""
        for entry in entries:
            trial = self.of(entry) or self._run(entry)
            if trial.confirmed:
                return entry
            on_failure()
        return None

    def best_failures(self, entries: Iterable[Entry], count: int) -> list[Attempt]:
        """The failed entries that left the fewest tests failing, and among those the earliest."""
        failed = [
            (entry, self._trials[_identity(entry)].verdict) for entry in entries if self.has_failed(entry)
        ]
        failed.sort(
            key=lambda pair: (pair[1].outcome == "timeout", len(pair[1].failing or self.failure.failing))
        )
        return [Attempt(entry.candidate.code, verdict.output) for entry, verdict in failed[:count]]

    def second_chance(self, entries: Sequence[Entry]) -> Entry | None:
        """A test that failed early sets a short limit, which a right fix may pass. The leader runs again."""
        trial = self.of(entries[0]) if entries else None
        if trial is None or trial.verdict.outcome != "timeout" or not entries[0].candidate.votes:
            return None
        return entries[0] if self._run(entries[0], patient=True).confirmed else None

    def _run(self, entry: Entry, *, patient: bool = False) -> Trial:
        self._progress.step("testing", len(self._trials), detail=entry.case.target.function.name)
        changes = entry.changes()
        verdict = self._harness.run(changes, patient=patient) if changes else Verdict("failed")
        # Stored before it is confirmed, so that a run that ends early can still tell of the pass.
        trial = self._trials[_identity(entry)] = Trial(changes, verdict)
        if trial.verdict.outcome == "passed":
            verdict = self._confirm(changes)
            trial = self._trials[_identity(entry)] = replace(
                trial, verdict=verdict, confirmed=verdict.outcome == "passed"
            )
        return trial

    def _confirm(self, changes: tuple[Change, ...]) -> Verdict:
        self._progress.step("confirming a pass")
        # A test that fails only now and then would verify any patch, so the bug must show once more.
        if not self.slow and not self.failure.timed_out and self._harness.run(()).outcome == "passed":
            raise NotReproduced("flaky", "the test is flaky: it failed at first, then passed with no change")
        for _ in range(_REPEATS_WHEN_FLAKY if self.saw_flake else 1):
            if (verdict := self._harness.run(changes)).outcome != "passed":
                self.saw_flake = True
                self._progress.note("a candidate passed and then failed; the test may be flaky")
                return verdict
        if (verdict := self._harness.check(changes)).outcome != "passed":
            broken = ", ".join(verdict.failing[:3]) or "its command"
            self._progress.note(f"a candidate passed the test, but made --check worse: {broken}")
        return verdict


def _identity(entry: Entry) -> tuple[Case, str, tuple[str, ...]]:
    return entry.case, entry.candidate.key, entry.candidate.imports
