"""Exact mode: whole replies, each with the distribution that the weights give it."""

from collections.abc import Callable

from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.guesses import Guesser
from fixvote.models.embedded.tree import Tree
from fixvote.models.embedded.walks import Party, Walk, pick, randomness
from fixvote.models.protocol import Finish, Reply, Request
from fixvote.models.usage import Usage

_MOST_AT_ONCE = 64
# Every live token holds a slot of the cache, so long replies are drawn a few at a time.
_LIVE_TOKENS = 5000
# Each token also attends over all those slots. So fewer are better where other requests fill the pass.
_LIVE_TOKENS_AMONG_OTHERS = 1200


def writers(
    tree: Tree, checkpoint: Checkpoint, request: Request, billed: Callable[[Reply], Reply], is_alone: bool
) -> Party[Reply]:
    """A walk for each of a request's replies."""
    draft, limit = checkpoint.encode(request.draft), request.max_tokens
    live = _LIVE_TOKENS if is_alone else _LIVE_TOKENS_AMONG_OTHERS
    width = min(max(live // (len(draft) + 16), 4), _MOST_AT_ONCE)
    guesser = Guesser(draft)

    def write(index: int) -> Walk[Reply]:
        random = randomness(request.seed, index, tree.prompt)
        node = tree.root
        tokens: list[int] = []
        while len(tokens) < limit:
            guess = guesser.guess(tokens, max(len(party.chains), 1) if request.temperature else 1)
            chain = node.extend(guess[: limit - len(tokens) - 1])
            rows = dict(zip(chain, (yield chain), strict=True))
            while node in rows:
                token = pick(rows[node], request.temperature, random)
                guesser.learn(tokens, token)
                written = len(tokens) + 1
                if finish := push(tokens, token, checkpoint, request):
                    return billed(Reply(index, checkpoint.decode(tokens), finish, Usage(0, written)))
                node = node.extend([token])[-1]
            rows.clear()  # they hold the logits of a whole pass
        return billed(Reply(index, checkpoint.decode(tokens), "length", Usage(0, len(tokens))))

    party = Party(tree, map(write, request.indices), width)
    return party


def push(tokens: list[int], token: int, checkpoint: Checkpoint, request: Request) -> Finish | None:
    """Add a token to a reply, and say how the reply ends if it does."""
    if token in checkpoint.ends:
        return "stop"
    tokens.append(token)
    return request.completion.finish(checkpoint.decode(tokens)) if request.completion else None
