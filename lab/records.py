"""Records: for one bug, every candidate's origin, features, cost and verdict. They hold none of its code."""

import gzip
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from fixvote.errors import BadInput

RECORDS = Path(__file__).with_name("records")
VERSION = 1


@dataclass(frozen=True)
class Row:
    proposer: str
    features: dict[str, float]
    verdict: str  # of the user's command: passed, failed, timeout or not_run
    seconds: float  # of its trial
    is_authors: bool
    after_a_pass: dict[str, float] = field(default_factory=dict)  # its further features, if it was examined
    group: str = ""  # the same for those of them that behave alike


@dataclass(frozen=True)
class Record:
    is_located: bool  # some suspect holds a line that the author's fix changes
    seconds_to_start: float  # reproducing the failure, and locating
    rows: dict[str, Row]  # by the hash of the patch, as labels are


def read_record(folder: Path, bug: str) -> Record | None:
    if not (file := folder / f"{bug}.json.gz").exists():
        return None
    fields = json.loads(gzip.decompress(file.read_bytes()))
    if fields.pop("version") != VERSION:
        raise BadInput(f"{file} is in another version of the records' format")
    return Record(**fields | {"rows": {key: Row(**row) for key, row in fields["rows"].items()}})


def write_record(folder: Path, bug: str, record: Record) -> None:
    folder.mkdir(exist_ok=True)
    text = json.dumps({"version": VERSION} | asdict(record))
    (folder / f"{bug}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
