"""The contexts of a site: many descriptions of one place in a function, from loose to exact."""

import re
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fixvote.proposals.replay.sites import IndexedTree
from fixvote.source.nodes import token_id

Keys = NDArray[np.int64]
Floats = NDArray[np.float32]

# "text" is the code itself, "shape" the code with names and literals blanked, "parts" its children's types.
# "callee" is the name that it calls, or its last one, and "verb" the first word of a name.
# "marks" are the shapes of the tokens on both sides.
_TRAITS = (
    "role type parts shape text index head callee function start function.shape "
    "left.type left.shape left.text right.type right.shape right.text "
    "parent.shape parent.text parent.index parent.role grandparent.shape grandparent.text "
    "name.before name.after caller marks.near marks.far tokens.near "
    "verb function.verb left.callee right.callee"
)
CONTEXTS = (
    "role type",
    "role marks.near",
    "role type parts",
    "role shape",
    "role text",
    "role type left.type right.type parent.role",
    "role type marks.far",
    "role shape left.shape",
    "role shape right.shape",
    "index parent.shape parent.role",
    "index parent.index grandparent.shape",
    "start type function.shape",
    "role type head",
    "role type callee",
    "role type function",
    "role index caller",
    "role type name.before",
    "role type name.after",
    "role type verb",
    "role type verb function.verb",
    "role parts left.callee",
    "role parts right.callee",
    "text left.text",
    "text right.text",
    "text tokens.near",
    "index parent.text",
    "index parent.index grandparent.text",
)
# The contexts that survive renaming, and are more specific than a node's type.
SHAPES = [number for number, context in enumerate(CONTEXTS) if "shape" in context or "far" in context]

# A key is a random linear mix of its traits, so one matrix product gives every key of a function.
_MIX = np.array(
    [
        [
            hash((token_id(trait), token_id(context))) | 1 if trait in context.split() else 0
            for context in CONTEXTS
        ]
        for trait in _TRAITS.split()
    ],
    dtype=np.int64,
)


@lru_cache(maxsize=1 << 16)
def word_ids(text: str) -> tuple[int, ...]:
    """The first few words of a name or a string, whatever their case."""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", text[:80])
    return tuple(token_id(word.lower()) for word in words[:6])


def context_keys(tree: IndexedTree) -> Keys:
    """A row for each site, with a key for each context."""
    size = len(tree.ids)
    ids, marks = (0, 0, 0, *tree.ids, 0, 0, 0), (0, 0, 0, *tree.marks, 0, 0, 0)
    before, after, call = [0] * (size + 1), [0] * (size + 1), [size] * (size + 1)
    for at in range(size):
        before[at + 1] = tree.ids[at] if tree.is_name[at] else before[at]
    for at in reversed(range(size)):
        after[at] = tree.ids[at] if tree.is_name[at] else after[at + 1]
        call[at] = at if tree.texts[at] == "(" and tree.is_name[at - 1] else call[at + 1]
    verbs = {tree.ids[at]: (*word_ids(tree.texts[at]), 0)[0] for at in range(size) if tree.is_name[at]}
    root, rows, name = tree.root, [], token_id(tree.name)
    for node in tree.sites:
        parent, start, end, index = node.parent, node.first, node.past, node.index
        siblings, grandparent = parent.children, parent.parent
        left = siblings[index - 1] if index else parent
        right = siblings[index + 1] if index + 1 < len(siblings) else parent
        callee = before[min(call[start], end)]
        rows.append((
            node.place_id, node.type_id, node.parts_id, node.shape_id, node.text_id, index,
            after[start], callee, name, start, root.shape_id,
            left.type_id, left.shape_id, left.text_id, right.type_id, right.shape_id, right.text_id,
            parent.shape_id, parent.text_id, parent.index, parent.place_id,
            grandparent.shape_id, grandparent.text_id,
            before[start], after[end], before[parent.first], hash((marks[start + 2], marks[end + 3])),
            hash(marks[start : start + 3] + marks[end + 3 : end + 6]),
            hash(ids[start + 1 : start + 3] + ids[end + 3 : end + 5]),
            verbs.get(callee, 0), verbs.get(name, 0),
            before[min(call[left.first], left.past)], before[min(call[right.first], right.past)],
        ))  # fmt: skip
    return np.array(rows, dtype=np.int64).reshape(-1, len(_MIX)) @ _MIX


def context_breadths(tree: IndexedTree) -> Floats:
    """For each site and context, roughly how many tokens the context fixes. Exact text counts twice."""
    sizes = {"function": np.full(len(tree.sites), len(tree.ids))}
    for name, nodes in {
        "": tree.sites,
        "left": [node.parent.children[max(node.index - 1, 0)] for node in tree.sites],
        "right": [node.parent.children[node.index : node.index + 2][-1] for node in tree.sites],
        "parent": [node.parent for node in tree.sites],
        "grandparent": [node.parent.parent for node in tree.sites],
    }.items():
        sizes[name] = np.array([node.past - node.first for node in nodes], np.intp)
    columns = []
    for trait in _TRAITS.split():
        owner, _, aspect = trait.rpartition(".")
        if aspect in ("shape", "text"):
            columns.append(sizes[owner] * (2 if aspect == "text" else 1))
        else:
            columns.append(np.full(len(tree.sites), {"marks.far": 6, "tokens.near": 8}.get(trait, 1)))
    return np.asarray(np.column_stack(columns) @ (_MIX != 0), np.float32)
