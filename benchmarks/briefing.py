"""What the first prompt holds of a real fix, and the tokens of a run whose first answer is right.

python benchmarks/briefing.py CLONE... --out briefing.jsonl
python benchmarks/briefing.py CLONE... --out briefing.jsonl --source OLD/src    another version of fixvote

It runs the commits of end_to_end.py against a scripted service that gives the maintainer's whole fix to every
prompt. Other flags are passed to `fixvote fix`; with --dry-run only the first prompt is measured.
"""

import argparse
import ast
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fix_commits import FixCommit, listed, prepare
from maintainer import Maintainer, definitions, serving

from fixvote.proposals.prompt import estimate_tokens
from fixvote.source.roles import is_test_path
from fixvote.source.tokens import docstrings, lex, without_tokens

Row = dict[str, Any]


def missing_from(prompt: str, maintainer: Maintainer, folder: Path) -> list[str]:
    """A changed definition must be there whole, docstrings aside. A newly used one may be an outline."""
    lines = {line.strip() for line in prompt.split("\n")}
    missing = []
    for before in maintainer.changed:
        code = without_tokens(before.code, docstrings(before.code, lex(before.code, "python"), "python"))
        if not lines >= {line.strip() for line in code.split("\n") if line.strip()}:
            missing.append(before.name)
    existing = set()
    for path in folder.rglob("*.py"):
        if not is_test_path(path.relative_to(folder)) and not re.match(
            "docs|examples", path.parts[len(folder.parts)]
        ):
            existing |= {d.name for d in definitions(path.read_text(), "") if d.kind != "import"}
    used = {
        name
        for before, after in maintainer.changed.items()
        for name in _used(after.code) - _used(before.code)
    }
    used |= {name for new in maintainer.added if new.kind != "import" for name in _used(new.code)}
    for name in sorted(used & existing - {new.name for new in maintainer.added if new.kind != "import"}):
        if not re.search(rf"(?m)^\s*(?:(?:async )?def |class |self\.)?{name}\b ?[(:=]", prompt):
            missing.append(f"{name} (used)")
    return missing


def _used(code: str) -> set[str]:
    """The names that code reads and does not bind, and the attributes that it takes from its own object."""
    nodes = list(ast.walk(ast.parse(code)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {n.id for n in names if isinstance(n.ctx, ast.Store)} | {
        n.arg for n in nodes if isinstance(n, ast.arg)
    }
    own = {n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) in ("self", "cls")}
    return {name.id for name in names} - bound | own


def measure(fix: FixCommit, folder: Path, source: Path | None, flags: Sequence[str]) -> Row:
    shutil.rmtree(folder, ignore_errors=True)
    command, maintainer = prepare(fix, folder), Maintainer(fix, whole=source is None)
    env = (
        os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | ({"PYTHONPATH": str(source)} if source else {})
    )
    with serving(maintainer) as model:
        argv = [sys.executable, "-P", "-m", "fixvote", "fix", "--json", "--test", command, *model, *flags]
        done = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True)
    if not done.stdout:
        raise SystemExit(f"fixvote printed no result for {fix.commit}:\n{done.stderr}")
    result = json.loads(done.stdout)
    prompts = ["\n".join(turn["content"] for turn in prompt) for prompt in result.get("prompts", ())]
    first = next(iter([*prompts, *(prompt for prompt, _, _ in maintainer.requests)]), "")
    sizes = [
        (estimate_tokens(prompt), estimate_tokens(answer), n) for prompt, answer, n in maintainer.requests
    ]
    return {
        "project": fix.repo.name,
        "commit": fix.commit,
        "status": result["status"],
        "first_prompt": estimate_tokens(first),
        "missing": missing_from(first, maintainer, folder),
        "samples": sum(n for _, _, n in sizes),
        # Some services bill a prompt once for all the samples of a request, and others once for each.
        "tokens": sum(prompt + n * answer for prompt, answer, n in sizes),
        "tokens_billed_singly": sum(n * (prompt + answer) for prompt, answer, n in sizes),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("repos", nargs="+", type=lambda text: Path(text).resolve(), metavar="CLONE")
    parser.add_argument("--out", type=Path, required=True, help="a stopped run resumes from it")
    parser.add_argument("--commits", type=Path, default=Path(__file__).with_name("end_to_end_commits.txt"))
    parser.add_argument("--source", type=lambda text: Path(text).resolve())
    parser.add_argument("--work", type=Path, help="check out under here, so that later runs reuse the index")
    arguments, flags = parser.parse_known_args()
    lines = arguments.out.read_text().splitlines() if arguments.out.exists() else []
    rows = {row["commit"]: row for row in map(json.loads, lines)}
    with tempfile.TemporaryDirectory() as temporary:
        work = (arguments.work or Path(temporary)).resolve() / "fixvote-checkouts"
        for fix in listed(arguments.commits, arguments.repos):
            if fix.commit not in rows:
                rows[fix.commit] = measure(fix, work / fix.repo.name, arguments.source, flags)
                with arguments.out.open("a") as file:
                    print(json.dumps(rows[fix.commit]), file=file)
            print(*rows[fix.commit].values(), flush=True)
    done = list(rows.values())
    print(f"{len(done)} commits; {sum(row['status'] == 'verified' for row in done)} verified")
    print(f"the first prompt holds every definition in {sum(not row['missing'] for row in done)}")
    for key in ("first_prompt", "samples", "tokens", "tokens_billed_singly"):
        values = [row[key] for row in done]
        print(f"{key}: mean {statistics.mean(values):,.1f}, median {statistics.median(values):,.1f}")


if __name__ == "__main__":
    main()
