"""The chance that a candidate is the right fix: a logistic model, which `python -m lab fit` fits."""

import json
import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

Features = Mapping[str, float]


@cache
def weights() -> Features:
    """A proposer's own weights begin with its name."""
    table: Features = json.loads(files(__package__).joinpath("weights.json").read_bytes())
    return table


def chance(features: Features, table: Features | None = None) -> float:
    table = table or weights()
    log_odds = sum(table.get(name, 0.0) * value for name, value in features.items())
    return 1 / (1 + math.exp(min(-log_odds, 700)))  # a larger power would overflow


def proposer_features(proposer: str, rank: int, **more: float) -> dict[str, float]:
    """The features of a proposer's candidate for one suspect. Its first has rank 1."""
    proposer = proposer if proposer in weights() else "a proposer that is not fitted"
    return {proposer: 1, **{f"{proposer}: {name}": x for name, x in {"rank": math.log(rank), **more}.items()}}
