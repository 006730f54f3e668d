"""Summing up a run. Passing the tests is not enough for a patch to be right."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

from lab.bugs import Project
from lab.running import Row

LABELS = Path(__file__).with_name("labels.json")
_OUTCOMES = ("right", "verified but wrong", "not labelled", "withheld", "missed")

Labels = Mapping[str, Mapping[str, Mapping[str, object]]]  # by bug, then by the hash of a patch


def read_labels(file: Path) -> Labels:
    """Each is a model's judgement of whether a patch behaves as the author's code does."""
    return json.loads(file.read_bytes())["labels"] if file.exists() else {}


def outcome(row: Row, labels: Labels) -> str:
    if row["status"] != "verified":
        return "withheld" if row["patch"] else "missed"
    if row["is_authors"]:
        return "right"
    if not (label := labels.get(row["bug"], {}).get(row["patch"])):
        return "not labelled"
    return "right" if label["same"] else "verified but wrong"


def table(rows: Sequence[Row], projects: Sequence[Project], labels: Labels) -> Iterator[str]:
    kinds = {bug.name: f"{project.language}, {bug.kind}" for project in projects for bug in project.bugs}
    groups = defaultdict(list)
    for row in rows:
        groups[kinds[row["bug"]]].append(row)
    yield f"| kind | bugs | {' | '.join(_OUTCOMES)} | median time to a right patch |"
    yield "|" + " --- |" * (len(_OUTCOMES) + 3)
    for kind, group in sorted(groups.items()):
        counts = Counter(outcome(row, labels) for row in group)
        right = [row for row in group if outcome(row, labels) == "right"]
        time = ""
        if right:
            times = median(row["seconds"] / row["own_seconds"] for row in right)
            time = f"{median(row['seconds'] for row in right):.0f} s; {times:.1f} times the user's command"
        yield f"| {kind} | {len(group)} | {' | '.join(str(counts[each]) for each in _OUTCOMES)} | {time} |"
    for row in (row for row in rows if outcome(row, labels) == "not labelled"):
        yield f"To label: {row['bug']}, patch {row['patch']}"
