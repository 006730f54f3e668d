"""Drawing samples from any model: whole replies, or only their edits where the model can."""

from collections.abc import Collection, Iterator, Sequence

from fixvote.method import Method
from fixvote.models.protocol import Model, Request
from fixvote.proposals.prompt import Prompt, fenced
from fixvote.proposals.replies import read_reply
from fixvote.values import Bug, Sample, Usage


def can_explore(model: Model, method: Method) -> bool:
    return False


def draw(
    model: Model,
    prompt: Prompt,
    bug: Bug,
    method: Method,
    indices: Sequence[int],
    *,
    seed: int,
    temperature: float,
    max_tokens: int,
    tried: Collection[str] | None = None,
) -> Iterator[tuple[Sample, Usage]]:
    temperature = 0.0 if method.sampler == "greedy" else temperature
    draft = fenced(bug.code, bug.language)
    for reply in model.sample(Request(prompt.messages, tuple(indices), seed, temperature, max_tokens, draft)):
        yield read_reply(reply, bug, filters=method.filters), reply.usage
