"""What a model read and wrote, and its price."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Usage:
    """What a model read and wrote. `prompt_tokens` includes a provider's cache reads and writes."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, other: Usage) -> Usage:
        return Usage(*(a - b for a, b in zip(astuple(self), astuple(other), strict=True)))


def cost(usage: Usage, price: Sequence[float]) -> float | None:
    """Cache reads and writes cost as much as other input, unless the user priced them."""
    if not price:
        return None
    plain, output, cached, written = (*price, price[0], price[0])[:4]
    uncached = usage.prompt_tokens - usage.cached_tokens - usage.cache_write_tokens
    total = uncached * plain + usage.cached_tokens * cached + usage.cache_write_tokens * written
    return round((total + usage.completion_tokens * output) / 1e6, 6)
