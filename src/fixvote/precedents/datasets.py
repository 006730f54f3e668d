"""Dataset files: JSON Lines of bugs or precedents, however they were saved."""

import gzip
import io
import json
import lzma
import re
import textwrap
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput
from fixvote.precedents.precedent import Precedent
from fixvote.source.languages import language_named
from fixvote.support.storage import write_atomically
from fixvote.support.text import decode

# Both limits count bytes after decompression. A whole array may stand on one line.
MAX_BYTES = 4_000_000_000
MAX_LINE = 256_000_000

_DECODER = json.JSONDecoder()
# Files that were joined with `cat` have byte-order marks in the middle.
_BETWEEN_ROWS = re.compile(r"[\s,\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row of a file, with its place ("file:line") for error messages."""
    for line, row in _values(_read_json_text(path), path):
        if not isinstance(row, dict):
            raise BadInput(f"{path}:{line}: a row must be a JSON object")
        yield f"{path}:{line}", row


def read_dataset(path: Path, *, need_fixed: bool = True) -> list[Precedent]:
    """The rows of a file of precedents, or of bugs, where `fixed` may be absent and is then ""."""
    precedents = []
    for where, row in read_rows(path):
        try:
            precedents.append(_precedent(row, need_fixed))
        except BadInput as error:
            raise BadInput(f"{where}: {error}") from None
    return precedents


def write_dataset(path: Path, precedents: Iterable[Precedent]) -> None:
    """Write JSON Lines, compressed if the name ends in .gz or .xz."""
    data = b"".join(json.dumps(_row(past), ensure_ascii=False).encode() + b"\n" for past in precedents)
    if path.suffix == ".gz":
        data = gzip.compress(data, mtime=0)
    elif path.suffix == ".xz":
        data = lzma.compress(data)
    try:
        write_atomically(path, data)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def _row(past: Precedent) -> dict[str, str]:
    row = {name: getattr(past, name) for name in ("id", "language", "buggy", "fixed", "message")}
    return row | {"commit": past.commit} if past.commit else row


def _read_json_text(path: Path) -> str:
    data = _read_decompressed(path)
    required = json.detect_encoding(data)
    text, saved = decode(data, required)
    # JSON is Unicode by definition, so any other encoding means that the file is damaged or misread.
    if not saved.encoding.startswith("utf"):
        line = data.decode(required, "replace").partition("\ufffd")[0].count("\n") + 1
        raise BadInput(f"{path}:{line}: not UTF-8 text; save the file as UTF-8")
    return text


def _read_decompressed(path: Path) -> bytes:
    data, line_start = bytearray(), 0
    try:
        with path.open("rb") as file:
            stream: io.BufferedIOBase = file
            if file.peek(6).startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=file)
            elif file.peek(6).startswith(b"\xfd7zXZ"):
                stream = lzma.LZMAFile(file)  # noqa: SIM115
            while chunk := stream.read(1 << 20):
                data += chunk
                line_start = max(line_start, data.rfind(b"\n", -len(chunk)) + 1)
                if len(data) > MAX_BYTES:
                    raise BadInput(f"{path} holds more than the limit of {MAX_BYTES:,} bytes")
                if len(data) - line_start > MAX_LINE:
                    raise BadInput(f"{path} has a line longer than the limit of {MAX_LINE:,} bytes")
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    return bytes(data)


def _values(text: str, path: Path) -> Iterator[tuple[int, object]]:
    """Each JSON value with its first line. The values follow each other, or are the items of one array."""
    position, line, counted = _skip(text, 0), 1, 0
    if in_array := text.startswith("[", position):
        position += 1
    while (position := _skip(text, position)) < len(text):
        if in_array and text[position] == "]" and _skip(text, position + 1) == len(text):
            return
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
            raise BadInput(f"{path}:{line}: not JSON ({cause})") from None
        except (RecursionError, ValueError):
            raise BadInput(f"{path}:{line}: nested too deeply, or a number is too long") from None
        yield line, value
    if in_array:
        raise BadInput(f"{path}:{line}: the array is not closed; the file may be cut off")


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN_ROWS.match(text, position)
    return gap.end() if gap else position


def _precedent(row: dict[str, Any], need_fixed: bool) -> Precedent:
    if type(row.get("id")) is int:
        row["id"] = str(row["id"])
    return Precedent(
        _text(row, "id"),
        language_named(_text(row, "language").strip()).name,
        _code(_text(row, "buggy")),
        _code(_text(row, "fixed", required=need_fixed)),
        _text(row, "message", required=False).strip(),
        _text(row, "commit", required=False) or None,
    )


def _text(row: dict[str, Any], name: str, *, required: bool = True) -> str:
    value = row.get(name)
    if value is not None and not isinstance(value, str):
        raise BadInput(f'"{name}" must be a string')
    if not value or value.isspace():
        if required:
            raise BadInput(f'"{name}" is {"empty" if name in row else "missing"}')
        return ""
    if not value.isascii() and _SURROGATE.search(value):
        raise BadInput(f'"{name}" holds half of a surrogate pair')
    return value.replace("\r\n", "\n")


def _code(text: str) -> str:
    """The code at column 0, without blank lines around it."""
    return (textwrap.dedent(text).lstrip("\n") if text[:1].isspace() else text).rstrip()
