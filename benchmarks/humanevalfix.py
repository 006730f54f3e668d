"""HumanEvalFix Python through `fixvote fix --test`.

Each bug becomes a git repository with no past fixes. Rows whose index is a multiple of 4 are for
reporting; the others are for tuning. Results are appended to a file, so a stopped run resumes.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

PYTHON = shlex.quote(sys.executable)


def program(row):
    return row["prompt"] + row["buggy_solution"]


def write_project(folder, row, test):
    (folder / "solution.py").write_text(program(row))
    (folder / "test_solution.py").write_text("from solution import *\n" + row[test])
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)


def passes_full_test(row, patch):
    """An independent verdict: git applies the patch, and Python runs the test."""
    if not patch:
        return False
    with tempfile.TemporaryDirectory() as name:
        write_project(Path(name), row, "test")
        subprocess.run(["git", "apply"], input=patch, text=True, cwd=name, check=True, capture_output=True)
        limited = f"ulimit -v 4000000; exec {PYTHON} test_solution.py"
        try:
            return (
                subprocess.run(limited, shell=True, cwd=name, capture_output=True, timeout=10).returncode == 0
            )
        except subprocess.TimeoutExpired:
            return False


def repair(row, test, flags):
    with tempfile.TemporaryDirectory() as name:
        write_project(Path(name), row, test)
        command = [
            sys.executable,
            "-m",
            "fixvote",
            "fix",
            "--json",
            "--test",
            f"{PYTHON} test_solution.py",
            *flags,
        ]
        result = json.loads(subprocess.run(command, cwd=name, capture_output=True).stdout)
    verified = result["status"] == "verified"
    return {
        "id": row["task_id"],
        "test": test,
        "model": result["model"],
        "reason": result["reason"],
        "verified": verified,
        "found_by": verified and result["found"]["by"],
        "passes_full_test": verified and passes_full_test(row, result["patch"]),
        "seconds": result["usage"]["seconds"],
    }


def report(results, test):
    rows = [row for row in results if row["test"] == test]
    verified = [row for row in rows if row["verified"]]
    sources = dict(Counter(row["found_by"] for row in verified).most_common())
    print(f"{test}: {len(rows)} bugs, {', '.join(sorted({str(row['model']) for row in rows}))}")
    print(
        f"  the test passes with the bug in place: {sum(row['reason'] == 'already_passing' for row in rows)}"
    )
    print(f"  verified: {len(verified)} {sources}")
    print(f"  verified, but failing the full test: {sum(not row['passes_full_test'] for row in verified)}")
    for label, group in (("all", rows), ("verified", verified)):
        if group:
            print(f"  median seconds, {label}: {statistics.median(row['seconds'] for row in group):.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags are passed to fixvote fix.")
    parser.add_argument("data", type=Path, help="humanevalpack's python.jsonl")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--test", choices=["test", "example_test"], default="test")
    parser.add_argument("--tuning", action="store_true", help="use the rows that are not reported on")
    parser.add_argument("--limit", type=int)
    args, flags = parser.parse_known_args()
    rows = [json.loads(line) for line in args.data.read_text().splitlines()]
    rows = [row for index, row in enumerate(rows) if (index % 4 != 0) == args.tuning][: args.limit]
    results = [json.loads(line) for line in args.out.read_text().splitlines()] if args.out.exists() else []
    for row in rows:
        if not any((done["id"], done["test"]) == (row["task_id"], args.test) for done in results):
            results.append(repair(row, args.test, flags))
            with args.out.open("a") as file:
                print(json.dumps(results[-1]), file=file)
            print(results[-1], file=sys.stderr)
    report(results, args.test)


if __name__ == "__main__":
    main()
