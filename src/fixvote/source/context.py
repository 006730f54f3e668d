"""The imports and nearby definitions that a function uses."""

from fixvote.source.functions import functions_in
from fixvote.source.targets import Target
from fixvote.source.tokens import code_tokens


def nearby_definitions(target: Target) -> tuple[str, ...]:
    used = set(code_tokens(target.function.code, target.file.language))
    return tuple(f.code for f in functions_in(target.file) if f.bare_name in used and f != target.function)
