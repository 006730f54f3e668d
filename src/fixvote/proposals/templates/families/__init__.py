"""The families of templates. A new one is a new file and a line here; then fit the weights again."""

from collections.abc import Callable, Iterable
from importlib import import_module

from fixvote.proposals.templates.edit import TemplateEdit
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node

# Each family's file, and the subject of a commit whose own summary is too long for one.
SUBJECTS = {
    "operators": "Correct an operation",
    "bounds": "Correct a bound",
    "negation": "Correct a condition",
    "names": "Use the right name",
    "arguments": "Correct the arguments of a call",
    "constants": "Correct a constant",
    "patterns": "Correct a regular expression",
    "members": "Add a missing case",
    "analogies": "Add what a row of its like lacks",
    "calls": "Add a missing call",
    "excess": "Remove part of an expression",
    "clauses": "Add to a condition",
    "guards": "Add a guard",
    "exceptions": "Correct an exception type",
    "flow": "Correct the flow of control",
    "decorators": "Correct a decorator",
    "donors": "Add a missing statement",
}
FAMILIES: dict[str, Callable[[Node, Scene], Iterable[TemplateEdit]]] = {
    name: import_module(f"{__name__}.{name}").edits for name in SUBJECTS
}
