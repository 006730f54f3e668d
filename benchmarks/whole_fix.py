"""A whole `fixvote fix` in a clone: first with an empty cache, then with its history indexed.

The model must be downloaded already. Other flags are passed to fixvote.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time


def measure(repo, command, cache):
    start = time.perf_counter()
    models = os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface"))  # noqa: PTH111
    environment = os.environ | {"XDG_CACHE_HOME": cache, "HF_HOME": models}
    process = subprocess.Popen(command, cwd=repo, env=environment, stdout=subprocess.PIPE)
    result = json.loads(process.stdout.read())
    usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - start
    patch = (result["patch"] or "").encode()
    applies = subprocess.run(["git", "apply", "--check"], cwd=repo, input=patch).returncode == 0
    cited = sum(past["commit"] is not None for past in result["precedents"])
    print(result["patch"], file=sys.stderr)
    return (
        f"{seconds:.0f} s, {usage.ru_maxrss * 1024 / 10**6:.0f} MB, {result['samples']} samples of "
        f"{result['model']}, "
        f"{cited} commits cited, git apply {'takes' if applies else 'refuses'} the patch"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo")
    parser.add_argument("target")
    args, flags = parser.parse_known_args()
    fix = [sys.executable, "-m", "fixvote", "fix", args.target, "--json", *flags]
    with tempfile.TemporaryDirectory() as folder:
        for label in ("first run", "indexed"):
            print(f"{label}: {measure(args.repo, fix, folder)}")
