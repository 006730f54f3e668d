"""Moving code left and right without changing the value of any string."""

import re
from collections.abc import Callable

from fixvote.source.languages import language_named
from fixvote.source.tokens import lex_without_prose

_INDENT = re.compile(r"[ \t]*")
# Without one of these, no string spans lines, and the lexer need not run.
_LONG_STRING = re.compile(r"\"\"\"|'''|`|\\\r?\n|[R@$]\"")


def indent_at(text: str, position: int = 0) -> str:
    """The indentation of the line that holds a position."""
    match = _INDENT.match(text, text.rfind("\n", 0, position) + 1)
    return match.group() if match else ""


def indent_unit(code: str) -> str:
    """The least indentation in code at column 0."""
    return min(re.findall(r"(?m)^[ \t]+(?=\S)", code), key=len, default="    ")


def map_lines(code: str, language: str, change: Callable[[str], str]) -> str:
    """Change each line after the first, except those that begin inside a string other than a docstring."""
    lines, table = code.split("\n"), language_named(language)
    frozen: set[int] = set()
    if table.has_multiline_strings or _LONG_STRING.search(code):
        for token in lex_without_prose(
            _up_to_last_long_string(code) if table.has_docstrings else code, language
        ):
            if token.kind == "string" and "\n" in token.text:
                first = code.count("\n", 0, token.start) + 1
                frozen.update(range(first, first + token.text.count("\n")))
    changed = [lines[0], *map(change, lines[1:])]
    for row in frozen:
        changed[row] = lines[row]
    return "\n".join(changed)


def _up_to_last_long_string(code: str) -> str:
    """The last long string is usually the docstring, so the body of a function need not be lexed."""
    if "\\\n" in code or "\\\r" in code:
        return code
    end = code.find("\n", max(code.rfind('"""'), code.rfind("'''"), 0))
    return code[:end] if end >= 0 else code


def dedent(code: str, indent: str, language: str) -> str:
    """Moves code to column 0, with "\\n" line ends. `indent` was already removed from its first line."""
    code = code.replace("\r\n", "\n")
    if not indent:
        return code
    width = len(indent.expandtabs())

    def strip(line: str) -> str:
        if not line or line.startswith(indent):
            return line[len(indent) :]
        own = indent_at(line)
        return own.expandtabs()[width:] + line[len(own) :]

    return map_lines(code, language, strip)


def at_column_0(code: str, language: str) -> str:
    """Code that is indented as a whole, moved to column 0 and without the space around it."""
    return dedent(code.strip(), indent_at(code, len(code) - len(code.lstrip())), language)


def indent_by(code: str, indent: str, language: str) -> str:
    """The reverse of `dedent`."""
    return map_lines(code, language, lambda line: indent + line if line.strip() else line)
