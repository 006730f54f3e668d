"""Reading the files that tools report into."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_MOST_BYTES = 200_000_000


def report_bytes(path: Path) -> bytes:
    """The code under test can write there too, so the file may be anything."""
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= _MOST_BYTES:
            return path.read_bytes()
    return b""


def json_lines(text: str) -> Iterator[dict[str, Any]]:
    """A run that is stopped leaves half a line."""
    for line in text.split("\n"):
        with contextlib.suppress(ValueError, RecursionError):
            if line.startswith("{"):
                yield json.loads(line)


def json_records(path: Path) -> Iterator[dict[str, Any]]:
    return json_lines(report_bytes(path).decode(errors="replace"))
