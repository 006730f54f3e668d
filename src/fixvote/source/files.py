"""Reading a source file so that it can be written back byte for byte."""

import codecs
import re
from array import array
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path, PurePath

from fixvote.errors import BadInput
from fixvote.source.components import is_component, script_suffix
from fixvote.source.languages import LANGUAGES, language_named, language_of
from fixvote.source.tokens import CLOSERS, DEDENT, INDENT, OPENERS, code_tokens
from fixvote.support.text import Format, decode

MAX_BYTES = 10_000_000
MAX_LINE = 100_000
MAX_DEPTH = 250

_CODING_LINE = re.compile(rb"(?:[^\n]*\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")
_BRACKET_STEPS = bytes.maketrans(b"([{)]}", b"\x01\x01\x01\xff\xff\xff")
_NOT_ANGLES = bytes(byte for byte in range(256) if byte not in b"<>;{}")
_NOT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"([{)]}")


@dataclass(frozen=True)
class SourceFile:
    path: Path  # from `read_source`: absolute, and the real file behind any symlink
    data: bytes
    text: str  # without the byte-order mark; "\r\n" is kept
    language: str
    format: Format

    def encode(self, text: str) -> bytes:
        """The bytes of this file with `text` as its content."""
        try:
            return self.format.encode(text)
        except UnicodeEncodeError as error:
            encoding, character = self.format.encoding, error.object[error.start]
            raise BadInput(f"{self.path} is in {encoding}, which cannot hold {character!r}") from None


def read_source(path: str | Path) -> SourceFile:
    path = Path(path)
    try:
        real = path.resolve(strict=True)
        if not real.is_file():
            raise BadInput(f"{path} is {'a folder' if real.is_dir() else 'not a regular file'}")
        with real.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise BadInput(f"{path}: no such file") from None
    except (OSError, RuntimeError, ValueError) as error:  # RuntimeError is a loop of symlinks
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    return _decode(data, real, language_of(real) or language_of(path))


def decode_source(data: bytes, path: str | PurePath) -> SourceFile:
    """A file from its bytes, such as a blob in git. The path is kept as given."""
    return _decode(data, Path(path), language_of(path))


def newline_of(text: str) -> str:
    """The line end that a text mostly uses."""
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def past_limits(text: str, language: str) -> str | None:
    """Which limit a text is past, if any."""
    lines = text.split("\n") if len(text) > MAX_LINE else [text]
    if max(map(len, lines)) > MAX_LINE:
        number = next(number for number, line in enumerate(lines, 1) if len(line) > MAX_LINE)
        return f"line {number} is longer than the limit of {MAX_LINE:,} characters"
    # Counting bytes is quick but includes brackets in strings, so the lexer confirms any excess.
    brackets = text.encode(errors="replace").translate(_BRACKET_STEPS, _NOT_BRACKETS)
    # Innermost pairs are dropped for speed: they are the majority, and add one level at most.
    if 1 + max(accumulate(array("b", brackets.replace(b"\x01\xff", b"")), initial=0)) > MAX_DEPTH:
        exact = ((token in OPENERS) - (token in CLOSERS) for token in code_tokens(text, language))
        if max(accumulate(exact), default=0) > MAX_DEPTH:
            return f"brackets are nested deeper than the limit of {MAX_DEPTH}"
    blocks = language_named(language).blocks
    if blocks == "braces":
        # Each `<` may open a list of type arguments, and the parser explores each possibility.
        angles = text.encode(errors="replace").replace(b"<<", b"").translate(None, _NOT_ANGLES)
        if b"<" * MAX_DEPTH in angles and "<" * MAX_DEPTH in "".join(
            token for token in code_tokens(text, language) if token in "<>;{}"
        ):
            return f"angle brackets are nested deeper than the limit of {MAX_DEPTH}"
    if blocks == "indentation" and (" " * MAX_DEPTH in text or "\t" * (MAX_DEPTH // 8) in text):
        steps = array("b", ((token == INDENT) - (token == DEDENT) for token in code_tokens(text, language)))
        if max(accumulate(steps), default=0) > MAX_DEPTH:
            return f"blocks are nested deeper than the limit of {MAX_DEPTH}"
    return None


def _decode(data: bytes, path: Path, language: str | None) -> SourceFile:
    if language is None:
        kind = repr(path.suffix) if path.suffix else "no extension"
        raise BadInput(f"{path}: unsupported language ({kind}); supported: {', '.join(LANGUAGES)}")
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_BYTES // 1_000_000} MB")
    declared = _declared_encoding(data, language)
    text, saved = decode(data, declared or "utf-8")
    # The round trip matters because Shift JIS and its like have two spellings for some characters.
    if declared and not saved.bom and (saved.encoding != declared or saved.encode(text) != data):
        raise BadInput(f"{path} is not valid {declared}, the encoding that it declares")
    if "\0" in text:
        raise BadInput(f"{path} is a binary file, or UTF-16 without a byte-order mark")
    for other in LANGUAGES.values():
        if (pattern := other.shared_extensions.get(path.suffix.lower())) and re.search(pattern, text):
            language = other.name
    if is_component(path):
        language = language_of(script_suffix(text)) or language
    if problem := past_limits(text, language):
        raise BadInput(f"{path}: {problem}")
    return SourceFile(path, data, text, language, saved)


def _declared_encoding(data: bytes, language: str) -> str | None:
    """The encoding in a coding line, if it is a known one."""
    if language_named(language).declares_encoding and (match := _CODING_LINE.match(data)):
        with suppress(LookupError):
            return codecs.lookup(match[1].decode()).name.removesuffix("-sig")
    return None
