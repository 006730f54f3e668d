"""The formatter that a JavaScript project has chosen."""

import os
import shlex
from pathlib import Path

from fixvote.sandbox.folders import read_start

_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")
# By program: the patterns for its settings, and the arguments with which it rewrites a file.
_FORMATTERS = {
    "prettier": ((".prettierrc*", "prettier.config.*"), "--write"),
    "biome": (("biome.json", "biome.jsonc"), "format --write"),
}


def formatting(file: Path, root: Path) -> str:
    """A command for the root. Being installed is not enough, since another package may have brought it."""
    folders = [folder for folder in file.parents if folder.is_relative_to(root) and file.suffix in _SUFFIXES]
    for folder in folders:
        for name, (settings, arguments) in _FORMATTERS.items():
            has_settings = any(any(folder.glob(pattern)) for pattern in settings)
            if not (has_settings or f'"{name}"' in read_start(f"{folder}/package.json")):
                continue
            installed = (above / "node_modules/.bin" / name for above in folders)
            if program := next((each for each in installed if each.is_file()), None):
                # It reads the list of files to ignore from the folder in which it runs.
                place, program_path, path = (
                    shlex.quote(f"./{os.path.relpath(to, start)}")
                    for to, start in ((folder, root), (program, folder), (file, folder))
                )
                return f"cd {place} && {program_path} {arguments} {path}"
    return ""
