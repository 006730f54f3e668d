"""Slips in uncommitted features, and SWE-smith's bugs, through a bare `fixvote fix`.

python benchmarks/slips.py CLONES --part tuning --out results.jsonl   or --part reporting, or --part smith
python benchmarks/slips.py CLONES --part tuning --check               each fails, and passes without its slip
python benchmarks/slips.py CLONES --pick PROJECT N                    commits or branches, by the stated rules

CLONES holds a clone of each project under its name, and SWE-smith's as swesmith-NAME (`git clone --mirror`).
BENCHMARK_ENVS (see projects.py) also holds virtual environments `slips` and `smith`, from *_requirements.txt.
Other flags are passed to `fixvote fix`. Results are appended to --out, so a stopped run resumes.
"""

import argparse
import difflib
import json
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import smith_bugs
from features import features
from projects import PROJECTS
from workplaces import VITEST, Workplace

from fixvote.source.languages import language_of
from fixvote.source.tokens import code_tokens
from fixvote.support.git import git

Row = dict[str, Any]
Texts = Mapping[str, str]  # by path


@dataclass(frozen=True)
class Slip:
    project: str
    commit: str
    kind: str
    path: str
    right: str  # occurs once in the file
    wrong: str

    @property
    def name(self) -> str:
        return f"{self.project}/{self.commit[:8]}"

    def plant(self, clones: Path, place: Workplace) -> Texts:
        """Returns the right text of the file that holds the slip."""
        place.check_out(clones / self.project, self.commit)
        place.install("slips")
        text = (place.folder / self.path).read_text()
        if text.count(self.right) != 1:
            raise SystemExit(f"{self.name}: the right text occurs {text.count(self.right)} times")
        (place.folder / self.path).write_text(text.replace(self.right, self.wrong))
        return {self.path: text}


@dataclass(frozen=True)
class SmithBug:
    project: str
    branch: str
    kind: str = "swe-smith"

    @property
    def name(self) -> str:
        return f"{self.project}/{self.branch[-8:]}"

    def plant(self, clones: Path, place: Workplace) -> Texts:
        return smith_bugs.plant(clones / f"swesmith-{self.project}", self.branch, place)


Case = Slip | SmithBug


def cases(part: str) -> list[Case]:
    data = tomllib.loads(Path(__file__).with_name("slips.toml").read_text())
    if part == "smith":
        return [SmithBug(project, branch) for project, names in data["smith"].items() for branch in names]
    return [Slip(**slip) for slip in data["slip"] if PROJECTS[slip["project"]].split == part]


def holds_up(case: Case, clones: Path, place: Workplace) -> bool:
    right = case.plant(clones, place)
    return not place.passes() and passes_with(right, place)


def passes_with(right: Texts, place: Workplace) -> bool:
    for path, text in right.items():
        (place.folder / path).write_text(text)
    return place.passes()


def picked(project: str, clones: Path, place: Workplace) -> Iterator[str]:
    if not (repo := clones / f"swesmith-{project}").exists():
        return features(clones / project, place)
    return (b for b in smith_bugs.branches(repo) if holds_up(SmithBug(project, b), clones, place))


def attempt(case: Case, right: Texts, place: Workplace, flags: Sequence[str]) -> Row:
    named = ["--test", VITEST] if place.suite == VITEST else []
    argv = [sys.executable, "-P", "-m", "fixvote", "fix", "--json", *named, *flags]
    started = time.monotonic()
    done = subprocess.run(argv, cwd=place.folder, env=place.environment, capture_output=True, text=True)
    seconds = time.monotonic() - started
    result = json.loads(done.stdout) if done.stdout else {"status": "error", "reason": "no result"}
    if result.get("reason") in ("model_failed", "interrupted"):  # no result of the product's
        raise SystemExit(f"{case.name}: {result['detail']}")
    verified = result["status"] == "verified"
    return {
        "name": case.name,
        "kind": case.kind,
        "run": " ".join(flags),
        "verified": verified,
        "seconds": round(seconds, 1),
        **(judged(result["patch"], right, place) if verified else {}),
        # A miss counts only if there was something to find, and the author's code passes here.
        "counts": verified or (result.get("reason") != "already_passing" and passes_with(right, place)),
        "result": {key: value for key, value in result.items() if key != "precedents"},
        "log": done.stderr,
    }


