"""A candidate: a tuple of edits, with where they came from and what the tests showed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.proof.behaviour import Behaviour
from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.prover import Proof
from fixvote.proposals.prompt.messages import is_uninformative
from fixvote.proposals.replay.siblings import Copy, Lines, siblings_of
from fixvote.runners.verdict import Verdict
from fixvote.search.ranker import Features
from fixvote.search.suspect import Suspect
from fixvote.source.edits import Edit, summary_of
from fixvote.source.patch import Change, changes_of
from fixvote.source.snapshot import Snapshot, code_after, lies_in
from fixvote.source.splice import insert_below, splice
from fixvote.source.targets import Target
from fixvote.voting.sample import Group

Edits = tuple[Edit, ...]  # always of the files as the user saved them

_NO_PROJECT = Snapshot(Path(), ())  # without tests, only the files that a patch changes are read


@dataclass(frozen=True)
class Part:
    """What one proposal adds to a candidate. Most candidates have one part."""

    suspect: Suspect
    group: Group  # the suspect's new code, and the samples that gave it
    edits: Edits
    copies: tuple[Copy, ...] = ()  # other places that it makes the same edit in
    is_exact: bool = False  # an error or the user's history dictated it, so none of it is guessed

    @property
    def siblings(self) -> tuple[Target, ...]:
        return tuple(copy.target for copy in self.copies)

    @property
    def message(self) -> str:
        """A message such as "Fix the test" says nothing, so the change itself is described in its place."""
        bug, group = self.suspect.bug, self.group
        if self.is_exact or not is_uninformative(group.message):
            return group.message
        return summary_of(bug.code, group.code, bug.language, self.suspect.name)

    @property
    def targets(self) -> list[Target]:
        """Its suspect, and whatever else the same reply changes."""
        return [self.suspect.target, *(other.target for other in self.group.others if not other.is_new)]


@dataclass(frozen=True)
class Trial:
    verdict: Verdict
    seconds: float = 0.0  # that the search waited for it
    passed_at: float | None = None  # when it passed the command, even if it has failed since
    retries: int = 0
    doubts: tuple[Doubt, ...] = ()
    undoes: str = ""  # what of the user's recent work it loses; such a patch is never verified
    type_error: str = ""  # a new one; such a patch is tried late, and is never more than a guess
    traits: Features = field(default_factory=dict)  # of a patch that passed
    changed_calls: tuple[int, int] | None = None  # of the passing tests' calls, and of their variations
    proof: Proof | None = None
    on_all_tests: Verdict | None = None  # a trial may stop at its first failure, and this run does not


@dataclass(eq=False)
class Candidate:
    """Only the state changes a candidate, as findings come in."""

    edits: Edits = ()
    parts: tuple[Part, ...] = ()
    proposer: str = ""  # the first to give these edits
    features: Features = field(default_factory=dict)
    trimmed_from: "Candidate | None" = None  # the candidate of which this is a smaller version
    is_formatted: bool = False  # it differs from that one only in layout
    trial: Trial = Trial(Verdict("not_run"))
    behaviour: Behaviour | None = None
    opinion: float | None = None  # how much the embedded model prefers it to the code as it is
    project: Snapshot = _NO_PROJECT  # where its siblings are looked for
    written: Lines = frozenset()  # the lines there that the user has just written
    footing: Features = field(default_factory=dict)  # features that all which is built on it has too

    def __post_init__(self) -> None:
        self.features = {**self.features, **self.footing}

    @property
    def part(self) -> Part:
        """The newest."""
        return self.parts[-1]

    @property
    def votes(self) -> int:
        return self.part.group.votes

    @property
    def is_dictated(self) -> bool:
        return all(part.is_exact for part in self.parts)

    @property
    def is_served(self) -> bool:
        """Whether a served model wrote some of it. Only such a model gets a briefing."""
        return any(p.suspect.bug.briefing and (p.group.votes or p.group.explored) for p in self.parts)

    @property
    def changes(self) -> tuple[Change, ...]:
        """The changed files. Empty if the edits clash, or a file's encoding cannot hold them."""
        try:
            return changes_of(self.edits)
        except BadInput:
            return ()

    @property
    def has_run(self) -> bool:
        return self.trial.verdict.outcome != "not_run"

    @property
    def passes(self) -> bool:
        return self.trial.verdict.outcome == "passed"

    @property
    def fails(self) -> bool:
        return self.has_run and not self.passes

    @property
    def is_verified(self) -> bool:
        return self.passes and self.trial.proof is not None

    @property
    def games_the_test(self) -> bool:
        return self.trial.proof is not None and self.trial.proof.games_the_test

    def variants(
        self, suspect: Suspect, group: Group, *, siblings: bool, apart_from: Sequence[Target] = ()
    ) -> Iterator["Candidate"]:
        """One test may cover all the siblings, so the edit comes with them first, and then alone."""
        if (
            siblings
            and (whole := self.with_code(suspect, group, siblings=True, apart_from=apart_from)).part.siblings
        ):
            yield whole
        yield self.with_code(suspect, group)

    def with_code(
        self, suspect: Suspect, group: Group, *, siblings: bool = False, apart_from: Sequence[Target] = ()
    ) -> "Candidate":
        """A new candidate, in which the suspect has the group's code. Proposers saw it with these edits."""
        target, scope = suspect.target, (suspect.target.file.path, suspect.target.function.owner)
        # An import or a helper that two parts in one scope both need is added once.
        added = {
            text
            for part in self.parts
            if (part.suspect.target.file.path, part.suspect.target.function.owner) == scope
            for text in part.group.imports
        }
        edits = splice(target, group.code, [text for text in group.imports if text not in added])
        for other in group.others:
            edits += (insert_below if other.is_new else splice)(other.target, other.code, other.imports)
        earlier = (edit for edit in self.edits if not lies_in(edit, target))
        alone = self._of((*earlier, *edits), (*self.parts, Part(suspect, group, edits)))
        return alone.with_siblings(apart_from) if siblings else alone

    def with_siblings(self, apart_from: Sequence[Target] = ()) -> "Candidate":
        """A new candidate, whose newest part also mends the copies that are left."""
        free = [
            copy
            for copy in self._copies()
            if not (copy.clashes_with(self.edits) or any(map(copy.target.overlaps, apart_from)))
        ]
        edits, part = tuple(edit for copy in free for edit in copy.edits), self.part
        part = replace(part, edits=(*part.edits, *edits), copies=(*part.copies, *free))
        return self._of((*self.edits, *edits), (*self.parts[:-1], part))

    def with_edits(self, suspect: Suspect, edits: Edits, message: str) -> "Candidate":
        """A new candidate of exact edits, which include this one's. `suspect` is where they are shown."""
        group = Group(code_after(suspect.target, edits), message)
        new = tuple(edit for edit in edits if edit not in self.edits)
        return self._of(edits, (*self.parts, Part(suspect, group, new, is_exact=True)))

    def without(self, part: Part) -> "Candidate":
        edits = tuple(edit for edit in self.edits if edit not in part.edits)
        return self._of(edits, tuple(other for other in self.parts if other is not part))

    def _of(self, edits: Edits, parts: tuple[Part, ...]) -> "Candidate":
        return Candidate(edits, parts, project=self.project, written=self.written, footing=self.footing)

    @property
    def targets(self) -> Sequence[Target]:
        return [target for part in self.parts for target in (*part.targets, *part.siblings)]

    def all_siblings(self) -> list[Target]:
        """The other places that its edits fit, whether or not it changes them."""
        included = (target for part in self.parts for target in part.siblings)
        return list(dict.fromkeys((*included, *(copy.target for copy in self._copies()))))

    def _copies(self) -> Sequence[Copy]:
        """Those of the mistake that it mends. A copy of a copy may have little to do with that."""
        carried = {edit for part in self.parts for copy in part.copies for edit in copy.edits}
        own = Candidate(tuple(edit for edit in self.edits if edit not in carried))
        return siblings_of(own.changes, self.project, self.written)

    def merge(self, other: "Candidate") -> None:
        """Take in what speaks for the same edits from elsewhere."""
        ours, theirs = self.part.group, other.part.group
        group = replace(
            theirs if theirs.votes else ours,
            votes=max(ours.votes, theirs.votes),
            explored=max(ours.explored, theirs.explored),
            replayed=ours.replayed or theirs.replayed,
            template=ours.template or theirs.template,
        )
        if other.part.suspect is self.part.suspect:
            self.parts = (*self.parts[:-1], replace(self.part, group=group))
