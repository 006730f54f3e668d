"""Finding the step of a package's script that fails, so that trials can leave the other steps out."""

import itertools
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fixvote.errors import BadInput
from fixvote.runners import thresholds
from fixvote.runners.commands.chains import Chain, Link, chain_of
from fixvote.runners.commands.unwrapping import unwrapped
from fixvote.runners.failures import Describer
from fixvote.runners.focus import Focus, fail_alike, has_few_failures
from fixvote.runners.request import Selection
from fixvote.runners.workbench import Run, Workbench
from fixvote.sandbox.process import Limits
from fixvote.source.patch import Change
from fixvote.source.versions import before_the_change

_MOST_RUNS = 2  # of the whole command; in that time, many short steps can be tried


@dataclass(frozen=True)
class Shortened:
    """A part of the user's command that was seen to fail as the whole does, or behind a failing checker."""

    command: str
    steps: tuple[str, ...]  # as their scripts have them
    run: Run  # of all its tests
    focus: Focus | None = None


@dataclass(frozen=True)
class _Plan:
    chain: Chain
    kept: list[Link]
    is_guess: bool = False  # a step of unknown purpose is left out


@dataclass(frozen=True)
class Shortener:
    bench: Workbench
    describer: Describer
    is_sealed: bool  # no step can reach anything real, such as a database, so a run shows all that it does

    def shorten(self, command: str, base: Sequence[Change], limits: Limits, whole: Run) -> Shortened | None:
        """Call this while the copy holds what the `whole` run left."""
        scratch = self.bench.scratch
        chain = chain_of(command, scratch.cwd)
        links = [link for link in chain.links if link.purpose != "shell"]
        is_known = any(link.script or link.purpose in ("lint", "types") for link in links)
        if whole.exit.stopped or whole.report.is_from_plugin or not is_known:
            return None
        written, sign, errors = scratch.written(), self._sign(whole), self.describer.errors(whole)
        is_early = self.describer.is_early(whole)
        # A slip often trips a linter or a type checker too, and the tests behind it say more about the slip.
        looks_behind = is_early and all(error.is_lint or not error.tells_its_fix for error in errors)
        suspects = self._suspects(links, whole) if looks_behind or not is_early else []
        plans = itertools.chain(
            _unwrapped(chain, suspects, whole),
            *(self._up_to(chain, link, []) for link in suspects if link.purpose == "test" or not is_early),
            self._for_an_error(chain, links) if is_early else (),
        )
        until = time.monotonic() + max(thresholds.SLOW, _MOST_RUNS * whole.exit.seconds)
        for plan in itertools.takewhile(lambda _: time.monotonic() < until, plans):
            kept = plan.kept
            # With nothing left out, there is still a gain if the tool can now be asked to report.
            if kept == links and (whole.report.results or not whole.failing or kept[-1].purpose != "test"):
                continue
            short, steps = plan.chain.command(kept), tuple(link.text for link in kept)
            if not plan.is_guess and (focus := self._focus(short, links, base, limits, whole)):
                return Shortened(short, steps, whole, focus)
            run = self.bench.run(short, base, limits)
            is_behind = looks_behind and run.failing and not self.describer.is_early(run)
            lacks_a_step = plan.is_guess and written - scratch.written()
            if lacks_a_step or not (is_behind or self._fails_alike(run, whole, sign)):
                continue
            if plan.chain is chain or self._could_pass(short, run, base, limits):
                return Shortened(short, steps, run)
        return None

    def _could_pass(self, command: str, failed: Run, base: Sequence[Change], limits: Limits) -> bool:
        """A tool may fail for want of what its wrapper gives it, and then no patch would ever pass."""
        earlier = before_the_change(self.bench.scratch.root, None)
        if not (earlier and earlier.changes):
            return not failed.fails_to_load
        try:
            return self.bench.run(command, earlier.changes, limits).passed
        except BadInput:  # that version differs in a folder that is not copied
            return False
        finally:
            self.bench.hold(base)

    def _focus(
        self, short: str, links: list[Link], base: Sequence[Change], limits: Limits, whole: Run
    ) -> Focus | None:
        """Where the whole run has reported the step's every test, those that failed need run again alone."""
        has_reported = whole.report.results and sum(link.purpose == "test" for link in links) == 1
        if not (has_reported and has_few_failures(whole) and self.bench.can_select(short, whole)):
            return None
        alone = self.bench.run(short, base, limits, Selection(whole.failing))
        return Focus(whole.failing, alone.exit.seconds) if fail_alike(alone, whole) else None

    def _for_an_error(self, chain: Chain, links: list[Link]) -> Iterator[_Plan]:
        """A candidate that mends the error has still to meet the tests."""
        for link in [link for link in links if link.purpose in ("types", "build", "test")][:1]:
            after = [each for each in links[links.index(link) + 1 :] if each.purpose != "lint"]
            yield from self._up_to(chain, link, after)

    def _up_to(self, chain: Chain, link: Link, after: list[Link]) -> Iterator[_Plan]:
        """The fewest links first."""
        before, builds = chain.before(link, "build", "unknown"), chain.before(link, "build")
        if self.is_sealed and builds != before:
            yield _Plan(chain, [*builds, link, *after], is_guess=True)
        yield _Plan(chain, [*before, link, *after])

    def _suspects(self, links: list[Link], whole: Run) -> list[Link]:
        """A manager names each script and package as it starts or fails, so the last named goes first."""
        tests = [link for link in links if link.purpose == "test"]
        if whole.report.results and len(tests) == 1:
            return tests
        if not self.is_sealed:  # a wrong guess would run a step that the failure keeps from running
            return []

        def likelihood(link: Link) -> tuple[bool, int, int]:
            folder, output = os.path.relpath(link.folder, self.bench.scratch.cwd), whole.exit.output
            has_failed_tests = bool(whole.failing) and link.purpose == "test"
            return has_failed_tests, output.rfind(folder) * (folder != "."), output.rfind(link.text)

        unknown = [link for link in links if link.purpose == "unknown"]
        return sorted([*unknown, *tests], key=likelihood)[::-1]  # of equals, the later step first

    def _sign(self, run: Run) -> object:
        """What tells this failure from another."""
        describer = self.describer
        return (
            dict(run.report.outcomes) or set(run.failing) or describer.errors(run) or describer.summary(run)
        )

    def _fails_alike(self, run: Run, whole: Run, sign: object) -> bool:
        if run.passed or run.exit.stopped:
            return False
        if whole.report.results or not run.report.results:
            return self._sign(run) == sign
        # Only this run has a report, and the tool prints its tests' names in another way.
        failed = [run.report.results[test] for test in run.report.named("failed")]
        is_printed = all((each.group, *each.titles)[-1] in whole.exit.output for each in failed)
        return is_printed and 0 < len(failed) <= len(whole.failing or failed)


def _unwrapped(chain: Chain, suspects: list[Link], whole: Run) -> Iterator[_Plan]:
    """Where no step is a known test tool, the one that fails may start a tool that is installed."""
    if suspects and (link := suspects[0]).script and all(each.purpose != "test" for each in suspects):
        yield from itertools.starmap(_Plan, unwrapped(chain, link, whole.exit.output))
