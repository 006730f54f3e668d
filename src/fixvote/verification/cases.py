"""The tests of a file as they are written: each with its assertions, and the rows of its tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tree_sitter import Node

from fixvote.errors import BadInput
from fixvote.source.files import decode_source
from fixvote.source.functions import definitions_of, outermost, parse_file
from fixvote.source.parsing import Syntax
from fixvote.source.tokens import Token, lex

_CALL = re.compile(r"call|call_expression|member_expression|\w+_invocation|invocation_expression")
_ASSERTION = re.compile(
    r"(?:[\w$]+(?:\.|::|->))*(?:(?i:_?(?:assert|check|verify))\w*|expect(?:TypeOf|Type|Error)?|raises|warns"
    r"|EXPECT_\w+|require\.\w+|t\.(?:Error|Fatal)f?)[!(.<]|.*\.should\b"
)
_TEST = re.compile(r"[xf]?(?:it|test|specify)\b")
_SUITE = re.compile(r"[xf]?(?:describe|context|suite)\b")
_PLACEHOLDER = re.compile(r"\$\{[^}]*\}|%[a-z#$]|\$[\w.]+")
_QUOTES = re.compile(r"""^[rbuRBU]*['"`]+|['"`]+$""")
_LISTS = ("list", "array", "tuple")
_LOOPS = ("for_statement", "for_in_statement")
# A test may well differ between systems and versions.
ABOUT_THE_SYSTEM = re.compile(
    r"(?i)version|platform|\bos\.name|\bPY\d|(?<![a-z])win(?:32|dows|\b)|darwin|pypy"
)
SKIPS_SOMETIMES = re.compile(
    r"(?i)(?:skip|run)_?(?:if|unless)|importorskip|\b(?:if|except)\b.*\n?.*skip|skip.* \? |\? .*skip"
    r"|xfail\(\s*(?!reason|strict|raises|[)\s])"
)
_RAISES_AGAIN = re.compile(r"\b(?:raise|throw|fail|assert\w*|expect)\b")


@dataclass(frozen=True)
class Check:
    """An assertion, a call in a test that has none, or a row of a table that a loop goes through."""

    text: str
    line: int
    language: str
    is_row: bool = False
    excuse: str = ""  # the code around it or before it, with which its failure may not count
    is_for_some_systems: bool = False

    @property
    def is_assertion(self) -> bool:
        return self.words[:1] == ("assert",) or bool(_ASSERTION.match(self.text))

    @cached_property
    def tokens(self) -> list[Token]:
        return tokens_of(self.text, self.language)

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(token.text for token in self.tokens)


@dataclass(eq=False)
class Case:
    """A test, a function that serves tests, or, with no name, the rest of the file."""

    path: Path
    language: str
    owners: tuple[str, ...]  # its classes or suites
    name: str
    line: int
    code: str
    has_fixed_name: bool = True  # or else its name is filled in for each row
    checks: list[Check] = field(default_factory=list)

    @property
    def key(self) -> tuple[tuple[str, ...], str]:
        return self.owners, self.name

    @cached_property
    def tokens(self) -> list[Token]:
        return tokens_of(self.code, self.language)

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(token.text for token in self.tokens)

    @cached_property
    def title(self) -> re.Pattern[str]:
        parts = [self.name] if self.has_fixed_name else _PLACEHOLDER.split(self.name)
        return re.compile(".*".join(map(re.escape, parts)), re.DOTALL)


def tokens_of(code: str, language: str) -> list[Token]:
    """Without what a formatter may change: comments, the kind of quotes, and most punctuation."""
    return [
        token._replace(text=_QUOTES.sub('"', token.text)) if token.kind == "string" else token
        for token in lex(code, language, comments=False)
        if token.text not in ",;()"
    ]


def cases_in(path: Path, data: bytes) -> list[Case]:
    """Empty for a file that is not code."""
    try:
        syntax = parse_file(decode_source(data, path))
    except BadInput:
        return []
    return _Reader(path, syntax).cases if data else []


