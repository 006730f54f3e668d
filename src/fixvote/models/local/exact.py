"""Exact mode: whole replies, each with the distribution that the weights give it."""

from collections.abc import Iterator

from fixvote.models.local.checkpoint import Checkpoint
from fixvote.models.local.tree import Tree
from fixvote.models.local.walks import Follower, Walk, pick, randomness, run
from fixvote.models.protocol import Reply, Request
from fixvote.values import Usage

# A pass of this many tokens is bound by arithmetic, so longer guesses would only add wasted ones.
_FULL_PASS = 64
# Every token attends to every slot, if only to mask it, so long replies are drawn a few at a time.
_LIVE_TOKENS = 3000


def sample_exactly(tree: Tree, checkpoint: Checkpoint, request: Request) -> Iterator[Reply]:
    draft, limit = checkpoint.encode(request.draft), request.max_tokens
    width = min(max(_LIVE_TOKENS // (len(draft) + 16), 4), _FULL_PASS)
    unfinished = len(request.indices)

    def write(index: int) -> Walk[Reply]:
        random = randomness(request.seed, index, tree.prompt)
        follower, node = Follower(draft), tree.root
        tokens: list[int] = []
        while len(tokens) < limit:
            # The longer a reply has been copying, the likelier it is to go on.
            share = _FULL_PASS // min(unfinished, width) if request.temperature else _FULL_PASS
            chain = node.extend(follower.guess(min(follower.length, share, limit - len(tokens) - 1)))
            rows = dict(zip(chain, (yield chain), strict=True))
            while node in rows:
                token = pick(rows[node], request.temperature, random)
                if token in checkpoint.ends:
                    return Reply(index, checkpoint.decode(tokens), "stop", Usage(0, len(tokens) + 1))
                tokens.append(token)
                follower.push(token)
                node = node.extend([token])[-1]
        return Reply(index, checkpoint.decode(tokens), "length", Usage(0, len(tokens)))

    for reply in run(tree, map(write, request.indices), width):
        unfinished -= 1
        yield reply
