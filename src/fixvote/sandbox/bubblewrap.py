"""The walls on a Linux that lacks Landlock: namespaces, in which all but the run's folders are read-only."""

import glob
import os
import re
import shutil
from pathlib import Path

from fixvote.sandbox.folders import is_inside
from fixvote.sandbox.linux.kernel import KEPT_CAPABILITIES
from fixvote.sandbox.policy import GPU_DEVICES, Policy, is_watched


def prefix(policy: Policy) -> list[str]:
    """The words to put before a command."""
    if not (program := shutil.which("bwrap")):
        raise OSError("bwrap is not installed")
    words = [program, "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
    if os.geteuid() == 0:
        words += [word for name in KEPT_CAPABILITIES for word in ("--cap-add", name)]
    words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for device in (path for pattern in GPU_DEVICES for path in glob.glob(f"/dev/{pattern}")):
        words += ["--dev-bind", device, device]
    for path in policy.writable:
        words += ["--bind-try", path, path]
    if not is_watched(policy.way):
        # With no one to ask about an address, the run gets a network of its own, or else the machine's.
        words += ["--unshare-net"] * all(address.startswith("/") for address in policy.net)
        for path in _socket_files():
            if path not in policy.net and not any(is_inside(path, folder) for folder in policy.own):
                words += ["--ro-bind", os.devnull, path]
    return words


def _socket_files() -> set[str]:
    """A read-only mount does not keep a run from connecting to these, so they are covered."""
    paths = re.findall(r"(?m) (/.*)", os.fsdecode(Path("/proc/net/unix").read_bytes()))
    return {os.path.realpath(path) for path in paths if os.path.exists(path)}
