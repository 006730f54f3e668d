"""A first index beside PyDriller, and the check of an index with nothing new.

    pip install pydriller
    python benchmarks/mining.py CLICK [OTHER_REPOSITORY]...

PyDriller only lists the changed methods of the commits whose message has the word "fix" or "bug".
Each side is a whole process, start-up included.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def list_with_pydriller(repo):
    from pydriller import Repository

    says_fix = re.compile(r"\b(fix(e[sd]|ing)?|bugs?)\b", re.IGNORECASE)
    commits = (commit for commit in Repository(repo).traverse_commits() if says_fix.search(commit.msg))
    print(sum(len(file.changed_methods) for commit in commits for file in commit.modified_files))


def timed(command, cache):
    """Seconds on the clock, seconds of CPU with all children, and the output."""
    before, start = os.times(), time.perf_counter()
    # Both sides may keep their bytecode, as after an ordinary install.
    settings = {"XDG_CACHE_HOME": cache, "PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, check=True)
    seconds, after = time.perf_counter() - start, os.times()
    return seconds, sum(after[2:4]) - sum(before[2:4]), done.stdout.decode().strip()


def compare(repo):
    index = [str(Path(sys.executable).with_name("fixvote")), "index", repo, "--json"]
    firsts = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            firsts.append(timed(index, cache))
            again = statistics.median(timed(index, cache)[0] for _ in range(3))
    seconds, cpu, summary = sorted(firsts)[1]
    with tempfile.TemporaryDirectory() as scratch:
        # PyDriller writes to the repository's settings.
        subprocess.run(["git", "clone", "--quiet", "--shared", "--no-checkout", repo, scratch], check=True)
        timed([sys.executable, "-c", "import pydriller"], scratch)  # compiles it
        their_seconds, their_cpu, methods = timed([sys.executable, __file__, "--pydriller", scratch], scratch)
    print(f"{repo}: {' '.join(summary.split())}")
    print(f"  first index  {seconds:6.2f} s ({cpu:.1f} s of CPU), median of 3")
    print(f"  PyDriller    {their_seconds:6.2f} s ({their_cpu:.1f} s of CPU), {methods} methods")
    print(f"  ratio        {their_seconds / seconds:6.1f}   ({their_cpu / cpu:.1f} in CPU)")
    print(f"  nothing new  {again:6.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repos", nargs="+")
    parser.add_argument("--pydriller", action="store_true", help="run only PyDriller's side")
    args = parser.parse_args()
    for repo in args.repos:
        (list_with_pydriller if args.pydriller else compare)(repo)


if __name__ == "__main__":
    main()
