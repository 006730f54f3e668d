"""Matching a reply's pieces with the project's definitions, of which it may change or add several."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from fixvote.proposals.replies.needs import newly_needed
from fixvote.proposals.replies.pieces import Contents, Piece
from fixvote.proposals.replies.versions import SPOILT, best_version
from fixvote.source.briefing import Briefing
from fixvote.source.bug import Bug
from fixvote.source.definitions import Class, is_among, names_of
from fixvote.source.functions import Function
from fixvote.source.languages import language_named
from fixvote.source.matching import shared
from fixvote.source.targets import Target, parameter_types
from fixvote.source.tokens import code_tokens
from fixvote.voting.sample import Rejection, Rewrite, Sample

_MOST_PIECES = 200
_MOST_REQUESTS = 5  # in one reply
_SAME_BODY = 0.8  # the share of tokens that two versions of one function have in common
_REQUEST = re.compile(r"(?m)^[ \t>*`-]*+SHOW:? ++`?([\w$#@./:-]{1,200})")
_COMPLAINT = re.compile(r"(?im)^.*(?:no attribute|cannot import|not defined|undefined|cannot find).*$")
_LOOKS_LIKE_METHOD = re.compile(r"(?m)^(?:async )?def \w+\(\s*(?:self|cls)\b|^@Override\b")
_ACCESSOR = re.compile(r"@\w+\.(?:setter|deleter)\b|\A(?:static )?set(?= \w)")
_TEST = re.compile(r"(?i)test")


# "unseen" was not in the prompt. "barred" is a test, or lies outside what may change. A "frame" is a class
# that the project has, written only to hold its members.
_Role = Literal["changed", "new", "unseen", "barred", "frame"]


@dataclass(frozen=True)
class _Place:
    """Where a piece belongs in the project."""

    role: _Role
    path: str | None = None  # the file that its label names
    old: Target | None = None


def with_rewrites(own: Sample, text: str, contents: Contents, bug: Bug, shown: Sequence[Target]) -> Sample:
    """`own` is the reply as a fix of the suspect alone. One unusable change spoils the whole reply."""
    briefing = bug.briefing
    assert briefing
    places = dict(_places(contents.pieces, briefing, shown))
    # A model that rewrites what it has not seen is guessing, so it is shown the real thing next time.
    unseen = [briefing.definitions.spell(p.old) for p in places.values() if p.old and p.role == "unseen"]
    asked = [name.rstrip(".:") for name in _REQUEST.findall(text)]
    own = replace(own, requests=tuple(dict.fromkeys([*asked, *unseen]))[:_MOST_REQUESTS])
    patch = _Patch(bug, briefing, contents, places)
    if spoilt := patch.take_changes():
        return replace(own, rejection=spoilt)
    patch.take_additions()
    if not patch.rewrites:
        return replace(own, rejection="asked_to_see" if own.requests else own.rejection or "other_function")
    return _sample_of(patch.rewrites, own, briefing)


def _sample_of(rewrites: Sequence[Rewrite], own: Sample, briefing: Briefing) -> Sample:
    """The same changes make the same sample, whichever suspect was asked about."""

    def order(rewrite: Rewrite) -> tuple[object, ...]:
        target, suspects = rewrite.target, briefing.suspects
        rank = suspects.index(target) if target in suspects else len(suspects)
        return rewrite.is_new, rank, target.file.path, target.function.start

    first, *others = sorted(rewrites, key=order)
    if first.is_new:
        first, others = Rewrite(briefing.target, briefing.target.function.code), [first, *others]
    target = None if first.target == briefing.target else first.target
    return replace(
        own, code=first.code, imports=first.imports, rejection=None, target=target, others=tuple(others)
    )


def _places(
    pieces: Sequence[Piece], briefing: Briefing, shown: Sequence[Target]
) -> Iterator[tuple[Piece, _Place]]:
    whole: Piece | None = None  # the last piece that goes with all that lies inside it
    for piece in pieces[:_MOST_PIECES]:
        is_named = piece.function.defines if piece.function.is_statement else piece.function.name
        if is_named and not piece.block.is_warning and not (whole and whole.holds(piece)):
            place = _place(piece, briefing, shown)
            whole = whole if place.role == "frame" or piece.is_broken else piece
            yield piece, place


def _place(piece: Piece, briefing: Briefing, shown: Sequence[Target]) -> _Place:
    function, owner, definitions, asked = piece.function, piece.owner, briefing.definitions, briefing.target
    path = definitions.find_path(piece.block.path) if piece.block.path else None
    if piece.block.path and not path:
        return _Place("barred")

    def may_be_meant(target: Target) -> bool:
        old = target.function
        is_namesake = (
            not set(names_of(old)).isdisjoint(names_of(function))
            and (old.is_statement, type(old)) == (function.is_statement, type(function))
            and owner in ("", old.owner.rpartition(".")[2])
            and _ACCESSOR.findall(old.code)[:1] == _ACCESSOR.findall(function.code)[:1]
        )
        # What was not shown is meant only if its class is named, or if it is in the same file and scope.
        is_in_file = path or isinstance(function, Class) or target.file.path == asked.file.path
        is_addressed = bool(owner or (is_in_file and old.owner in ("", asked.function.owner)))
        return is_namesake and (is_addressed or is_among(target, shown))

    paths = [path] if path else dict.fromkeys(map(definitions.path_of, shown))
    near = [target for each in paths for target in definitions.in_file(each)]
    meant = filter(may_be_meant, near if path else near + definitions.named(function.bare_name, asked.file))
    old = max(meant, key=lambda t: (is_among(t, shown), _likeness(t, function), t == asked), default=None)
    if old is None or _is_overload(function, old):
        return _Place("barred" if _TEST.match(function.bare_name) or _TEST.match(owner) else "new", path)
    if isinstance(function, Class):
        return _Place("frame")
    role: _Role = "changed" if is_among(old, shown) else "unseen"
    return _Place(role if briefing.may_change(old) else "barred", path, old)


def _likeness(target: Target, function: Function) -> float:
    old, new = (code_tokens(each.code, target.file.language) for each in (target.function, function))
    return 2 * shared(old, new) / (len(old) + len(new) or 1)


def _is_overload(function: Function, old: Target) -> bool:
    """Other parameters and another body make a new overload. With much the same body, it is a change."""
    language = old.file.language
    if not language_named(language).has_overloads:
        return False
    before, after = (parameter_types(each.parameters, language) for each in (old.function, function))
    return before != after and _likeness(old, function) < _SAME_BODY


@dataclass(frozen=True)
class _Patch:
    """Gathers the rewrites that a reply's pieces come to."""

    bug: Bug
    briefing: Briefing
    contents: Contents
    places: Mapping[Piece, _Place]
    rewrites: list[Rewrite] = field(default_factory=list)

    def take_changes(self) -> Rejection | None:
        """Take the best version of each definition, or say why one cannot be used."""
        # A statement without a name, or a function inside another, has no place of its own.
        unplaced = [piece for piece in self.contents.pieces if piece.is_version and piece not in self.places]
        versions = {self.briefing.target: unplaced}
        for piece, place in self.places.items():
            if place.old and place.role == "changed":
                versions.setdefault(place.old, []).append(piece)
        # Outer definitions come first, and stand for those inside them.
        for target in sorted(versions, key=lambda target: (target.function.start, -target.function.end)):
            old, known = target.function, self.bug
            bug = Bug(target.file.language, old.code, known.hint, failure=known.failure, owner=old.owner)
            sample, _ = best_version(versions[target], self._offered_to(target), bug, filters=True)
            if sample.rejection in SPOILT:
                return sample.rejection
            if not sample.rejection and not any(target.overlaps(other.target) for other in self.rewrites):
                self.rewrites.append(Rewrite(target, sample.code, sample.imports))
        return None

    def take_additions(self) -> None:
        """Take the last version of each new definition that no change has brought along."""
        new = {
            (at.path, p.owner, p.function.bare_name): p for p, at in self.places.items() if at.role == "new"
        }
        for piece in new.values():
            if self._is_wanted(piece) and (anchor := self._anchor(piece)):
                needs = newly_needed(piece, self._offered_to(anchor), Bug(anchor.file.language, ""))
                self.rewrites.append(Rewrite(anchor, piece.function.code, needs, is_new=True))

    def _offered_to(self, target: Target) -> Contents:
        """The reply without what the project has, what belongs in another file, and what is taken already."""
        file, asked = target.file, self.briefing.target.file
        taken = {
            text for r in self.rewrites if r.target.file.path == file.path for text in (r.code, *r.imports)
        }
        anywhere, here = _Place("new"), _Place("new", self.briefing.definitions.path_of(target))
        pieces = [p for p in self.contents.pieces if self.places.get(p, anywhere) in (anywhere, here)]
        defined = {piece.function.bare_name for piece in pieces if self.places.get(piece) == here}
        imports = [one for one in self.contents.imports if one.text not in taken and one.name not in defined]
        if file.path != asked.path:
            # An import that lists no names seems needed everywhere, so it stays in the file that has it.
            imports = [one for one in imports if one.name or one.text not in asked.text]
        return Contents(self.contents.blocks, [p for p in pieces if p.function.code not in taken], imports)

    def _is_wanted(self, piece: Piece) -> bool:
        """A new member is meant for its class. Anything else that nobody names is an example of use."""
        function, failure = piece.function, self.briefing.failure
        users = [text for rewrite in self.rewrites for text in (rewrite.code, *rewrite.imports)]
        if function.code in users:
            return False
        if piece.owner or _LOOKS_LIKE_METHOD.search(function.code):
            return True
        if function.is_statement:
            users = [*(users if piece.block.path else ()), *_COMPLAINT.findall(failure)]
        else:
            users += [failure, self.bug.test, *(test.function.code for test in self.briefing.tests)]
        return not set(names_of(function)).isdisjoint(re.findall(r"[\w$]+", "\n".join(users)))

    def _anchor(self, piece: Piece) -> Target | None:
        """The definition that a new one goes below: the last of its kind in its class or file."""
        definitions, asked = self.briefing.definitions, self.briefing.target
        function, owner, labelled = piece.function, piece.owner, self.places[piece].path
        is_member = language_named(asked.file.language).only_methods or _LOOKS_LIKE_METHOD.search(
            function.code
        )
        if not owner and is_member and not isinstance(function, Class):
            owner = asked.function.owner.rpartition(".")[2]
        paths = [labelled or definitions.path_of(asked)]
        if owner and not labelled:
            paths += map(definitions.path_of, definitions.named(owner, asked.file))
        for path in paths:
            peers = [t for t in definitions.in_file(path) if t.function.owner.rpartition(".")[2] == owner]
            alike = [t for t in peers if t.function.is_statement == function.is_statement]
            if peers:
                anchor = (alike or peers)[-1]
                return anchor if self.briefing.may_change(anchor) else None
        return None
