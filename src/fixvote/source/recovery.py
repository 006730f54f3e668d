"""Finding functions by their layout, where the text around them does not parse: prose, or a syntax error."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from fixvote.source.files import SourceFile
from fixvote.source.functions import Function, find_functions, functions_of, parse_file
from fixvote.source.indentation import dedent, indent_at
from fixvote.source.languages import language_named
from fixvote.source.tokens import lex, parses

_HEAD = re.compile(
    r"\s*(?![@#/*]|(?:if|else|elif|for|foreach|while|switch|catch|return|with|try)\b)(?:def\s|[^(]*\w.*\()"
)
_DECORATOR = re.compile(r"\s*(?:@\w|#\[|\[\w.*\]\s*$|template\s*<.*>\s*$)")
_CONTINUES = re.compile(r"\s*(?:[)\]{}#]|//|(?:end|rescue|ensure|else|where)\b|$)")
_CLOSES = re.compile(r"\s*(?:\}(?!.*[{(])|end\b)")
_SCOPE = re.compile(r"\b(?:class|struct|interface|enum|trait|module|namespace|impl(?:.* for)?|def)\s+(\w+)")
_MOST_FAILED_LINES = 5000  # bounds the time spent on text that is not code


def all_functions(file: SourceFile) -> list[Function]:
    """A file's functions, including those that a syntax error made the parser lose or misread."""
    functions = functions_of(syntax := parse_file(file))
    if not syntax.root.has_error:
        return functions
    intact = [function for function in functions if parses(function.code, file.language)]
    covered = {line for f in intact for line in range(f.start_line, f.end_line + 1)}
    found = list(functions_by_layout(file.text, file.language, frozenset(covered)))
    starts = {function.start_line for function in found}
    lines = file.text.split("\n")
    # An error can also end a class early, so that intact methods lose its name.
    kept = [f for f in functions if f.start_line not in starts]
    named = [f if "." in f.name else replace(f, name=_scope(lines, f.start_line) + f.name) for f in kept]
    named += [replace(f, name=_scope(lines, f.start_line) + f.name) for f in found]
    return sorted(named, key=lambda function: function.start)


def functions_by_layout(text: str, language: str, skip: frozenset[int] = frozenset()) -> Iterator[Function]:
    """The outermost indented blocks that parse alone as a function. `skip` holds line numbers."""
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    row, failed = 0, 0
    while row < len(lines) and failed < _MOST_FAILED_LINES:
        if row + 1 not in skip and _HEAD.match(lines[row][:500]):
            first, end = row, _block_end(lines, row, text, starts, language)
            while first and _DECORATOR.match(lines[first - 1]):
                first -= 1
            indent = indent_at(lines[first])
            start = starts[first] + len(indent)
            raw = text[start : starts[end]].rstrip()
            code = dedent(raw, indent, language)
            found = find_functions(code, language) if parses(code, language) else []
            if found and found[0].start == 0:
                last = first + 1 + raw.count("\n")
                yield Function(
                    found[0].name, found[0].parameters, first + 1, last, code, start, start + len(raw)
                )
                row = end - 1
            else:
                failed += end - first + 2
        row += 1


def _block_end(lines: list[str], head: int, text: str, starts: list[int], language: str) -> int:
    """The row after the block that `head` opens."""
    width, last, string_end = len(indent_at(lines[head])), head, 0
    for row in range(head + 1, len(lines)):
        line = lines[row]
        if starts[row] < string_end or (line.strip() and len(indent_at(line)) > width):
            last = row
        elif _CLOSES.match(line) and language_named(language).blocks != "indentation":
            return row + 1 if len(indent_at(line)) == width else last + 1
        elif not _CONTINUES.match(line):
            # A multi-line string may continue at column 0.
            offset, ahead = starts[row] - starts[head], starts[min(row + 200, len(lines))]
            tokens = lex(text[starts[head] : ahead], language) if row > head + 1 else []
            string_end = next((starts[head] + t.end for t in tokens if t.start < offset < t.end), 0)
            if not string_end:
                break
            last = row
        elif line.lstrip().startswith((")", "]", "{", "}")):
            last = row
    return last + 1


def _scope(lines: list[str], line: int) -> str:
    """The names of the less indented definitions above a line, as a prefix."""
    prefix, width = "", len(indent_at(lines[line - 1]))
    for row in range(line - 2, -1, -1):
        if width == 0:
            break
        text = lines[row]
        if text.lstrip()[:1].isalpha() and len(indent_at(text)) < width and (match := _SCOPE.search(text)):
            prefix, width = f"{match[1]}.{prefix}", len(indent_at(text))
    return prefix
