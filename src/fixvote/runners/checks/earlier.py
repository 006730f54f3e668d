"""Looking through the project's earlier versions for one that explains a failure."""

import time
from collections.abc import Callable
from dataclasses import replace

from fixvote.sandbox.scratch import Scratch
from fixvote.source.versions import Version, last_working


def earlier_version(scratch: Scratch, explains: Callable[[Version], bool], seconds: float) -> Version | None:
    """The first one that is found. Only the changes that the copy can take are passed on."""
    found: list[Version] = []
    until = time.monotonic() + seconds

    def is_found(version: Version) -> bool:
        copied = tuple(change for change in version.changes if not scratch.link_around(change.path))
        if not found and explains(replace(version, changes=copied)):
            found.append(version)
        return bool(found)

    last_working(scratch.root, is_found, lambda: not found and time.monotonic() < until)
    return found[0] if found else None