def judged(patch: str, right: Texts, place: Workplace) -> Row:
    """A verified patch, checked without fixvote."""
    listing = place.git("apply", "--numstat", stdin=patch.encode())
    paths = {*right, *(line.split("\t")[2] for line in listing.splitlines())}
    slipped = {path: (place.folder / path).read_text() for path in paths}
    place.git("apply", stdin=patch.encode())
    patched = {path: (place.folder / path).read_text() for path in paths}
    meant = {**slipped, **right}
    old = {path: (git(place.folder, "show", f"HEAD:{path}") or b"").decode() for path in paths}
    other = [path for path in sorted(paths) if tokens(path, patched) != tokens(path, meant)]
    lost: list[str] = []
    for path in other:
        had, wanted, got, kept = (Counter(tokens(path, texts)) for texts in (old, meant, slipped, patched))
        # What the feature added, the slip left alone, and the patch took away.
        lost += ((wanted & got) - (had | kept)).elements()
    return {
        "authors": not other,
        "loses": lost,
        # The author's code is known to pass.
        "breaks": bool(other) and not place.passes(),
        "difference": "".join(
            line
            for path in other
            for line in difflib.unified_diff(
                meant[path].splitlines(True), patched[path].splitlines(True), "meant", "patched", n=1
            )
        ),
    }


def tokens(path: str, texts: Texts) -> tuple[str, ...]:
    language = language_of(path)
    return code_tokens(texts[path], language) if language else tuple(texts[path].split())


def show(row: Row) -> None:
    marks = [mark for mark in ("verified", "authors", "loses", "breaks") if row.get(mark)]
    outcome = ", ".join(marks) or row["result"].get("reason")
    outcome = outcome if row["counts"] else f"left out, as it does not hold here ({outcome})"
    print(f"{row['name']:26} {row['kind']:18} {row['seconds']:4.0f} s  {outcome}")
    print(row.get("difference", ""), end="", flush=True)


def summarise(rows: Sequence[Row]) -> None:
    columns = "cases", "verified", "author's code", "lose part", "break suite", "s to a patch", "s, all"
    print(f"\n{'':18}", *columns, sep="  ")
    groups: dict[str, list[Row]] = {}
    for label in (lambda row: row["kind"], lambda row: row["name"].partition("/")[0], lambda _: "all"):
        for row in sorted(rows, key=label):
            groups.setdefault(label(row), []).append(row)
    for name, group in groups.items():
        counts = [
            sum(bool(row.get(key)) for row in group) for key in ("verified", "authors", "loses", "breaks")
        ]
        times = [row["seconds"] for row in group if row["verified"]], [row["seconds"] for row in group]
        cells = len(group), *counts, *(f"{statistics.median(each):.0f}" if each else "-" for each in times)
        print(f"{name:18}", *(f"{c:>{len(h)}}" for c, h in zip(cells, columns, strict=True)), sep="  ")
    print("Times are medians. A patch loses part if it removes any token that the feature added.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument("--part", choices=("tuning", "reporting", "smith"), default="tuning")
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="the names that hold any of these"
    )
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--out", type=Path)
    task.add_argument("--check", action="store_true")
    task.add_argument("--pick", nargs=2, metavar=("PROJECT", "N"))
    arguments, flags = parser.parse_known_args()
    clones = arguments.clones.resolve()
    lines = arguments.out.read_text().splitlines() if arguments.out and arguments.out.exists() else []
    done = {(row["run"], row["name"]): row for row in map(json.loads, lines)}
    rows = []
    with tempfile.TemporaryDirectory() as work:
        if arguments.pick:
            project, count = arguments.pick
            for found in islice(picked(project, clones, Workplace(Path(work, project))), int(count)):
                print(found, flush=True)
            return
        for case in cases(arguments.part):
            # A folder of its own, so that nothing which fixvote stored for one case serves the next.
            place = Workplace(Path(work, case.name.partition("/")[2], case.project))
            if not any(text in case.name for text in arguments.only):
                continue
            if arguments.check:
                print(case.name, "holds" if holds_up(case, clones, place) else "FAILS", flush=True)
                continue
            if (row := done.get((" ".join(flags), case.name))) is None:
                row = attempt(case, case.plant(clones, place), place, flags)
                with arguments.out.open("a") as file:
                    print(json.dumps(row), file=file)
            show(row)
            rows.append(row)
    if counted := [row for row in rows if row["counts"]]:
        summarise(counted)


if __name__ == "__main__":
    main()
