"""Ways in which a patch makes the code do less. They may be right, and a reviewer should look."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.doubts.words import gained, lost, pattern
from fixvote.source.functions import parse_file
from fixvote.source.revision import Revision
from fixvote.source.tokens import lex

RAISES = pattern(
    r"raise|throw|panic|bail !|ensure !|Err \(|errors \. New|fmt \. Errorf|abort \(|(?:debug_)?assert\w*"
    r"|Validate \.|Preconditions \.|requireNonNull|_?(?:check|validate|verify|ensure)\w* \("
)
_CONDITIONS = pattern(r"if|elif|elsif|unless|and|or|&&|\|\||\?\?")
_CATCHES = pattern(r"except|catch|rescue|recover \(|suppress \(|unwrap_or_default")
_CATCHES_ALL = pattern(r"except (?::|(?:Base)?Exception)|catch \( (?:Exception|Throwable|\. \. \.|\.\.\.)")
_CONSTANT_CONDITION = pattern(
    r"(?:if|elif|elsif|unless) (?:\( )?(?:(?:not|!) )?(?:[Tt]rue|[Ff]alse|None|[01]) [:){]"
    r"|while (?:\( )?(?:[Ff]alse|0) [:){]|(?:and|&&) [Ff]alse|[Ff]alse (?:and|&&)"
    r"|(?:or|\|\|) [Tt]rue|[Tt]rue (?:or|\|\|)"
)
_JUMPS = ("return_statement", "raise_statement", "throw_statement", "break_statement", "continue_statement")


def weakenings(revision: Revision, path: str) -> Iterator[Doubt]:
    if line := lost(revision, RAISES):
        yield Doubt("drops_a_check", path, line, "a check that could raise an error is gone")
    elif line := lost(revision, _CONDITIONS):
        yield Doubt("drops_a_check", path, line, "a condition is gone")
    elif line := _only_removes(revision):
        yield Doubt("drops_code", path, line, "the patch only removes code")
    if (line := gained(revision, _CATCHES) or gained(revision, _CATCHES_ALL)) and not gained(
        revision, RAISES
    ):
        yield Doubt("swallows_an_exception", path, line, "an exception is caught and not raised again")
    if line := gained(revision, _CONSTANT_CONDITION):
        yield Doubt("makes_code_dead", path, line, "a condition always has the same value")
    elif line := _jump_before_code(revision):
        yield Doubt("makes_code_dead", path, line, "the code after this line can no longer run")
    yield from ignored_arguments(revision, path)


def _only_removes(revision: Revision) -> int | None:
    removed = [line for line, token in revision.removed if token.kind != "comment"]
    is_empty = all(token.kind == "comment" or token.text == "pass" for _, token in revision.added)
    return removed[0] if removed and is_empty else None


def _jump_before_code(revision: Revision) -> int | None:
    added = [(line, token) for line, token in revision.added if f"{token.text}_statement" in _JUMPS]
    syntax = parse_file(revision.after) if added else None
    for line, token in added:
        assert syntax
        start = len(syntax.text[: token.start].encode(errors="surrogatepass"))
        keyword = syntax.root.descendant_for_byte_range(start, start + 1)
        if keyword and keyword.parent and keyword.parent.type in _JUMPS and _is_followed(keyword.parent):
            return line
    return None


def _is_followed(statement: Node) -> bool:
    """By a statement of the same block. JavaScript's function declarations take effect from anywhere."""
    following = statement.next_named_sibling
    while following and (following.is_extra or following.type == "function_declaration"):
        following = following.next_named_sibling
    is_in_block = statement.parent and any(word in statement.parent.type for word in ("block", "compound"))
    return bool(is_in_block and following and following.type != "labeled_statement")


def ignored_arguments(revision: Revision, path: str) -> Iterator[Doubt]:
    language = revision.before.language

    def names(code: str) -> list[str]:
        tokens = lex(code, language)
        # The lexer does not look inside a format string.
        formats = " ".join(t.text for t in tokens if t.kind == "string" and re.search("[{$]", t.text))
        return [*(token.text for token in tokens if token.kind == "name"), *re.findall(r"\$?\w+", formats)]

    for was, now in revision.functions:
        old, new, declared = names(was.code), names(now.code), names(now.parameters)
        for name in dict.fromkeys(declared):
            is_type = name[0].isupper() or name in ("int", "str", "float", "bool", "list", "dict", "self")
            if not is_type and old.count(name) > new.count(name) == declared.count(name):
                yield Doubt("ignores_an_argument", path, now.start_line, f"{name} is no longer used")
