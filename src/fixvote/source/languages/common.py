"""The patterns, words and rules that several languages share."""

import re
from collections.abc import Iterator

SLASH_COMMENT = r"//[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z)"
HASH_COMMENT = r"#[^\r\n]*"
DOUBLE = r'"(?:[^"\\\n]++|\\\r?[\s\S])*+"'
SINGLE = r"'(?:[^'\\\n]++|\\\r?[\s\S])*+'"
LONG_DOUBLE = r'"(?:[^"\\]|\\[\s\S])*+"'
LONG_SINGLE = r"'(?:[^'\\]|\\[\s\S])*+'"
TRIPLE = r'"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"""'
# A slash opens a regular expression only where no value has just ended.
REGEX = (
    r"(?=/)(?:(?<=[(,=:\[!&|?{;~\n])|(?<=[(,=:\[!&|?{;~>\s][ \t])|(?<=\breturn )|(?<=\bwhen )|(?<=\bif ))"
    r"/(?![\s>])(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/[a-z]*"
)
C_WORDS = (
    "break case char const continue default do double else enum float for goto if int long return short "
    "static switch void while "
)
CLASS_WORDS = "catch class false new private protected public this throw true try "
IN_CLASS = "class _ {\n%s\n}"


def split_import(statement: str) -> Iterator[tuple[str, str | None]]:
    """One statement for each name in `use a::{b, c::{d, e}};`, with that name."""
    done, pending = [], [" ".join(statement.split())]
    while pending:
        text = pending.pop(0)
        if group := re.search(r"\{([^{}]*)\}", text):
            names = filter(None, map(str.strip, group[1].split(",")))
            expanded = (text[: group.start()] + name + text[group.end() :] for name in names)
            pending = list(dict.fromkeys([*pending, *expanded]))
        else:
            done.append(text.replace("::self;", ";"))
    return ((text, bound_name(text)) for text in dict.fromkeys(done))


def bound_name(statement: str) -> str | None:
    """None if the import binds names without listing them, as `#include` does."""
    if re.match(r"#|require|import ?['\"]|(?:global )?using (?!\w+::|\w+ ?=)", statement):
        return None
    binding = re.split(r" from\b| ?=", statement)[0].rstrip("; }")
    name = re.search(r"[\w$]+$", binding)
    return name[0] if name and name[0] != "_" else None
