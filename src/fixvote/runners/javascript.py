"""What the JavaScript tools share: how a test is named, and the reporters that run inside them."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fixvote.runners.results import Result
from fixvote.runners.runner import Ended, any_of, escaped

REPORT = "report.json"


def reporter(name: str, exchange: Path) -> Path:
    """A reporter writes beside itself, so that it needs no option or variable that a test could see."""
    return Path(shutil.copyfile(Path(__file__).with_name("reporters") / name, exchange / name))


def results(records: Iterable[Mapping[str, Any]], ended: Ended, name_filters: str) -> Iterator[Result]:
    """Each record has a `file`, `titles` and an `outcome`, and may have `message`, `project` and `around`.

    `around` marks a file, suite or hook.
    """
    # These tools report the tests that a filter leaves out as skipped.
    is_filtered = ended.arguments.has(name_filters)
    for record in sorted(records, key=lambda record: (record["file"], record.get("project") or "")):
        if is_filtered and record["outcome"] == "skipped":
            continue
        file = os.path.relpath(ended.folder / record["file"], ended.folder.resolve())
        project, titles = record.get("project"), tuple(record["titles"])
        test = f"|{project}| " * bool(project) + " > ".join((file, *titles))
        message = str(record.get("message") or "")
        yield Result(test, record["outcome"], message, not record.get("around"), file, titles)


def full_names(tests: Sequence[Result]) -> str:
    """A pattern for these tests. Titles are joined by a space, or in Vitest 5 by " > "."""
    return any_of("( >)? ".join(map(escaped, test.titles)) for test in tests) + "$"
