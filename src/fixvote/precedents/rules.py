"""What the user can set about mining."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from fixvote.errors import BadInput


@dataclass(frozen=True)
class MiningRules:
    # A regular expression for the messages of fixes. It ignores case, and replaces the English keywords.
    fix_pattern: str | None = None
    # Shell patterns, each matched against a path and its folders. One without "/" matches at any depth.
    exclude: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        try:
            re.compile(self.fix_pattern or "")
        except re.error as error:
            raise BadInput(
                f"the fix pattern {self.fix_pattern!r} is no regular expression: {error}"
            ) from None

    def excludes(self, path: str) -> bool:
        for pattern in self.exclude:
            anchored = "/" in pattern.rstrip("/") and not pattern.startswith("**/")
            body = pattern.removeprefix("**/").removeprefix("./").strip("/")
            # "*" crosses folders, so "a/**/b" is "a/*/b" or "a/b".
            for form in (body, body.replace("/**/", "/")):
                whole = f"/{form}/*" if anchored else f"*/{form}/*"
                if fnmatchcase(f"/{path}/", whole):
                    return True
        return False
