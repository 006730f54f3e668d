"""The record of every commit mined so far, on any branch.

It only grows, by one checksummed line for each batch of commits. So an interrupt loses one batch at most,
and a damaged line means no more than that its commits are mined again.
"""

import json
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from fixvote.precedents.lineage import Mined, Pair


def sealed(payload: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(payload), payload)


def unsealed(line: bytes) -> bytes | None:
    """The payload, or None if it is damaged."""
    payload = line[9:-1]
    return payload if payload and line[:8] == b"%08x" % zlib.crc32(payload) else None


def read_journal(path: Path) -> dict[str, Mined]:
    mined: dict[str, Mined] = {}
    skip = cache(Mined)  # most commits share a few values
    path.touch()
    with path.open("rb") as file:
        for payload in filter(None, map(unsealed, file)):
            for commit, (skipped, message, pairs, reverts, copy_of) in json.loads(payload).items():
                if pairs or reverts:
                    pairs = tuple(Pair(*fields) for fields in pairs)
                    mined[commit] = Mined(skipped, message, pairs, tuple(reverts), tuple(copy_of))
                else:
                    mined[commit] = skip(skipped)
    return mined


def _row(found: Mined) -> tuple[object, ...]:
    # `dataclasses.astuple` copies every value, which is many times slower.
    pairs = [list(vars(pair).values()) for pair in found.pairs]
    return found.skipped, found.message, pairs, found.reverts, found.copy_of


def extend_journal(path: Path, batch: Mapping[str, Mined]) -> None:
    payload = json.dumps({commit: _row(found) for commit, found in batch.items()}).encode()
    with path.open("ab") as file:
        # The line before may have been cut off.
        file.write(b"\n" + sealed(payload))
