"""From the user's targets, or from a failing test, to the functions to repair."""

import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path

from fixvote.cases import Case
from fixvote.errors import BadInput, FixvoteError, OutOfBudget
from fixvote.git import project_root
from fixvote.job import Job
from fixvote.method import product_method
from fixvote.poll import Poll
from fixvote.progress import Progress
from fixvote.result import Location, Reason
from fixvote.settings import Settings
from fixvote.source.context import nearby_definitions
from fixvote.source.roles import is_test_path
from fixvote.source.targets import Target, resolve_target
from fixvote.testing.harness import Failure, Harness, NotReproduced
from fixvote.testing.locate import locate
from fixvote.values import Bug

_SUSPECTS = 3
_SUSPECTS_PROBED = 8
_SUSPECTS_LISTED = 10


class NotLocated(FixvoteError):
    def __init__(self) -> None:
        super().__init__(
            "found no function whose code the test runs, so there can be no verdict; "
            "name the target, or leave out --test for an unverified patch"
        )


@dataclass(frozen=True)
class Scope:
    """What the user said about where the bug is."""

    root: Path
    cwd: Path
    named: Sequence[Target]
    places: Sequence[Path]  # files and folders to search
    hint: str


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


def read_scope(specs: Sequence[str], cwd: Path, hint: str, *, with_test: bool) -> Scope:
    if not specs and not with_test:
        raise BadInput("name a function (path::name or path:LINE), or give a failing command with --test")
    root = project_root(cwd)
    places = [(cwd / spec).resolve() for spec in specs if with_test and os.path.exists(cwd / spec)]  # noqa: PTH110
    named = [resolve_target(spec, cwd) for spec in specs if (cwd / spec).resolve() not in places]
    if not with_test and not named[0].file.path.is_relative_to(root):
        root = project_root(named[0].file.path.parent)
    for path in [*places, *(target.file.path for target in named)]:
        if not path.is_relative_to(root):
            raise BadInput(f"{path} is outside {root}; run fixvote from the project that holds it")
        relative = path.relative_to(root).as_posix()
        if with_test and is_test_path(relative):
            raise BadInput(f"{relative} is a test, and tests are never patched to make them pass")
    for number, target in enumerate(named):
        if _overlaps(target, named[:number]):
            raise BadInput(f"{target.function.name} is named twice, or overlaps another target")
    # Under an ASCII locale, the bytes of an argument arrive undecoded.
    hint = hint.strip().encode(errors="surrogateescape").decode(errors="replace")
    return Scope(root, cwd, named, places, hint)


def named_cases(job: Job, scope: Scope) -> list[Case]:
    return [_case(job, target, scope.hint, None) for target in scope.named]


def suspected_cases(
    job: Job, scope: Scope, harness: Harness, failure: Failure, mended: Sequence[Target]
) -> list[Case]:
    """The named functions and the best few suspects, as far as the test is shown to run their code."""
    targets = []
    for target in scope.named:
        if target in mended:
            continue
        if harness.reaches(target):
            targets.append(target)
        else:
            job.progress.note(f"the test does not notice when {target.function.name} is broken on purpose")
    if scope.places or not scope.named:
        suspects = locate(harness, failure, scope.places)[:_SUSPECTS_PROBED]
        new = (suspect for suspect in suspects if not _overlaps(suspect.target, [*scope.named, *mended]))
        reached = (suspect for suspect in new if harness.reaches(suspect.target))
        for number, suspect in enumerate(islice(reached, _SUSPECTS), 1):
            where = location(suspect.target, scope.root)
            job.progress.note(f"suspect {number}: {where.path}::{where.name} ({'; '.join(suspect.reasons)})")
            targets.append(suspect.target)
    if not targets:
        raise NotLocated
    return [_case(job, target, scope.hint, failure) for target in targets]


def survey(settings: Settings, cwd: Path, within: Sequence[Path], progress: Progress) -> Survey:
    """Reproduce the failure and rank the suspects, without repairing."""
    with open_harness(settings, cwd, time.monotonic() + settings.max_time, progress) as harness:
        try:
            failure = harness.reproduce()
            suspects = locate(harness, failure, within)[:_SUSPECTS_LISTED]
            if not any(harness.reaches(suspect.target) for suspect in suspects[:_SUSPECTS_PROBED]):
                return Survey("not_located", str(NotLocated()), failure.failing)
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


def _overlaps(target: Target, others: Sequence[Target]) -> bool:
    start, end = target.function.start, target.function.end
    return any(
        other.file.path == target.file.path and other.function.start < end and start < other.function.end
        for other in others
    )
