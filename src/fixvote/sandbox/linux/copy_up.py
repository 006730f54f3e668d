"""Making a linked part of a stand-in the run's own, just before the run changes it.

A link to a folder becomes a folder of links, and a link to a file becomes a copy. So a run can add to a large
cache, or delete from it, at the price of what it touches, and the user's own stays as it is.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence

from fixvote.sandbox.folders import MAX_BYTES, is_inside, link_entries, remove
from fixvote.sandbox.linux.kernel import exchange

_MOST_LINKS_FOLLOWED = 40


def copy_up(path: str, follows: bool, stand_ins: Sequence[str], may_write: Callable[[str], bool]) -> None:
    """Replace each link on the way to `path` that leads out of a stand-in."""

    def is_stand_in(place: str) -> bool:
        return any(is_inside(place, folder) for folder in stand_ins)

    here, names, followed = "/", _names(path), 0
    while names and followed < _MOST_LINKS_FOLLOWED:
        step = os.path.normpath(os.path.join(here, names.pop(0)))
        if os.path.islink(step) and (names or follows):
            target = os.path.join(here, os.readlink(step))
            if (
                not is_stand_in(step)
                or is_stand_in(os.path.normpath(target))
                or may_write(os.path.realpath(step))
            ):
                here, names, followed = "/", [*_names(target), *names], followed + 1
                continue
            _replace(step)
        here = step


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name]


def _replace(link: str) -> None:
    """In one step, since the run's other threads may be reading through the link."""
    real = os.path.realpath(link)
    if os.path.isdir(real):
        draft = tempfile.mkdtemp(dir=os.path.dirname(link))
    elif os.path.isfile(real) and os.path.getsize(real) <= MAX_BYTES:
        file, draft = tempfile.mkstemp(dir=os.path.dirname(link))
        os.close(file)
    else:
        raise OSError(f"{real} cannot be copied")
    try:
        (link_entries if os.path.isdir(real) else shutil.copyfile)(real, draft)
        shutil.copystat(real, draft)
        exchange(draft, link)
    finally:
        remove(draft)
