"""Reading a reply to a briefing, which may change or add several definitions, or ask to see some."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fixvote.models.protocol import Reply
from fixvote.proposals.markdown import is_warning, without_thinking
from fixvote.proposals.needs import newly_needed
from fixvote.proposals.pieces import Piece, pieces_of
from fixvote.proposals.replies import blocks_of, read_code, read_reply
from fixvote.source.briefing import Briefing
from fixvote.source.bug import Bug
from fixvote.source.definitions import Class, names_of
from fixvote.source.imports import is_import, split_import
from fixvote.source.languages import language_named
from fixvote.source.targets import Target
from fixvote.voting.sample import Rejection, Rewrite, Sample

_REQUEST = re.compile(r"(?m)^[ \t>*`-]*+SHOW:? ++`?([\w$#@./:-]{1,200})")
_MOST_REQUESTS = 5  # in one reply
_COMPLAINT = re.compile(r"(?im)^.*(?:no attribute|cannot import|not defined|undefined|cannot find).*$")
_LOOKS_LIKE_METHOD = re.compile(r"(?m)^(?:async )?def \w+\(\s*(?:self|cls)\b|^@Override\b")


def read_rewrites(reply: Reply, bug: Bug, briefing: Briefing, shown: Sequence[Target]) -> Sample:
    """`shown` are the definitions that the prompt held whole. No other existing one is changed."""
    own = read_reply(reply, replace(bug, context=()), filters=True)
    if reply.finish != "stop":
        return own
    text = without_thinking(reply.text.replace("\r\n", "\n"), bug.code)
    blocks = blocks_of(text, bug) or []
    edges = [0, *(block.end for block in blocks)]
    labelled = [(text[start : block.start], block.code) for start, block in zip(edges, blocks, strict=False)]
    wanted = [(prose, code) for prose, code in labelled if not is_warning(prose, code)]
    pieces = list(pieces_of(wanted, briefing, shown))
    reading = _Reading(bug, briefing, pieces, [code for _, code in wanted])
    rewrites, rejection = reading.rewrites(own)

    # A model that rewrites what it has not seen is guessing, so it is shown the real thing next time.
    unseen = [briefing.definitions.spell(p.old) for p in pieces if p.old and p.role == "unseen"]
    asked = [name.rstrip(".:") for name in _REQUEST.findall(text)]
    own = replace(own, requests=tuple(dict.fromkeys([*asked, *unseen]))[:_MOST_REQUESTS])
    if rejection or not rewrites:
        cause = rejection or ("asked_to_see" if own.requests else own.rejection) or "other_function"
        return replace(own, rejection=cause)
    first, *others = sorted(rewrites, key=lambda rewrite: _order(rewrite, briefing))
    if first.is_new:
        first, others = Rewrite(briefing.target, bug.code), [first, *others]
    target = None if first.target == briefing.target else first.target
    return replace(
        own, code=first.code, imports=first.imports, rejection=None, target=target, others=tuple(others)
    )


def _order(rewrite: Rewrite, briefing: Briefing) -> tuple[object, ...]:
    """The same changes make one candidate, whichever suspect was asked about."""
    target, suspects = rewrite.target, briefing.suspects
    rank = suspects.index(target) if target in suspects else len(suspects)
    return rewrite.is_new, rank, target.file.path, target.function.start


@dataclass(frozen=True)
class _Reading:
    bug: Bug
    briefing: Briefing
    pieces: Sequence[Piece]
    codes: Sequence[str]  # the reply's blocks

    def rewrites(self, own: Sample) -> tuple[list[Rewrite], Rejection | None]:
        """`own` is the reply as a fix of the suspect alone. One unusable change spoils the whole reply."""
        samples = self._changes(own)
        if spoilt := [s.rejection for s in samples.values() if s.rejection in ("elided", "unparsable")]:
            return [], spoilt[0]
        found: list[Rewrite] = []
        # Outer definitions come first, and stand for those inside them.
        for target in sorted(samples, key=lambda target: (target.function.start, -target.function.end)):
            sample = samples[target]
            if not sample.rejection and not any(target.overlaps(other.target) for other in found):
                imports = self._needs(sample.imports, target, found)
                if imports or not sample.imports or self._read(target, sample.code, ()).rejection is None:
                    found.append(Rewrite(target, sample.code, imports))
        for rewrite in self._additions(found):
            found.append(rewrite)
        return found, None

    def _changes(self, own: Sample) -> dict[Target, Sample]:
        asked = self.briefing.target
        samples = {}
        for piece in self.pieces:
            if piece.old and piece.role == "changed" and piece.old != asked:
                sample = self._read(piece.old, piece.function.code, self.codes)
                # A later block may only quote the old code.
                if piece.old not in samples or sample.rejection != "unchanged":
                    samples[piece.old] = sample
        namesakes = [p for p in self.pieces if p.function.bare_name == asked.function.bare_name]
        mine = [piece for piece in namesakes if piece.old == asked and piece.role == "changed"]
        if len(mine) < len(namesakes):  # the reader of one function may have taken another for it
            tries = [self._read(asked, piece.function.code, self.codes) for piece in reversed(mine)]
            own = next((sample for sample in tries if sample.rejection != "unchanged"), _NOTHING)
        elif own.rejection and not mine:
            # The reply may be just an import that the suspect lacks.
            is_broken = own.rejection in ("elided", "unparsable") and not self.pieces
            own = own if is_broken else self._read(asked, self.bug.code, self.codes)
        return samples | {asked: own}

    def _read(self, target: Target, code: str, elsewhere: Sequence[str]) -> Sample:
        function = target.function
        bug = Bug(target.file.language, function.code, failure=self.bug.failure, owner=function.owner)
        return read_code(0, code, "", bug, filters=True, elsewhere=elsewhere)

    def _needs(self, needed: Sequence[str], target: Target, earlier: Sequence[Rewrite]) -> tuple[str, ...]:
        """Without what the project has, what belongs in another file, and what another change brings."""
        path = self.briefing.definitions.path_of(target)
        brought = {text for r in earlier if r.target.file.path == target.file.path for text in r.imports}
        placed = {p.function.code for p in self.pieces if p.role != "new" or p.path not in (None, path)}
        return tuple(
            text for text in needed if text not in brought | placed and not self._strays(text, target)
        )

    def _strays(self, text: str, target: Target) -> bool:
        """Whether this is an import that the reply meant for another file than the target's."""
        table, asked = language_named(target.file.language), self.briefing.target.file
        names = {one.name for one in split_import(text, table)} if is_import(text, table) else set()
        # An import that lists no names seems needed everywhere, so it stays in the file that has it.
        if None in names and target.file.path != asked.path and text in asked.text:
            return True
        path = self.briefing.definitions.path_of(target)
        return any(p.role == "new" and p.path == path and p.function.bare_name in names for p in self.pieces)

    def _additions(self, found: Sequence[Rewrite]) -> Iterator[Rewrite]:
        """The new definitions that no change has brought along. The caller adds each to `found`."""
        latest = {(p.path, p.owner, p.function.bare_name): p for p in self.pieces if p.role == "new"}
        for piece in latest.values():
            code = piece.function.code
            is_brought = any(code == r.code or code in r.imports for r in found)
            if not is_brought and self._is_wanted(piece, found) and (anchor := self._anchor(piece)):
                others = [p.function for p in latest.values() if p is not piece and not p.owner]
                whole = replace(piece.function, start=0, end=len(code))
                needed = newly_needed(whole, code, self.codes, others, Bug(anchor.file.language, ""))
                added = {r.code for r in found if r.is_new}
                needed = tuple(text for text in needed if text not in added and text != code)
                yield Rewrite(anchor, code, self._needs(needed, anchor, found), is_new=True)

    def _is_wanted(self, piece: Piece, found: Sequence[Rewrite]) -> bool:
        """A new member is meant for its class. Anything else that nobody names is an example of use."""
        if piece.owner or _LOOKS_LIKE_METHOD.search(piece.function.code):
            return True
        users = [text for rewrite in found for text in (rewrite.code, *rewrite.imports)]
        if piece.function.is_statement:
            users = [*(users if piece.path else ()), *_COMPLAINT.findall(self.briefing.failure)]
        else:
            users += [self.briefing.failure, self.bug.test, *(t.function.code for t in self.briefing.tests)]
        return not set(names_of(piece.function)).isdisjoint(re.findall(r"[\w$]+", "\n".join(users)))

    def _anchor(self, piece: Piece) -> Target | None:
        """The definition that a new one goes below: the last of its kind in its class or file."""
        briefing, definitions = self.briefing, self.briefing.definitions
        asked, owner = briefing.target, piece.owner
        is_member = _LOOKS_LIKE_METHOD.search(piece.function.code) or asked.file.language in (
            "java",
            "csharp",
        )
        if not owner and is_member and not isinstance(piece.function, Class):
            owner = asked.function.owner.rpartition(".")[2]
        paths = [piece.path or definitions.path_of(asked)]
        if owner and not piece.path:
            paths += map(definitions.path_of, definitions.named(owner, asked.file))
        for path in paths:
            peers = [t for t in definitions.in_file(path) if t.function.owner.rpartition(".")[2] == owner]
            alike = [t for t in peers if t.function.is_statement == piece.function.is_statement]
            if peers:
                anchor = (alike or peers)[-1]
                return anchor if briefing.may_change(anchor) else None
        return None


_NOTHING = Sample(0, "", rejection="other_function")
