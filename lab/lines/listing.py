"""The list of fixes: projects' names and commit ids, and none of their code."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from fixvote.errors import BadInput

LIST = Path(__file__).with_name("fixes.json")
VERSION = 1


@dataclass(frozen=True)
class Listed:
    repository: str
    part: str
    head: str  # the commit whose history they were chosen from
    commits: list[str]


def read_list(file: Path) -> list[Listed]:
    fields = json.loads(file.read_bytes())
    if fields.get("version") != VERSION:
        raise BadInput(f"{file} is in another version of the list's format")
    return [Listed(**project) for project in fields["projects"]]


def write_list(projects: Iterable[Listed], file: Path) -> None:
    ordered = sorted(projects, key=lambda project: (project.part, project.repository.lower()))
    file.write_text(json.dumps({"version": VERSION, "projects": list(map(asdict, ordered))}, indent=2) + "\n")
