"""Restating the syntax of Python 3.12 to 3.15 so that 3.11 can parse it.

A project may run on a later Python than fixvote does. Every line keeps its number. The text of f-strings,
type parameters and the like is lost, so the result shows whether code is sound, and not what it means.
"""

import re
from collections.abc import Callable
from itertools import islice

_QUOTES = ('"""', "'''", '"', "'")
_PREFIX = "(?:[fFtT][rR]?|[rR][fFtT])"
_MOST_ENDS = 50  # each costs a parse
_COMMENT = r"#[^\n]*+"


def _quoted(character: str) -> str:
    """A string in any quotes. A line end stands only within triple ones."""
    ends = {quote: quote if len(quote) == 3 else rf"[{quote}\n]" for quote in _QUOTES}
    return "|".join(rf"{quote}(?:(?!{end})(?:{character}))*+{quote}" for quote, end in ends.items())


_PLAIN = _quoted(r"\\\r\n|\\[\s\S]|[^\\]")
_TEXT = r"\\N\{[\w -]+\}|\\\r\n|\\[^{}]|\{\{|\}\}|[^{}]"


def _field(depth: int) -> str:
    """What stands in an f-string's braces. A nested f-string reads as plain strings with code between."""
    inner = rf"|{_field(depth - 1)}" if depth else ""
    # In a format, a quote or a `#` is only a character.
    return rf"\{{(?::[^{{}}\n\"'\])]*+(?=\}})|:.?[<>^=]|{_PLAIN}|\s{_COMMENT}|[^{{}}\"']{inner})*+\}}"


_FIELD = _field(3)
F_STRING = rf"{_PREFIX}(?:{_quoted(f'{_TEXT}|{_FIELD}')})"


def _bracketed(depth: int) -> str:
    inner = f"|{_bracketed(depth - 1)}" if depth else ""
    return rf"[(\[{{](?:{_PLAIN}|{_COMMENT}|[^()\[\]{{}}\"'#]{inner})*+[)\]}}]"


_GROUP = _bracketed(5)
_OPERAND = rf"(?:{_GROUP}|{_PLAIN}|[^()\[\]{{}}\"'#,:\n])"
# `re` compiles this at its first use, which most jobs never reach.
_NEWER = "|".join(
    (
        rf"(?P<string>\b{F_STRING})",
        rf"{_PLAIN}|{_COMMENT}",  # these are passed over
        rf"\b(?P<definition>(?:def|class)[ \t]+\w+)[ \t]*(?=\[[\s*]*[\w#]){_GROUP}",
        rf"\btype[ \t]+(?P<alias>\w+)[ \t]*(?:(?=\[){_GROUP})?(?=[ \t]*=)",
        rf"\b(?P<handler>except\b[ \t]*\*?)(?P<errors>{_OPERAND}++(?:,{_OPERAND}*+)++)(?=:)",
        r"(?P<dropped>\blazy[ \t]+(?=(?:import|from)\b))",
        rf"(?P<opener>[(\[{{]\s*)\*\*?(?=(?:{_OPERAND}|\n)+?\bfor\b)",
    )
)


def restated(code: str, parses: Callable[[str], bool]) -> str:
    """`parses` judges the expressions in f-strings. A string with a broken one stays as it is."""

    def older(found: re.Match[str]) -> str:
        line_ends = "\\\n" * found[0].count("\n")
        if found["string"]:
            fields = filter(None, re.findall(f"{_TEXT}|({_FIELD})", found[0]))
            return f'"{line_ends}"' if all(_is_sound(field[1:-1], parses) for field in fields) else found[0]
        if name := found["definition"] or found["alias"]:
            return name + line_ends
        if found["handler"]:
            return f"{found['handler']}({found['errors']})"
        return "" if found["dropped"] else found["opener"] or found[0]

    return re.sub(_NEWER, older, code)


def _is_sound(field: str, parses: Callable[[str], bool]) -> bool:
    """Whether it is an expression, and then perhaps `=`, a conversion and a format."""
    ends = islice(re.finditer(r"(?=(?:=\s*)?(?:![rsa]\s*)?(?::|\Z))", field), _MOST_ENDS)
    return any(field[: end.start()].strip() and parses(f"({field[: end.start()]}\n)") for end in ends)
