"""Comparing the tests one by one, where the command leaves it to another program to start their tool."""

from dataclasses import replace
from pathlib import Path

from fixvote.runners.commands.chains import chain_of
from fixvote.runners.commands.unwrapping import direct_commands
from fixvote.runners.workbench import Run
from fixvote.source.tree import Tree
from fixvote.support.progress import Progress
from fixvote.verification.comparison import Comparison, compare, with_losses
from fixvote.verification.runs import Runs
from fixvote.verification.sides import Sides


def with_its_tool(
    own: Comparison, sides: Sides, tree: Tree, progress: Progress
) -> tuple[Comparison, Comparison | None]:
    """The command's comparison and that of the tool on its own, if there is one, both with their losses."""
    if not (direct := _directly(own, sides, tree, progress)):
        return with_losses(own, sides, progress), None
    # The command with the old settings runs these tests too, but it only tells if it passes with the new.
    direct = with_losses(direct, sides, progress, of_rules=not own.after.passed)
    if direct.fault:
        return own, direct
    # The wrapper may have other tests besides. Unless the change concerns those, it is spared a run.
    files = {_edited_file(test, run, sides) for run in (direct.before, direct.after) for test in run.outcomes}
    is_told = bool(sides.tests) and not sides.settings and files >= {change.path for change in sides.tests}
    own = with_losses(own, sides, progress, of_tests=not is_told)
    return replace(own, old_tests_hold=own.old_tests_hold and direct.old_tests_hold), direct


def _directly(own: Comparison, sides: Sides, tree: Tree, progress: Progress) -> Comparison | None:
    harness = own.runs.harness
    # The wrapper may be what keeps the tests away from a real database.
    if own.fault or own.need or own.after.report.outcomes or harness.access.is_granted:
        return None
    harness.bench.hold(sides.before)  # a change cannot choose what judges it
    for command in direct_commands(
        chain_of(harness.command, harness.bench.scratch.cwd), own.after.exit.output
    ):
        runs, before = Runs(harness, command, tree, sides, wider=False, may_spare=False), None
        if not runs.roster(sides.before):
            progress.step("running the test tool directly")
            before = runs.whole(sides.before)
            has_reported = before.report.outcomes and before.passed_tests and not before.exit.stopped
            if not has_reported or (own.before.passed and not before.passed):
                continue
        seen = compare(runs, sides, progress, before)
        return None if own.after.passed and _needs_the_wrapper(seen, sides) else seen
    return None


def _needs_the_wrapper(seen: Comparison, sides: Sides) -> bool:
    """Tests that are new or edited may be the first to need a build or a variable that it gives them."""
    return bool(seen.broken) and all(_edited_file(test, seen.after, sides) for test in seen.broken)


def _edited_file(test: str, run: Run, sides: Sides) -> Path | None:
    """The test's file, if the diff changes it. The tool names it from the folder where it runs."""
    result, paths = run.report.results.get(test), (change.path for change in sides.tests)
    return next((path for path in paths if result and path.as_posix().endswith(f"/{result.group}")), None)
