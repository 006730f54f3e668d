"""Measuring a network's pace, and keeping it for later runs. Reading it needs no runtime."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from fixvote.models.embedded.devices import threads
from fixvote.models.pace import Pace
from fixvote.support.storage import cache_folder, write_atomically

if TYPE_CHECKING:
    from fixvote.models.embedded.network import Network

_VERSION = 1
_FEW, _MANY = 2, (64, 256)  # tokens; only a device that hardly notices the first is given the second
_CLEARLY = 1.5  # times as long; a smaller difference may be noise


class PaceFile:
    """Runs have the same pace until it proves wrong, and so make the same passes."""

    def __init__(self, *settings: object) -> None:
        """`settings` are those that choose the network: the model, the device and the precision."""
        machine = platform.machine(), os.cpu_count(), threads()
        self._name = hashlib.sha256(repr((settings, machine)).encode()).hexdigest()[:16]

    def read(self, network_name: str | None = None) -> Pace | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(self._path().read_bytes())
            pace = Pace(**stored["pace"])
            if network_name in (None, stored["network"]) and min(pace.pass_seconds, pace.token_seconds) > 0:
                return pace
        return None

    def of(self, network: Network, network_name: str) -> Pace:
        """The name tells what the settings led to: "auto" is not always the same device."""
        known = self.read(network_name)
        # A busy machine measures too slow a pace. One small pass shows if it has become faster since.
        if known and _CLEARLY * _seconds(network, _FEW, 2) > known.seconds(_FEW):
            return known
        pace = measure(network)
        with suppress(OSError):  # a cache that cannot be written only costs time
            record = {"network": network_name, "pace": asdict(pace)}
            write_atomically(self._path(), json.dumps(record).encode())
        return pace

    def _path(self) -> Path:
        return cache_folder("paces", f"v{_VERSION}") / self._name


def measure(network: Network) -> Pace:
    few = _seconds(network, _FEW, 4)
    for count in _MANY:
        if (many := _seconds(network, count, 2)) > _CLEARLY * few:
            break
    # Neither part may come out as nothing, or less, whatever the noise.
    token = max((many - few) / (count - _FEW), few / (4 * count))
    return Pace(max(few - _FEW * token, token), token)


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
