"""Measuring a network's pace, and keeping it for later runs. Reading it needs no runtime."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fixvote.models.embedded.devices import threads
from fixvote.models.pace import Pace
from fixvote.support.storage import cache_folder, write_atomically

if TYPE_CHECKING:
    from fixvote.models.embedded.network import Network

Timings = dict[int, float]  # the seconds of a pass of few tokens, and of one of many, by their number

_VERSION = 1
_FEW, _MANY = 2, (64, 256)  # tokens; only a device that hardly notices the first is given the second
_CLEARLY = 1.5  # times as long; a smaller difference may be noise


class PaceFile:
    """Runs have the same pace until it proves wrong, and so make the same passes."""

    def __init__(self, *settings: object) -> None:
        """`settings` are those that choose the network: the model, the device and the precision."""
        machine = platform.machine(), os.cpu_count(), threads()
        self._name = hashlib.sha256(repr((settings, machine)).encode()).hexdigest()[:16]

    def read(self) -> Pace | None:
        timings = self._stored()
        return _pace(timings) if timings else None

    def of(self, network: Network, network_name: str) -> Pace:
        """The name tells what the settings led to: "auto" is not always the same device."""
        timings = self._stored(network_name)
        # A busy machine measures too slow a pace. One pass of each size shows if it has become faster since.
        if not timings or any(_CLEARLY * _seconds(network, count, 1) < timings[count] for count in timings):
            timings = measure(network)
            with suppress(OSError):  # a cache that cannot be written only costs time
                record = {"network": network_name, "seconds": timings}
                write_atomically(self._path(), json.dumps(record).encode())
        return _pace(timings)

    def _stored(self, network_name: str | None = None) -> Timings | None:
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            record = json.loads(self._path().read_bytes())
            timings = {int(count): float(seconds) for count, seconds in record["seconds"].items()}
            if network_name in (None, record["network"]) and len(timings) == 2 and min(timings.values()) > 0:
                return timings
        return None

    def _path(self) -> Path:
        return cache_folder("paces", f"v{_VERSION}") / self._name


def measure(network: Network) -> Timings:
    few = _seconds(network, _FEW, 4)
    for count in _MANY:
        if (many := _seconds(network, count, 2)) > _CLEARLY * few:
            break
    return {_FEW: few, count: many}


def _pace(timings: Timings) -> Pace:
    (few, short), (many, long) = sorted(timings.items())
    # Neither part may come out as nothing, or less, whatever the noise.
    token = max((long - short) / (many - few), short / (4 * many))
    return Pace(max(short - few * token, token), token)


def _seconds(network: Network, count: int, repeats: int) -> float:
    """The best of a few passes, since the first of a size sets things up."""
    import numpy as np

    from fixvote.models.embedded.network import Lane

    cache = [network.new_cache(count) for _ in range(network.architecture.layers)]
    lane, times = Lane([0] * count, range(count), np.tri(count, dtype=bool), cache), []
    for _ in range(repeats):
        start = time.perf_counter()
        network.logits(network.forward([lane])[0])
        times.append(time.perf_counter() - start)
    return min(times)
