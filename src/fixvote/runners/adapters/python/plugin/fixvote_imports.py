"""Making imports of the project come from the scratch copy, even where the project is installed."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

from fixvote_bytecode import read_with_old_bytecode
from fixvote_records import COPY, FOLDER, NESTED, REAL, ROOT, SETTINGS, is_installed, read_bytes, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_MIRROR = COPY[: 1 - len(ROOT)]  # the copy of `/a/b` is at `a/b` in this folder
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
_checkouts = {"": ""}


def in_copy(path: str) -> str:
    """The copy's counterpart of a file or folder among the user's sources."""
    moved = _place_in_copy(path)
    return moved if moved and REAL.path.exists(moved) and REAL.path.realpath(moved) == moved else path


def _place_in_copy(path: str) -> str:
    """Empty for a path that is not among the user's sources."""
    if REAL.path.isabs(path) and not is_installed(path) and not path.startswith(COPY):
        real = REAL.path.realpath(path) + "/"
        if real.startswith(ROOT) and not real.startswith(FOLDER):
            return str(COPY + real[len(ROOT) :])[:-1]
    return ""


def _is_deleted(path: str) -> bool:
    """Whether the version in the copy lacks this file. An editable install would still find the user's."""
    moved = _place_in_copy(path)
    return bool(moved) and not REAL.path.exists(moved) and REAL.path.exists(moved.rpartition("/")[0])


def _checkout_around(folder: str) -> str:
    """The top of the work tree that holds a folder, ending in a slash. It is empty if there is none."""
    if folder not in _checkouts:
        is_top = REAL.path.exists(f"{folder}/.git")
        _checkouts[folder] = f"{folder}/" if is_top else _checkout_around(folder.rpartition("/")[0])
    return _checkouts[folder]


def _is_from_another_checkout(name: str, path: str) -> bool:
    """Records a module that the project has too. The copy must not stand in: the user's command would not."""
    real = REAL.path.realpath(path)
    if real.startswith(_MIRROR):
        real = real[len(_MIRROR) - 1 :]
    checkout = _checkout_around(real.rpartition("/")[0])
    relative = real[len(checkout) :]
    # A submodule's files are imported by longer names than their paths in it.
    if checkout in ("", ROOT) or is_installed(real) or name.count(".") > relative.count("/"):
        return False
    if is_shadowed := bool(REAL.path.exists(ROOT + relative)):
        record(borrowed=relative, checkout=checkout[:-1])
    return is_shadowed


def _source_of_installed(name: str, path: str) -> str:
    """The copy's counterpart of an installed file, if that file is the same as one of the user's."""
    relative = path.rpartition("-packages/")[2]
    for folder in SETTINGS["sources"]:
        moved = f"{folder}/{relative}"
        try:
            own, installed = read_bytes(ROOT + moved[len(COPY) :]), read_bytes(path)
        except OSError:
            continue
        if _is_from_another_checkout(name, path):  # through a link
            break
        if own != installed:
            record(shadowed=moved[len(COPY) :], by=path)
        elif own and REAL.path.exists(moved):
            return moved
    return path


def _add_pytest_plugin() -> None:
    plugins = os.environ.get("PYTEST_PLUGINS", "")
    if "fixvote_pytest" not in plugins:
        os.environ["PYTEST_PLUGINS"] = f"{plugins},fixvote_pytest".lstrip(",")


class Finder:
    """Asks the other finders, and redirects to the copy what they find in the user's tree."""

    def __init__(self, after_import: dict[str, Callable[[Any], None]]) -> None:
        """`after_import` has a function to call with each of these modules, once it is loaded."""
        self._after_import = after_import
        self._busy: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "_pytest" and not NESTED:
            _add_pytest_plugin()
        spec = self._ask_others(name, path, target)
        if spec is None or type(spec.loader) is not importlib.machinery.SourceFileLoader:
            return spec
        loader: Any = spec.loader
        origin = spec.origin or ""
        if is_installed(origin):
            moved = _source_of_installed(name, origin)
        else:
            is_library = origin.startswith((_STANDARD_LIBRARY, FOLDER))
            moved = origin if is_library or _is_from_another_checkout(name, origin) else in_copy(origin)
            if not is_library and _is_deleted(origin):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if moved != origin:
            folders = spec.submodule_search_locations
            return importlib.util.spec_from_file_location(
                name, moved, submodule_search_locations=folders and [in_copy(folder) for folder in folders]
            )
        # A virtual environment inside the project is reached through the copy too.
        if origin.startswith(COPY) and not is_installed(origin):
            return spec
        if sys.pycache_prefix:
            loader.get_data = lambda wanted: read_with_old_bytecode(wanted, origin)
        if name in self._after_import:

            def exec_module(module: Any) -> None:
                type(loader).exec_module(loader, module)
                self._after_import[name](module)

            loader.exec_module = exec_module
        return spec

    def _ask_others(self, name: str, path: Any, target: Any) -> Any:
        if name in self._busy or self not in sys.meta_path:
            return None
        self._busy.add(name)
        try:
            later = [f for f in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(f, "find_spec")]
            return next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        finally:
            self._busy.discard(name)
