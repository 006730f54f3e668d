"""The forward pass on the CPU, by onnxruntime, from graphs that are built once and cached."""

import errno
import hashlib
import importlib
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from filelock import FileLock

from fixvote.errors import ModelFailed
from fixvote.models.embedded.architecture import Floats
from fixvote.models.embedded.network import Lane, LayerCache
from fixvote.models.embedded.weights import Weights
from fixvote.support.progress import Progress
from fixvote.support.storage import cache_folder

_FORMAT = "v1"  # change it whenever graph.py writes something else
_HEAD_ROWS = 32  # onnxruntime keeps the memory of its largest run
_HIDDEN = np.float32(-1e30)


class OnnxNetwork:
    full_pass = 32

    def __init__(self, weights: Weights, example: Sequence[int] | None, progress: Progress) -> None:
        """With the tokens of an `example` text it computes in int8, and otherwise in float32."""
        self.architecture, self._weights, files = weights.architecture, weights, weights.files
        # A folder for each model and precision. Weights that have changed replace the graphs in it.
        home = cache_folder(
            "graphs", f"{_digest(files[0].parent.resolve())}-{'int8' if example else 'float32'}"
        )
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        folder = home / f"{_FORMAT}-{_digest(self.architecture, stamps)}"
        with FileLock(home / "lock"):
            if folder.exists():
                with suppress(Exception):  # onnxruntime's errors have no common base
                    self._load(folder)
                    return
                progress.note(f"the prepared model in {folder} is damaged, so it is prepared again")
            progress.step("preparing the model, once")
            _build(folder, weights, example)
            self._load(folder)

    def new_cache(self, slots: int) -> LayerCache:
        return np.empty((2 * self.architecture.key_heads, slots, self.architecture.head_width), np.float32)

    def forward(self, lanes: Sequence[Lane]) -> list[Floats]:
        return list(map(self._forward, lanes))

    def _forward(self, lane: Lane) -> Floats:
        count, slots = lane.sees.shape
        cos, sin = self.architecture.rotation(lane.positions)
        inputs = {
            "embedded": self._weights.embed(lane.tokens)[None],
            "rows": np.arange(count, dtype=np.int64)[None],
            "cos": cos,
            "sin": sin,
            "mask": np.where(lane.sees, np.float32(0), _HIDDEN)[None, None],
            "last_slot": np.array([slots - 1], np.int32),
            "slots": np.array(slots, np.int32),
        }
        binding = self._body.io_binding()
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        states = np.empty((1, count, self.architecture.width), np.float32)
        binding.bind_output("states", *_memory(states))
        for number, layer in enumerate(lane.cache):
            for kind, half in zip(("keys", "values"), layer.reshape(2, 1, -1, *layer.shape[1:]), strict=True):
                # With one buffer as both its input and its output, attention appends to the cache in place.
                binding.bind_input(f"{kind}{number}", *_memory(half))
                binding.bind_output(f"new_{kind}{number}", *_memory(half))
        self._body.run_with_iobinding(binding)
        return states.reshape(count, -1)

    def logits(self, states: Floats) -> Floats:
        logits = np.empty((len(states), self.architecture.vocabulary), np.float32)
        for start in range(0, len(states), _HEAD_ROWS):
            binding = self._head.io_binding()
            binding.bind_cpu_input("states", states[None, start : start + _HEAD_ROWS])
            binding.bind_output("logits", *_memory(logits[None, start : start + _HEAD_ROWS]))
            self._head.run_with_iobinding(binding)
        return logits

    def _load(self, folder: Path) -> None:
        # Reading past the end of a mapped file would kill the process.
        if (folder / "size").read_text() != str((folder / "weights.bin").stat().st_size):
            raise ValueError("the file of weights is cut short")
        onnxruntime = _onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = _threads()
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        options.enable_mem_pattern = False  # few passes have the same shape
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Between passes the cores belong to the user's tests.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._head, self._body = (
            onnxruntime.InferenceSession(folder / name, options, ["CPUExecutionProvider"])
            for name in ("head.onnx", "body.onnx")
        )


def _build(folder: Path, weights: Weights, example: Sequence[int] | None) -> None:
    """The folder appears whole or not at all."""
    from fixvote.models.embedded.graph import write_graphs

    for old in filter(Path.is_dir, folder.parent.iterdir()):
        shutil.rmtree(old, ignore_errors=True)
    draft = folder.with_name("unfinished")
    try:
        draft.mkdir()
        write_graphs(draft, weights, example)
        (draft / "size").write_text(str((draft / "weights.bin").stat().st_size))
        draft.rename(folder)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise ModelFailed(
            f"the disk is too full to prepare the model in {folder.parent}; "
            "free some space, or set XDG_CACHE_HOME to a folder on another disk"
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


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


def _threads() -> int:
    """OMP_NUM_THREADS, or else one for each physical core that this process may use."""
    if (wanted := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(wanted):
        return int(wanted)
    cores: int = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores


def _memory(array: Floats) -> tuple[Any, ...]:
    return "cpu", 0, np.float32, array.shape, array.ctypes.data


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
