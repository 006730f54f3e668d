"""The index of a repository's past fixes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.precedents.rules import MiningRules
from fixvote.progress import SILENT, Progress
from fixvote.values import Precedent


class NoRepository(BadInput):
    """The folder is in no git repository."""


@dataclass(frozen=True)
class Index:
    repository: Path
    head: str | None
    commits: int
    new_commits: int
    languages: dict[str, int]
    skipped: dict[str, int]
    shallow: bool

    def precedents(self, language: str | None = None) -> Sequence[Precedent]:
        return ()


def update_index(repo: Path, rules: MiningRules, progress: Progress = SILENT) -> Index:
    return Index(repo, None, 0, 0, {}, {}, False)
