"""How often `fixvote locate` ranks the function and a line that a real fix changed near the top.

python benchmarks/localisation.py REPO... --out FOLDER

It takes the newest fixes of one Python function that meet the rules of fix_commits.py, of any size.

A line counts if the maintainer changed or removed it, or put new lines just before or after it. The lines of
all suspects are ranked together, by their scores.

The folder keeps each checkout, its traced run and its result, so a stopped run goes on where it was. Delete
the folder's results.jsonl to measure again. `--traces` ranks from the stored runs alone, which takes no test
run and so leaves out the probes.
"""

import argparse
import difflib
import json
import pickle
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fix_commits import MOST_REFUSED, FixCommit, holds_up, one_function_fixes, prepare

from fixvote.errors import FixvoteError
from fixvote.locating.ranking import LISTED, locate
from fixvote.runners.failures import Failure
from fixvote.runners.harness import Harness
from fixvote.runners.reports import Report
from fixvote.search.survey import ScoredLocation, scored, survey
from fixvote.settings import Settings
from fixvote.source.functions import Function
from fixvote.support.progress import SILENT

SECONDS = 120


@dataclass(frozen=True)
class Case:
    name: str
    root: Path
    command: str
    path: str
    function: Function
    changed: frozenset[int]  # lines of the file


@dataclass(frozen=True)
class StoredRun:
    """As much of a harness as ranking needs."""

    root: Path
    sources: Sequence[str]
    failure: Failure
    report: Report
    base: tuple[()] = ()

    def trace(self) -> Report:
        return self.report


def cases(repo: Path, out: Path) -> Iterator[Case]:
    refused = 0
    for fix, buggy in one_function_fixes(repo):
        name = f"{repo.name}-{fix.commit[:10]}"
        root, verdict = out / name / repo.name, out / name / "command.txt"
        if not verdict.exists():
            shutil.rmtree(root, ignore_errors=True)
            command = prepare(fix, root)
            verdict.write_text(command if holds_up(fix, root, command) else "")
        if command := verdict.read_text():
            refused = 0
            yield Case(name, root, command, fix.code_paths[0], buggy, changed_lines(fix, buggy))
        else:
            shutil.rmtree(root, ignore_errors=True)
            if (refused := refused + 1) == MOST_REFUSED:
                return


def changed_lines(fix: FixCommit, buggy: Function) -> frozenset[int]:
    """Blank lines and comments are left out on both sides."""
    before, after = (
        [(n, text) for n, text in enumerate(version.split("\n"), 1) if text.strip()[:1] not in ("", "#")]
        for version in fix.versions(fix.code_paths[0])
    )
    matcher = difflib.SequenceMatcher(None, [t for _, t in before], [t for _, t in after], autojunk=False)
    lines = set()
    for kind, start, end, _, _ in matcher.get_opcodes():
        if kind != "equal":
            lines |= {n for n, _ in (before[start:end] or before[max(start - 1, 0) : end + 1])}
    return frozenset(line for line in lines if buggy.start_line <= line <= buggy.end_line)


def stored_run(case: Case) -> StoredRun:
    store = case.root.parent / "run.pickle"
    if not store.exists():
        with Harness(case.root, case.root, case.command, deadline=time.monotonic() + SECONDS) as harness:
            run = (list(harness.sources), harness.reproduce(), harness.trace())
        store.with_suffix(".part").write_bytes(pickle.dumps(run))
        store.with_suffix(".part").replace(store)
    return StoredRun(case.root, *pickle.loads(store.read_bytes()))


def suspects_of(case: Case, *, from_trace: bool) -> Sequence[ScoredLocation]:
    try:
        if not from_trace:
            return survey(Settings(test=case.command, max_time=SECONDS), case.root, (), SILENT).suspects
        run = stored_run(case)
        return scored(locate(run, run.failure)[:LISTED], case.root)
    except FixvoteError:
        return ()


def ranks(case: Case, suspects: Sequence[ScoredLocation]) -> dict[str, int | None]:
    """Of the function, of the first changed line among all lines, and of that among the function's own."""

    def first(hits: Iterator[bool]) -> int | None:
        return next((rank for rank, hit in enumerate(hits, 1) if hit), None)

    def is_faulty(suspect: ScoredLocation) -> bool:
        return (suspect.path, suspect.start_line) == (case.path, case.function.start_line)

    lines = sorted(((s.path, line) for s in suspects for line in s.lines), key=lambda pair: -pair[1].score)
    places = dict.fromkeys((path, line.line) for path, line in lines)
    return {
        "function": first(map(is_faulty, suspects)),
        "line": first(path == case.path and line in case.changed for path, line in places),
        "line in its function": first(
            line.line in case.changed for s in filter(is_faulty, suspects) for line in s.lines
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repos", nargs="+", type=Path, metavar="REPO")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--limit", type=int, default=10, help="commits from each repository")
    parser.add_argument("--traces", action="store_true", help="rank from stored runs, without probes")
    arguments = parser.parse_args()
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    store = out / "results.jsonl"
    store.touch()
    known = {} if arguments.traces else dict(map(json.loads, store.read_text().splitlines()))
    results = []
    for repo in arguments.repos:
        for case in islice(cases(repo.resolve(), out), arguments.limit):
            result = known.get(case.name) or ranks(case, suspects_of(case, from_trace=arguments.traces))
            if not arguments.traces and case.name not in known:
                with store.open("a") as file:
                    file.write(json.dumps([case.name, result]) + "\n")
            shown = "  ".join(f"{kind} {rank or '-':>3}" for kind, rank in result.items())
            print(f"{case.name:28} {shown}  {case.function.name}", flush=True)
            results.append(result)
    for kind in results[0] if results else ():
        counts = {top: sum((r[kind] or top + 1) <= top for r in results) for top in (1, 5, 10)}
        shares = (f"top {top}: {n} ({n / len(results):.0%})" for top, n in counts.items())
        print(f"{kind:22} of {len(results)}  " + "  ".join(shares))


if __name__ == "__main__":
    main()
