"""Telling a failure that containment caused from a bug.

Programs try many things that they can do without, and error text often hides the cause. So every refusal
during a failing test is blamed, unless an earlier version met the same refusal and passed.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from fixvote.runners import thresholds
from fixvote.runners.checks.earlier import earlier_version
from fixvote.runners.reports import OUTSIDE_TESTS
from fixvote.runners.request import TO_THE_END, Selection
from fixvote.runners.workbench import Run, Workbench
from fixvote.sandbox.policy import NeedsAccess, Refusal, attempts, flags
from fixvote.sandbox.process import Limits
from fixvote.source.patch import Change
from fixvote.source.roles import is_test_path
from fixvote.source.versions import Version
from fixvote.support.progress import Progress
from fixvote.support.text import some_of

_MOST_ROUNDS = 3  # of setting tests aside; a command that stops at a failure shows them one at a time
_TESTS_NAMED = 5

Blame = Mapping[str, Collection[Refusal]]  # by test


class AccessCheck:
    def __init__(
        self, bench: Workbench, command: str, limits: Callable[[], Limits], progress: Progress
    ) -> None:
        self._bench, self._command, self._limits, self._progress = bench, command, limits, progress
        self._harmless: set[Refusal] = set()  # the user's own code meets these, and no failure comes of them
        self._earlier: dict[tuple[Change, ...], Run] = {}
        self._met_by_passes: set[Refusal] = set()  # by patches that passed, and by no code of the user's
        self.shut_out: dict[str, set[Refusal]] = {}  # the tests that containment made fail or skip

    def first_run(self, base: Sequence[Change], make_run: Callable[[], Run]) -> Run:
        """A run whose failures are the code's own. Raises NeedsAccess if it would have none."""
        for _ in range(_MOST_ROUNDS):
            run = make_run()
            self._bench.scratch.keep_builds()
            if not (
                blame := self._unexcused(run, blame_of(run, _failed(run)) or self._blame_alone(run, base))
            ):
                break
            is_whole = not (run.report.narrowed or run.exit.stopped or self._bench.scope)
            has_others = set(run.failing) - blame.keys() or not is_whole
            if (
                not (run.report.is_from_plugin or run.report.running)
                or OUTSIDE_TESTS in blame
                or not has_others
            ):
                raise self._needs_access(blame)
            self._name(blame)
            self._bench.left_out.update(blame)
        else:
            raise self._needs_access(blame)
        self._name(_blame_skips(run))
        if self.shut_out and not run.failing and (run.passed or run.report.no_tests):
            raise self._needs_access({})
        self._harmless |= run.refusals
        for sentence in self.not_shown():
            self._progress.note(sentence)
        return run

    def note_shut_out(self, run: Run) -> None:
        """Learn from a run of more tests, without a patch."""
        self._name({**blame_of(run, _failed(run)), **_blame_skips(run)})
        self._harmless |= run.refusals

    def is_new(self, run: Run) -> bool:
        """Whether the run was refused something that no run without a patch was."""
        return not run.refusals <= self._harmless

    def objection(self, run: Run) -> str:
        """Why a pass counts for nothing: with no sandbox, the patch would do what no run has shown."""
        new = run.refusals - self._harmless
        if not new or not self._unexcused(run, {OUTSIDE_TESTS: new}):
            return ""
        self._met_by_passes |= new
        return f"it tries to {attempts(new)}, which the sandbox refuses"

    def has_passed(self, changes: Sequence[Change]) -> bool:
        """Whether this earlier version was already run to excuse a refusal, and passed."""
        return bool((run := self._earlier.get(tuple(changes))) and run.passed)

    def check_last_commit(self, run: Run, failed: Run) -> None:
        """Raises NeedsAccess if without the user's edit the failing tests get as far as a refusal."""
        blame = {test: set(met) - self._harmless for test, met in blame_of(run, _failed(run)).items()}
        if all(blame.get(test) for test in _failed(failed)):
            raise self._needs_access({test: blame[test] for test in _failed(failed)})

    def check_trials(self, failed: Run) -> None:
        """Raises NeedsAccess if a candidate passed, or got further in a test, and was refused something."""
        wanted = set(self._met_by_passes)
        for run in self._bench.refused_runs.copy():  # other threads may still add to it
            for test in failed.failing:
                if _line_reached(run, test) > _line_reached(failed, test):
                    wanted |= run.report.refused.get(test, set()) - self._harmless
        if wanted:
            raise NeedsAccess(wanted, "with a patch that gets further, the tests")

    def not_shown(self) -> Iterator[str]:
        if self.shut_out:
            met = {refusal for refusals in self.shut_out.values() for refusal in refusals}
            tests = some_of([test or "the command" for test in self.shut_out], _TESTS_NAMED)
            yield (
                f"the sandbox shut out {tests}, which tried to {attempts(met)}; "
                f"that proves nothing without {flags(met)}"
            )

    def _name(self, blame: Blame) -> None:
        for test, refusals in blame.items():
            self.shut_out.setdefault(test, set()).update(refusals)

    def _needs_access(self, blame: Blame) -> NeedsAccess:
        self._name(blame)
        return NeedsAccess(each for met in self.shut_out.values() for each in met)

    def _blame_alone(self, run: Run, base: Sequence[Change]) -> Blame:
        """A test may use the cached result of an earlier one's refusal. Run alone, it meets that itself."""
        if not (run.refusals and run.failing and run.report.is_from_plugin):
            return {}
        alone = self._bench.run(self._command, base, self._limits(), Selection(run.failing))
        needs_others = [test for test in run.failing if test not in alone.failing]
        return {**dict.fromkeys(needs_others, run.refusals), **blame_of(alone, alone.failing)}

    def _unexcused(self, run: Run, blame: Blame) -> Blame:
        left = dict(blame)

        def excuses(version: Version) -> bool:
            earlier = self._run_earlier(version)
            for test, refusals in blame.items():
                if set(refusals) <= earlier.refusals and (earlier.passed or test in earlier.passed_tests):
                    left.pop(test, None)
            return not left

        if blame and run.exit.stopped != "access":
            earlier_version(self._bench.scratch, excuses, thresholds.SLOW)
        return left

    def _run_earlier(self, version: Version) -> Run:
        if version.changes not in self._earlier:
            self._progress.step(
                "checking whether the tests need what the sandbox refused", detail=version.name
            )
            run = self._bench.run(self._command, version.changes, self._limits(), TO_THE_END)
            self._earlier[version.changes] = run
        return self._earlier[version.changes]


