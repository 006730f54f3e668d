"""The header of a safetensors file: its length, then JSON, and after it the tensors."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

_LONGEST_HEADER = 10**8  # the format's own limit


@dataclass(frozen=True)
class Entry:
    kind: str
    shape: tuple[int, ...]
    start: int  # these two are places in the file
    end: int


def read_header(file: BinaryIO) -> tuple[dict[str, Any], dict[str, Entry]]:
    """The metadata, and the tensors by name."""
    name, size = Path(file.name).name, os.fstat(file.fileno()).st_size
    start = 8 + int.from_bytes(file.read(8), "little")
    if start > min(size, _LONGEST_HEADER):
        raise ValueError(f"{name} is cut short, or is not a safetensors file")
    header = dict(json.loads(file.read(start - 8)))
    metadata = dict(header.pop("__metadata__", None) or {})
    entries = {
        key: Entry(entry["dtype"], tuple(entry["shape"]), *(start + at for at in entry["data_offsets"]))
        for key, entry in header.items()
    }
    if any(entry.end > size for entry in entries.values()):
        raise ValueError(f"{name} is cut short")
    return metadata, entries
