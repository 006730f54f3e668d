"""Ranking the functions and constants that may hold the fault."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fixvote.locating.constants import used_constants
from fixvote.locating.signals import Evidence, Project, blamed, gather
from fixvote.source.languages import language_of
from fixvote.source.targets import Target
from fixvote.source.tokens import code_tokens
from fixvote.testing.harness import Failure, Harness
from fixvote.testing.reports import Report

_BRANCHES = frozenset({"if", "elif", "for", "while", "except", "catch", "case", "and", "or", "&&", "||"})
_AHEAD_OF_CONSTANTS = 10
_USERS_OF_CONSTANTS = 40
_CONSTANTS = 4
LISTED = _AHEAD_OF_CONSTANTS + _CONSTANTS  # enough suspects to show both kinds
_EDITED = "has uncommitted changes"


@dataclass(frozen=True)
class Suspect:
    target: Target
    score: float  # 1 for the best; it orders suspects, and is no probability
    reasons: tuple[str, ...]
    traced: bool = False  # the failing test was seen to run its code, in the scratch copy


def locate(harness: Harness, failure: Failure, within: Sequence[Path] = ()) -> list[Suspect]:
    """The suspects, best first; with `within`, only those in these files and folders."""
    project = Project(harness.root, harness.sources, harness.base, failure.test_path)
    in_python = language_of(failure.test_path) in ("python", None)
    traceable = in_python and any(language_of(path) == "python" for path in project.paths)
    found = gather(project, failure, harness.trace() if traceable else Report())
    places = [place.resolve() for place in within]

    def is_within(path: Path) -> bool:
        return not places or any(path.is_relative_to(place) for place in places)

    users = [(suspect.target, suspect.score) for suspect in rank(found)[:_USERS_OF_CONSTANTS]]
    found = [evidence for evidence in found if is_within(evidence.target.file.path)]
    if places and not found:  # the user knows more than the evidence does
        paths = sorted(path for path in project.paths if is_within(harness.root / path))
        found = [evidence for path in paths for evidence in project.functions(path)]
    constants = [
        pair for pair in used_constants(project, failure, users) if is_within(pair[0].target.file.path)
    ]
    named = [evidence for evidence in blamed(project, failure) if is_within(evidence.target.file.path)]
    # After a partial fix, such a failure asks for its other half. Before, the caller may well be wrong.
    functions = _promoted(rank(found), named, 0 if harness.base else _AHEAD_OF_CONSTANTS)
    return _with_constants(functions, constants[:_CONSTANTS])


def _promoted(suspects: Sequence[Suspect], named: Sequence[Evidence], place: int) -> list[Suspect]:
    """With the functions that the failure names no further down than `place`."""
    ahead = suspects[:place]
    score = ahead[-1].score if ahead else 1.0
    moved = [
        Suspect(evidence.target, score, ("named by the failure",), evidence.coverage > 0)
        for evidence in named
        if all(suspect.target != evidence.target for suspect in ahead)
    ]
    return [*ahead, *moved, *(s for s in suspects[place:] if all(s.target != m.target for m in moved))]


def _with_constants(functions: Sequence[Suspect], constants: Sequence[tuple[Evidence, str]]) -> list[Suspect]:
    """Few fixes change a constant, so one comes after the likely functions, unless it was just edited."""
    ahead, behind = functions[:_AHEAD_OF_CONSTANTS], functions[_AHEAD_OF_CONSTANTS:]
    edited, others = [], []
    for constant, user in constants:
        if constant.age == 0:
            edited.append(Suspect(constant.target, 1.0, (f"used by {user}", _EDITED)))
        else:
            others.append(Suspect(constant.target, ahead[-1].score if ahead else 1.0, (f"used by {user}",)))
    first = ahead[:1] if ahead and _EDITED in ahead[0].reasons else []
    return [*first, *edited, *ahead[len(first) :], *others, *behind]


def rank(found: Sequence[Evidence]) -> list[Suspect]:
    best_coverage = max((evidence.coverage for evidence in found), default=0) or 1
    weights = {evidence: _weight(evidence, best_coverage) for evidence in found}
    best = max(weights.values(), default=0)
    suspects = [
        Suspect(e.target, math.exp(weight - best), _reasons(e), e.coverage > 0)
        for e, weight in weights.items()
    ]
    return sorted(suspects, key=lambda s: (-s.score, s.target.file.path, s.target.function.start))


def _weight(evidence: Evidence, best_coverage: float) -> float:
    target = evidence.target
    branches = sum(token in _BRANCHES for token in code_tokens(target.function.code, target.file.language))
    # These weights come from a conditional logit on fix commits of click, sqlparse and tomlkit.
    coverage = 0.84 * math.log(evidence.coverage + 0.01) + 2.3 * evidence.coverage / best_coverage
    likeness = 3.5 * evidence.words + 0.53 * evidence.name + 1.1 * evidence.file
    fitted = coverage + likeness + 1.9 * evidence.late
    fitted += 0.93 * math.log(1 + branches) + math.log(1 + evidence.together)
    # Those commits say little about the rest, which is set by judgement. Without coverage, calls matter more.
    nearness = 1.5 * evidence.trace + (0 if evidence.depth is None else 0.3 / (1 + evidence.depth))
    recency = 0 if evidence.age is None else 5 if evidence.age == 0 else 0.6 / evidence.age
    return fitted + nearness * (1 if evidence.coverage else 3) + recency


def _reasons(evidence: Evidence) -> tuple[str, ...]:
    reasons = {
        "in the stack trace": evidence.trace > 0,
        "called by the failing test": evidence.depth == 0,
        "called by code that the failing test calls": bool(evidence.depth) and not evidence.coverage,
        f"run by the failing test (Ochiai {evidence.coverage:.2f})": evidence.coverage > 0,
        "ran just before the failure": evidence.late > 0.5,
        "named like the failing test": evidence.name > 0,
        "its file often changes with the test's": evidence.together > 2,
        _EDITED: evidence.age == 0,
        "changed in a recent commit": bool(evidence.age),
    }
    return tuple(reason for reason, holds in reasons.items() if holds) or ("in the files searched",)