class _Reader:
    def __init__(self, path: Path, syntax: Syntax) -> None:
        self._path, self._syntax = path, syntax
        self._defined = {node: (name, is_function) for node, name, is_function in definitions_of(syntax)}
        rest = Case(path, syntax.language.name, (), "", 1, syntax.text)
        self.cases, calls = [rest], dict[Case, list[Check]]()
        waiting: list[tuple[Node, Case, tuple[str, ...]]] = [(syntax.root, rest, ())]
        while waiting:
            node, case, owners = waiting.pop()
            if case is rest:
                case, owners = self._entered(node, rest, owners)
            case.checks += (self._check(row, is_row=True) for row in self._rows(node))
            is_call = _CALL.fullmatch(node.type) and not self._title_of(node, _TEST)
            if node.type == "assert_statement" or (is_call and _ASSERTION.match(syntax.text_of(node))):
                case.checks.append(self._check(node))
                continue
            if is_call and node.parent and node.parent.type == "expression_statement" and case is not rest:
                calls.setdefault(case, []).append(self._check(node))
            waiting += [(child, case, owners) for child in reversed(node.named_children)]
        # A test with no assertion of its own leaves the checking to what it calls.
        for case, its in calls.items():
            case.checks += its if all(check.is_row for check in case.checks) else ()

    def _entered(self, node: Node, rest: Case, owners: tuple[str, ...]) -> tuple[Case, tuple[str, ...]]:
        syntax = self._syntax
        if suite := self._title_of(node, _SUITE):
            return rest, (*owners, suite)
        name, is_function = self._defined.get(node, ("", False))
        name, title = name.rpartition(".")[2], self._title_of(node, _TEST)
        # A function that makes tests is no test.
        if not (title or is_function) or (
            name and re.search(r"\b(?:it|test)\(", syntax.text_of(node)) and self._has_callbacks
        ):
            return rest, (*owners, name) if name and not is_function else owners
        whole = outermost(node, syntax.language)
        case = Case(
            self._path, rest.language, owners, title or name, syntax.line_of(whole), syntax.text_of(whole)
        )
        case.has_fixed_name = not (title and _PLACEHOLDER.search(title))
        self.cases.append(case)
        return case, owners

    @property
    def _has_callbacks(self) -> bool:
        return self._syntax.language.tests_are_callbacks

    def _title_of(self, node: Node, callee: re.Pattern[str]) -> str:
        """Of a call such as `it("adds", ...)`. A title that is computed is one placeholder."""
        if not (self._has_callbacks and node.type == "call_expression"):
            return ""
        arguments = node.child_by_field_name("arguments")
        given = [each for each in arguments.named_children if not each.is_extra] if arguments else []
        if len(given) < 2 or not callee.match(self._syntax.text_of(node.child_by_field_name("function"))):
            return ""
        text = self._syntax.text_of(given[0])
        return re.sub(r"\\([\\'\"`])", r"\1", text[1:-1]) or "${}" if "string" in given[0].type else "${}"

    def _rows(self, node: Node) -> Sequence[Node]:
        """The items of a list that is written out, if a loop goes through it."""
        if node.type not in _LISTS or not (parent := node.parent):
            return ()
        if parent.type in ("as_expression", "satisfies_expression") and parent.parent:
            parent = parent.parent
        text_of, name = (
            self._syntax.text_of,
            parent.child_by_field_name("name") or parent.child_by_field_name("left"),
        )
        if parent.type in _LOOPS:
            is_table = parent.child_by_field_name("right") in (node, node.parent)
        elif name and name != node:
            word = re.escape(text_of(name))
            is_table = bool(re.search(rf"for\b.* (?:in|of) {word}\b|\b{word}\.forEach", self._syntax.text))
        else:
            is_table = text_of(parent.child_by_field_name("property")) == "forEach"
        return [row for row in node.named_children if not row.is_extra] if is_table else ()

    def _check(self, node: Node, *, is_row: bool = False) -> Check:
        syntax = self._syntax
        excuse = "" if is_row else next(self._excuses(node), "")
        text, line, is_for_some = syntax.text_of(node), syntax.line_of(node), False
        while node.parent and not is_for_some:
            condition = (node := node.parent).child_by_field_name("condition")
            is_for_some = bool(condition and ABOUT_THE_SYSTEM.search(syntax.text_of(condition)))
        return Check(text, line, syntax.language.name, is_row, excuse, is_for_some)

    def _excuses(self, node: Node) -> Iterator[str]:
        text_of = self._syntax.text_of
        while (parent := node.parent) and node not in self._defined and not self._title_of(node, _TEST):
            head = text_of(parent).partition("\n")[0]
            if parent.type == "try_statement" and node == parent.child_by_field_name("body"):
                handlers = [
                    each for each in parent.children if each.type in ("except_clause", "catch_clause")
                ]
                yield from (text_of(each) for each in handlers if not _RAISES_AGAIN.search(text_of(each)))
            is_conditional = parent.type in ("if_statement", "while_statement") or "suppress(" in head
            if is_conditional and parent.type.endswith("_statement") and not ABOUT_THE_SYSTEM.search(head):
                yield head
            earlier = node.prev_named_sibling if "block" in parent.type else None
            while earlier:
                leaves = re.match(r"(?:if\b[^\n]*\s+)?(?:return|continue)\b", text_of(earlier))
                if leaves and not ABOUT_THE_SYSTEM.search(leaves[0]):
                    yield text_of(earlier)
                earlier = earlier.prev_named_sibling
            node = parent
