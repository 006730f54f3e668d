"""The outcome of a run, as the library returns it and `--json` prints it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from fixvote.errors import BadInput
from fixvote.models.usage import Usage
from fixvote.proof.behaviour import Difference
from fixvote.proof.doubts.doubt import Doubt

if TYPE_CHECKING:
    from fixvote.precedents.precedent import Hit
    from fixvote.runners.verdict import Outcome
    from fixvote.source.patch import Change
    from fixvote.source.targets import Target
    from fixvote.source.tree import Tree

T = TypeVar("T")

SCHEMA = 1

Status = Literal["verified", "unverified", "no_fix", "error", "dry_run"]
Reason = Literal[
    "already_passing",
    "flaky",
    "not_located",
    "budget",
    "no_candidate",
    "bad_input",
    "model_failed",
    "interrupted",
    "partial",
    "revert",
    "suspicious",
    "rejected",
    "coverage",
    "needs_access",
    "no_sandbox",
    "guess",
    "test_out_of_date",
    "weakens_the_tests",
    "poorly_tested",
]


@dataclass(frozen=True, kw_only=True)
class Location:
    """A function or a statement in the project."""

    path: str  # from the repository's root
    name: str
    start_line: int
    end_line: int

    @staticmethod
    def of(target: "Target", root: Path) -> "Location":
        path, found = target.file.path.relative_to(root).as_posix(), target.function
        return Location(path=path, name=found.name, start_line=found.start_line, end_line=found.end_line)


@dataclass(frozen=True, kw_only=True)
class Sibling(Location):
    """Another function that the patch's edit fits."""

    included: bool  # whether the patch changes it


@dataclass(frozen=True, kw_only=True)
class Citation:
    """A precedent that the prompt showed."""

    id: str
    commit: str | None
    message: str
    score: float
    message_by: str | None  # the model that wrote the message, where the commit's own said too little

    @staticmethod
    def of(hit: "Hit") -> "Citation":
        past = hit.precedent
        return Citation(
            id=past.id,
            commit=past.commit,
            message=past.message,
            score=round(hit.score, 2),
            message_by=past.message_by or None,
        )


@dataclass(frozen=True, kw_only=True)
class ChangedLines:
    """A piece of an edit."""

    path: str
    line: int
    was: str
    now: str
    _digest: str = field(default="", repr=False)  # of the whole of both, which may be cut short here


LossKind = Literal[
    "gone", "excluded", "skipped", "fewer_rows", "fewer_assertions", "loosened", "changed", "loosened_rule"
]


