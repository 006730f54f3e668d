"""Choosing the conditions that tell failing tests from passing ones, and writing each into the function."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from fixvote.proposals.conditions.forms import Condition, Value, Variables, conditions
from fixvote.proposals.probes import Probe
from fixvote.runners.reports import Sighting
from fixvote.source.bug import Bug
from fixvote.source.indentation import indent_at, indent_unit
from fixvote.support.python_syntax import python_tree
from fixvote.voting.sample import Sample

FAMILY = "conditions"

_MOST_FOR_A_PROBE = 8
_MOST_COST = 5.0
_LINES_NEAR = 3
_MOST_DISTURBED = 0.25  # of the passing tests that come by; a test may not care which way the code goes
# A change to a condition reads better than a new statement with the same effect.
_KIND_COSTS = {"true": 0, "false": 0, "exit": 0.5, "skip": 0.5, "value": 1.0}
_SUBJECTS = {
    "true": "Widen a condition",
    "false": "Narrow a condition",
    "skip": "Guard a statement",
    "exit": "Leave early",
    "value": "Add a special case",
}
_WORD = re.compile(r"\w+")


class Visit(NamedTuple):
    test: str
    variables: Variables


def conditional_fixes(
    bug: Bug,
    name: str,
    file_text: str,
    probe: Probe,
    sightings: Sequence[Sighting],
    mended: Collection[str],
    passing: Collection[str],
) -> list[Sample]:
    """The probe, applied only where a condition holds that sets the `mended` tests apart. Best first."""
    is_condition = probe.kind in ("true", "false")
    # Where the old condition raises an exception, the new one must come before it.
    goes_first = is_condition and any(not seen.outcomes for seen in sightings if seen.test in mended)
    reached, changed = [], []
    for seen in sightings:
        visit = Visit(seen.test, {key: Value.of(summary) for key, summary in seen.variables.items()})
        if seen.outcomes != {probe.kind == "true"}:
            changed.append(visit)
        elif goes_first:
            reached.append(visit)
    wanted = [visit for visit in changed if visit.test in mended]
    unwanted = [visit for visit in changed if visit.test in passing]
    if not wanted:
        return []
    found = conditions(
        _name_costs(bug, probe, wanted[0].variables),
        [visit.variables for visit in (*wanted, *unwanted)],
        _literals(bug.code),
        set(_WORD.findall(file_text)),
    )
    fitting = [
        (condition.cost + misfit + _KIND_COSTS[probe.kind], condition)
        for condition in found
        if condition.cost < _MOST_COST
        and (unwanted or _is_lack(condition, bug, probe))
        and (misfit := _misfit(condition, wanted, unwanted, reached)) is not None
    ]
    samples: list[Sample] = []
    for cost, condition in sorted(fitting, key=lambda pair: pair[0])[:_MOST_FOR_A_PROBE]:
        if cost < _MOST_COST and (code := _written(bug.code, probe, condition, goes_first)):
            message = (
                f"{_SUBJECTS[probe.kind]} in {name}\n\nThe failing tests get there with `{condition.text}`."
            )
            samples.append(Sample(len(samples), code, message, "template", score=-cost, template=FAMILY))
    return samples


def _is_lack(condition: Condition, bug: Bug, probe: Probe) -> bool:
    """Whether a value that is indexed or asked for a member right there is None or empty.

    With no passing test to tell the failing ones from, any other condition would be a guess.
    """
    name, lines = condition.names[0], "\n".join(bug.code[probe.start :].split("\n")[:_LINES_NEAR])
    is_used = re.search(rf"(?<![\w.]){re.escape(name)}[.\[]", lines)
    return bool(is_used) and condition.text in (f"{name} is None", f"not {name}")


def _misfit(
    condition: Condition, wanted: Sequence[Visit], unwanted: Sequence[Visit], others: Sequence[Visit]
) -> float | None:
    """0 if it holds in just the wanted visits. None if it raises, misses a test, or disturbs too many."""
    holds: dict[str, list[bool | None]] = defaultdict(list)
    for test, variables in wanted:
        holds[test].append(condition.holds(variables))
    if any(None in own or True not in own for own in holds.values()):
        return None
    disturbed, passing = set(), len({visit.test for visit in unwanted})
    for test, variables in unwanted:
        if (verdict := condition.holds(variables)) is not False:
            disturbed.add(test)
            if verdict is None or len(disturbed) > _MOST_DISTURBED * passing:
                return None
    if any(condition.holds(variables) is None for _, variables in others):
        return None
    missed = sum(own.count(False) for own in holds.values())
    return 0.5 * missed / len(wanted) + bool(disturbed) + 4 * len(disturbed) / (passing or 1)


def _name_costs(bug: Bug, probe: Probe, names: Iterable[str]) -> dict[str, float]:
    """A variable is likelier the nearer to the probe it is used, and if the failing test names it."""
    start = bug.code.rfind("\n", 0, probe.start) + 1
    near = bug.code[start : probe.end].partition(":\n")[0]
    in_test = set(_WORD.findall(f"{bug.test} {bug.failure}"))
    costs = {}
    for name in names:
        owner, _, field = name.rpartition(".")
        used = re.compile(rf"(?<![\w.]){re.escape(name)}\b")
        if name in ("self", "cls"):
            continue
        if used.search(bug.code):
            costs[name] = (0 if used.search(near) else 1) - 0.3 * (field in in_test)
        elif owner == "self" or not field.startswith("_"):
            costs[name] = 1.3 if field.strip("_") in in_test else 3
    return costs


def _literals(code: str) -> Sequence[object]:
    tree = python_tree(code)
    values = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)] if tree else []
    short = [value for value in values if type(value) in (int, float, str) and len(str(value)) <= 20]
    return list(dict.fromkeys(short))[:12]


def _written(code: str, probe: Probe, condition: Condition, goes_first: bool) -> str | None:
    """With the fewest brackets that keep the meaning."""
    spellings = [
        replace(probe, text=text).applied_to(code) for text in _spellings(code, probe, condition, goes_first)
    ]
    flat = [_flattened(text) for text in spellings]
    return next(
        (text for text, shape in zip(spellings, flat, strict=True) if shape and shape == flat[-1]), None
    )


def _flattened(code: str) -> str | None:
    """The syntax tree as text, in which `a or (b or c)` equals `a or b or c`."""
    tree = python_tree(code)
    if not tree:
        return None
    for node in reversed(list(ast.walk(tree))):
        if isinstance(node, ast.BoolOp):
            same = [
                v.values if isinstance(v, ast.BoolOp) and type(v.op) is type(node.op) else [v]
                for v in node.values
            ]
            node.values = [value for values in same for value in values]
    return ast.dump(tree)


def _spellings(code: str, probe: Probe, condition: Condition, goes_first: bool) -> Iterator[str]:
    """The last has every bracket that may be needed."""
    old, indent = code[probe.start : probe.end], indent_at(code, probe.start)
    step = indent_unit(code)
    if probe.kind == "skip":
        yield f"if {condition.opposite}:\n{indent}{step}" + old.replace("\n", f"\n{step}")
    elif probe.kind == "exit":
        yield f"if {condition.text}:\n{indent}{step}{probe.forced}\n{indent}{old}"
    else:
        for outer, inner in product(("{}", "({})"), (old, f"({old})")):
            if probe.kind == "value":
                yield outer.format(f"{probe.forced} if {condition.text} else {inner}")
            else:
                joint, new = (
                    (" or ", condition.text) if probe.kind == "true" else (" and ", condition.opposite)
                )
                yield outer.format(joint.join((new, inner) if goes_first else (inner, new)))
