"""The methods that a study compares, and what the paper found for them."""

from collections.abc import Sequence
from difflib import get_close_matches

from fixvote.errors import BadInput
from fixvote.settings import Settings, product_method
from fixvote.voting.method import FIXVOTE, Method

TABLE_SAMPLES = 30
# In a backtest, this ending runs any method without the repository's own fixes.
NO_HISTORY = "-no-history"

# Methods with the same prompt stand side by side, so that the embedded model reads it once.
_METHODS = {
    method.name: method
    for method in (
        Method("zero-shot", "none", "none", "greedy"),
        Method("greedy", "fixed", "none", "greedy"),
        Method("cot", "fixed", "real", "greedy"),
        Method("sc", "fixed", "real", "exact"),
        Method("greedy-bm25", "bm25", "none", "greedy"),
        Method("cot-bm25", "bm25", "real", "greedy"),
        Method("sc-bm25", "bm25", "real", "exact"),
        Method("sc-bm25-random", "bm25", "random", "exact"),
        Method("sc-bm25-rewritten", "bm25", "rewritten", "exact"),
        Method("replay", "none", "none", "fast", filters=True, replay=True),
        FIXVOTE,
    )
}
_ORDER = [name + ending for ending in (NO_HISTORY, "") for name in _METHODS]

CITATION = (
    'Ahmed and Devanbu, "Majority Rule: better patching via Self-Consistency" (2023, arXiv 2306.00108): '
    "code-davinci-002 on 1,000 bugs of each MODIT set, with the whole training split as the pool"
)
# Exact match in percent, on the small and the medium set.
PUBLISHED = {
    "greedy": (9.5, 11.2),
    "cot": (10.0, 10.4),
    "sc": (13.5, 15.5),
    "greedy-bm25": (29.0, 19.1),
    "cot-bm25": (29.0, 20.2),
    "sc-bm25": (31.8, 21.6),
    "sc-bm25-random": (30.0, 19.9),
}
# Each method with its baseline, and the paper's word on McNemar's p where it made that comparison.
COMPARISONS = (
    ("cot", "greedy", "not significant"),
    ("sc", "greedy", "< 0.01"),
    ("cot-bm25", "greedy-bm25", "not significant"),
    ("sc-bm25", "greedy-bm25", "< 0.01"),
    ("sc-bm25-random", "greedy-bm25", "0.30"),
    ("sc-bm25", "sc-bm25-random", None),
    ("sc-bm25-rewritten", "sc-bm25", None),
    ("greedy", "zero-shot", None),
    ("greedy-bm25", "greedy", None),
    ("fixvote", "sc-bm25", None),
    ("fixvote", "replay", None),
    *((name, name + NO_HISTORY, None) for name in _METHODS),
)


def method_names(asked: Sequence[str], *, history: bool = True) -> list[str]:
    """The methods that these names stand for, in the order in which they run."""
    names = {name for word in asked or ["fixvote"] for name in (PUBLISHED if word == "paper" else [word])}
    for name in sorted(names - set(_ORDER)):
        near = get_close_matches(name, [*_ORDER, "paper"], n=1)
        advice = f"did you mean {near[0]}?" if near else f"choose from paper, {', '.join(_METHODS)}"
        raise BadInput(f"unknown method {name}; {advice}")
    return in_order(names if history else {name.removesuffix(NO_HISTORY) + NO_HISTORY for name in names})


def in_order(names: set[str]) -> list[str]:
    return [name for name in _ORDER if name in names]


def method_named(name: str, settings: Settings) -> Method:
    method = _METHODS[name.removesuffix(NO_HISTORY)]
    return product_method(settings) if method is FIXVOTE else method


def uses_model(name: str) -> bool:
    return name.removesuffix(NO_HISTORY) != "replay"


def is_plain_count(name: str) -> bool:
    """Whether its answer at any number of samples follows from the stored samples alone."""
    return _METHODS[name.removesuffix(NO_HISTORY)].sampler == "exact"


def samples_for(name: str, settings: Settings) -> int:
    """The most samples that a method draws for one bug. Only the plot uses more than the tables do."""
    if not uses_model(name):
        return 0
    if method_named(name, settings).sampler == "greedy":
        return 1
    return settings.samples if is_plain_count(name) else min(settings.samples, TABLE_SAMPLES)
