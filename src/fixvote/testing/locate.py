"""Ranking the functions that may hold the fault."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fixvote.source.languages import language_of
from fixvote.source.targets import Target
from fixvote.testing.evidence import Evidence, Project, gather
from fixvote.testing.harness import Failure, Harness
from fixvote.testing.reports import Report

WEIGHTS = {
    "coverage": 2.0,
    "trace": 0.5,
    "called": 0.3,
    "name": 0.5,
    "words": 0.7,
    "size": 0.7,
    "recent": 0.5,
}


@dataclass(frozen=True)
class Suspect:
    target: Target
    score: float  # from 0 to 1; it orders suspects, and is no probability
    reasons: tuple[str, ...]


def locate(harness: Harness, failure: Failure, within: Sequence[Path] = ()) -> list[Suspect]:
    """The suspects, best first; with `within`, only those in these files and folders."""
    project = Project(harness.root, harness.sources, harness.base)
    in_python = language_of(failure.test_path) in ("python", None)
    traceable = in_python and any(language_of(path) == "python" for path in project.paths)
    found = gather(project, failure, harness.trace() if traceable else Report())
    if within:
        places = [place.resolve() for place in within]
        found = [e for e in found if any(e.target.file.path.is_relative_to(place) for place in places)]
        # The user knows more than the evidence does.
        paths = sorted(p for p in project.paths if any((harness.root / p).is_relative_to(x) for x in places))
        found = found or [evidence for path in paths for evidence in project.functions(path)]
    return rank(found)


def rank(found: Sequence[Evidence]) -> list[Suspect]:
    best = max((evidence.coverage for evidence in found), default=0) or 1
    suspects = [Suspect(evidence.target, _score(evidence, best), _reasons(evidence)) for evidence in found]
    return sorted(suspects, key=lambda s: (-round(s.score, 9), s.target.file.path, s.target.function.start))


def _score(evidence: Evidence, best_coverage: float) -> float:
    measures = {
        "coverage": evidence.coverage / best_coverage,
        "trace": evidence.trace,
        "called": 0 if evidence.depth is None else 1 / (1 + evidence.depth),
        "name": evidence.name,
        "words": evidence.words,
        "size": evidence.size,
        "recent": evidence.recent,
    }
    return sum(WEIGHTS[name] * value for name, value in measures.items()) / sum(WEIGHTS.values())


def _reasons(evidence: Evidence) -> tuple[str, ...]:
    reasons = {
        "in the stack trace": evidence.trace > 0,
        "called by the failing test": evidence.depth == 0,
        "called by code that the failing test calls": bool(evidence.depth) and not evidence.coverage,
        f"run by the failing test (Ochiai {evidence.coverage:.2f})": evidence.coverage > 0,
        "named like the failing test": evidence.name >= 0.5,
        "has uncommitted changes": evidence.recent == 1,
        "changed in a recent commit": 0 < evidence.recent < 1,
    }
    return tuple(reason for reason, holds in reasons.items() if holds) or ("in the files searched",)
