"""The records of a past fix and of a search result."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Precedent:
    """A past fix."""

    id: str
    language: str
    buggy: str
    fixed: str
    message: str = ""
    commit: str | None = None  # the full hash, for a fix mined from git
    origin: Literal["history", "dataset", "starter"] = "dataset"
    message_by: str = ""  # the model that wrote the message, where its author did not


@dataclass(frozen=True)
class Hit:
    """A precedent retrieved for a bug, with its BM25 score."""

    precedent: Precedent
    score: float
