"""The standard libraries of the installed Pythons, and the rows that are made from them."""

import hashlib
import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fixvote.errors import BadInput

Row = dict[str, str]

_WHERE = "import json, os, sys; print(json.dumps([sys.version_info[:3], os.path.dirname(os.__file__)]))"


@dataclass(frozen=True, order=True)
class Library:
    version: tuple[int, ...]
    folder: Path
    python: Path

    @property
    def name(self) -> str:
        return ".".join(map(str, self.version[:2]))


def libraries_of(pythons: Iterable[Path]) -> list[Library]:
    """One for each minor version, oldest first."""
    found = []
    for python in pythons:
        try:
            version, folder = json.loads(subprocess.check_output([python, "-BESs", "-c", _WHERE]))
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise BadInput(f"{python} is not a working Python: {error}") from None
        found.append(Library(tuple(version), Path(folder), Path(python).absolute()))
    return list({library.name: library for library in sorted(found)}.values())


def row_of(source: str, module: str, buggy: str, fixed: str, **more: str) -> Row:
    """The modules of a package, like the two versions of `datetime`, share code, so they are one group."""
    digest = hashlib.sha256(f"{buggy}\0{fixed}".encode()).hexdigest()[:10]
    group = module.partition(".")[0].removeprefix("_py").strip("_").lower()
    row = {"id": f"{source}:{module}:{digest}", "group": group, "language": "python"}
    return row | {"buggy": buggy, "fixed": fixed, **more}


def write_rows(rows: Iterable[Row], out: Path) -> int:
    """Each row is written as it comes, so that a partial file is usable. Returns their number."""
    out.parent.mkdir(parents=True, exist_ok=True)
    count = 0
    with out.open("w", encoding="utf-8", buffering=1) as file:
        for row in rows:
            file.write(json.dumps(row) + "\n")
            count += 1
    return count
