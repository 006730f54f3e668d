"""Choosing where the model runs."""

import importlib.util
import os
import platform
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil

Device = Literal["auto", "cpu", "cpu-bf16", "cuda", "mps"]
INSTALL_LOCAL = 'the "local" extra: run pip install ".[local]" in a clone of fixvote'


def has_local_extra() -> bool:
    return all(map(importlib.util.find_spec, ("torch", "transformers")))


def choose_device(wanted: Device) -> tuple[Device, str]:
    """The device to try, and why it is not the one that was asked for, if it is not."""
    # Importing torch takes seconds and hundreds of MB, so "auto" first looks for a sign of a GPU.
    if wanted == "cpu" or (wanted == "auto" and not (has_local_extra() and _may_have_gpu())):
        return "cpu", ""
    if not has_local_extra():
        return "cpu", f"--device {wanted} needs {INSTALL_LOCAL}"
    import torch

    if wanted == "cpu-bf16":
        if torch.cpu._is_avx512_bf16_supported():  # every processor with AMX has it too
            return wanted, ""
        return "cpu", "this processor has no instructions for bfloat16"
    if wanted != "mps" and torch.cuda.is_available():
        return "cuda", ""
    if wanted != "cuda" and torch.backends.mps.is_available():
        return "mps", ""
    return "cpu", "" if wanted == "auto" else f"torch finds no {wanted} device"


def main_memory() -> int:
    """The bytes that the machine has, or that its container may use."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):  # without a limit, the file is missing or says "max"
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def threads() -> int:
    """OMP_NUM_THREADS, or else one for each physical core that this process may use."""
    if (wanted := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(wanted):
        return int(wanted)
    cores: int = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores


def _may_have_gpu() -> bool:
    apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    return apple_silicon or any(map(shutil.which, ("nvidia-smi", "rocm-smi", "amd-smi")))
