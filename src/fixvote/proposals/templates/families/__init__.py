"""The families of templates. A new one is a new file and a line here; then fit the weights again."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from fixvote.proposals.templates.edit import Edit
from fixvote.proposals.templates.families import (
    arguments,
    bounds,
    calls,
    clauses,
    constants,
    decorators,
    donors,
    exceptions,
    excess,
    flow,
    guards,
    members,
    names,
    negation,
    operators,
    patterns,
)
from fixvote.proposals.templates.scene import Scene
from fixvote.proposals.templates.tree import Node


class Family(NamedTuple):
    edits: Callable[[Node, Scene], Iterable[Edit]]
    subject: str  # of a commit whose own summary is too long for one


FAMILIES = {
    "operators": Family(operators.edits, "Correct an operation"),
    "bounds": Family(bounds.edits, "Correct a bound"),
    "negation": Family(negation.edits, "Correct a condition"),
    "names": Family(names.edits, "Use the right name"),
    "arguments": Family(arguments.edits, "Correct the arguments of a call"),
    "constants": Family(constants.edits, "Correct a constant"),
    "patterns": Family(patterns.edits, "Correct a regular expression"),
    "members": Family(members.edits, "Add a missing case"),
    "calls": Family(calls.edits, "Add a missing call"),
    "excess": Family(excess.edits, "Remove part of an expression"),
    "clauses": Family(clauses.edits, "Add to a condition"),
    "guards": Family(guards.edits, "Add a guard"),
    "exceptions": Family(exceptions.edits, "Correct an exception type"),
    "flow": Family(flow.edits, "Correct the flow of control"),
    "decorators": Family(decorators.edits, "Correct a decorator"),
    "donors": Family(donors.edits, "Add a missing statement"),
}
