"""Which candidate wins by the tests: each runs once, and a winner must hold up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from fixvote.cases import Case, Entry, joined, ranked
from fixvote.source.bug import Attempt
from fixvote.source.patch import Change
from fixvote.support.progress import Progress
from fixvote.testing.harness import Failure, Harness, NotReproduced, Verdict

MOST_FUNCTIONS = 3
SLOW_SECONDS = 10
_GROUPS = 10
_GROUPS_WHEN_SLOW = 3
# Once a pass has failed to repeat, two in a row prove little.
_REPEATS_WHEN_FLAKY = 8

_Identity = tuple[Case, str, tuple[str, ...]]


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
        """Every candidate runs together with the `kept` ones, which made headway on the first failure."""
        self.cases, self.kept = cases, tuple(kept)
        self.slow = failure.seconds > SLOW_SECONDS and not failure.timed_out
        self.saw_flake = False
        self._harness, self._failure, self._progress = harness, failure, progress
        self._trials: dict[_Identity, Trial] = {}
        self._inherited = self.kept
        self._passed_once: set[_Identity] = set()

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

    def together(self) -> Entry | None:
        """Run the leaders of different cases in twos and threes. A winner's partners join `kept`."""
        leaders = {trial.entry.case: trial for trial in reversed(self._failed())}
        voted = sorted(
            (trial for trial in leaders.values() if trial.entry.candidate.votes), key=self._promise
        )
        sizes = range(2, MOST_FUNCTIONS - len(self.kept) + 1)
        # In this order a pair comes before any three that hold it, so no needless change gets in.
        groups = sorted((rows for size in sizes for rows in combinations(range(len(voted)), size)), key=sum)
        apart = filter(_are_apart, ([voted[row].entry for row in rows] for rows in groups))
        for *partners, entry in list(apart)[: _GROUPS_WHEN_SLOW if self.slow else _GROUPS]:
            if self._wins_with(entry, (*self.kept, *partners)):
                return entry
        return None

    def drop_needless(self, winner: Entry) -> None:
        """A change that an earlier stage kept leaves the patch, if the rest holds up without it."""
        for entry in self._inherited:
            self._wins_with(winner, tuple(other for other in self.kept if other != entry))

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
            if trial.verdict.mended
            and not trial.verdict.broken
            and _identity(trial.entry) not in self._passed_once
        ]
        return max(partial, key=lambda trial: len(trial.verdict.mended)).entry if partial else None

    def best_step(self) -> Entry | None:
        """An entry that most of its case's samples agree on, and that changed the failure."""
        steps = [
            trial
            for trial in self._failed()
            if 2 * trial.entry.candidate.votes > max(2, trial.entry.case.poll.asked)
            and self._moved(trial)
            and _identity(trial.entry) not in self._passed_once
        ]
        return min(steps, key=self._promise).entry if steps else None

    def _moved(self, trial: Trial) -> bool:
        now, before = trial.verdict, self._failure
        differs = (now.output, set(now.failing)) != (before.output, set(before.failing))
        return bool(trial.changes) and now.outcome == "failed" and differs

    def _promise(self, trial: Trial) -> tuple[int, ...]:
        """Lower is likelier to be part of a fix."""
        verdict, rank = trial.verdict, self.cases.index(trial.entry.case)
        return not verdict.mended, not self._moved(trial), bool(verdict.broken), rank

    def _failed(self) -> list[Trial]:
        """Each with its entry as it stands now, since votes may have come in after it ran."""
        failed = filter(self.has_failed, self.entries())
        return [replace(self._trials[_identity(entry)], entry=entry) for entry in failed]

    def _run(self, entry: Entry, *, patient: bool = False) -> Trial:
        self._progress.step("testing", len(self._trials), detail=entry.case.target.function.name)
        changes = joined([*self.kept, entry])
        verdict = Verdict("failed")
        if changes:
            verdict = self._harness.run(changes, patient=patient, long_shot=not entry.candidate.votes)
        # Stored before it is confirmed, so that a run that ends early can still tell of the pass.
        trial = self._trials[_identity(entry)] = Trial(entry, changes, verdict)
        if verdict.outcome == "passed":
            self._passed_once.add(_identity(entry))
            verdict = self._confirm(changes)
            trial = replace(trial, verdict=verdict, confirmed=verdict.outcome == "passed")
            self._trials[_identity(entry)] = trial
        return trial

    def _wins_with(self, entry: Entry, partners: tuple[Entry, ...]) -> bool:
        names = " and ".join(one.case.target.function.name for one in (*partners, entry))
        self._progress.step("testing", len(self._trials), detail=names)
        changes = joined([*partners, entry])
        if not changes or self._harness.run(changes).outcome != "passed":
            return False
        if (verdict := self._confirm(changes)).outcome == "passed":
            self.kept, self._trials[_identity(entry)] = partners, Trial(entry, changes, verdict, True)
        return verdict.outcome == "passed"

    def _confirm(self, changes: tuple[Change, ...]) -> Verdict:
        self._progress.step("confirming a pass")
        # A test that fails only now and then would verify any patch, so the bug must show once more.
        is_quick = not self.slow and not self._failure.timed_out
        if is_quick and self._harness.run(self._harness.base).outcome == "passed":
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


def _are_apart(entries: Sequence[Entry]) -> bool:
    return not any(a.case.target.overlaps(b.case.target) for a, b in combinations(entries, 2))


def _identity(entry: Entry) -> _Identity:
    return entry.case, entry.candidate.key, entry.candidate.imports
