"""The log of every commit mined so far, on any branch.

Each batch of commits appends one line with a checksum. An interrupt therefore loses one batch at most,
and the commits of a damaged line are simply mined again.
"""

import json
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from fixvote.precedents.lineage import Mined, Pair


def with_checksum(payload: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(payload), payload)


def checked_payload(line: bytes) -> bytes | None:
    """The payload, or None if it is damaged."""
    payload = line[9:-1]
    return payload if payload and line[:8] == b"%08x" % zlib.crc32(payload) else None


def read_log(path: Path) -> dict[str, Mined]:
    mined: dict[str, Mined] = {}
    skipped_for = cache(Mined)  # most commits are skipped for one of a few reasons, and can share an object
    path.touch()
    with path.open("rb") as file:
        for payload in filter(None, map(checked_payload, file)):
            for commit, (skipped, message, pairs, reverts, copy_of) in json.loads(payload).items():
                if pairs or reverts:
                    pairs = tuple(Pair(*fields) for fields in pairs)
                    mined[commit] = Mined(skipped, message, pairs, tuple(reverts), tuple(copy_of))
                else:
                    mined[commit] = skipped_for(skipped)
    return mined


def _row(found: Mined) -> tuple[object, ...]:
    # `dataclasses.astuple` copies every value, which is many times slower.
    pairs = [list(vars(pair).values()) for pair in found.pairs]
    return found.skipped, found.message, pairs, found.reverts, found.copy_of


def extend_log(path: Path, batch: Mapping[str, Mined]) -> None:
    payload = json.dumps({commit: _row(found) for commit, found in batch.items()}).encode()
    with path.open("ab") as file:
        # The first newline ends a line that an interrupt may have cut off.
        file.write(b"\n" + with_checksum(payload))
