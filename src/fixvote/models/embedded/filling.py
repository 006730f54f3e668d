"""Filling in the middle: listing the texts that may stand in a gap, likeliest first.

A strict best-first search would jump about the tree of tokens, and would have to keep all of it in the cache.
So the search works in bands of cost, and goes through each band depth-first.
"""

import heapq
from bisect import insort
from collections.abc import Sequence

import numpy as np

from fixvote.errors import PromptTooLong
from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.tree import Logits, Tree
from fixvote.models.embedded.walks import likeliest, log_softmax
from fixvote.models.protocol import Fillings, Gap
from fixvote.models.usage import Usage
from fixvote.source.matching import common_ends

Tokens = tuple[int, ...]

_MARKS = ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")  # Granite's and Qwen's
_PASS = 32
_BRANCHES = 40
_MOST_TOKENS, _MOST_LINES = 48, 3
_MOST_READ = 1024  # tokens of code whose surprise is measured
# The rest are in nats, and were chosen on the one-line fixes of the tuning projects.
_FIRST_BAND, _BAND = 4.0, 1.0
_OUT_OF_SIGHT = 6.0  # beyond the band, a lead is not worth keeping
_REJOIN = 0.5  # for taking the rest of the old line without asking the model about more than its first token
_PER_TOKEN = 0.03
_ANOTHER_LINE = 2.5  # unless the line before calls for one
_MUST_DEPART = 0.5  # the share of the model's wish to copy the old token that an alternative is forgiven


def has_marks(checkpoint: Checkpoint) -> bool:
    return all(len(checkpoint.encode(mark)) == 1 for mark in _MARKS)


class GapSearch:
    """Holds no part of the cache, so it can go on with any tree of its prompt."""

    def __init__(self, checkpoint: Checkpoint, gap: Gap) -> None:
        prefix, suffix, middle = _MARKS
        self.prompt = checkpoint.encode(
            gap.before if gap.mark else f"{prefix}{gap.before}{suffix}{gap.after}{middle}"
        )
        self._checkpoint, self._penalty, self._mark = checkpoint, gap.penalty, gap.mark
        self._old: Tokens = tuple(checkpoint.encode(f"{gap.mark}{gap.old}\n")) if gap.old else ()
        self._copying = 0.0  # the cost of the old line's tokens so far; its starts are branched in order
        if len(self.prompt) + len(self._old) + _MOST_TOKENS > checkpoint.context:
            raise PromptTooLong("the lines around the gap exceed what the model can hold")
        # A lead is the start of a text. Each start of the old line is one.
        self._band = [(self._old[:kept], 0.0) for kept in range(len(self._old) or 1)]  # sorted
        self._later: list[tuple[float, Tokens, float]] = []  # a heap, by the cost with the penalty
        self._reach = _FIRST_BAND

    def step(self, tree: Tree) -> Fillings | None:
        """One forward pass. None once there is no lead left."""
        if not self._band:
            return None
        leads = self._band[:_PASS]
        rows = tree.logits([tree.root.extend(tokens)[-1] for tokens, _ in leads])
        del self._band[:_PASS]  # only now, because a pass that a GPU fails at is done again on the CPU
        found = [
            filling
            for (tokens, cost), row in zip(leads, rows, strict=True)
            for filling in self._branch(tokens, cost, -log_softmax(row[: len(self._checkpoint.pieces)]))
        ]
        self._admit()
        tree.keep(
            tree.root.extend(tokens)[-1] for tokens in [self._old, *(t for t, _ in self._band[: 2 * _PASS])]
        )
        return Fillings(tuple(found), self._reach, Usage(0, len(leads)))

    def _admit(self) -> None:
        """Move leads into the band: all within reach, and then the next best, until they fill a pass."""
        if not self._band and self._later and self._later[0][0] > self._reach:
            self._reach += _BAND
        while self._later and (self._later[0][0] <= self._reach or len(self._band) < _PASS):
            known, tokens, cost = heapq.heappop(self._later)
            if (total := cost + self._penalty(self._text(tokens))) <= known:
                insort(self._band, (tokens, cost))
            elif total < np.inf:
                heapq.heappush(self._later, (total, tokens, cost))

    def _branch(self, tokens: Tokens, cost: float, costs: Logits) -> list[tuple[float, str]]:
        """Add the leads that are a token longer, and return the texts that end here."""
        old, pieces, horizon = self._old, self._checkpoint.pieces, self._reach + _OUT_OF_SIGHT
        kept, _ = common_ends(tokens, old)
        if kept == len(tokens) < len(old):
            if self._mark:  # a taught model knows where a line is likely to change
                cost, self._copying = self._copying, self._copying + float(costs[old[kept]])
            else:
                cost += _MUST_DEPART * float(np.log(-np.expm1(-costs[old[kept]]) + 1e-3))
            costs[old[kept]] = np.inf
        mark = self._mark if not tokens or "\n" in pieces[tokens[-1]] else ""
        found = [
            (total, self._text(tokens + old[rest:]))
            for rest in range(kept, len(old))
            if (total := cost + float(costs[old[rest]]) + _REJOIN) < horizon
            and pieces[old[rest]].startswith(mark)
        ]
        for token in likeliest(-costs, _BRANCHES).tolist():
            longer, total = (*tokens, token), cost + float(costs[token]) + _PER_TOKEN
            if total > horizon:
                break
            if token in self._checkpoint.ends or pieces[token].startswith("<|"):
                continue
            if not pieces[token].startswith(mark):
                continue
            if "\n" in pieces[token]:
                text = self._text(longer)
                found.append((total, text))
                if text.count("\n") >= _MOST_LINES or text.split() in ([], self._text(old).split()):
                    continue
                total += 0 if self._mark or text.rstrip().endswith(tuple(":{([,")) else _ANOTHER_LINE
            if len(longer) - kept < _MOST_TOKENS:
                heapq.heappush(self._later, (total, longer, total))
        return found

    def _text(self, tokens: Sequence[int]) -> str:
        return "\n".join(
            line.removeprefix(self._mark) for line in self._checkpoint.decode(tokens).split("\n")
        )


def surprise_prompt(checkpoint: Checkpoint, before: str) -> list[int]:
    """It starts as a gap's prompt does, so that the two share their cache."""
    return checkpoint.encode(_MARKS[0] + before)[: checkpoint.context // 2]


def line_surprises(tree: Tree, checkpoint: Checkpoint, code: str) -> list[float]:
    """Lines too far down to be read get 0."""
    tokens = checkpoint.encode(code)[: min(_MOST_READ, checkpoint.context // 2)]
    chain, surprises = tree.root.extend(tokens[:-1]), [0.0] * (code.count("\n") + 1)
    lines = [code.count("\n", 0, start) for start, _ in checkpoint.offsets(code)[: len(tokens)]]
    tree.logits(chain[-1:])
    for first in range(0, len(chain), _PASS):
        for place, row in enumerate(log_softmax(tree.logits(chain[first : first + _PASS])), first):
            surprises[lines[place]] = max(surprises[lines[place]], -float(row[tokens[place]]))
    tree.keep([])
    return surprises
