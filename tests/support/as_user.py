"""`as_user.py WAY COMMAND...` runs a command unprivileged, on a kernel that offers no better way."""

import ctypes
import errno
import os
import sys
from pathlib import Path

from fixvote.sandbox.linux import kernel, seccomp

NOBODY, SOCK_DIAG = 65534, 4
HIDDEN_CALLS = {
    "landlock": [],
    "bubblewrap": ["landlock_create_ruleset"],
    "plain bubblewrap": ["landlock_create_ruleset", "seccomp"],
}
NEW_MOUNTS, BIND, RECURSIVE, PRIVATE = 0x20000, 1 << 12, 1 << 14, 1 << 18
libc = ctypes.CDLL(None, use_errno=True)


def mount(source, target, kind, flags):
    assert not libc.mount(os.fsencode(source), os.fsencode(target), kind, flags, None), ctypes.get_errno()


def open_up(needed):
    """Root's Python may lie in a folder that only root can enter. It is shown in this process alone."""
    closed = {above for path in needed for above in path.parents if not above.stat().st_mode & 0o001}
    if not closed:
        return
    assert not libc.unshare(NEW_MOUNTS), ctypes.get_errno()
    mount("none", "/", None, RECURSIVE | PRIVATE)
    held = {path: os.open(path, os.O_PATH) for path in needed if closed & set(path.parents)}
    for folder in sorted(closed):
        if folder.exists():
            mount("none", folder, b"tmpfs", 0)
    for path, descriptor in sorted(held.items()):
        path.mkdir(parents=True, exist_ok=True)
        mount(f"/proc/self/fd/{descriptor}", path, None, BIND)


if __name__ == "__main__":
    if os.geteuid() == 0:
        open_up(
            {Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve(), Path(__file__).resolve().parents[2]}
        )
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    kernel.forbid_new_privileges()
    rules = {name: [seccomp.fail(errno.ENOSYS)] for name in HIDDEN_CALLS[sys.argv[1]]}
    if sys.argv[1] == "bubblewrap":  # this kernel does not list its sockets by netlink either
        rules["socket"] = [seccomp.If(2, "is", SOCK_DIAG, seccomp.fail(errno.EPROTONOSUPPORT)), seccomp.ALLOW]
    os.close(seccomp.install(rules))
    os.execv(sys.argv[2], sys.argv[2:])
