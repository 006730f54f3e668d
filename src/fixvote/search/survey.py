"""Reproducing a failure and ranking its suspects, with no repair: `fixvote locate`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from fixvote.errors import OutOfBudget
from fixvote.locating.leads import find_leads
from fixvote.locating.queue import NotLocated, listed_suspects
from fixvote.locating.ranking import RankedSuspect
from fixvote.locating.scope import Scope
from fixvote.result import Location, Reason
from fixvote.search.budget import Budget
from fixvote.search.resources import open_harness, with_history, with_test_command
from fixvote.settings import Settings
from fixvote.source.journal import recover
from fixvote.support.git import project_root
from fixvote.support.progress import Progress
from fixvote.testing.harness import NotReproduced


@dataclass(frozen=True)
class ScoredLine:
    line: int  # in the file
    code: str
    score: float  # the line's share of its suspect's score, so lines of different suspects can be compared
    reasons: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ScoredLocation(Location):
    score: float
    reasons: tuple[str, ...]
    lines: tuple[ScoredLine, ...] = ()  # likeliest first


@dataclass(frozen=True)
class Survey:
    """What `fixvote locate --json` prints."""

    reason: Reason | None
    detail: str | None
    failing: tuple[str, ...] = ()
    suspects: tuple[ScoredLocation, ...] = ()


def survey(settings: Settings, cwd: Path, within: Sequence[Path], progress: Progress) -> Survey:
    recover(project_root(cwd), progress)
    within = [cwd / path for path in within]
    settings, cwd = with_test_command(settings, cwd, progress)
    scope = with_history(Scope(project_root(cwd), cwd, (), [p.resolve() for p in within], ""), settings)
    with open_harness(settings, cwd, Budget(settings.max_time), progress) as harness:
        try:
            failure = harness.reproduce()
            leads = find_leads(harness, failure, scope, progress)
            suspects = listed_suspects(harness, failure, within, leads.put_first)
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
            lines=tuple(_scored_lines(suspect)),
        )
        for suspect in suspects
    )
    return Survey(None, None, failure.failing, ranking)


def _scored_lines(suspect: RankedSuspect) -> Iterator[ScoredLine]:
    function = suspect.target.function
    texts = function.code.split("\n")
    for line in suspect.lines:
        number, score = function.start_line + line.number - 1, round(suspect.score * line.share, 5)
        yield ScoredLine(number, texts[line.number - 1].strip(), score, line.reasons)
