"""Reproducing a failure and ranking its suspects, with no repair: `fixvote locate`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from fixvote.errors import OutOfBudget
from fixvote.locating.queue import NotLocated, listed_suspects
from fixvote.result import Location, Reason
from fixvote.search.budget import Budget
from fixvote.search.resources import open_harness, with_test_command
from fixvote.settings import Settings
from fixvote.support.progress import Progress
from fixvote.testing.harness import NotReproduced


@dataclass(frozen=True, kw_only=True)
class ScoredLocation(Location):
    score: float
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Survey:
    """What `fixvote locate --json` prints."""

    reason: Reason | None
    detail: str | None
    failing: tuple[str, ...] = ()
    suspects: tuple[ScoredLocation, ...] = ()


def survey(settings: Settings, cwd: Path, within: Sequence[Path], progress: Progress) -> Survey:
    within = [cwd / path for path in within]
    settings, cwd = with_test_command(settings, cwd, progress)
    with open_harness(settings, cwd, Budget(settings.max_time), progress) as harness:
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
        ScoredLocation(
            **asdict(Location.of(suspect.target, harness.root)),
            score=round(suspect.score, 3),
            reasons=suspect.reasons,
        )
        for suspect in suspects
    )
    return Survey(None, None, failure.failing, ranking)
