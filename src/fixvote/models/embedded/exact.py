"""Exact mode: whole replies, each with the distribution that the weights give it."""

from collections.abc import Callable

from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.guesses import Guesser
from fixvote.models.embedded.limits import Limits
from fixvote.models.embedded.tree import Tree
from fixvote.models.embedded.walks import Party, Walk, pick, randomness
from fixvote.models.protocol import Finish, Reply, Request
from fixvote.models.usage import Usage

# Each token attends over the slots of all the replies, so fewer are better where other requests fill a pass.
_SHARE_AMONG_OTHERS = 1 / 5
# A right guess saves only part of its reply's share of a pass, since passes go on until the slowest ends.
_SAVED_SHARE = 1 / 6


def writers(
    tree: Tree,
    checkpoint: Checkpoint,
    request: Request,
    billed: Callable[[Reply], Reply],
    limits: Limits,
    is_alone: bool,
) -> Party[Reply]:
    """A walk for each of a request's replies."""
    draft, limit = checkpoint.encode(request.draft), request.max_tokens
    live = int(limits.live_tokens * (1 if is_alone else _SHARE_AMONG_OTHERS))
    width = min(max(live // (len(draft) + 16), 4), limits.full_pass)
    guesser = Guesser(draft)

    def write(index: int) -> Walk[Reply]:
        random = randomness(request.seed, index, tree.prompt)
        node = tree.root
        tokens: list[int] = []
        while len(tokens) < limit:
            sharing = max(len(party.chains), 1) if request.temperature else 1
            guess = guesser.guess(tokens, _SAVED_SHARE * limits.pass_cost / sharing)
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
