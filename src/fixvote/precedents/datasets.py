"""Dataset files: JSON Lines of bugs or precedents, however they were saved."""

import gzip
import io
import json
import lzma
import re
import textwrap
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from fixvote.errors import BadInput
from fixvote.precedents.precedent import Precedent
from fixvote.source.languages import language_named
from fixvote.support.storage import write_atomically

MAX_LINE = 256_000_000  # characters; a whole array may stand on one line

_DECODER = json.JSONDecoder()
_BETWEEN_ROWS = re.compile(r"[\s,]*")
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object in a file, after its place ("file:line") for error messages."""
    try:
        with ExitStack() as stack:
            for line, row in _values(_open_text(path, stack), path):
                if not isinstance(row, dict):
                    raise BadInput(f"{path}:{line}: a row must be a JSON object")
                yield f"{path}:{line}", row
    except (OSError, EOFError, lzma.LZMAError, zlib.error, UnicodeError) as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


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


def _open_text(path: Path, stack: ExitStack) -> IO[str]:
    file = stack.enter_context(path.open("rb"))
    stream: io.BufferedReader | gzip.GzipFile | lzma.LZMAFile = file
    if file.peek(6).startswith(b"\x1f\x8b"):
        stream = stack.enter_context(gzip.GzipFile(fileobj=file))
    elif file.peek(6).startswith(b"\xfd7zXZ"):
        stream = stack.enter_context(lzma.LZMAFile(file))  # noqa: SIM115
    encoding = json.detect_encoding(stream.peek(4)[:4])
    # Bad bytes are let through here, so that `_checked` can name their line.
    return stack.enter_context(io.TextIOWrapper(stream, encoding, errors="surrogateescape"))


def _values(file: IO[str], path: Path) -> Iterator[tuple[int, object]]:
    first = True
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
        # Files that were joined with `cat` have a BOM in the middle.
        if not (text := line.lstrip("\ufeff").strip()):
            continue
        if first and (text.startswith("[") or text == "{"):
            yield from _document(_checked(line + file.read(MAX_LINE), path, number), path, number)
            return
        first = False
        yield from _document(_checked(text, path, number), path, number, arrays=False)


def _checked(text: str, path: Path, line: int) -> str:
    if len(text) > MAX_LINE:
        raise BadInput(f"{path}:{line}: a line or an array may hold at most {MAX_LINE:,} characters")
    if not text.isascii() and (bad := _SURROGATE.search(text)):
        line += text.count("\n", 0, bad.start())
        raise BadInput(f"{path}:{line}: not UTF-8 text; save the file as UTF-8")
    return text


def _document(text: str, path: Path, line: int, *, arrays: bool = True) -> Iterator[tuple[int, object]]:
    """The values in a text that starts at `line`: one array of them, or one after another."""
    text, first_line, position, counted = text.strip(), line, 0, 0
    in_array = arrays and text.startswith("[")
    if in_array:
        text = text[1:]
    while (position := _skip(text, position)) < len(text):
        if in_array and text[position] == "]" and position == len(text) - 1:
            return
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise BadInput(f"{path}:{first_line + error.lineno - 1}: not JSON ({cause})") from None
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
    """In the form of `Bug.code`."""
    return (textwrap.dedent(text).lstrip("\n") if text[:1].isspace() else text).rstrip()
