"""Type errors that a diff brings, whether or not the command looks for them."""

import re
from collections.abc import Iterator
from contextlib import suppress

from fixvote.errors import BadInput
from fixvote.runners.compiler import Compiler
from fixvote.source.files import decode_source
from fixvote.source.patch import Change, held
from fixvote.source.roles import is_test_path, is_vendored_path
from fixvote.verification.sides import Sides

_MOST_FILES = 40
# What is not installed or built here has no types, so nothing that follows from it is the change's fault.
_IS_MISSING = re.compile(r"Cannot find (?:module|type definition)|find a declaration file|install type def")


def new_type_error(sides: Sides, compiler: Compiler) -> str:
    """In a file of the code that had none: a changed one, or one that may import it."""
    changed = [change for change in sides.code if compiler.reads(change.path)]
    for change in list(_with_importers(changed, sides))[:_MOST_FILES]:
        with suppress(BadInput):
            was, now = (decode_source(data, change.path) for data in (change.before, change.after))
            errors = compiler.errors(now, sides.patch)
            can_tell = errors and not any(_IS_MISSING.search(error.message) for error in errors)
            if can_tell and (change.creates or not compiler.errors(was, sides.before)):
                return str(errors[0])
    return ""


def _with_importers(changed: list[Change], sides: Sides) -> Iterator[Change]:
    yield from (c for c in changed if not (c.deletes or is_vendored_path(sides.name_of(c.path))))
    stems = {(c.path.parent if c.path.stem == "index" else c.path).stem for c in changed if not c.creates}
    names = sides.users_of(*(f"/{stem}" for stem in stems)) if stems else []
    for name in sorted(set(names) - {sides.name_of(change.path) for change in sides.patch}):
        if not (is_test_path(name) or is_vendored_path(name)):
            with suppress(OSError):
                yield held(sides.root / name, (sides.root / name).read_bytes())
