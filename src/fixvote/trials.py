"""Which candidate wins by the tests: each runs once, and a winner must hold up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from fixvote.cases import Case, Entry, joined, ranked
from fixvote.progress import Progress
from fixvote.source.patch import Change
from fixvote.testing.harness import Failure, Harness, NotReproduced, Verdict
from fixvote.values import Attempt

SLOW_SECONDS = 10
# Once a pass has failed to repeat, two in a row prove little.
_REPEATS_WHEN_FLAKY = 8


@dataclass(frozen=True)
class Trial:
    entry: Entry  # as it ran; later samples may prefer another spelling of the same code
    changes: tuple[Change, ...]
    verdict: Verdict
    confirmed: bool = False


class Trials:
    def __init__(
        self,
        harness: Harness,
        failure: Failure,
        cases: Sequence[Case],
        kept: Sequence[Entry],
        progress: Progress,
    ) -> None:
        """Every candidate runs together with the `kept` ones, which mended part of the first failure."""
        self.cases, self.kept = cases, kept
        self.slow = failure.seconds > SLOW_SECONDS and not failure.timed_out
        self.saw_flake = False
        self._harness, self._failure, self._progress = harness, failure, progress
        self._trials: dict[tuple[Case, str, tuple[str, ...]], Trial] = {}
        self._passed_once: set[Entry] = set()

    def entries(self) -> list[Entry]:
        return ranked(self.cases)

    def of(self, entry: Entry) -> Trial | None:
        return self._trials.get(_identity(entry))

    def has_failed(self, entry: Entry) -> bool:
        trial = self.of(entry)
        return trial is not None and trial.verdict.outcome != "passed"

    def winner(self, on_failure: Callable[[], None] = lambda: None) -> Entry | None:
        """The first entry that holds up. Those after it could not win, and are not run."""
        for entry in self.entries():
            trial = self.of(entry) or self._run(entry)
            if trial.confirmed:
                return entry
            on_failure()
        return None

    def second_chance(self) -> Entry | None:
        """A test that failed early sets a short limit, which a right fix may pass. The leader runs again."""
        for entry in self.entries()[:1]:
            if entry.candidate.votes and (trial := self.of(entry)) and trial.verdict.outcome == "timeout":
                return entry if self._run(entry, patient=True).confirmed else None
        return None

    def best_failures(self, case: Case, count: int) -> list[Attempt]:
        """Those that left the fewest tests failing, and among them those with most votes."""

        def distance(trial: Trial) -> tuple[bool, int]:
            return trial.verdict.outcome == "timeout", len(trial.verdict.failing or self._failure.failing)

        failed = sorted((trial for trial in self._failed() if trial.entry.case is case), key=distance)
        return [Attempt(trial.entry.candidate.code, trial.verdict.output) for trial in failed[:count]]

    def best_partial(self) -> Entry | None:
        """The entry that mended the most tests and broke none."""
        partial = [
            trial
            for trial in self._failed()
            if trial.verdict.mended and not trial.verdict.broken and trial.entry not in self._passed_once
        ]
        return max(partial, key=lambda trial: len(trial.verdict.mended)).entry if partial else None

    def _failed(self) -> list[Trial]:
        return [self._trials[_identity(entry)] for entry in self.entries() if self.has_failed(entry)]

    def _run(self, entry: Entry, *, patient: bool = False) -> Trial:
        self._progress.step("testing", len(self._trials), detail=entry.case.target.function.name)
        changes = joined([*self.kept, entry])
        verdict = self._harness.run(changes, patient=patient) if changes else Verdict("failed")
        # Stored before it is confirmed, so that a run that ends early can still tell of the pass.
        trial = self._trials[_identity(entry)] = Trial(entry, changes, verdict)
        if verdict.outcome == "passed":
            self._passed_once.add(entry)
            verdict = self._confirm(changes)
            trial = replace(trial, verdict=verdict, confirmed=verdict.outcome == "passed")
            self._trials[_identity(entry)] = trial
        return trial

    def _confirm(self, changes: tuple[Change, ...]) -> Verdict:
        self._progress.step("confirming a pass")
        # A test that fails only now and then would verify any patch, so the bug must show once more.
        is_quick = not self.slow and not self._failure.timed_out
        if is_quick and self._harness.run(joined(self.kept)).outcome == "passed":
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
