"""From the user's targets, or from a failing test, to the functions to repair."""

import os
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fixvote.cases import Case
from fixvote.errors import BadInput, FixvoteError, OutOfBudget
from fixvote.job import Job
from fixvote.locating.ranking import LISTED, Suspect, locate
from fixvote.poll import Poll
from fixvote.result import Location, Reason
from fixvote.settings import Settings, product_method
from fixvote.source.bug import Bug
from fixvote.source.context import nearby_definitions
from fixvote.source.roles import is_test_path
from fixvote.source.targets import Target, resolve_target
from fixvote.support.git import project_root
from fixvote.support.progress import Progress
from fixvote.testing.harness import Failure, Harness, NotReproduced

_LEADING = 3
_MOST_SUSPECTS = 20
_MOST_UNREACHED = 8


class NotLocated(FixvoteError):
    def __init__(self) -> None:
        super().__init__(
            "found no function whose code the test runs, so there can be no verdict; "
            "`fixvote fix TARGET` without --test gives an unverified patch"
        )


@dataclass(frozen=True)
class Scope:
    """What the user said about where the bug is."""

    root: Path
    cwd: Path
    named: Sequence[Target]
    places: Sequence[Path]  # files and folders to search
    hint: str

    @property
    def is_open(self) -> bool:
        """Whether suspects are to be looked for, besides what is named."""
        return bool(self.places) or not self.named

    @property
    def most_targets(self) -> int:
        return len(self.named) + _MOST_SUSPECTS * self.is_open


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
        if any(map(target.overlaps, named[:number])):
            raise BadInput(f"{target.function.name} is named twice, or overlaps another target")
    # Under an ASCII locale, the bytes of an argument arrive undecoded.
    hint = hint.strip().encode(errors="surrogateescape").decode(errors="replace")
    return Scope(root, cwd, named, places, hint)


def named_cases(job: Job, scope: Scope) -> list[Case]:
    return [_case(job, target, scope.hint, None) for target in scope.named]


class Suspects:
    """The named functions and the best few suspects at once, and further ones as they are asked for.

    Each is one whose code the test is shown to run.
    """

    def __init__(
        self, job: Job, scope: Scope, harness: Harness, failure: Failure, mended: Sequence[Target]
    ) -> None:
        self._job, self._scope, self._harness, self._failure = job, scope, harness, failure
        self.cases: list[Case] = []
        for target in scope.named:
            if target in mended:
                continue
            if harness.reaches(target):
                self.cases.append(_case(job, target, scope.hint, failure))
            else:
                job.progress.note(
                    f"the test does not notice when {target.function.name} is broken on purpose"
                )
        found = locate(harness, failure, scope.places) if scope.is_open else []
        new = [suspect for suspect in found if not any(map(suspect.target.overlaps, [*scope.named, *mended]))]
        self.waiting = deque(new[:_MOST_SUSPECTS])
        self._taken = self._unreached = 0
        for _ in range(_LEADING):
            self.take()
        if not self.cases:
            raise NotLocated
        self.leading = tuple(self.cases)

    def take(self) -> Case | None:
        """Add the next suspect to `cases`."""
        while self.waiting:
            if self._is_reached(suspect := self.waiting.popleft()):
                self._taken += 1
                where, reasons = location(suspect.target, self._scope.root), "; ".join(suspect.reasons)
                self._job.progress.note(f"suspect {self._taken}: {where.path}::{where.name} ({reasons})")
                self.cases.append(_case(self._job, suspect.target, self._scope.hint, self._failure))
                return self.cases[-1]
            self._unreached += 1
            if self._unreached == _MOST_UNREACHED:
                self.waiting.clear()
        return None

    def _is_reached(self, suspect: Suspect) -> bool:
        # Once one change has been seen to take effect, the trace is proof enough, and saves a run.
        return bool(suspect.traced and self.cases) or self._harness.reaches(suspect.target)


def survey(settings: Settings, cwd: Path, within: Sequence[Path], progress: Progress) -> Survey:
    """Reproduce the failure and rank the suspects, without repairing."""
    with open_harness(settings, cwd, time.monotonic() + settings.max_time, progress) as harness:
        try:
            failure = harness.reproduce()
            suspects = locate(harness, failure, within)[:LISTED]
            if not any(harness.reaches(suspect.target) for suspect in suspects[:_MOST_UNREACHED]):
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
