"""The precision and recall of mining, from the labels in precedent_labels.json.

    python benchmarks/precedent_quality.py CLICK COMMONS_LANG            the figures
    python benchmarks/precedent_quality.py CLICK COMMONS_LANG --show precision --half tuning

Commits whose hash starts with 0-7 are for tuning the filter, and the rest for reporting, except those
listed as "used before", in tuning or in a sample that led to it. `--show` prints a sample to be labelled.
The sample for recall is drawn with git alone, whatever the messages say.
"""

import argparse
import difflib
import hashlib
import json
import math
import re
import subprocess
from pathlib import Path

from fixvote.precedents.store import update_index

LABELS = Path(__file__).with_name("precedent_labels.json")
SMALL = 10  # changed lines of code, in one or two source files
SOURCE = re.compile(r"(src/)?click/.*\.py|src/(main/)?java/.*\.java")
NOT_CODE = re.compile(r"\s*($|#|//|/?\*|import |from |@)")


def git(repo, *args):
    done = subprocess.run(["git", "-C", repo, *args], capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def shuffled(items, name, half):
    """A random order that stays the same when other items come or go."""
    kept = [item for item in items if (name(item)[0] in "01234567") == (half == "tuning")]
    return sorted(kept, key=lambda item: hashlib.sha256(name(item).encode()).digest())


def used_before():
    return {commit for labels in json.loads(LABELS.read_text()).values() for commit in labels["used before"]}


def triples(repo, half):
    spent = used_before()
    fresh = [past for past in update_index(repo).precedents() if past.commit[:12] not in spent]
    return shuffled(fresh, lambda past: past.id, half)


def show_triples(repo, half, size):
    for past in triples(repo, half)[:size]:
        lines = difflib.unified_diff(past.buggy.split("\n"), past.fixed.split("\n"), n=1, lineterm="")
        print(f"\n=== {past.id}\n{past.message[:200]!r}", *list(lines)[3:], sep="\n")


def show_small_commits(repo, half, size):
    spent, commits = used_before(), git(repo, "rev-list", "--no-merges", "HEAD").split()
    for commit in shuffled([commit for commit in commits if commit[:12] not in spent], str, half):
        rows = [row.split("\t") for row in git(repo, "diff-tree", "-r", "--numstat", commit).splitlines()[1:]]
        sources = [row for row in rows if SOURCE.fullmatch(row[2])]
        if not 1 <= len(sources) <= 2 or sum(int(row[0]) + int(row[1]) for row in sources) > 4 * SMALL:
            continue
        diff = git(repo, "show", "--format=", "-U0", "-w", commit, "--", *(row[2] for row in sources))
        code = [line for line in re.findall(r"(?m)^[-+](?![-+]{2}).*", diff) if not NOT_CODE.match(line[1:])]
        if 1 <= len(code) <= SMALL:
            message = git(repo, "log", "-1", "--format=%B", commit).partition("git-svn-id")[0].strip()
            print(
                f"\n=== {commit[:12]} {message[:200]!r}",
                *(line[0] + line[1:].strip() for line in code),
                sep="\n",
            )
            if not (size := size - 1):
                return


def share(hits, total):
    """With its 95% Wilson interval."""
    z, p = 1.96, hits / total
    middle, spread = p + z * z / (2 * total), z * math.sqrt(p * (1 - p) / total + z * z / (4 * total * total))
    low, high = ((middle + sign * spread) / (1 + z * z / total) for sign in (-1, 1))
    return f"{hits} of {total} = {p:.0%} (95% interval {low:.0%} to {high:.0%})"


def report(repos):
    precise, found = [], []
    for repo, (name, labels) in zip(repos, json.loads(LABELS.read_text()).items(), strict=True):
        index = update_index(repo)
        if index.head != labels["head"]:
            raise SystemExit(f"the labels are for {name} at {labels['head']}: check that out in {repo}")
        sample = triples(repo, "reporting")[: len(labels["triples"])]
        if unlabelled := [past.id for past in sample if past.id not in labels["triples"]]:
            raise SystemExit("the filter has changed, so these need labels:\n" + "\n".join(unlabelled))
        verdicts = [labels["triples"][past.id] for past in sample]
        mined = {past.commit[:12] for past in index.precedents()}
        fixes = [commit in mined for commit, is_fix in labels["small commits"].items() if is_fix]
        print(
            f"{name}: precision {share(sum(verdicts), len(verdicts))}, recall {share(sum(fixes), len(fixes))}"
        )
        precise += verdicts
        found += fixes
    print(f"both: precision {share(sum(precise), len(precise))}, recall {share(sum(found), len(found))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repos", type=Path, nargs="+")
    parser.add_argument("--show", choices=["precision", "recall"])
    parser.add_argument("--half", choices=["tuning", "reporting"], default="reporting")
    parser.add_argument("--size", type=int, default=30, help="for each repository")
    args = parser.parse_args()
    if not args.show:
        report(args.repos)
    for repo in args.repos if args.show else ():
        (show_triples if args.show == "precision" else show_small_commits)(repo, args.half, args.size)


if __name__ == "__main__":
    main()
