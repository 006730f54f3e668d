"""Opening the pool that the settings give, and using it outside a repair."""

import sys
from collections.abc import Iterable
from pathlib import Path

from fixvote.precedents.examples import choose_examples
from fixvote.precedents.precedent import Hit
from fixvote.precedents.rules import MiningRules
from fixvote.precedents.search import Pool
from fixvote.proposals.replay import Replayer
from fixvote.settings import Settings
from fixvote.source.bug import Bug
from fixvote.source.targets import Target
from fixvote.support.git import project_root
from fixvote.support.progress import SILENT, Progress


def open_pool(settings: Settings, repo: Path | None, progress: Progress) -> Pool:
    return Pool.open(repo, settings.precedents, MiningRules(settings.fix_pattern, settings.exclude), progress)


def learn_edits(settings: Settings, repo: Path, languages: Iterable[str], progress: Progress) -> None:
    """Learn now from the pool that `fix` will open, so that it need not wait."""
    pool = open_pool(settings, repo, SILENT)
    for language in languages:
        Replayer(pool, progress).learn(language)


def nearest_precedents(settings: Settings, target: Target, progress: Progress) -> list[Hit]:
    """Those that `fix` would show a model, if the prompt had no budget."""
    pool = open_pool(settings, project_root(target.file.path.parent), progress)
    bug = Bug(target.file.language, target.function.code)
    return choose_examples(pool, bug, settings.shots, sys.maxsize, lambda _: 0, progress=progress)
