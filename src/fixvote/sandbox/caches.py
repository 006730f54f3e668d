"""Telling build caches, which last from one trial to the next, from what tests write, which must not."""

import os
import re

from fixvote.sandbox import folders
from fixvote.source.languages import language_of

_IN_A_PROJECT = (folders.LEFT_OUT | folders.NODE_CACHES) - {".git", ".hg", ".cache", ".tmp"}
_OF_A_USER = re.compile(
    r"go|go-build|\.?s?ccache|\.cargo|uv|pip|\.npm|\.?pnpm|\.?yarn|node|\.m2|\.gradle|\.nuget|\.dotnet|matplotlib"
    r"|fontconfig|jest_\w+|(?:node|v8)-compile-cache.*|tsx-\w+"
)
_COMPILED = (
    *(".o", ".obj", ".a", ".so", ".dylib", ".dll", ".d", ".rlib", ".rmeta"),
    *(".class", ".jar", ".wasm", ".node", ".map", ".tsbuildinfo"),
)


def is_tool_cache(path: str, *, in_copy: bool) -> bool:
    """Whether a folder is known by its name or its mark."""
    above, name = os.path.split(path)
    if in_copy:
        is_named = name in _IN_A_PROJECT or (name in folders.NODE_CACHES and above.endswith("/node_modules"))
    else:
        is_named = bool(_OF_A_USER.fullmatch(name))
    return is_named or os.path.exists(f"{path}/CACHEDIR.TAG")


def is_built(path: str) -> bool:
    """For what git does not hold: whether it is a program or generated code, or a folder that holds some."""
    if os.path.islink(path):
        return False
    if os.path.isdir(path):
        return any(is_built(entry.path) for entry in folders.entries(path))
    name = os.path.basename(path)
    is_code = name.endswith(_COMPILED) or name in folders.CONFIGURED_BUILD or bool(language_of(name))
    return is_code or os.access(path, os.X_OK)
