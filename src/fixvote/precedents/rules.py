"""What the user can set about mining."""

from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class MiningRules:
    # A regular expression for the messages of fixes. It ignores case, and replaces the English keywords.
    fix_pattern: str | None = None
    # Shell patterns, each matched against a path and its folders. One without "/" matches at any depth.
    exclude: tuple[str, ...] = ()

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
