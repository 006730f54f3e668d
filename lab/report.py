"""Summing up a run. Passing the tests is not enough for a patch to be right."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median

from lab import reliability
from lab.bugs import Project
from lab.running import Row

LABELS = Path(__file__).with_name("labels.json")
_MANY_TRIALS = 100  # fewer give no steady rate
_OUTCOMES = ("right", "verified but wrong", "not labelled", "withheld", "missed")

Labels = Mapping[str, Mapping[str, Mapping[str, object]]]  # by bug, then by the hash of a patch


def read_labels(file: Path) -> Labels:
    """Each is a model's judgement of whether a patch behaves as the author's code does."""
    return json.loads(file.read_bytes())["labels"] if file.exists() else {}


def outcome(row: Row, labels: Labels) -> str:
    if row["status"] != "verified":
        return "withheld" if row["patch"] else "missed"
    return {True: "right", False: "verified but wrong", None: "not labelled"}[_is_right(row, labels)]


def calls(rows: Sequence[Row], labels: Labels) -> list[reliability.Call]:
    """Of the patches that were given a confidence, guesses included."""
    judged = ((row, _is_right(row, labels)) for row in rows if row.get("confidence") is not None)
    return [reliability.Call(row["confidence"], is_right) for row, is_right in judged if is_right is not None]


def _is_right(row: Row, labels: Labels) -> bool | None:
    label = labels.get(row["bug"], {}).get(row["patch"])
    return True if row["is_authors"] else bool(label["same"]) if label else None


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
    yield from _speeds(groups, labels)
    yield ""
    yield from reliability.table(calls(rows, labels))
    for row in rows:
        if (row["status"] == "verified" or row["reason"] == "guess") and _is_right(row, labels) is None:
            yield f"To label: {row['bug']}, patch {row['patch']}"


def _speeds(groups: Mapping[str, Sequence[Row]], labels: Labels) -> Iterator[str]:
    """Medians over the right patches. T is the time of the user's own command."""
    yield ""
    yield "| kind | T | shown | against 1.5 T + 2 s | verified | against 3 T + 3 s | trials a second |"
    yield "|" + " --- |" * 7
    for kind, group in sorted(groups.items()):
        right = [row for row in group if outcome(row, labels) == "right"]
        times = [
            (row["own_seconds"], row.get("shown_seconds") or row["seconds"], row["seconds"]) for row in right
        ]
        rates = [
            row["trials"] / row["trial_seconds"] for row in group if row.get("trials", 0) >= _MANY_TRIALS
        ]
        cells = [
            _median([own for own, _, _ in times], "{:.1f} s"),
            _median([shown for _, shown, _ in times], "{:.1f} s"),
            _median([shown / (1.5 * own + 2) for own, shown, _ in times], "{:.2f}"),
            _median([whole for _, _, whole in times], "{:.1f} s"),
            _median([whole / (3 * own + 3) for own, _, whole in times], "{:.2f}"),
            _median(rates, "{:.0f}"),
        ]
        yield f"| {kind} | {' | '.join(cells)} |"


def _median(values: Sequence[float], form: str) -> str:
    return form.format(median(values)) if values else ""
