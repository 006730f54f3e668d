"""Telling build caches, which last from one trial to the next, from what tests write, which must not."""

import os
import re

from fixvote.sandbox import folders
from fixvote.sandbox.mirror import Mirror
from fixvote.sandbox.stand_in import StandIn

_IN_A_PROJECT = (folders.LEFT_OUT | folders.NODE_CACHES) - {".git", ".hg", ".cache", ".tmp"}
_OF_A_USER = re.compile(
    r"go|go-build|\.?s?ccache|\.cargo|uv|pip|\.npm|\.?pnpm|\.?yarn|node|\.m2|\.gradle|\.nuget|\.dotnet|matplotlib"
    r"|fontconfig|jest_\w+|(?:node|v8)-compile-cache.*|tsx-\w+"
)
_COMPILED = (".o", ".obj", ".a", ".so", ".dylib", ".dll", ".d", ".rlib", ".class", ".jar", ".wasm", ".node")
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")  # on Linux and on macOS


class Caches:
    def __init__(self, mirror: Mirror, stand_in: StandIn | None) -> None:
        self._mirror, self._named = mirror, stand_in.caches if stand_in else set()
        self._home = stand_in.variables.get("HOME", "") if stand_in else ""
        inventory, copy = mirror.inventory, mirror.top + mirror.root
        self._sources = {f"{copy}/{name}".rstrip("/") for name in (*inventory.sources, *inventory.folders)}

    def is_tools(self, path: str) -> bool:
        """Whether it is a tool's own folder: by a setting, its name or its mark."""
        if path in self._named or path.removeprefix(self._mirror.top) in self._mirror.builds:
            return True
        above, name = os.path.split(path)
        if path.startswith(self._mirror.top):
            is_named = name in _IN_A_PROJECT or (
                name in folders.NODE_CACHES and above.endswith("/node_modules")
            )
        else:
            is_named = bool(_OF_A_USER.fullmatch(name))
        return (is_named and os.path.isdir(path)) or os.path.exists(f"{path}/CACHEDIR.TAG")

    def is_cache(self, path: str) -> bool:
        """For what is there before any run: a tool's folder, or what is compiled and ignored."""
        if path in self._sources or folders.is_inside(self._home, path):
            return False
        if self.is_tools(path):
            return True
        if not path.startswith(self._mirror.top):
            return False
        may_be_built = (
            not os.path.isdir(path) or folders.is_build_output(path) or folders.is_composer_vendor(path)
        )
        return (
            may_be_built
            and self._mirror.is_ignored(path.removeprefix(self._mirror.top))
            and is_compiled(path)
        )


def is_compiled(path: str) -> bool:
    """A compiler's output, or a folder that holds some. Generated text may be a test's own output."""
    if os.path.islink(path):
        return False
    if os.path.isdir(path):
        return any(is_compiled(entry.path) for entry in folders.entries(path))
    if path.endswith(_COMPILED) or os.path.basename(path) in folders.CONFIGURED_BUILD:
        return True
    return os.access(path, os.X_OK) and os.fsencode(folders.read_start(path)).startswith(_PROGRAM_STARTS)
