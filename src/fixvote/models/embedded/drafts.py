"""Drafts, from which fast mode's samples start.

A draft is a reply with a sampled message and the buggy code unchanged. A departure is a token that a sample
writes in place of one of the draft's.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.substitutions import Original
from fixvote.models.embedded.tree import Logits, Node, Tree
from fixvote.models.embedded.walks import Walk, likeliest, log_softmax, pick, randomness, run
from fixvote.models.protocol import EditRequest

_MESSAGES = 3
_MESSAGE_TOKENS = 24
_LONG_CODE = 300  # tokens; longer code gets a message fewer, since each costs a pass over the code
_ALTERNATIVES = 12
_ROWS_AT_ONCE = 32
# Chosen by the rank of the right first token, on the tuning rows of HumanEvalFix.
_COPYING, _READING, _SURPRISE = 0.5, 0.5, 0.1


@dataclass(frozen=True)
class Draft:
    message: str
    nodes: list[Node]  # for each token of the original, the node before it
    # A row for each token of the original: what else might stand there, and the log of its weight.
    tokens: NDArray[np.int64]
    weights: Logits
    chances: Logits  # for each token, the probability that the model writes one of those alternatives


def write_drafts(tree: Tree, checkpoint: Checkpoint, request: EditRequest, original: Original) -> list[Draft]:
    # Rounding depends on which slots are in use, so every request starts from the bare prompt.
    tree.pinned = []
    tree.keep([])
    messages = _messages(tree, checkpoint, request, _MESSAGES - (len(original.tokens) > _LONG_CODE))
    chains = []
    for message in messages:
        opening = checkpoint.encode((f"{message}\n\n" if message else "") + request.opening)
        chains.append(tree.root.extend(opening)[-1].extend(original.tokens[:-1]))
    tree.pinned = [chain[-1] for chain in chains]
    tree.keep([])
    tree.logits(tree.pinned)

    places = _places_in_prompt(original.tokens, tree.prompt)
    parts: list[list[tuple[NDArray[np.int64], Logits, Logits]]] = [[] for _ in chains]
    for start in range(0, len(original.tokens), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        reading = log_softmax(tree.prompt_logits([place or 0 for place in places[rows]]))
        unseen = np.array([place is None for place in places[rows]])
        for chain, part in zip(chains, parts, strict=True):
            copying = log_softmax(tree.logits(chain[rows]))
            reading[unseen] = copying[unseen]
            part.append(_departures(copying, reading, rows, original, checkpoint))
    return [
        Draft(message, chain, *map(np.concatenate, zip(*part, strict=True)))
        for message, chain, part in zip(messages, chains, parts, strict=True)
    ]


def _departures(
    copying: Logits, reading: Logits, rows: slice, original: Original, checkpoint: Checkpoint
) -> tuple[NDArray[np.int64], Logits, Logits]:
    """Weigh the alternatives to each token by two sets of log-probabilities.

    `copying` is from the reply, where the model mostly copies the code, bug included. `reading` is from the
    prompt, where it had nothing to copy yet. A token that surprised it there is more likely to be wrong.
    """
    pieces, written = checkpoint.pieces, np.array(original.tokens[rows])[:, None]
    weights = _COPYING * copying + _READING * reading - _SURPRISE * np.take_along_axis(reading, written, 1)
    weights = weights[:, : len(pieces)]
    weights[:, [*original.banned, *checkpoint.ends]] = -np.inf
    tokens = np.stack([likeliest(row, _ALTERNATIVES) for row in weights])
    best = np.take_along_axis(weights, tokens, 1)
    for row, (token,) in enumerate(written):
        previous = original.tokens[max(rows.start + row - 1, 0)]
        tokens[row] = [original.usual_spelling(previous, other) for other in tokens[row]]
        same = [_without_layout(pieces[other]) == _without_layout(pieces[token]) for other in tokens[row]]
        best[row, same] = -np.inf
    best += original.priors[rows, None]
    chances = (np.exp(np.take_along_axis(copying, tokens, 1)) * np.isfinite(best)).sum(1)
    return tokens, best, chances


def _without_layout(piece: str) -> str:
    """Blank lines and spaces within a line make no edit. Indentation may."""
    line, newline, last = piece.rpartition("\n")
    return "".join(line.split()) + newline + last if newline else piece.strip() or piece


def _places_in_prompt(tokens: list[int], prompt: tuple[int, ...]) -> list[int | None]:
    """For each token, the position of the token before it in the prompt's copy of the code."""
    places: list[int | None] = [None] * len(tokens)
    # Backwards, so that of equal matches the last wins: an example may hold the same code.
    matcher = SequenceMatcher(None, tokens[::-1], list(prompt[:0:-1]), autojunk=False)
    for ours, theirs, length in matcher.get_matching_blocks():
        for step in range(length):
            places[-1 - ours - step] = len(prompt) - 2 - theirs - step
    return places


def _messages(tree: Tree, checkpoint: Checkpoint, request: EditRequest, count: int) -> list[str]:
    """Up to `count` distinct subject lines. A few more are begun, and the first to finish are kept."""
    if not request.with_message:
        return [""]
    pieces = checkpoint.pieces

    def write(number: int) -> Walk[str]:
        random = randomness(request.seed, "message", number, tree.prompt)
        node, text = tree.root, ""
        tokens: list[int] = []
        while len(tokens) < _MESSAGE_TOKENS:
            [logits] = yield [node]
            logits = logits[: len(pieces)].copy()
            if not text:  # with no example to follow, a model tends to go straight to the code
                logits[list(_code_or_end(checkpoint))] = -np.inf
            token = pick(logits, request.temperature, random)
            if token in checkpoint.ends:
                return text.strip(" :")
            tokens.append(token)
            text, *rest = re.split(r"\n|```|(?<=\w\w\.)\s(?=[A-Z])", checkpoint.decode(tokens).lstrip())
            if rest:
                return text.strip(" :")
            node = node.extend([token])[-1]
        return text.rsplit(" ", 1)[0] + " ..."

    begun = count + 2 if request.temperature else 1
    found: list[str] = []
    for message in run(tree, map(write, range(begun)), begun):
        if message not in found:
            found.append(message)
        if len(found) == count:
            break
    return found


def _code_or_end(checkpoint: Checkpoint) -> Iterator[int]:
    yield from checkpoint.ends
    yield from (token for token, piece in enumerate(checkpoint.pieces) if "``" in piece)
