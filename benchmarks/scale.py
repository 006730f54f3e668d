"""How mining grows with the history, and how long a query takes in a large pool. All data is generated.

python benchmarks/scale.py history [--commits 10000 100000]
python benchmarks/scale.py pool [--precedents 500000]
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

import psutil

from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Pool

FILES, FUNCTIONS = 200, 12
# One commit in five is a fix, which is more than in most projects.
MESSAGES = ("Fix the limit in {}", "Add a case to {}", "Update {}", "Tidy {}", "Document {}")
STATEMENTS = (
    "{} = {}.{}({}, {})",
    "if {} is None or {} < len({}):\n        return {}",
    "for {} in {}.{}():\n        {} += {}[0]",
    "{}[{}] = {} * 2 - {}",
    "if not {}.{}:\n        raise ValueError('{} {}')",
)


def module(limits):
    return "\n\n".join(
        f"def step_{n}(items, scale):\n    total = 0\n    for item in items:\n"
        f"        if item.size < {limit}:\n"
        f"            total += item.size * scale\n    return total\n"
        for n, limit in enumerate(limits)
    )


def generate_history(repo, commits):
    rng, limits = random.Random(0), [[0] * FUNCTIONS for _ in range(FILES)]
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", repo], check=True)
    with subprocess.Popen(["git", "-C", repo, "fast-import", "--quiet"], stdin=subprocess.PIPE) as git:
        for number in range(commits):
            file = rng.randrange(FILES)
            limits[file][rng.randrange(FUNCTIONS)] = number
            message = rng.choice(MESSAGES).format(f"module {file}")
            text = f"commit refs/heads/main\ncommitter Test <test@example.invalid> {10**9 + number} +0000\n"
            text += f"data {len(message)}\n{message}\n"
            for changed in [file] if number else range(FILES):
                code = module(limits[changed])
                text += f"M 100644 inline part{changed % 10}/module{changed}.py\ndata {len(code)}\n{code}\n"
            git.stdin.write(text.encode())


def measured(command, cache):
    """Seconds, and the peak of the resident memory of the process and all its children in MB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=os.environ | {"XDG_CACHE_HOME": cache}, stdout=subprocess.DEVNULL)
    while True:
        try:
            if process.wait(0.1):
                raise SystemExit("indexing failed")
            return time.perf_counter() - start, peak / 1e6
        except psutil.TimeoutExpired:
            pass
        try:
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
        except psutil.Error:
            continue


def history(sizes):
    for commits in sizes:
        with tempfile.TemporaryDirectory() as repo, tempfile.TemporaryDirectory() as cache:
            generate_history(repo, commits)
            index = [str(Path(sys.executable).with_name("fixvote")), "index", repo, "--json"]
            seconds, memory = measured(index, cache)
            start = time.perf_counter()
            again = subprocess.run(
                index, env=os.environ | {"XDG_CACHE_HOME": cache}, capture_output=True, check=True
            )
            check = time.perf_counter() - start
        print(
            f"{commits:,} commits: {seconds:.1f} s ({1000 * seconds / commits:.2f} ms a commit), "
            f"{memory:.0f} MB; nothing new: {check:.2f} s\n  {' '.join(again.stdout.decode().split())}"
        )


def generate_functions(count, seed):
    """Python functions of about 75 tokens, whose 200,000 names follow Zipf's law."""
    rng, names = random.Random(seed), [f"name{rank}" for rank in range(200_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(names) + 1)))
    for _ in range(count):
        body = "\n    ".join(["def {}({}, {}):", *rng.choices(STATEMENTS, k=rng.randint(2, 7))])
        yield body.format(*rng.choices(rng.choices(names, cum_weights=weights, k=12), k=body.count("{}")))


def pool(size):
    precedents = [
        Precedent(str(n), "python", code, code) for n, code in enumerate(generate_functions(size, 0))
    ]
    queries = list(generate_functions(100, 1))
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        for label in ("building the search index", "loading it from the cache"):
            start, loaded = time.perf_counter(), Pool(precedents)
            loaded.nearest(queries[0], "python", 8)
            print(f"{size:,} precedents, {label}: {time.perf_counter() - start:.1f} s")
    times = []
    for query in queries:
        start = time.perf_counter()
        loaded.nearest(query, "python", 8)
        times.append(1000 * (time.perf_counter() - start))
    print(f"a query: median {statistics.median(times):.0f} ms, slowest of {len(times)} {max(times):.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["history", "pool"])
    parser.add_argument("--commits", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--precedents", type=int, default=500_000)
    args = parser.parse_args()
    if args.what == "history":
        history(args.commits)
    else:
        pool(args.precedents)


if __name__ == "__main__":
    main()
