"""Whether a candidate sends the code down another branch, as a forced condition does."""

import re
from collections import Counter
from dataclasses import replace

from fixvote.proposals.templates.scene import Scene
from fixvote.source.bug import Bug
from fixvote.source.parsing import TooTangled


def reroutes(bug: Bug, code: str) -> bool:
    """True if a condition is changed or gone, or governs fewer statements. Moving a bound does not count."""
    try:
        return bool(_governed(bug) - _governed(replace(bug, code=code)))
    except TooTangled:
        return True


def _governed(bug: Bug) -> Counter[str]:
    """For each condition, itself and the statements that it governs."""
    counts: Counter[str] = Counter()
    for node in (node for node in Scene(bug).nodes if node.role == "condition"):
        owner = next(outer for outer in node.ancestors() if outer.kind != "group")
        without_bounds = re.sub(r"(?<=[<>])=|\s+|\b\d+\b", "", node.text)
        counts[without_bounds] += 1 + sum(inner.is_statement for inner in owner.walk())
    return counts
