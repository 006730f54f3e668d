"""Putting replays and a model's own candidates in one order, where no tests can decide between them."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fixvote.errors import PromptTooLong
from fixvote.models.protocol import Scorer
from fixvote.proposals.prompt import Prompt, fenced
from fixvote.source.bug import Bug
from fixvote.source.keys import vote_key
from fixvote.voting.sample import Group, Sample

# The model reads the best few replays; those far behind the first cannot catch up.
_RESCORED = 10
_FAR_BEHIND = 4
# What a unit of the model's log-likelihood is worth against one of the pool's log-odds.
# This was fitted on real fixes, and so was the embedded model's trust below.
_MODEL_WEIGHT = 0.12
# What a unanimous vote is worth against a replay's score: of the embedded model, and of a service.
_EMBEDDED_TRUST = 0.2
_SERVICE_TRUST = 1.0


def contenders(replays: Sequence[Sample]) -> list[Sample]:
    """The replays, given best first, that a model's opinion could bring to the top."""
    return [sample for sample in replays[:_RESCORED] if sample.score * _FAR_BEHIND > replays[0].score]


def rescore(scorer: Scorer, prompt: Prompt, bug: Bug, replays: Sequence[Sample]) -> list[Sample]:
    """The same replays, best first, after the model has shared out the scores of the best among them.

    Pass the prompt that the model has sampled from, if any: it is then read only once.
    """
    best = contenders(replays)
    if len(best) < 2:
        return list(replays)
    replies = [fenced(sample.code, bug.language) for sample in best]
    try:
        logs = scorer.score(prompt.messages, replies, fenced(bug.code, bug.language))
    except PromptTooLong:
        return list(replays)
    odds = [s.score * math.exp(_MODEL_WEIGHT * (log - max(logs))) for s, log in zip(best, logs, strict=True)]
    scale = sum(sample.score for sample in best) / sum(odds)
    rescored = [replace(sample, score=scale * odd) for sample, odd in zip(best, odds, strict=True)]
    ordered = sorted([*rescored, *replays[len(best) :]], key=lambda sample: -sample.score)
    return [replace(sample, index=index) for index, sample in enumerate(ordered)]


def is_out_of_reach(replays: Sequence[Sample], leader: int, drawn: int) -> bool:
    """Whether the embedded model's votes are unlikely to overtake the best replay.

    Its leading candidate is granted three of five further votes, which is more than it usually gets.
    """
    return replays[0].score > _embedded_trust(replays) * (leader + 3) / (drawn + 5)


def rank(bug: Bug, candidates: Sequence[Group], replays: Sequence[Sample], *, served: bool) -> list[Group]:
    """A tally's candidates, best first by their replay's score plus their share of the votes.

    The votes decide as far as the pool leaves room. Their counts are not changed, and ties keep their order.
    """
    scores: dict[str, float] = {}
    for sample in replays:
        key = vote_key(sample.code, bug.language, bug.code)
        scores[key] = scores.get(key, 0) + sample.score
    trust = _SERVICE_TRUST if served else _embedded_trust(replays)
    per_vote = trust / max(sum(candidate.votes for candidate in candidates), 1)
    return sorted(
        candidates, key=lambda candidate: -scores.get(candidate.key, 0) - per_vote * candidate.votes
    )


def _embedded_trust(replays: Sequence[Sample]) -> float:
    return _EMBEDDED_TRUST * max(1 - sum(sample.score for sample in replays), 0)
