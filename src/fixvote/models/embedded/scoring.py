"""The log-likelihoods of many replies, computed together as one tree."""

from collections.abc import Sequence
from itertools import pairwise

from fixvote.models.embedded.tree import Node, Tree
from fixvote.models.embedded.walks import log_softmax
from fixvote.source.matching import common_ends

# An edit's effect on what is copied after it has mostly faded after this many tokens.
_AFTER_EDIT = 12
_TOKENS_AT_ONCE = 384
_ROWS_AT_ONCE = 64


def log_likelihoods(tree: Tree, replies: Sequence[Sequence[int]], draft: Sequence[int] = ()) -> list[float]:
    """Where a reply ends as `draft` does, most of that end is taken to be as likely as in the draft."""
    borrowed = [max(common_ends(reply, draft)[1] - _AFTER_EDIT, 0) for reply in replies]
    own = [tuple(reply[: len(reply) - count]) for reply, count in zip(replies, borrowed, strict=True)]
    chains = {tokens: tree.root.extend(tokens) for tokens in (tuple(draft), *sorted(own))}
    spine = chains[tuple(draft)]

    steps: dict[Node, float] = {}
    waiting: dict[Node, list[Node]] = {}
    seen: set[Node] = set()
    for number, chain in enumerate(chains.values(), 1):
        for parent, node in pairwise(chain):
            if node not in seen:
                seen.add(node)
                waiting.setdefault(parent, []).append(node)
        if len(waiting) >= _TOKENS_AT_ONCE or number == len(chains):
            parents = list(waiting)
            for start in range(0, len(parents), _ROWS_AT_ONCE):
                some = parents[start : start + _ROWS_AT_ONCE]
                for parent, row in zip(some, log_softmax(tree.logits(some)), strict=True):
                    steps |= {node: float(row[node.token]) for node in waiting.pop(parent)}
            # In sorted order, the next reply shares no more with any earlier one than with this one.
            tree.keep([spine[-1], chain[-1]])
    tree.keep([])
    return [
        sum(steps[node] for node in (*chains[tokens][1:], *spine[len(spine) - count :]))
        for tokens, count in zip(own, borrowed, strict=True)
    ]