@dataclass(frozen=True, kw_only=True)
class Loss:
    """One way in which a diff makes the tests check less, or something else."""

    kind: LossKind
    test: str  # or a file, where no one test is concerned
    detail: str  # a clause that follows the test's name
    change: ChangedLines | None = None  # from what, to what


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What the tests showed of the patch. A command whose runner is unknown names no tests."""

    failing: tuple[str, ...] = ()  # before the patch
    mended: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    guarded: int = 0  # other tests that pass with the patch, as they did without
    broken: tuple[str, ...] = ()
    rivals: int = 0  # other patches that also hold up, and behave differently
    difference: Difference | None = None  # a call on which the patch and its nearest rival disagree
    doubts: tuple[Doubt, ...] = ()
    not_shown: tuple[str, ...] = ()  # what did not run, and why
    shut_out: tuple[str, ...] = ()  # tests that containment made fail or skip, which prove nothing
    is_selection: bool = False  # of a slow command, only the tests that the change may reach were run
    set_aside: tuple[str, ...] = ()  # tests that failed before the user's change too, and were not run
    repeats: int = 0  # runs of the failing tests, in turn with the patch and without, that all agreed
    confidence: float | None = None  # that the patch is right; None where nothing is fitted to tell
    # Only `verify` gives the rest.
    broken_by: tuple[ChangedLines, ...] = ()  # the hunks without which the broken tests pass
    weakened: tuple[str, ...] = ()  # the tests of `losses`
    losses: tuple[Loss, ...] = ()
    accepted: tuple[Loss, ...] = ()  # by the user, with `fixvote accept` or --accept
    accepted_doubts: tuple[Doubt, ...] = ()  # likewise
    untested: tuple[ChangedLines, ...] = ()  # new lines that no test runs
    edits_tried: int = 0  # small edits to the new lines
    unnoticed: tuple[ChangedLines, ...] = ()  # those of them with which the tests still pass


@dataclass(frozen=True, kw_only=True)
class Fix:
    """A candidate as a patch, with its votes and its verdict."""

    patch: str
    votes: int
    samples: int  # drawn for its function
    message: str
    tests: "Outcome"
    target: Location
    siblings: tuple[Location, ...]  # the other functions that its patch makes the same edit in
    explored: int  # further samples with this code, which were not independent draws
    replayed_from: tuple[str, ...]  # commits, or ids of other precedents, whose edit also gives this code
    doubts: tuple[Doubt, ...] = ()  # looked for only once it has passed
    template: str | None = None  # the family of a template that gives this code
    proposer: str | None = None  # the first to give it
    undoes: str | None = None  # what of the user's recent work it loses, which makes it a revert
    _changes: tuple["Change", ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class PassCost:
    """What one pass of the search took and gave."""

    name: str
    steps: int
    candidates: int  # new ones
    seconds: float  # with the trials of its candidates


@dataclass(frozen=True, kw_only=True)
class Found:
    """How the search came to a patch that passed."""

    by: str  # the pass
    seconds_since_first: float  # since the first verified patch passed: spent on proofs, rivals and trimming


@dataclass(frozen=True, kw_only=True)
class LikelyLine:
    path: str
    name: str  # of its suspect
    line: int
    code: str
    values: tuple[str, ...]  # what its function was given, held and returned in the test; the last call last


@dataclass(frozen=True, kw_only=True)
class Miss:
    """What a search that found no fix knows of the bug. Secrets are masked."""

    test: str | None  # the first that fails
    place: str | None  # where it fails, as path:line
    assertion: str  # or the error, with what the tool said of it
    changes: tuple[ChangedLines, ...]
    since: str | None  # the version that they are compared with
    broken_by: str | None  # the commit that made them
    is_cause: bool  # whether taking them back was seen to mend the tests
    lines: tuple[LikelyLine, ...]  # likeliest first
    next_step: str


@dataclass(frozen=True, kw_only=True)
class Repair:
    status: Status
    reason: Reason | None = None
    detail: str | None = None  # the reason, in words
    model: str | None = None
    targets: tuple[Location, ...] = ()
    patch: str | None = None
    message: str | None = None
    parts: tuple[Fix, ...] = ()  # what the patch is made of: a candidate for each function that it changes
    siblings: tuple[Sibling, ...] = ()
    samples: int = 0  # independent draws, rejected ones included
    explored: int = 0
    rejected: dict[str, int] = field(default_factory=dict)  # draws that got no vote, by cause
    scattered: bool = False
    candidates: tuple[Fix, ...] = ()
    precedents: tuple[Citation, ...] = ()
    passed: tuple[str, ...] = ()  # the commands that the patch passed
    evidence: Evidence | None = None  # None if no test ran
    passes: tuple[PassCost, ...] = ()
    found: Found | None = None  # None unless the patch is verified
    miss: Miss | None = None  # None if a patch mends a test, or the search did not get as far as suspects
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    cost: float | None = None
    notes: tuple[str, ...] = ()
    _root: Path = field(default_factory=Path, repr=False)
    _changes: tuple["Change", ...] = field(default=(), repr=False)
    _tree: "Tree | None" = field(default=None, repr=False)  # what the tests ran on

    def apply(self, candidate: int | None = None, *, force: bool = False) -> None:
        """Write the patch, or a candidate's (counted from 1). Refuses if its files have changed meanwhile.

        A verified patch is refused if any other file has changed too, unless `force` is set.
        """
        from fixvote.source.patch import apply_changes

        changes = pick(self._changes, [fix._changes for fix in self.candidates], candidate)
        if self._tree and self.status == "verified" and changes == self._changes and not force:
            self._tree.check("fix again, or call apply(force=True) to write it anyway")
        apply_changes(changes)

    def to_json(self) -> dict[str, Any]:
        """The object that `fixvote fix --json` prints."""
        fields = asdict(replace(self, _tree=None), dict_factory=_public)
        fields["usage"] |= {"seconds": fields.pop("seconds"), "cost": fields.pop("cost")}
        return {"schema": SCHEMA, **fields}


def pick(patch: tuple[T, ...], candidates: Sequence[tuple[T, ...]], number: int | None) -> tuple[T, ...]:
    """The result's patch, or the numbered candidate."""
    if number is None and patch:
        return patch
    if not candidates:
        raise BadInput("the result has no patch to apply")
    if number is None:
        raise BadInput("the result has no winning patch; to apply a candidate anyway, give its number")
    if not 1 <= number <= len(candidates):
        raise BadInput(f"there is no candidate {number}: the result has {len(candidates)}")
    return candidates[number - 1]


def _public(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in fields
        if not name.startswith("_")
    }
