"""Masking the secrets in a prompt for a service, and putting them back in what it replies."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

from fixvote.models.protocol import Message
from fixvote.proposals.prompt import Prompt
from fixvote.source.bug import Bug
from fixvote.support.secrets import MASK, Secrets
from fixvote.voting.sample import Sample

_ADVICE = " Secrets are masked. A mask is not the bug: copy it as it is."
_NUMBERED = re.compile(r"\[masked-\d+\]")
_ANY_MASK = re.compile(r"[\[<]masked[ _-]?\d*[\]>]|\bmasked-\d+\b", re.I)  # a model may respell it


def masked_prompt(prompt: Prompt, bug: Bug, secrets: Secrets) -> Prompt:
    """The prompt as it may leave the machine."""
    files = {target.file.text for target in (*prompt.shown, *(bug.briefing.tests if bug.briefing else ()))}
    source = [bug.code, bug.before, bug.test, *bug.context, *files]
    # A diff or an excerpt may show a secret without the name that gives it away.
    past = [text for hit in prompt.examples for text in (hit.precedent.buggy, hit.precedent.fixed)]
    (system, *turns), masks = masked_messages(prompt.messages, secrets.with_those_in([*source, *past]))
    return replace(
        prompt,
        messages=(replace(system, content=system.content + _ADVICE * bool(masks)), *turns),
        completion=None,
        # A reply may keep or move a secret of the code. It may not write one from `.env` into it.
        secrets={mask: secret for secret, mask in masks.items() if any(secret in text for text in source)},
    )


def masked_messages(
    messages: Sequence[Message], secrets: Secrets
) -> tuple[tuple[Message, ...], dict[str, str]]:
    """The messages, and the mask of each secret in them.

    Masks are numbered in order, so they say nothing of a secret, and a cached reply stays right when the
    secret changes.
    """
    texts = [message.content for message in messages]
    secrets = secrets.with_those_in(texts)
    taken = {mask for text in texts for mask in _NUMBERED.findall(text)}
    free = (mask for number in count(1) if (mask := f"[masked-{number}]") not in taken)
    masks: dict[str, str] = {}

    def mask_of(secret: str) -> str:
        return masks.get(secret) or masks.setdefault(secret, next(free))

    return tuple(replace(each, content=secrets.mask(each.content, mask_of)) for each in messages), masks


def unmasked(text: str, secrets: Mapping[str, str]) -> str:
    return _NUMBERED.sub(lambda mask: secrets.get(mask[0], mask[0]), text)


def screened(sample: Sample, bug: Bug, prompt: Prompt) -> Sample:
    """A sample of an unmasked reply: rejected if a mask is left in its code, and no secret in its message."""
    message = _NUMBERED.sub(MASK, sample.message)
    for secret in sorted(prompt.secrets.values(), key=len, reverse=True):
        message = message.replace(secret, MASK)
    changes = [(sample.target.function.code if sample.target else bug.code, sample.code, sample.imports)]
    changes += [
        ("" if new.is_new else new.target.function.code, new.code, new.imports) for new in sample.others
    ]
    has_mask = any(_masks_in([new, *needs]) - _masks_in([old]) for old, new, needs in changes)
    return replace(sample, message=message, rejection=sample.rejection or ("elided" if has_mask else None))


def _masks_in(texts: Iterable[str]) -> set[str]:
    return {mask for text in texts for mask in _ANY_MASK.findall(text)}
