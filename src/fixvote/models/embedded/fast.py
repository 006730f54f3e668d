"""Fast mode: samples share a few commit messages, and only their edits are decoded."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.drafts import write_drafts
from fixvote.models.embedded.substitutions import Original, Substitution
from fixvote.models.embedded.tree import Logits, Tree
from fixvote.models.embedded.walks import BATCH, Walk, batch_of, pick, randomness, run
from fixvote.models.protocol import EditReply, EditRequest
from fixvote.models.usage import Usage

_PASSES = 24  # for all the attempts of one sample; no attempt begins in the second half
_HOPELESS = -5.0  # the log-likelihood at which an attempt is given up
_EDITS = 3
_ANOTHER_EDIT = 0.2  # the highest chance of a further edit; a small model edits long code too often
_IN_SIGHT = 48  # tokens; an edit further on is decoded as if the one before had not been made

# Exploring is a best-first search. Costs are in nats.
_ROUND = 24  # leads that are decoded together
_ENDING = 0.7  # the weight of an edit's later tokens, where its first has 1
_PER_TOKEN = 0.06
_USUAL_ENDING = 1.0  # what the later tokens usually add to a lead's cost
_SET_ASIDE = -2.5  # a lead whose tokens have become this unlikely goes back into the queue
_BARE_SWAP = 0.5  # for cutting an edit short after its first token
_LEADS_PER_CANDIDATE = 1.5
_PAIRED = 6  # the best edits, which are also tried together with each other edit


@dataclass(frozen=True, order=True)
class _Lead:
    """The start of an edit that has not been decoded yet."""

    cost: float
    draft: int
    start: int
    tokens: tuple[int, ...]


@dataclass(frozen=True, order=True)
class _Find:
    """Edits that have been decoded."""

    cost: float
    draft: int
    edits: tuple[Substitution, ...] = field(compare=False)


class FastSampler:
    def __init__(self, tree: Tree, checkpoint: Checkpoint, request: EditRequest) -> None:
        self._tree, self._request = tree, request
        self._original = Original(checkpoint, request)
        self._drafts = write_drafts(tree, checkpoint, request, self._original)
        self._unbilled = sum(len(checkpoint.encode(draft.message)) for draft in self._drafts)
        self._votes: dict[int, EditReply] = {}
        self._leads = self._first_leads()
        self._finds: list[_Find] = []
        self._offered: dict[str, _Find] = {}
        self._followed = 0

    def serves(self, request: EditRequest) -> bool:
        """Whether a request is a later wave of the one that this was made for."""
        own = self._request
        return replace(request, indices=own.indices, avoid=own.avoid, identify=own.identify) == own

    def sample(self, request: EditRequest) -> Iterator[EditReply]:
        for index in request.indices:
            reply = self._vote(index) if request.avoid is None else self._explore(index, request.avoid)
            if reply is None:
                return
            usage, self._unbilled = Usage(0, self._unbilled), 0
            yield replace(reply, index=index, usage=usage)

    def _vote(self, index: int) -> EditReply:
        if not self._request.temperature:
            if not self._offered and not self._explore(index, frozenset()):
                return EditReply(index, "", ())
            return self._reply(index, next(iter(self._offered.values())))
        if index not in self._votes:
            walks = map(self._draw, batch_of(index))
            self._votes |= {reply.index: reply for reply in run(self._tree, walks, BATCH)}
        return self._votes[index]

    def _draw(self, index: int) -> Walk[EditReply]:
        """Draw a departure and decode its edit. Try again if that changes nothing or breaks the code."""
        request, original = self._request, self._original
        random = randomness(request.seed, index, self._tree.prompt)
        draft = self._drafts[index % len(self._drafts)]
        edits: list[Substitution] = []
        previous, resume, passes = draft.nodes[0], 0, _PASSES

        def choose(logits: Logits) -> int:
            return pick(logits, request.temperature, random)

        while passes > _PASSES // 2 and len(edits) < _EDITS and np.isfinite(draft.weights[resume:]).any():
            skipped, column = divmod(choose(draft.weights[resume:].ravel()), draft.weights.shape[1])
            start = resume + skipped
            node = draft.nodes[start]
            if edits and skipped <= _IN_SIGHT:
                node = previous.extend(original.tokens[resume:start])[-1]
            first = [int(draft.tokens[start, column])]
            decoded = yield from original.decode(node, start, first, choose, passes, _HOPELESS)
            self._unbilled += decoded.node.position - node.position
            passes -= max(decoded.passes, 1)
            edit = decoded.edit
            if (
                edit
                and edit.excess <= random.exponential()
                and self._identity([*edits, edit]) not in (None, self._identity(edits))
            ):
                edits.append(edit)
                previous, resume = decoded.node, edit.end + decoded.copied
            if edits and random.random() >= min(1 - np.prod(1 - draft.chances[resume:]), _ANOTHER_EDIT):
                break
        return EditReply(index, draft.message, original.replacements(edits))

    def _explore(self, index: int, avoid: frozenset[str]) -> EditReply | None:
        """The best new candidate. More leads are followed only while they promise a better one."""
        rounds = 0
        while self._finds or (self._leads and rounds < _ROUND):
            promising = (
                self._leads and self._finds and self._leads[0].cost + _USUAL_ENDING < self._finds[0].cost
            )
            affordable = self._followed < _ROUND + _LEADS_PER_CANDIDATE * len(self._offered)
            if not self._finds or (promising and affordable):
                leads = [heapq.heappop(self._leads) for _ in range(min(_ROUND, len(self._leads)))]
                self._followed += len(leads)
                rounds += 1
                list(run(self._tree, map(self._follow, leads), _ROUND))
                continue
            find = heapq.heappop(self._finds)
            identity = self._identity(find.edits)
            if identity is None or identity in self._offered:
                continue
            self._pair(find)
            self._offered[identity] = find
            if identity not in avoid:
                return self._reply(index, find)
        return None

    def _reply(self, index: int, find: _Find) -> EditReply:
        message = self._drafts[find.draft].message
        return EditReply(index, message, self._original.replacements(find.edits), -find.cost)

    def _first_leads(self) -> list[_Lead]:
        """Every departure, with its mean weight over the messages, in the draft that favours it most."""
        found: dict[tuple[int, int], list[tuple[float, int]]] = {}
        for number, draft in enumerate(self._drafts):
            for start, column in np.argwhere(np.isfinite(draft.weights)).tolist():
                departure = start, int(draft.tokens[start, column])
                found.setdefault(departure, []).append((float(draft.weights[start, column]), number))
        totals = {
            key: float(np.logaddexp.reduce([weight for weight, _ in each])) for key, each in found.items()
        }
        # As shares of the whole, so that the costs of two edits add up.
        whole = float(np.logaddexp.reduce(list(totals.values())))
        return sorted(
            _Lead(whole - totals[key], max(each)[1], key[0], key[1:]) for key, each in found.items()
        )

    def _follow(self, lead: _Lead) -> Walk[None]:
        node = self._drafts[lead.draft].nodes[lead.start]
        decoded = yield from self._original.decode(
            node, lead.start, lead.tokens, _likeliest, _PASSES, _SET_ASIDE
        )
        self._unbilled += decoded.node.position - node.position

        def cost(likelihood: float, tokens: Sequence[int]) -> float:
            return lead.cost - _ENDING * likelihood + _PER_TOKEN * max(len(tokens) - len(lead.tokens), 0)

        for tokens, likelihood in decoded.forks:
            heapq.heappush(self._leads, replace(lead, cost=cost(likelihood, tokens), tokens=tokens))
        if edit := decoded.edit:
            find = _Find(cost(decoded.likelihood, edit.tokens) + edit.excess, lead.draft, (edit,))
            heapq.heappush(self._finds, find)
        if len(lead.tokens) == 1:
            # Many bugs are one wrong token, whatever else the model would go on to change.
            swap = Substitution(lead.start, lead.start + 1, lead.tokens)
            heapq.heappush(self._finds, _Find(cost(decoded.swapped, ()) + _BARE_SWAP, lead.draft, (swap,)))

    def _pair(self, find: _Find) -> None:
        """Offer this edit again together with each of the best, for a bug that is in two places."""
        for other in list(self._offered.values())[:_PAIRED]:
            first, second, *more = sorted(find.edits + other.edits, key=lambda edit: edit.start)
            if not more and first.end < second.start:
                heapq.heappush(self._finds, _Find(find.cost + other.cost, other.draft, (first, second)))

    def _identity(self, edits: Sequence[Substitution]) -> str | None:
        replacements = self._original.replacements(edits)
        return self._request.identify(replacements) if replacements else None


def _likeliest(logits: Logits) -> int:
    return int(logits.argmax())
