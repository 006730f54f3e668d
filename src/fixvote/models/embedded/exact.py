"""Exact mode: whole replies, each with the distribution that the weights give it."""

from collections.abc import Iterator

from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.guesses import Guesser
from fixvote.models.embedded.tree import Tree
from fixvote.models.embedded.walks import Walk, pick, randomness, run
from fixvote.models.protocol import Reply, Request
from fixvote.models.usage import Usage

# A pass of this many tokens is bound by arithmetic, so more replies at a time would gain nothing.
_FULL_PASS = 64
# Every live token holds a slot of the cache, so long replies are drawn a few at a time.
_LIVE_TOKENS = 5000


def sample_exactly(tree: Tree, checkpoint: Checkpoint, request: Request) -> Iterator[Reply]:
    draft, limit = checkpoint.encode(request.draft), request.max_tokens
    width = min(max(_LIVE_TOKENS // (len(draft) + 16), 4), _FULL_PASS)
    unfinished, guesser = len(request.indices), Guesser(draft)

    def write(index: int) -> Walk[Reply]:
        random = randomness(request.seed, index, tree.prompt)
        node = tree.root
        tokens: list[int] = []
        while len(tokens) < limit:
            guess = guesser.guess(tokens, min(unfinished, width) if request.temperature else 1)
            chain = node.extend(guess[: limit - len(tokens) - 1])
            rows = dict(zip(chain, (yield chain), strict=True))
            while node in rows:
                token = pick(rows[node], request.temperature, random)
                if token in checkpoint.ends:
                    return Reply(index, checkpoint.decode(tokens), "stop", Usage(0, len(tokens) + 1))
                guesser.learn(tokens, token)
                tokens.append(token)
                node = node.extend([token])[-1]
        return Reply(index, checkpoint.decode(tokens), "length", Usage(0, len(tokens)))

    for reply in run(tree, map(write, request.indices), width):
        unfinished -= 1
        yield reply
