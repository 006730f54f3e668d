"""Real fix commits through `fixvote fix --test`, with no target and no later history.

python benchmarks/end_to_end.py CLONE... --out results.jsonl                 the scripted maintainer
python benchmarks/end_to_end.py CLONE... --out results.jsonl --model SPEC    a real model
python benchmarks/end_to_end.py CLONE... --pick 6 > commits.txt              a list, by fix_commits.py's rule

Other flags are passed to `fixvote fix`. Results are appended to --out, so a stopped run resumes.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

from fix_commits import FixCommit, holds_up, passes, prepare, read_commit, small_fixes
from maintainer import Maintainer, serving

from fixvote.source.tokens import code_tokens
from fixvote.support.git import git

Row = dict[str, Any]


def picked(repo: Path, part: str) -> Iterator[FixCommit]:
    for fix in small_fixes(repo, part):
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, repo.name)
            if holds_up(fix, folder, prepare(fix, folder)):
                yield fix


def listed(commits: Path, repos: Sequence[Path]) -> Iterator[FixCommit]:
    """Each line ends in a hash."""
    for line in commits.read_text().splitlines():
        if line.strip() and not line.startswith("#"):
            commit = line.split()[-1]
            if repo := next((r for r in repos if git(r, "cat-file", "-t", commit)), None):
                yield read_commit(repo, commit)
            else:
                print(f"left out, since no given clone has it: {line}", file=sys.stderr)


def attempt(fix: FixCommit, folder: Path, model: str | None, flags: Sequence[str]) -> Row:
    shutil.rmtree(folder, ignore_errors=True)
    command, maintainer = prepare(fix, folder), Maintainer(fix)
    with nullcontext(["--model", model]) if model else serving(maintainer) as model_flags:
        argv = [sys.executable, "-P", "-m", "fixvote", "fix", "--json", "--test", command]
        started = time.monotonic()
        done = subprocess.run([*argv, *model_flags, *flags], cwd=folder, capture_output=True, text=True)
        seconds = time.monotonic() - started
    if not done.stdout:
        raise SystemExit(f"fixvote printed no result for {fix.commit}:\n{done.stderr}")
    result = json.loads(done.stdout)
    if result["reason"] in ("model_failed", "interrupted"):  # no result of the product's, so it is not kept
        raise SystemExit(f"{fix.commit}: {result['detail']}")
    verified = result["status"] == "verified"
    if verified:
        subprocess.run(["git", "apply"], input=result["patch"].encode(), cwd=folder, check=True)
    # The claim is checked without fixvote.
    confirmed = verified and passes(folder, command)
    parts = result["parts"] if confirmed else []
    return {
        "project": fix.repo.name,
        "commit": fix.commit,
        "run": " ".join([model or "scripted", *flags]),
        "verified": confirmed,
        "matches": confirmed and matches(fix, folder, [part["target"]["path"] for part in parts]),
        "places": len(parts),
        "by_replay": any(not part["votes"] and not part["explored"] for part in parts),
        "seconds": round(seconds, 1),
        "miss": None
        if confirmed
        else "the patch fails when run again"
        if verified
        else miss(maintainer, result),
        "result": result | {"candidates": len(result["candidates"]), "precedents": len(result["precedents"])},
    }


def matches(fix: FixCommit, folder: Path, patched: Sequence[str]) -> bool:
    """Whether each file that either side changed has the same code tokens as the maintainer's."""
    for path in {*fix.code_paths, *patched}:
        ours = (folder / path).read_text(errors="replace") if (folder / path).exists() else ""
        if code_tokens(ours, "python") != code_tokens(fix.versions(path)[1], "python"):
            return False
    return True


def miss(maintainer: Maintainer, result: Row) -> str:
    """Why there is no verified patch, judged by what the maintainer changed."""
    if not result["targets"]:
        return f"{result['reason']}: {result['detail']}"
    tried = [(t["path"], range(t["start_line"], t["end_line"] + 1)) for t in result["targets"]]
    untried = [
        before.name
        for before in maintainer.changed
        if not any(path == before.path and before.line in lines for path, lines in tried)
    ]
    needed = {need for fixed in maintainer.changed.values() for need in maintainer.needs(fixed)}
    added = [new for new in maintainer.added if new.kind != "import"]
    holders = {definition.name for definition in (*added, *maintainer.changed)}
    unused = [new.name for new in added if new not in needed and holders.isdisjoint(new.owner.split("."))]
    reasons = {
        f"never suspected {', '.join(untried)}": untried,
        f"the fix adds {', '.join(unused)}, which no changed code names": unused,
        f"the fix changes {len(maintainer.changed)} places": len(maintainer.changed) > 3,
        "the fix changes no function or constant": not maintainer.changed,
        "out of time": result["reason"] == "budget",
    }
    return "; ".join(text for text, holds in reasons.items() if holds) or f"suspected, but {result['detail']}"


def show(row: Row) -> None:
    outcome = row["miss"] or "verified" + ", by a replay" * row["by_replay"] + ", matches" * row["matches"]
    print(f"{row['project']:16} {row['commit'][:10]} {row['seconds']:4.0f} s  {outcome}", flush=True)


def summarise(rows: Sequence[Row]) -> None:
    print(f"\n{'':16} commits  verified  matching  in several places  by a replay  median seconds")
    projects = {row["project"]: [r for r in rows if r["project"] == row["project"]] for row in rows}
    for name, group in (projects | {"all": rows}).items() if rows else ():
        verified, matching, replayed = (
            sum(r[key] for r in group) for key in ("verified", "matches", "by_replay")
        )
        several = sum(row["places"] > 1 for row in group)
        seconds = statistics.median(row["seconds"] for row in group)
        print(
            f"{name:16} {len(group):7} {verified:9} {matching:9} {several:18} {replayed:12} {seconds:15.0f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("repos", nargs="+", type=lambda text: Path(text).resolve(), metavar="CLONE")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--out", type=Path)
    task.add_argument("--pick", type=int, metavar="N", help="list the newest N commits of each clone")
    parser.add_argument("--part", choices=("report", "tune"), default="report", help="for --pick")
    parser.add_argument("--commits", type=Path, default=Path(__file__).with_name("end_to_end_commits.txt"))
    parser.add_argument("--model", metavar="SPEC")
    parser.add_argument("--work", type=Path, help="check out under here, so that later runs reuse the index")
    arguments, flags = parser.parse_known_args()
    # The plugins that happen to be installed here are none of the projects', and would slow every run.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    if not arguments.out:
        for repo in arguments.repos:
            url = (git(repo, "remote", "get-url", "origin") or b"").decode().strip() or repo.name
            for fix in islice(picked(repo, arguments.part), arguments.pick):
                print(url, fix.commit, flush=True)
        return
    lines = arguments.out.read_text().splitlines() if arguments.out.exists() else []
    done = {(row["run"], row["commit"]): row for row in map(json.loads, lines)}
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        work = (arguments.work or Path(temporary)).resolve() / "fixvote-checkouts"
        for fix in listed(arguments.commits, arguments.repos):
            row = done.get((" ".join([arguments.model or "scripted", *flags]), fix.commit))
            if row is None:
                # One folder a project, so that its history is mined once.
                row = attempt(fix, work / fix.repo.name, arguments.model, flags)
                with arguments.out.open("a") as file:
                    print(json.dumps(row), file=file)
            show(row)
            rows.append(row)
    summarise(rows)


if __name__ == "__main__":
    main()
