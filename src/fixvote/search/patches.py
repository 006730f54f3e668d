"""A patch as the search sees it: one candidate for each suspect that it changes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.proposals.rewriting import is_uninformative
from fixvote.proposals.siblings import SiblingEdit, sibling_edits
from fixvote.search.suspect import Suspect
from fixvote.source.edits import Edit, summary_of
from fixvote.source.patch import Change, changes_of
from fixvote.source.snapshot import lies_in
from fixvote.source.splice import insert_below, splice
from fixvote.source.targets import Target
from fixvote.voting.sample import Candidate

MOST_PARTS = 3


@dataclass(frozen=True, eq=False)
class Part:
    """Parts that make the same edits are equal, whatever their votes and spelling."""

    suspect: Suspect
    candidate: Candidate
    siblings: tuple[SiblingEdit, ...] = ()  # other functions that it makes the same edit in

    @property
    def message(self) -> str:
        """A message such as "Fix the test" says nothing, so the change itself is described in its place."""
        bug, candidate = self.suspect.bug, self.candidate
        if candidate.edits or not is_uninformative(candidate.message):
            return candidate.message
        return summary_of(bug.code, candidate.code, bug.language, self.suspect.name)

    @property
    def targets(self) -> list[Target]:
        """Its suspect, and whatever else the same reply changes."""
        return [self.suspect.target, *(other.target for other in self.candidate.others if not other.is_new)]

    def with_siblings(self) -> "Part":
        if self.candidate.edits:
            return self
        code, imports = self.candidate.code, self.candidate.imports
        return replace(self, siblings=sibling_edits(self.suspect.target, code, imports))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and self._edits() == other._edits()

    def __hash__(self) -> int:
        return hash(self._edits())

    def _edits(self) -> tuple[object, ...]:
        return (
            self.suspect,
            self.candidate.key,
            self.candidate.imports,
            len(self.candidate.others),
            bool(self.siblings),
        )


Patch = tuple[Part, ...]


def changes_in(patch: Patch) -> tuple[Change, ...]:
    """The changed files. Empty if the edits clash, or a file's encoding cannot hold them."""
    spliced = tuple(part for part in _in_effect(patch) if not part.candidate.edits)
    # A later part's code was proposed with the exact edits inside it already made.
    exact = [e for e in exact_edits(patch) if not any(lies_in(e, part.suspect.target) for part in spliced)]
    try:
        own = [splice(part.suspect.target, part.candidate.code, new) for part, new in _new_imports(spliced)]
        others = [splice(sibling.target, sibling.code) for sibling in siblings_in(patch)]
        for other in (other for part in spliced for other in part.candidate.others):
            others.append((insert_below if other.is_new else splice)(other.target, other.code, other.imports))
        return changes_of(edit for edits in (exact, *own, *others) for edit in edits)
    except BadInput:
        return ()


def exact_edits(patch: Patch) -> tuple[Edit, ...]:
    return _in_effect(patch)[0].candidate.edits if patch else ()


def messages_of(patch: Patch) -> list[str]:
    return [part.message for part in _in_effect(patch)]


def _in_effect(patch: Patch) -> Patch:
    """Exact edits include all that the parts before them do."""
    return patch[max((place for place, part in enumerate(patch) if part.candidate.edits), default=0) :]


def changes_with(kept: Patch, suspect: Suspect, code: str) -> tuple[Change, ...]:
    """The changed files for code that is run to learn from, and is no candidate."""
    return changes_in((*kept, Part(suspect, Candidate(code, code, ""))))


def siblings_in(patch: Patch) -> list[SiblingEdit]:
    """A function that has a part of its own is not edited as a sibling too."""
    taken, found = [target for part in patch for target in part.targets], []
    for sibling in (sibling for part in patch for sibling in part.siblings):
        if not any(map(sibling.target.overlaps, taken)):
            taken.append(sibling.target)
            found.append(sibling)
    return found


def _new_imports(patch: Patch) -> Iterator[tuple[Part, list[str]]]:
    """An import or a helper that two parts in one scope both need is added once."""
    added: dict[tuple[Path, str], set[str]] = {}
    for part in patch:
        target, imports = part.suspect.target, part.candidate.imports
        known = added.setdefault((target.file.path, target.function.owner), set())
        yield part, [text for text in imports if text not in known]
        known.update(imports)
