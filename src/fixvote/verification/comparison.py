"""Comparing the tests that one command really ran, before a diff and after it."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from fixvote.errors import BadInput, OutOfBudget
from fixvote.result import Loss
from fixvote.runners.checks.access import blame_of
from fixvote.runners.checks.evasion import evasion
from fixvote.runners.checks.judging import failed_tests, is_worse
from fixvote.runners.commands.calls import find_calls
from fixvote.runners.diagnostics import Diagnostic
from fixvote.runners.failures import Failure
from fixvote.runners.refusals import refuse_broken_setup
from fixvote.runners.workbench import Run
from fixvote.sandbox.policy import NeedsAccess
from fixvote.support.progress import Progress
from fixvote.support.text import some_of
from fixvote.verification.losses import Losses
from fixvote.verification.rules import dropped_checks, needed_loosening
from fixvote.verification.runs import Runs, Version
from fixvote.verification.sides import Sides

_TESTS_NAMED = 5


@dataclass(frozen=True)
class Comparison:
    runs: Runs
    before: Run
    after: Run
    failure: Failure | None  # before the diff
    broken: tuple[str, ...] = ()  # tests that fail now and did not before, new ones included
    fault: str = ""  # what is worse now, in words
    flaky: tuple[str, ...] = ()
    losses: tuple[Loss, ...] = ()
    old_tests_hold: bool = True  # or else the new code needs the new tests
    need: NeedsAccess | None = None  # of tests that newly fail; it is raised if nothing else is found
    is_remembered: bool = False  # an earlier job saw which tests passed before

    @property
    def can_try_edits(self) -> bool:
        """Whether wrong code may run, and all the tests that could notice it do."""
        return not (self.runs.harness.access.is_granted or self.need)

    @property
    def mended(self) -> tuple[str, ...]:
        lost = {loss.test for loss in self.losses}
        is_mended = (test for test in self.before.failing if self.after.outcomes.get(test) == "passed")
        return tuple(test for test in is_mended if test not in lost)

    @property
    def still_failing(self) -> tuple[str, ...]:
        return tuple(test for test in self.after.failing if test not in (*self.broken, *self.flaky))

    def failing_with(self, version: Version) -> set[str]:
        """What fails in another version, and not with the diff: tests, or else the command."""
        run = self.runs.whole(version, only_tests=True)
        return set(run.failing).difference(self.after.failing) or (
            {self.runs.command} if self.after.passed and not run.passed else set()
        )


def compare(runs: Runs, sides: Sides, progress: Progress, just_run: Run | None = None) -> Comparison:
    """What is worse now. `just_run` is the run without the change, if it was the last to be made."""
    describer, access = runs.harness.describer, runs.harness.access_check

    def run_before() -> tuple[Run, Failure | None]:
        if not just_run:
            progress.step("running the tests without the change")
        run = just_run or runs.whole(sides.before)
        access.note_shut_out(run)
        return run, None if run.passed else describer.failure(run)

    roster = None if just_run else runs.roster(sides.before)
    earlier = run_before() if roster is None else None
    progress.step("running the tests with the change")
    after = runs.whole(sides.patch)
    were_quick = earlier[0].passed_tests if earlier else roster or ()
    if after.exit.stopped == "time" and after.report.running and after.report.running not in were_quick:
        runs.allow_slow_tests()  # nothing tells how long this one should take
        after = runs.whole(sides.patch)
    errors, refusal = describer.errors(after), _why_it_cannot_run(runs, after)
    # What an earlier job saw may be out of date, so nothing is refused or excused on the strength of it.
    is_clean = after.passed and not (after.misses_coverage or after.refusals)
    if roster is not None and is_clean and after.passed_tests >= {*roster}:
        earlier = after.without(after.passed_tests.difference(roster)), None
    before, failure = earlier or run_before()
    if not (before.passed_tests or before.passed):
        _refuse_to_compare(runs, before, after, refusal)

    new = [test for test in after.failing if test not in before.failing and _was_reached(test, before)]
    need, is_final = None, after.exit.stopped or after.fails_to_load
    if refused := {each for test in new for each in after.report.refused.get(test, ())} - before.refusals:
        need, blame = NeedsAccess(refused, "with the change, the tests"), blame_of(after, new)
        new = [test for test in new if refused.isdisjoint(blame.get(test, ()))]
        if is_final or after.report.running is not None:  # the other tests did not get their turn
            raise need
    broken = new
    if new and not is_final:
        progress.step("repeating the tests that newly fail")
        broken = runs.steadily_failing(new, sides.patch, sides.before)
    flaky = tuple(test for test in new if test not in broken)
    seen = Comparison(
        runs, before, after, failure, tuple(broken), flaky=flaky, need=need, is_remembered=roster is not None
    )
    if not (new or need) and (fault := _fault_of_the_command(seen, sides, errors)):
        return replace(seen, fault=fault)
    if broken:
        seen = replace(seen, fault=f"the change breaks {some_of(broken, _TESTS_NAMED)}")
    if after.exit.stopped and not broken:
        stuck = after.report.running or f"`{runs.command}`"
        raise OutOfBudget(f"{stuck} reached the {after.exit.stopped} limit even without the change")
    return seen


def with_losses(
    seen: Comparison, sides: Sides, progress: Progress, *, of_tests: bool = True, of_rules: bool = True
) -> Comparison:
    """What is weaker now. A part can be left to the comparison of another command."""
    runs, before, after = seen.runs, seen.before, seen.after
    # After a crash or an error in loading, tests are missing that nobody has removed.
    is_cut_short = after.exit.stopped or after.fails_to_load or after.report.running is not None
    if seen.fault and (is_cut_short or not seen.broken):
        return seen

    losses = list(dropped_checks(runs, sides))
    # Old tests may fail to mock what the new code calls, and old settings may name another database.
    if runs.harness.access.is_granted and sides.code + sides.settings:
        losses[:0] = Losses(sides, before, after, None if sides.tests else after)
        return replace(seen, losses=tuple(losses))
    old = after
    if sides.tests and of_tests:
        progress.step("running the old tests on the new code")
        is_before = not (sides.code or sides.settings or seen.is_remembered)
        old = before if is_before else runs.whole(sides.with_old_tests, only_tests=True)
        if due := [test for test in old.failing if test in after.passed_tests and test not in before.failing]:
            steady = runs.steadily_failing(due, sides.with_old_tests, sides.patch)
            old = old.without(set(due).difference(steady)) if len(steady) < len(due) else old
    found = list(Losses(sides, before, after, old) if of_tests else ())
    losses[:0] = [*found, *(needed_loosening(runs, sides, before, after, progress) if of_rules else ())]
    return replace(seen, losses=tuple(losses), old_tests_hold=set(old.failing) <= set(after.failing))


def _was_reached(test: str, before: Run) -> bool:
    """Nothing is known of a test that a hang, a crash or an error in loading kept from running."""
    report = before.report
    if test in before.outcomes or before.passed or report.no_tests:
        return True
    unloaded = tuple(name for name in before.failing if name in report.modules)
    has_ended = before.has_tests and not before.exit.stopped and report.running is None
    return (has_ended or bool(before.failing and not report.outcomes)) and not test.startswith(unloaded)


def _fault_of_the_command(seen: Comparison, sides: Sides, errors: tuple[Diagnostic, ...]) -> str:
    runs, before, after = seen.runs, seen.before, seen.after
    if after.passed and not (before.passed or after.outcomes):  # only its exit status speaks for it
        return evasion(sides.code, exits_allowed=False, runs_doctests=False) or ""
    fails_sooner = after in runs.checker_failures and before not in runs.checker_failures
    if not (fails_sooner or _is_worse(before, after, seen.failure, errors)):
        return ""
    last_line = after.exit.output.strip().rpartition("\n")[2].rstrip(".")
    ending = "times out" if after.exit.stopped == "time" else "does not pass"
    what = str(errors[0]) if errors else last_line
    return f"`{runs.command}` {ending}{what and f': {what[:200]}'}"


def _is_worse(before: Run, after: Run, failure: Failure | None, errors: tuple[Diagnostic, ...]) -> bool:
    """Where no test newly fails. An error that has only moved to another line is the same."""
    if after.report.no_tests and before.has_tests:
        return False  # all of them are gone, which is told as a loss
    if failure and failure.errors and errors and not after.failing:
        old, new = (
            Counter((e.path, re.sub(r"\d+", "", e.message)) for e in its) for its in (failure.errors, errors)
        )
        return bool(new - old)
    if after.has_tests and not before.has_tests and not before.passed:
        return False
    if before.has_tests and after.has_tests and not (before.passed or after.passed or after.exit.stopped):
        # A later step fails, which either failed before too or was not reached.
        return False
    return is_worse(_without_numbers(before), _without_numbers(after)) or bool(
        failed_tests(before.outcomes) and not (after.passed or after.has_tests)
    )


def _without_numbers(run: Run) -> Run:
    """Times and the numbers of lines differ between two runs that fail alike."""
    return replace(run, exit=replace(run.exit, output=re.sub(r"\d+", "", run.exit.output)))


def _why_it_cannot_run(runs: Runs, run: Run) -> BadInput | None:
    """Call this while the copy still holds the code that ran."""
    try:
        refuse_broken_setup(run, runs.command, runs.harness.describer)
    except BadInput as error:
        return error
    return None


def _refuse_to_compare(runs: Runs, before: Run, after: Run, refusal: BadInput | None) -> None:
    """A command that runs no test on either side would find no change to be worse."""
    if after.passed or after.passed_tests:
        return
    if after.refusals:
        raise NeedsAccess(after.refusals)
    if refusal:
        raise refusal
    if not (before.outcomes or after.outcomes or after.exit.stopped) and find_calls(
        runs.command, runs.harness.cwd
    ):
        last_line = after.exit.output.strip().rpartition("\n")[2][:200]
        raise BadInput(
            f"`{runs.command}` fails before any test runs, with the change and without it ({last_line}); "
            "mend that, or give --test a command that gets as far as the tests"
        )
