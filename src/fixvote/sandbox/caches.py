"""Telling build caches, which last from one trial to the next, from what tests write, which must not."""

import os
import re

from fixvote.sandbox import folders
from fixvote.sandbox.mirror import Mirror
from fixvote.sandbox.stand_in import StandIn

_NOT_CACHES = frozenset({".git", ".hg", ".cache", ".tmp"})  # tests may keep their own files in these
_OF_A_USER = (
    r"\.?s?ccache|uv|pip|\.npm|\.?pnpm|\.?yarn|node|\.nuget|\.dotnet|matplotlib|fontconfig"
    r"|(?:node|v8)-compile-cache.*|tsx-\w+"
)
_COMPILED = (".o", ".obj", ".a", ".so", ".dylib", ".dll", ".d", ".rlib", ".class", ".jar", ".wasm", ".node")
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")  # on Linux and on macOS


class Caches:
    def __init__(self, mirror: Mirror, stand_in: StandIn | None) -> None:
        self._mirror, self._named = mirror, stand_in.caches if stand_in else set()
        self._home = stand_in.variables.get("HOME", "") if stand_in else ""
        self._in_a_project = (mirror.left_out | mirror.package_caches) - _NOT_CACHES
        self._of_a_user = re.compile("|".join((_OF_A_USER, *mirror.tools.user_caches)))
        inventory, copy = mirror.inventory, mirror.top + mirror.root
        self._sources = {f"{copy}/{name}".rstrip("/") for name in (*inventory.sources, *inventory.folders)}

    def is_tools(self, path: str) -> bool:
        """Whether it is a tool's own folder: by a setting, its name or its mark."""
        if path in self._named or path.removeprefix(self._mirror.top) in self._mirror.builds:
            return True
        above, name = os.path.split(path)
        if name in self._mirror.tools.saved_state:
            return False
        if path.startswith(self._mirror.top):
            is_in_packages = name in folders.NODE_CACHES and above.endswith("/node_modules")
            is_named = is_in_packages or name in self._in_a_project
        else:
            is_named = bool(self._of_a_user.fullmatch(name))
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
