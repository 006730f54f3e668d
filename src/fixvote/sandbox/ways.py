"""Choosing the way in which this system contains a run, by seeing that it holds."""

import os
import shlex
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from fixvote.sandbox.policy import Access, NoSandbox, Policy, Way
from fixvote.sandbox.process import Limits, Supervisor

_WAYS: dict[str, Sequence[Way]] = {
    "linux": ("landlock", "bubblewrap", "plain bubblewrap"),
    "darwin": ("seatbelt",),
}
_HOW_TO_GET_ONE = {
    "linux": "use Linux 5.19 or later with Landlock enabled, or install bubblewrap and allow user namespaces",
    "darwin": "run fixvote outside any other sandbox, since Seatbelt does not nest",
}
_BRIEFLY = Limits(total=30, stall=30, silence=30, memory=2**32)
_CHECK = "echo > own/written && chmod 600 own/written; echo > written; chmod 777 kept"


def working_way(supervisor: Supervisor, access: Access) -> Way:
    """Raises NoSandbox if there is none."""
    if not access.contained:
        return "none"
    faults: dict[str, Way] = {}
    for way in _WAYS.get(sys.platform, ()):
        if not (fault := _fault(supervisor, way)):
            return way
        faults.setdefault(fault, way)
    seen = "; ".join(f"{way}: {fault}" for fault, way in faults.items()) or f"{sys.platform} has no sandbox"
    raise NoSandbox(
        f"this system cannot contain a run ({seen}), so no code was run; "
        f"{_HOW_TO_GET_ONE.get(sys.platform, 'use Linux or macOS')}; "
        "on a machine or in an outer sandbox that changed code may damage, pass --no-sandbox"
    )


def _fault(supervisor: Supervisor, way: Way) -> str:
    """A harmless command must be able to write in its own folder, and nowhere beside it."""
    with tempfile.TemporaryDirectory(prefix="fixvote-") as name:
        folder = Path(name).resolve()
        (folder / "own").mkdir()
        (folder / "kept").touch(0o600)
        policy, env = Policy(way, [str(folder / "own")]), {"PATH": os.defpath}
        done = supervisor.run(["/bin/sh", "-c", _CHECK], folder, env, _BRIEFLY, policy)
        if (folder / "written").exists() or (folder / "kept").stat().st_mode & 0o077:
            return "it let a forbidden write through"
        written = folder / "own/written"
        if not written.exists() or written.stat().st_mode & 0o077:
            return done.output.strip().partition("\n")[0] or "it refused a write that is allowed"
    return ""


def output_of(argv: Sequence[str], folder: Path, env: Mapping[str, str], access: Access) -> str | None:
    """What a program prints, or None if it fails. It may load the project's code, so it is contained."""
    with Supervisor(env) as supervisor, tempfile.TemporaryDirectory(prefix="fixvote-") as own:
        policy = Policy(working_way(supervisor, access), [os.path.realpath(own)])
        command = ["/bin/sh", "-c", f"exec {shlex.join(argv)} 2>/dev/null"]
        done = supervisor.run(command, folder, {**env, "TMPDIR": own}, _BRIEFLY, policy)
    return None if done.status or done.stopped else done.output.strip()
