"""The tables that end_to_end.py prints."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from fix_commits import SMALL

Row = dict[str, Any]


def show(row: Row) -> None:
    if row["verified"]:
        marks = [mark for mark in ("sound", "matches", "outranked") if row.get(mark)]
        outcome = ", ".join(filter(None, ["verified", *marks, row.get("found_by")]))
    else:
        unsuspected = "" if row.get("suspected", True) else " (never suspected)"
        outcome = f"{row['reason']}{unsuspected}: {row['result']['detail']}"
    name = f"{row['project']:16} {row['commit'][:8]}"
    print(f"{name} {row['lines']:2} lines {row['seconds']:4.0f} s  {outcome}", flush=True)


def summarise(rows: Sequence[Row]) -> None:
    if rows and "sound" not in rows[0]:
        refused = Counter(row["reason"] for row in rows if not row["verified"])
        print(f"\nMaintainers' own fixes not verified: {_share(not row['verified'] for row in rows)}")
        print(*(f"{reason}: {count}" for reason, count in refused.most_common()), sep="\n")
    elif rows:
        _targets(rows)
        _projects(rows)
        _passes(rows)


def _targets(rows: Sequence[Row]) -> None:
    small, won = [row for row in rows if row["lines"] in SMALL], [row for row in rows if row["verified"]]
    contested = [row for row in won if row["outranked"] or (row["matches"] and row["passing"] > 1)]
    added = (100 * row["seconds_after"] / row["seconds"] for row in won)
    _table(
        ("", "result"),
        ("fixes of up to 5 changed lines: sound", _share(row["sound"] for row in small)),
        ("the same: the maintainer's code", _share(row["matches"] for row in small)),
        ("all fixes: verified", _share(row["verified"] for row in rows)),
        ("all fixes: sound", _share(row["sound"] for row in rows)),
        ("median time to a verified patch", _median((row["seconds"] for row in won), " s")),
        ("verified patches that break a test of the whole suite", _share(not row["sound"] for row in won)),
        ("the maintainer's fix is first, among several that pass", _share(r["matches"] for r in contested)),
        ("median share of that time spent after the first pass", _median(added, "%")),
    )


def _projects(rows: Sequence[Row]) -> None:
    groups = {row["project"]: [r for r in rows if r["project"] == row["project"]] for row in rows}
    counted = ("suspected", "verified", "sound", "matches")
    _table(
        ("project", "commits", "a changed place was suspected", "verified", "sound", "the maintainer's code"),
        *((name, len(own), *(sum(r[key] for r in own) for key in counted)) for name, own in groups.items()),
    )


def _passes(rows: Sequence[Row]) -> None:
    """A patch is credited to the first pass to propose it, so each has what those before it missed."""
    seconds: Counter[str] = Counter()
    for row in rows:
        seconds.update(
            row["passes"] | {"(reproducing, locating)": row["seconds"] - sum(row["passes"].values())}
        )
    ran = Counter(name for row in rows for name in row["passes"])
    sound, matching = (Counter(r["found_by"] for r in rows if r[key]) for key in ("sound", "matches"))
    _table(
        ("pass", "ran for", "sound patches found", "the maintainer's code", "seconds in all"),
        *((n, ran[n] or len(rows), sound[n], matching[n], round(s)) for n, s in seconds.most_common()),
    )


def _share(outcomes: Iterable[bool]) -> str:
    known = list(outcomes)
    return f"{sum(known)} of {len(known)} ({sum(known) / len(known):.0%})" if known else "no case"


def _median(values: Iterable[float], unit: str) -> str:
    known = list(values)
    return f"{statistics.median(known):.0f}{unit}" if known else "no case"


def _table(head: Sequence[str], *lines: Sequence[object]) -> None:
    print()
    for line in (head, ["---"] * len(head), *lines):
        print("|", " | ".join(map(str, line)), "|")
