"""The one place where the bytes of a user's file become text."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# The mark of UTF-32 comes first, because it begins with that of UTF-16.
_MARKS = {
    "\ufeff".encode(name): name for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
}
# Controls other than tab and line feed, direction overrides, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Format:
    """How a file was saved, so that new text can be saved in the same way."""

    encoding: str = "utf-8"  # as `codecs.lookup` names it
    bom: bytes = b""
    bare_cr: bool = False  # the lines end in "\r" alone, which the text shows as "\n"

    def encode(self, text: str) -> bytes:
        return self.bom + (text.replace("\n", "\r") if self.bare_cr else text).encode(self.encoding)


def decode(data: bytes, declared: str = "utf-8") -> tuple[str, Format]:
    """The text without its byte-order mark, and how it was saved. Any bytes decode; "\\r\\n" is kept.

    `declared` is the encoding that the file or its format names. A byte-order mark overrides it.
    """
    bom = next(filter(data.startswith, _MARKS), b"")
    # Nothing is guessed from statistics. The last encoding takes any bytes, and gives them back.
    for name in (_MARKS.get(bom, declared), "utf-8", "cp1252", "latin-1"):
        with suppress(LookupError, ValueError):
            text, encoding = data[len(bom) :].decode(name), codecs.lookup(name).name
            break
    bare_cr = "\n" not in text and "\r" in text
    return text.replace("\r", "\n") if bare_cr else text, Format(encoding, bom, bare_cr)


def read_text(path: Path) -> str:
    """A file's text, however it was saved. Raises OSError if the file cannot be read."""
    return decode(path.read_bytes())[0]


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith(("x", "ch")) else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def some_of(names: Sequence[str], most: int) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f", and {more} more" if more > 0 else "")


def escape_unprintable(text: str) -> str:
    """Show as escapes the characters that could drive a terminal or disguise text."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
