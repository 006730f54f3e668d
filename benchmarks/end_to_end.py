"""Real fix commits through fixvote, with no target, only the failing test files, and no later history.

python benchmarks/end_to_end.py CLONES --out FOLDER               search, with the default model
python benchmarks/end_to_end.py CLONES --out FOLDER --scripted    with a model that knows the answer (Python)
python benchmarks/end_to_end.py CLONES --out FOLDER --verify      judge each maintainer's own diff

CLONES holds a clone of each project. projects.py says what their tests need, and fix_commits.py how the
commits are picked. Other flags are passed to fixvote, which has 120 s unless they say otherwise.
FOLDER keeps a row and a log for each commit, so a stopped run goes on where it was.

A patch is sound if it passes every test of the project's whole suite that the maintainer's fix passes.
It is the maintainer's code if each file that either changes has the same tokens, comments and layout aside.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from end_to_end_summary import Row, show, summarise
from fix_commits import COMMITS, SMALL, FixCommit, listed, passes, prepare, set_code
from maintainer import Maintainer, serving
from projects import PYTEST, passed_in

from fixvote.source.tokens import code_tokens
from fixvote.support.git import git

SECONDS = 120
SUITE_SECONDS = 1200


def search(fix: FixCommit, folder: Path, log: Path, flags: Sequence[str], *, scripted: bool) -> Row:
    command = prepare(fix, folder)
    with serving(Maintainer(fix)) if scripted else nullcontext([]) as model:
        result, seconds = _fixvote(["fix", "-v", "--test", command, *model, *flags], folder, log)
    verified = result["status"] == "verified"
    passing = [each["patch"] for each in result["candidates"] if each["tests"] == "passed"]
    matches = verified and _matches(fix, folder, result["patch"])
    return {
        "verified": verified,
        "matches": matches,
        "sound": verified and _is_sound(fix, folder, result["patch"], command, matches=matches),
        "passing": len(passing),
        "outranked": verified and not matches and any(_matches(fix, folder, patch) for patch in passing),
        "rivals": (result["evidence"] or {}).get("rivals", 0),
        "suspected": _is_suspected(fix, result["targets"]),
        "found_by": result["found"] and result["found"]["by"],
        "passes": {each["name"]: each["seconds"] for each in result["passes"]},
        "seconds": seconds,
        "seconds_after": result["found"] and result["found"]["seconds_since_first"],
        "reason": result["reason"],
        "result": result | {"candidates": len(result["candidates"]), "precedents": len(result["precedents"])},
    }


def verify(fix: FixCommit, folder: Path, log: Path, flags: Sequence[str]) -> Row:
    command, diff = prepare(fix, folder), log.with_suffix(".diff")
    diff.write_text(fix.diff())
    result, seconds = _fixvote(["verify", str(diff), "--test", command, *flags], folder, log)
    verified = result["status"] == "verified"
    return {"verified": verified, "seconds": seconds, "reason": result["reason"], "result": result}


def _fixvote(arguments: Sequence[str], folder: Path, log: Path) -> tuple[Row, float]:
    argv, started = [sys.executable, "-P", "-m", "fixvote", *arguments, "--json"], time.monotonic()
    with log.open("w") as errors:
        done = subprocess.run(argv, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True)
    seconds = round(time.monotonic() - started, 1)
    # A crash is a miss, and must not end a run of hours.
    crash = {"status": "error", "reason": "crashed", "detail": f"see {log}", "evidence": None, "found": None}
    result = crash | dict.fromkeys(("candidates", "precedents", "targets", "passes"), ())
    result |= json.loads(done.stdout or "{}")
    if result["reason"] in ("model_failed", "interrupted"):  # no result of the product's, so it is not kept
        raise SystemExit(f"{log}: {result['detail']}")
    return result, seconds


def _apply(folder: Path, patch: str, *options: str) -> list[str]:
    """Returns the paths that the patch changes."""
    argv = ["git", "apply", "--numstat", "--apply", *options]
    done = subprocess.run(argv, input=patch.encode(), cwd=folder, check=True, capture_output=True)
    return [line.split("\t")[2] for line in done.stdout.decode().splitlines()]


def _matches(fix: FixCommit, folder: Path, patch: str) -> bool:
    def tokens(text: str) -> tuple[str, ...]:
        return code_tokens(text, fix.project.tools.language)

    paths = {*fix.code_paths, *_apply(folder, patch)}
    ours = {path: (folder / path).read_text(errors="replace") for path in paths if (folder / path).exists()}
    _apply(folder, patch, "--reverse")
    return all(tokens(ours.get(path, "")) == tokens(fix.versions(path)[1]) for path in paths)


def _is_sound(fix: FixCommit, folder: Path, patch: str, command: str, *, matches: bool) -> bool:
    """The claim is checked without fixvote. A test that seems lost gets a second run, in case it is flaky."""

    def passed() -> set[str]:
        with tempfile.TemporaryDirectory() as reports:
            passes(folder, fix.project.tools.suite(folder, Path(reports)), SUITE_SECONDS)
            return passed_in(Path(reports))

    _apply(folder, patch)
    if not (confirmed := passes(folder, command)) or matches:
        return confirmed
    ours = passed()
    _apply(folder, patch, "--reverse")
    set_code(fix, folder, fixed=True)
    if not (theirs := passed()):
        raise SystemExit(f"no test of the whole suite passes with {fix.commit}")
    if lost := theirs - ours:
        lost &= passed()  # without the tests whose names differ from run to run
        set_code(fix, folder, fixed=False)
        _apply(folder, patch)
        lost -= passed()
        _apply(folder, patch, "--reverse")
    set_code(fix, folder, fixed=False)
    for test in sorted(lost)[:3]:
        print(f"  the patch breaks {test}")
    return not lost


def _is_suspected(fix: FixCommit, targets: Sequence[Row]) -> bool:
    """Whether a suspect that the search took holds a place that the maintainer changed."""
    for target in (target for target in targets if target["path"] in fix.code_paths):
        diff = git(fix.repo, "show", "--format=", "--unified=0", fix.commit, "--", target["path"]) or b""
        starts = (line.split()[1][1:].split(b",")[0] for line in diff.splitlines() if line[:3] == b"@@ ")
        if any(target["start_line"] <= int(start) <= target["end_line"] for start in starts):
            return True
    return False


def _arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("clones", type=lambda text: Path(text).resolve(), metavar="CLONES")
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), required=True, metavar="FOLDER")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--scripted", action="store_true")
    mode.add_argument("--verify", action="store_true")
    parser.add_argument("--commits", type=Path, default=COMMITS)
    parser.add_argument("--split", choices=("tuning", "reporting"))
    parser.add_argument("--small", action="store_true", help="only the fixes of up to 5 changed lines")
    parser.add_argument("--only", type=lambda text: text.split(","), help="projects or hashes, with commas")
    parser.add_argument("--summary", action="store_true", help="run nothing, and sum up the rows so far")
    return parser.parse_known_args()


def _is_chosen(fix: FixCommit, arguments: argparse.Namespace) -> bool:
    return (
        arguments.split in (None, fix.project.split)
        and (not arguments.small or fix.changed_lines in SMALL)
        and (not arguments.scripted or fix.project.tools is PYTEST)
        and any(name == fix.repo.name or fix.commit.startswith(name) for name in arguments.only or [""])
    )


def main() -> None:
    arguments, flags = _arguments()
    flags = ["--max-time", str(SECONDS), *flags]
    # The plugins that happen to be installed here are none of the projects', and would slow every run.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    run = " ".join(["verify" if arguments.verify else "scripted" if arguments.scripted else "fix", *flags])
    arguments.out.mkdir(parents=True, exist_ok=True)
    (store := arguments.out / "rows.jsonl").touch()
    done = {row["commit"]: row for row in map(json.loads, store.read_text().splitlines())}
    if other := next((row["run"] for row in done.values() if row["run"] != run), None):
        raise SystemExit(f"{arguments.out} holds another run: {other}")
    rows = []
    for fix in listed(arguments.commits, list(arguments.clones.iterdir())):
        if not _is_chosen(fix, arguments) or (arguments.summary and fix.commit not in done):
            continue
        if not (row := done.get(fix.commit)):
            # One folder a project, so that its history is mined once, as a user's is.
            folder = arguments.out / "checkouts" / fix.repo.name
            log = arguments.out / f"{fix.repo.name}-{fix.commit[:8]}.log"
            shutil.rmtree(folder, ignore_errors=True)
            row = {"project": fix.repo.name, "commit": fix.commit, "run": run, "lines": fix.changed_lines}
            if arguments.verify:
                row |= verify(fix, folder, log, flags)
            else:
                row |= search(fix, folder, log, flags, scripted=arguments.scripted)
            with store.open("a") as file:
                print(json.dumps(row), file=file)
        show(row)
        rows.append(row)
    summarise(rows)


if __name__ == "__main__":
    main()
