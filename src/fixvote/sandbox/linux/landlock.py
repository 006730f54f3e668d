"""Landlock: the kernel refuses every write outside some folders. It needs no privilege and no namespace."""

import os
import struct
from collections.abc import Iterable
from contextlib import suppress

from fixvote.sandbox.linux.kernel import call

# Before version 2 (Linux 5.19), no file could be moved from one folder to another.
_LEAST_VERSION, _VERSION_WITH_TRUNCATE, _VERSION_WITH_SCOPES = 2, 3, 6
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_CHANGE_ENTRIES = sum(1 << bit for bit in range(4, 14))  # remove, make or move an entry of any kind
_SCOPE_SIGNALS = 1 << 1
_ASK_FOR_VERSION = _PATH_BENEATH = 1


def restrict(writable: Iterable[str]) -> None:
    """Holds for this thread, and for what it starts. Raises OSError if the kernel cannot."""
    if (version := call("landlock_create_ruleset", None, 0, _ASK_FOR_VERSION)) < _LEAST_VERSION:
        raise OSError("its Landlock is too old")
    on_files = _WRITE_FILE | _TRUNCATE * (version >= _VERSION_WITH_TRUNCATE)
    handled = struct.pack(
        "3Q", on_files | _CHANGE_ENTRIES, 0, _SCOPE_SIGNALS * (version >= _VERSION_WITH_SCOPES)
    )
    ruleset = call("landlock_create_ruleset", handled, len(handled), 0)
    try:
        for path in writable:
            with suppress(FileNotFoundError):
                _allow(ruleset, path, on_files | _CHANGE_ENTRIES * os.path.isdir(path))
        call("landlock_restrict_self", ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    place = os.open(path, os.O_PATH)
    try:
        call("landlock_add_rule", ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
    finally:
        os.close(place)
