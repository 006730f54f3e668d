"""From the user's targets, or from a failing test, to the functions to repair."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fixvote.cases import Case
from fixvote.errors import BadInput, OutOfBudget
from fixvote.job import Job
from fixvote.locating.queue import NotLocated, SuspectQueue, listed_suspects
from fixvote.locating.scope import Scope
from fixvote.poll import Poll
from fixvote.result import Location, Reason
from fixvote.settings import Settings, product_method
from fixvote.source.bug import Bug
from fixvote.source.context import nearby_definitions
from fixvote.source.targets import Target
from fixvote.support.git import project_root
from fixvote.support.progress import Progress
from fixvote.testing.harness import Failure, Harness, NotReproduced

_LEADING = 3
_MOST_SUSPECTS = 20
_MOST_UNREACHED = 8


@dataclass(frozen=True, kw_only=True)
class Ranked(Location):
    score: float
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Survey:
    """What `fixvote locate --json` prints."""

    reason: Reason | None
    detail: str | None
    failing: tuple[str, ...] = ()
    suspects: tuple[Ranked, ...] = ()


def open_harness(settings: Settings, cwd: Path, deadline: float, progress: Progress) -> Harness:
    if not settings.test:
        raise BadInput("give the failing command with --test")
    return Harness(
        project_root(cwd),
        cwd,
        settings.test,
        check=settings.check,
        timeout=settings.test_timeout,
        memory_mb=settings.test_memory,
        sandbox=settings.sandbox,
        deadline=deadline,
        progress=progress,
    )


def named_cases(job: Job, scope: Scope) -> list[Case]:
    return [_case(job, target, scope.hint, None) for target in scope.named]


class Suspects:
    def __init__(
        self, job: Job, scope: Scope, harness: Harness, failure: Failure, mended: Sequence[Target]
    ) -> None:
        self._job, self._hint, self._failure = job, scope.hint, failure
        self.waiting = SuspectQueue(harness, failure, scope, mended, job.progress)
        self.cases = [_case(job, target, scope.hint, failure) for target in self.waiting.leading]
        self.leading = tuple(self.cases)

    def take(self) -> Case | None:
        if target := self.waiting.take():
            self.cases.append(_case(self._job, target, self._hint, self._failure))
            return self.cases[-1]
        return None


def survey(settings: Settings, cwd: Path, within: Sequence[Path], progress: Progress) -> Survey:
    """Reproduce the failure and rank the suspects, without repairing."""
    with open_harness(settings, cwd, time.monotonic() + settings.max_time, progress) as harness:
        try:
            failure = harness.reproduce()
            suspects = listed_suspects(harness, failure, within)
        except NotLocated as stop:
            return Survey("not_located", str(stop), failure.failing)
        except NotReproduced as stop:
            return Survey(stop.reason, str(stop))
        except OutOfBudget as stop:
            return Survey("budget", str(stop))
    ranking = tuple(
        Ranked(
            **asdict(location(suspect.target, harness.root)),
            score=round(suspect.score, 3),
            reasons=suspect.reasons,
        )
        for suspect in suspects
    )
    return Survey(None, None, failure.failing, ranking)


def location(target: Target, root: Path) -> Location:
    function = target.function
    path = target.file.path.relative_to(root).as_posix()
    return Location(path=path, name=function.name, start_line=function.start_line, end_line=function.end_line)


def _case(job: Job, target: Target, hint: str, failure: Failure | None) -> Case:
    function = target.function
    bug = Bug(
        target.file.language, function.code, hint, context=nearby_definitions(target), owner=function.owner
    )
    if failure:
        bug = replace(bug, test=failure.test_source, failure=failure.output)
    return Case(target, Poll(job, bug, product_method(job.settings)))
