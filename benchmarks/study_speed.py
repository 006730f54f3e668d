"""Bugs an hour of the seven published methods, for several commands on the same bugs and weights.

    python benchmarks/study_speed.py BUGS POOL "fixvote eval" "PYTHONPATH=RELEASE/src python -m fixvote eval"

Each command is a line of shell, to which the study's arguments are added. The others are compared with the
last. The time includes loading the model, but a first run with one sample prepares it and the index.
"""

import argparse
import shlex
import subprocess
import tempfile
import time

# Release 1dc3d10 has no tuned sampler for the default model.
MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"


def seconds(command, args, *flags):
    with tempfile.TemporaryDirectory() as folder:
        study = [
            args.bugs,
            "--precedents",
            args.pool,
            "--model",
            args.model,
            "--out",
            f"{folder}/run",
            *flags,
        ]
        start = time.perf_counter()
        subprocess.run(f"{command} {shlex.join(study)}", shell=True, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bugs")
    parser.add_argument("pool")
    parser.add_argument("commands", nargs="+")
    parser.add_argument("--limit", type=int, default=6)
    parser.add_argument("--model", default=MODEL)
    args = parser.parse_args()
    rates = []
    for command in args.commands:
        seconds(command, args, "--method", "greedy-bm25", "--limit", "1", "--shots", "1")
        rates.append(
            3600 * args.limit / seconds(command, args, "--method", "paper", "--limit", str(args.limit))
        )
        print(f"{rates[-1]:6.1f} bugs an hour: {command}", flush=True)
    print("times the last:", ", ".join(f"{rate / rates[-1]:.2f}" for rate in rates[:-1]))


if __name__ == "__main__":
    main()
