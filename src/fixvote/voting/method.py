"""A method is a setting of the one pipeline that `fix`, `vote` and the study share."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Method:
    name: str
    # "varied" is BM25 without near-duplicates, fitted to the token budget and filled from the starter set.
    examples: Literal["none", "fixed", "bm25", "varied"]
    messages: Literal["none", "real", "random", "rewritten"]
    # "fast" decodes only edits where the model can, and is "exact" elsewhere.
    sampler: Literal["greedy", "exact", "fast"]
    # "tokens" is plain code tokens; "loose" also ignores the names of new local variables.
    key: Literal["tokens", "loose"] = "tokens"
    # Reject unchanged, unparsable and renamed functions, and restore what a reply merely left out.
    filters: bool = False
    stop_early: bool = False
    replay: bool = False


FIXVOTE = Method("fixvote", "varied", "real", "fast", key="loose", filters=True, stop_early=True, replay=True)
