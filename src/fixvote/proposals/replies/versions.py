"""Choosing among a reply's versions of one definition, and judging the one that is chosen."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from fixvote.proposals.replies.markdown import Block
from fixvote.proposals.replies.needs import newly_needed
from fixvote.proposals.replies.omissions import is_elided, restored
from fixvote.proposals.replies.pieces import Contents, Piece, original_of
from fixvote.source.bug import Bug
from fixvote.source.functions import find_functions
from fixvote.source.keys import vote_key
from fixvote.source.matching import shared
from fixvote.source.tokens import code_tokens, parses, syntax_errors
from fixvote.voting.sample import Rejection, Sample

# The reply tried to change the code, and the result cannot be used.
SPOILT = ("elided", "unparsable")
_PREFERENCE = (None, *SPOILT, "unchanged", "other_function", "no_code")


def best_version(
    versions: Sequence[Piece], contents: Contents, bug: Bug, *, filters: bool
) -> tuple[Sample, Block]:
    """The last real fix, and its block. Other versions may quote the bug, or show a draft or a mistake."""
    advised = [piece for piece in versions if not piece.block.is_warning] or versions
    finalists = [_likeliest(list(group), bug) for _, group in groupby(advised, lambda piece: piece.block)]
    if finalists and (owner := _likeliest(finalists, bug).function.owner):
        finalists = [piece for piece in finalists if piece.function.owner in ("", owner)]

    def rank(pair: tuple[Sample, Block]) -> tuple[int, bool]:
        # Without filters nothing is rejected, but a fix still comes before a quote.
        is_copy = code_tokens(pair[0].code, bug.language) == code_tokens(bug.code, bug.language)
        return _PREFERENCE.index(pair[0].rejection), is_copy

    judged = [(_judged(piece, contents, bug, filters), piece.block) for piece in reversed(finalists)]
    sample, block = min(judged, key=rank, default=(Sample(0, "", rejection="no_code"), contents.blocks[0]))
    original = original_of(bug.code, bug.language)
    if filters and original and sample.rejection not in (None, *SPOILT):
        # The reply may hold only a constant or an import that the code needs, and not repeat the code.
        alone = _judged(Piece(replace(original, code=bug.code), Block("", bug.code)), contents, bug, filters)
        sample = sample if alone.rejection else alone
    return sample, block


def _likeliest(versions: Sequence[Piece], bug: Bug) -> Piece:
    """The one in the bug's class that is most like the bug, but no plain copy."""
    original = original_of(bug.code, bug.language)
    if len(versions) == 1 or original is None:
        return versions[-1]
    old = code_tokens(bug.code, bug.language)
    owner = (bug.owner or original.owner).rpartition(".")[2]
    quotes = {
        code_tokens(f.code, bug.language) for text in bug.context for f in find_functions(text, bug.language)
    }
    owners = {name: place for place, name in enumerate(dict.fromkeys(piece.owner for piece in versions))}

    def likeness(piece: Piece) -> tuple[int, ...]:
        new = code_tokens(piece.function.code, bug.language)
        common = shared(old, new)
        return (
            not piece.is_broken,
            not owner or piece.owner in ("", owner),
            new not in quotes,
            piece.function.parameters.replace(" ", "") == original.parameters.replace(" ", ""),
            new != old and common * 2 > len(old),
            3 * common - len(new),
            -owners[piece.owner],  # a reply begins with the class that it was asked about
        )

    return max(reversed(versions), key=likeness)


def _judged(piece: Piece, contents: Contents, bug: Bug, filters: bool) -> Sample:
    # A macro, or syntax newer than the parser, can make good code look broken.
    language, bug_parses = bug.language, parses(bug.code, bug.language)
    is_found = bool(piece.function.name) and not (piece.is_broken and bug_parses)
    code = piece.function.code if is_found else piece.block.code
    if not (tokens := code_tokens(code, language)):
        return Sample(0, "", rejection="no_code")
    if not bug_parses and piece.is_function and tokens.count("{") != tokens.count("}"):
        code = piece.block.code[piece.function.start :]  # an error ended it early
        piece = replace(piece, function=replace(piece.function, code=code, end=len(piece.block.code)))
    needs = newly_needed(piece, contents, bug) if is_found else ()
    if not filters:
        return Sample(0, code, imports=needs)
    code = restored(code, bug.code, language) if is_found else code
    return Sample(0, code, imports=needs, rejection=_rejection(code, bug, is_found, bool(needs)))


def _rejection(code: str, bug: Bug, is_found: bool, has_needs: bool) -> Rejection | None:
    language, original = bug.language, original_of(bug.code, bug.language)
    if is_elided(code, bug.code, language):
        return "elided"
    if syntax_errors(code, language) > syntax_errors(bug.code, language):
        return "unparsable"
    if original and not is_found:
        return "other_function" if original.is_statement or find_functions(code, language) else "no_code"
    if not has_needs and vote_key(code, language, bug.code) == vote_key(bug.code, language, bug.code):
        return "unchanged"
    return None