def _failed(run: Run) -> tuple[str, ...]:
    return run.failing or (() if run.passed else (OUTSIDE_TESTS,))


def blame_of(run: Run, tests: Collection[str]) -> Blame:
    """The refusals that each of these tests met. Failing that, those that no one test met."""
    refused, problems = run.report.refused, run.report.problems
    direct = {test: refused[test] for test in tests if test in refused}
    # A shared fixture is refused once, and then gives every test that needs it the same error.
    errors = {problems[test]: met for test, met in direct.items() if test in problems}
    direct |= {test: errors[problems[test]] for test in tests if problems.get(test) in errors}
    if direct or not (outside := refused.get(OUTSIDE_TESTS)):
        return direct
    return dict.fromkeys(tests, outside)


def _blame_skips(run: Run) -> Blame:
    """A shared fixture is refused once, and then skips every later test that needs it."""
    blame = dict(blame_of(run, run.skipped))
    met: set[Refusal] = set()
    for test in run.skipped:
        if met := met | set(blame.get(test, ())):
            blame.setdefault(test, met)
    return blame


def _line_reached(run: Run, test: str) -> int:
    """Where in the test's own code it failed."""
    frames = problem.frames if (problem := run.report.problems.get(test)) else ()
    return next((frame.line for frame in reversed(frames) if is_test_path(frame.path)), 0)
