"""Allowing for a value that a type checker says may be null or undefined."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from fixvote.errors import BadInput
from fixvote.proposals.remedies.remedy import Remedy, Site
from fixvote.source.edits import Edit, lines_of
from fixvote.source.files import decode_source
from fixvote.source.languages import language_named
from fixvote.source.languages.language import Dialect
from fixvote.source.nodes import Node
from fixvote.source.parsing import TooTangled
from fixvote.source.patch import changes_of
from fixvote.source.reworking import nodes_of

_USED = re.compile(r"(?:'(?P<name>[^']+)'|Object|.* which) is possibly '(?:undefined|null)'")
_PASSED_ON = re.compile(
    r"(?:Type|Argument of type) '(?P<type>.+?)(?: \| (?:null|undefined))+' is not assignable"
)
_CHAINS = ("member", "index", "call")
_EMPTIES = {"number": "0", "string": '""', "boolean": "false", "array": "[]"}
_MOST_CHECKED = 12


def allowing_for_absence(site: Site) -> Iterator[Remedy]:
    """With a compiler at hand, only those that it takes. Its message seldom gives the type of the default."""
    dialect = language_named(site.file.language).dialect
    with suppress(TooTangled):
        found = islice(_remedies(site, dialect), _MOST_CHECKED) if dialect.coalesce else ()
        yield from (remedy for remedy in found if _satisfies_the_compiler(remedy, site))


def _remedies(site: Site, dialect: Dialect) -> Iterator[Remedy]:
    if used := _USED.match(site.error.message):
        for node in _values_at(site):
            # A name, with or without members, is quoted in the message.
            if used["name"] in (None, node.text.replace(dialect.safe_dot, ".")):
                yield from _for_a_use(node, site, dialect)
    elif passed := _PASSED_ON.match(site.error.message):
        kind = "array" if passed["type"].endswith("[]") else passed["type"]
        if kind in _EMPTIES and (given := _given_at(site)):
            yield _with_default(given, _EMPTIES[kind], site, dialect)


def _for_a_use(node: Node, site: Site, dialect: Dialect) -> Iterator[Remedy]:
    chain, edits = node, tuple[Edit, ...]()
    while chain.parent.kind in _CHAINS and chain.index == 0:
        chain = chain.parent
    if chain is not node:
        after = node.sibling(1)
        if chain.is_written or not after or after.text == dialect.safe_dot:
            return
        edits = (Edit(site.file, after.start, after.start + (after.text == "."), dialect.safe_dot),)
        yield Remedy(f"Allow for a missing {node.text}", edits)
    for empty in _EMPTIES.values():
        default = _with_default(chain, empty, site, dialect)
        yield Remedy(default.message, (*edits, *default.edits))


def _with_default(node: Node, empty: str, site: Site, dialect: Dialect) -> Remedy:
    file = site.file
    if file.text.count("'") > file.text.count('"'):
        empty = empty.replace('"', "'")
    needs_brackets = node.parent.kind in ("binary", "unary", "ternary")
    closing = Edit(file, node.end, node.end, f" {dialect.coalesce} {empty}{')' * needs_brackets}")
    opening = [Edit(file, node.start, node.start, "(")] * needs_brackets
    return Remedy(f"Default {node.text} to {empty}", (*opening, closing))


def _nodes_at(site: Site) -> list[Node]:
    """Those that start at the error, the outermost first. Its column counts an emoji twice."""
    error, lines = site.error, lines_of(site.file.text)
    units = "".join(lines[error.line - 1 : error.line]).encode("utf-16-le", "replace")
    lead = units[: 2 * (error.column - 1)].decode("utf-16-le", "replace")
    start = sum(map(len, lines[: error.line - 1])) + len(lead)
    return [node for node in nodes_of(site.file.text, site.file.language) if node.start == start]


def _values_at(site: Site) -> list[Node]:
    """The outermost first. Only an index or a call can be missing without the message giving its name."""
    found = [node for node in _nodes_at(site) if node.kind in ("name", *_CHAINS)]
    return sorted(found, key=lambda node: node.kind not in ("index", "call"))


def _given_at(site: Site) -> Node | None:
    """The error is at the value itself, or at the `return`, the variable or the key that is given it."""
    for node in _nodes_at(site):
        given = node.part("value") or (node.part("right") if node.kind == "assignment" else None)
        if node.type.startswith("return_") and node.parts:
            given = node.parts[0]
        if (given := given or node).is_value and given.kind in ("name", *_CHAINS):
            return given
    return None


def _satisfies_the_compiler(remedy: Remedy, site: Site) -> bool:
    if not (site.compiler and (before := site.compiler.errors(site.file, site.project.changes))):
        return True
    with suppress(BadInput):
        (change,) = changes_of(remedy.edits)
        after = site.compiler.errors(decode_source(change.after, change.path), site.project.changes)
        return len(after) < len(before)
    return False
