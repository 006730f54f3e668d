"""What containment costs: warm trials a second, and the seconds of a cold run, with the sandbox and without.

The two take turns. With no --project, three generated suites of 200 tests are measured, whose tests compute,
write files, or open connections.
"""

import argparse
import itertools
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from fixvote.runners.harness import Harness
from fixvote.runners.sifting import Entry
from fixvote.sandbox.policy import Access
from fixvote.source.patch import Change

BODIES = {
    "computes": "sum(range(1000))",
    "writes files": "(tmp_path / 'a').write_text('x'); (tmp_path / 'a').rename(tmp_path / 'b')",
    "connects": "with socket.create_server(('127.0.0.1', 0)) as s: "
    "socket.create_connection(s.getsockname()).close()",
}


def generate(root, body):
    fixture = ", tmp_path" * ("tmp_path" in body)
    (root / "shop.py").write_text("def total(price):\n    return price + 1\n")
    (root / "test_shop.py").write_text(
        "import socket, pytest, shop\n@pytest.mark.parametrize('n', range(200))\n"
        f"def test_total(n{fixture}):\n    {body}\n    assert n or shop.total(3) == 3\n"
    )


def measure(root, command, name, old, new, rounds):
    data, numbers = (root / name).read_bytes(), itertools.count(1)
    assert old.encode() in data

    def candidate():
        return [Change(root / name, data, data.replace(old.encode(), new.format(n=next(numbers)).encode()))]

    def warm_rate(harness, count):
        started = time.perf_counter()
        verdicts = list(harness.sift((Entry(candidate()) for _ in range(count)), confirm=False))
        assert all(verdict.outcome == "failed" for verdict in verdicts)
        return count / (time.perf_counter() - started)

    def cold_seconds(harness):
        started = time.perf_counter()
        assert harness.run(candidate()).outcome == "failed"
        return time.perf_counter() - started

    with ExitStack() as stack:
        deadline = time.monotonic() + 3600
        both = [
            stack.enter_context(Harness(root, root, command, access=Access(contained), deadline=deadline))
            for contained in (True, False)
        ]
        for harness in both:
            harness.reproduce()
        cold = [[cold_seconds(harness) for harness in both] for _ in range(rounds)]
        for harness in both:
            warm_rate(harness, 300)  # every lane starts
        warm = [[warm_rate(harness, 100) for harness in both] for _ in range(rounds)]
    median = statistics.median
    return (
        f"{median(a for a, _ in warm):.0f} | {median(a / b for a, b in warm):.2f} | "
        f"{median(a for a, _ in cold):.2f} s | {median(a - b for a, b in cold):+.3f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", type=Path, help="a project whose tests fail")
    parser.add_argument("--test", default=f"{sys.executable} -m pytest -q")
    parser.add_argument(
        "--edit", nargs=3, metavar=("FILE", "OLD", "NEW"), help="{n} in NEW numbers a candidate"
    )
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    print("| suite | warm trials a second | share of the rate with no sandbox | cold run | added to it |")
    print("| --- | --- | --- | --- | --- |")
    if root := options.project and options.project.resolve():
        print(f"| {root.name} | {measure(root, options.test, *options.edit, options.rounds)} |")
        return
    for name, body in BODIES.items():
        with tempfile.TemporaryDirectory() as folder:
            generate(root := Path(folder).resolve(), body)
            print(f"| {name} | {measure(root, options.test, 'shop.py', '+ 1', '+ {n}', options.rounds)} |")


if __name__ == "__main__":
    main()
