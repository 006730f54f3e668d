"""The forward pass on the CPU, by onnxruntime, from graphs that are built once and cached."""

import importlib
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fixvote.errors import ModelFailed
from fixvote.models.embedded.architecture import Floats
from fixvote.models.embedded.devices import main_memory, threads
from fixvote.models.embedded.graph_cache import graph_bytes, open_graphs
from fixvote.models.embedded.network import Lane, LayerCache
from fixvote.models.embedded.weights import Weights
from fixvote.support.progress import Progress

_HEAD_ROWS = 32  # onnxruntime keeps the memory of its largest run
# Only exact mode has many prompts at once. A lane that is not needed still costs a token.
_FLOAT_LANES = 6
_HIDDEN = np.float32(-1e30)


class OnnxNetwork:
    def __init__(self, weights: Weights, example: Sequence[int] | None, progress: Progress) -> None:
        """With the tokens of an `example` text it computes in int8, and otherwise in float32."""
        self.architecture, self._weights = weights.architecture, weights
        self._lanes = 1 if example else _FLOAT_LANES
        memory, needed = main_memory(), graph_bytes(weights, example)
        self.spare_bytes = memory - needed
        if needed > memory:  # the system would kill the process, and only after minutes of preparing
            raise ModelFailed(
                f"the model needs {needed / 1e9:.1f} GB of memory in {'int8' if example else 'float32'}, "
                f"and this machine has {memory / 1e9:.1f}; choose a smaller one"
                + ("" if example else ", or --sampler fast, which needs a quarter")
            )
        open_graphs(weights, example, self._lanes, self._load, progress)

    def new_cache(self, slots: int) -> LayerCache:
        return np.empty((2 * self.architecture.key_heads, slots, self.architecture.head_width), np.float32)

    def forward(self, lanes: Sequence[Lane]) -> list[Floats]:
        runs: list[list[Lane]] = [[]]
        for lane in lanes:
            # The lanes of one run are computed in no fixed order, so they cannot share a cache.
            if len(runs[-1]) == self._lanes or any(other.cache is lane.cache for other in runs[-1]):
                runs.append([])
            runs[-1].append(lane)
        return [states for run in runs for states in self._run(run)[: len(run)]]

    def _run(self, used: Sequence[Lane]) -> list[Floats]:
        lanes = [*used, *(self._idle_lane() for _ in range(self._lanes - len(used)))]
        counts = np.array([len(lane.tokens) for lane in lanes], np.int64)
        cos, sin = self.architecture.rotation([place for lane in lanes for place in lane.positions])
        inputs = {
            "embedded": self._weights.embed([token for lane in lanes for token in lane.tokens])[None],
            "rows": np.arange(counts.sum(), dtype=np.int64)[None],
            "counts": counts,
            "cos": cos,
            "sin": sin,
        }
        binding = self._body.io_binding()
        for n, lane in enumerate(lanes):
            inputs[f"mask{n}"] = np.where(lane.sees, np.float32(0), _HIDDEN)[None, None]
            inputs[f"slots{n}"] = np.array(lane.sees.shape[1], np.int32)
            inputs[f"last_slot{n}"] = np.array([lane.sees.shape[1] - 1], np.int32)
            for number, layer in enumerate(lane.cache):
                halves = layer.reshape(2, 1, -1, *layer.shape[1:])
                for kind, half in zip(("keys", "values"), halves, strict=True):
                    # With one buffer as both its input and its output, attention appends to it in place.
                    binding.bind_input(f"{kind}{number}.{n}", *_memory(half))
                    binding.bind_output(f"new_{kind}{number}.{n}", *_memory(half))
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        states = np.empty((1, counts.sum(), self.architecture.width), np.float32)
        binding.bind_output("states", *_memory(states))
        self._body.run_with_iobinding(binding)
        return np.split(states[0], counts.cumsum()[:-1])

    def _idle_lane(self) -> Lane:
        return Lane(
            [0], [0], np.ones((1, 1), bool), [self.new_cache(1) for _ in range(self.architecture.layers)]
        )

    def logits(self, states: Floats) -> Floats:
        logits = np.empty((len(states), self.architecture.vocabulary), np.float32)
        for start in range(0, len(states), _HEAD_ROWS):
            binding = self._head.io_binding()
            binding.bind_cpu_input("states", states[None, start : start + _HEAD_ROWS])
            binding.bind_output("logits", *_memory(logits[None, start : start + _HEAD_ROWS]))
            self._head.run_with_iobinding(binding)
        return logits

    def _load(self, folder: Path) -> None:
        onnxruntime = _onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads()
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        options.enable_mem_pattern = False  # few passes have the same shape
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Between passes the cores belong to the user's tests.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._head, self._body = (
            onnxruntime.InferenceSession(folder / name, options, ["CPUExecutionProvider"])
            for name in ("head.onnx", "body.onnx")
        )


@cache
def _onnxruntime() -> Any:
    """The module, with its telemetry off. By default it sends usage events to Microsoft."""
    switch = "ORT_DISABLE_TELEMETRY"
    theirs, os.environ[switch] = os.environ.get(switch), "1"
    try:
        module = importlib.import_module("onnxruntime")
        module.disable_telemetry_events()  # for builds that do not read the variable
        return module
    finally:  # it has been read by now, and the user's tests must not inherit it
        if theirs is None:
            del os.environ[switch]
        else:
            os.environ[switch] = theirs


def _memory(array: Floats) -> tuple[Any, ...]:
    return "cpu", 0, np.float32, array.shape, array.ctypes.data
