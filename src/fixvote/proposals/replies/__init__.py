"""Reading a model's reply as a sample.

The text is cut into blocks, and the blocks into pieces, which are the definitions in them. Of the pieces that
are versions of the bug's code the best is taken, with the other pieces that it needs. If the prompt showed
more of the project, the same is done for each definition that the reply has a version of.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from fixvote.errors import BadInput
from fixvote.models.protocol import Reply
from fixvote.proposals.replies.markdown import (
    Block,
    announces_message,
    code_blocks,
    labelled,
    message_of,
    without_thinking,
)
from fixvote.proposals.replies.pieces import Contents, contents_of, unfenced_block, whole_block
from fixvote.proposals.replies.rewrites import with_rewrites
from fixvote.proposals.replies.versions import best_version
from fixvote.source.bug import Bug
from fixvote.source.files import past_limits
from fixvote.source.parsing import TooTangled
from fixvote.source.recovery import functions_by_layout
from fixvote.source.statements import as_statement
from fixvote.source.targets import Target
from fixvote.source.tokens import parses
from fixvote.voting.sample import Sample

# A reply with more blocks is refused. Each block is read together with all the others, so this keeps the
# work linear in the reply's length.
MAX_BLOCKS = 32
# A reply is also refused if, without its reasoning, it is this much longer than twice the bug. The parser
# can take quadratic time on text that is not code.
MAX_EXTRA_CHARACTERS = 50_000


def read_reply(reply: Reply, bug: Bug, *, filters: bool, shown: Sequence[Target] = ()) -> Sample:
    """The changes and the commit message in a reply. See `read_code` for `filters`.

    `shown` holds the project's definitions that the prompt showed whole, which the reply may change too.
    Such a reply is always filtered.
    """
    if reply.finish != "stop":
        return Sample(reply.index, "", rejection="refused" if reply.finish == "refused" else "cut_off")
    text = without_thinking(reply.text.replace("\r\n", "\n"), bug.code)
    try:
        return replace(_read(text, bug, filters or bool(shown), shown), index=reply.index)
    except TooTangled:
        return Sample(reply.index, "", rejection="no_code")


def read_code(index: int, code: str, message: str, bug: Bug, *, filters: bool) -> Sample:
    """The bug's function among some code, with what it newly needs from there.

    With `filters`, an unchanged, unparsable, abridged or other function is rejected, and what the code merely
    left out is put back. Without, any code counts, as in the published methods.
    """
    try:
        _check_length(code, bug)
        sample, _ = _own_fix(contents_of([Block("", code)], bug), bug, filters)
    except TooTangled:
        return Sample(index, "", message, rejection="no_code")
    return replace(sample, index=index, message=message)


def require_one_function(code: str, language: str) -> None:
    """Refuse a dataset's bug of several functions: only one is read from each reply."""
    if parses(code, language) and not as_statement(code, language):
        pieces = contents_of([Block("", code)], Bug(language, code)).pieces
        names = [piece.function.name for piece in pieces if piece.is_function]
        if len(names) > 1:
            raise BadInput(f'"buggy" must be one function, but holds {names[0]} and {names[1]}')


def _read(text: str, bug: Bug, filters: bool, shown: Sequence[Target]) -> Sample:
    _check_length(text, bug)
    fenced = code_blocks(text, bug.language)
    blocks = list(islice(labelled(fenced, bug.code) if shown else fenced, MAX_BLOCKS + 1))
    if len(blocks) > MAX_BLOCKS:
        raise TooTangled("the reply has too many blocks")
    contents = contents_of(blocks or [unfenced_block(text, bug)], bug)
    sample, block = _own_fix(contents, bug, filters)
    sample = replace(sample, message=_message(sample, block, contents, bug))
    return with_rewrites(sample, text, contents, bug, shown) if shown else sample


def _check_length(text: str, bug: Bug) -> None:
    if len(text) > 2 * len(bug.code) + MAX_EXTRA_CHARACTERS or past_limits(text, bug.language):
        raise TooTangled("the reply is too long")


def _own_fix(contents: Contents, bug: Bug, filters: bool) -> tuple[Sample, Block]:
    """The reply as a fix of the bug's own code, and the block that holds it."""
    versions = [piece for piece in contents.pieces if piece.is_version]
    if not versions and not filters and not as_statement(bug.code, bug.language):
        functions = [piece for piece in contents.pieces if piece.is_function and not piece.is_broken]
        versions = [piece for piece in functions if piece.block is functions[-1].block][:1]
    # Without a version, the blocks themselves count if nothing is filtered, and else show what is wrong.
    return best_version(versions or list(map(whole_block, contents.blocks)), contents, bug, filters=filters)


def _message(sample: Sample, answer: Block, contents: Contents, bug: Bug) -> str:
    """The commit message is likeliest to be right above the answer, then further up, then at the end."""
    blocks, row = contents.blocks, contents.blocks.index(answer)
    # The blocks with its imports and helpers are part of the answer.
    while row and sample.imports and not contents.has_version(blocks[row - 1]):
        row -= 1
    passages = [*(block.prose for block in blocks[row::-1]), blocks[-1].rest]
    if row and re.match(r"\s*[a-z]", passages[0]) and message_of(passages[:1]):  # a sentence around a quote
        passages[0] = f"{passages[1].strip().removesuffix(':')} {passages[0].strip()}"
    first = blocks[0].code
    is_code = not row or first in bug.code or any(functions_by_layout(first, bug.language))
    return message_of([first, *passages] if announces_message(blocks[0].prose) and not is_code else passages)
