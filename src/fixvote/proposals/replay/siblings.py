"""The other functions in a target's file that need the same fix."""

from functools import lru_cache

from fixvote.proposals.replay.carrying import Carrier
from fixvote.source.functions import functions_in
from fixvote.source.imports import is_import
from fixvote.source.languages import language_named
from fixvote.source.snapshot import code_after
from fixvote.source.splice import splice
from fixvote.source.targets import Target
from fixvote.voting.sample import Rewrite

_functions = lru_cache(maxsize=8)(functions_in)


@lru_cache(maxsize=1024)  # candidates are ranked again after every test run
def sibling_edits(target: Target, code: str, imports: tuple[str, ...]) -> tuple[Rewrite, ...]:
    """Where a candidate's edit also fits, in source order."""
    file, function = target.file, target.function
    if function.is_statement:
        return ()
    # A reply's own quotes and brackets are no part of the fix, so the function is taken as it is patched.
    carrier = Carrier(function.code, code_after(target, splice(target, code)), file.language)
    # A helper or a field goes into the target's class, where others cannot count on it.
    has_members = function.owner and not all(is_import(t, language_named(file.language)) for t in imports)
    found: list[Rewrite] = []
    for other in (Target(file, each) for each in _functions(file)):
        if has_members and other.function.owner != function.owner:
            continue
        is_taken = other.overlaps(target) or bool(found and other.overlaps(found[-1].target))
        if not is_taken and (fixed := carrier.carry(other.function.code)):
            found.append(Rewrite(other, fixed))
    return tuple(found)
