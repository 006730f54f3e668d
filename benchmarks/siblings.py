"""How well sibling edits agree with what maintainers did, on a repository's own commits.

    python benchmarks/siblings.py REPOSITORY [--skip N] [--commits N] [--verbose]

In each commit, the first changed function of each source file is taken as the fix. A sibling that is offered
is right if the commit changed it to the same code. The siblings to be found are the other functions in which
the commit took out and put in the same tokens.
"""

import argparse
import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.proposals.siblings import sibling_edits
from fixvote.source.files import SourceFile, decode_source
from fixvote.source.functions import Function, functions_in
from fixvote.source.languages import language_of
from fixvote.source.roles import is_test_path
from fixvote.source.targets import Target
from fixvote.source.tokens import code_tokens
from fixvote.support.git import git

_FIX = r"fix|bug|LANG-[0-9]"
_NO_FIX = re.compile(r"javadoc|typo|comment|checkstyle|format|lint|typing|docs?\b|spell", re.IGNORECASE)


def versions(repo: Path, skip: int, count: int) -> Iterator[tuple[str, SourceFile, SourceFile]]:
    def text(*args: str) -> str:
        return (git(repo, *args) or b"").decode(errors="replace")

    log = text("log", "--no-merges", "-E", "-i", f"--grep={_FIX}", "--format=%h %s").splitlines()
    for line in [line for line in log if not _NO_FIX.search(line)][skip : skip + count]:
        commit = line.split()[0]
        paths = text("diff", "--name-only", "--diff-filter=M", f"{commit}~", commit).splitlines()
        paths = [path for path in paths if language_of(path) and not is_test_path(path)]
        for path in paths if len(paths) <= 3 else ():
            try:
                old, new = (
                    decode_source(git(repo, "show", f"{at}:{path}") or b"", path)
                    for at in (f"{commit}~", commit)
                )
            except BadInput:
                continue
            yield commit, old, new


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--verbose", action="store_true", help="name each sibling that is not right")
    args = parser.parse_args()
    counts, slowest = Counter[str](), (0.0, 0)
    for commit, old, new in versions(args.repository, args.skip, args.commits):
        after = {(f.name, f.parameters): f.code for f in functions_in(new)}
        changed: dict[Function, str] = {}
        edits: dict[Function, tuple[Counter[str], Counter[str]]] = {}
        for function in functions_in(old):
            if (code := after.get((function.name, function.parameters), function.code)) != function.code:
                a, b = (code_tokens(each, old.language) for each in (function.code, code))
                if a != b:
                    changed[function], edits[function] = (
                        code,
                        (Counter(a) - Counter(b), Counter(b) - Counter(a)),
                    )
        if not changed:
            continue
        # A function that holds a changed one changes with it.
        first, *others = [f for f in changed if not any(f.start < g.start < f.end for g in changed)]
        started = time.process_time()
        found = {s.target.function: s.code for s in sibling_edits(Target(old, first), changed[first], ())}
        slowest = max(slowest, (time.process_time() - started, old.text.count("\n")))
        counts.update({"fixes": 1, "fixes with an offer": bool(found), "offered": len(found)})
        verdicts = {f: "missed" for f in others if edits[f] == edits[first] and f not in found}
        for function, code in found.items():
            is_same = code_tokens(code, old.language) == code_tokens(changed.get(function, ""), old.language)
            verdicts[function] = (
                "right" if is_same else "changed otherwise" if function in changed else "left"
            )
        counts.update(verdicts.values())
        for function, verdict in verdicts.items() if args.verbose else ():
            if verdict != "right":
                print(f"{verdict}: {commit} {first.name} -> {function.name}:{function.start_line}")
    for name in ("fixes", "fixes with an offer", "offered", "right", "changed otherwise", "left", "missed"):
        print(f"{name:20} {counts[name]}")
    print(f"slowest search       {slowest[0]:.2f} s, in a file of {slowest[1]:,} lines")


if __name__ == "__main__":
    main()
