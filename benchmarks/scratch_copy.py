"""What the scratch copy costs in a generated tree of 50,000 files, beside copying all of it."""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from fixvote.runners.harness import Harness


def generate(root: Path, files: int, sources: int) -> None:
    for number in range(files):
        top = "src" if number < sources else "node_modules"
        folder = root / top / f"package{number // 40}" / f"part{number % 40 // 10}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.js").write_text(f"exports.value = {number};\n" * 100)
    (root / ".gitignore").write_text("node_modules\n")
    for words in (["init", "-q"], ["add", "-A"]):
        subprocess.run(["git", *words], cwd=root, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--sources", type=int, default=5_000, help="how many are outside node_modules")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary, "project")
        generate(root, arguments.files, arguments.sources)
        started = time.perf_counter()
        shutil.copytree(root, Path(temporary, "whole"), ignore=shutil.ignore_patterns(".git"))
        whole, started = time.perf_counter() - started, time.perf_counter()
        with Harness(root, root, "false", deadline=time.monotonic() + 600) as harness:
            copy = time.perf_counter() - started
            harness.reproduce()
            started = time.perf_counter()
            for _ in range(10):
                harness.run(())
            each = (time.perf_counter() - started) / 10
    print(f"{arguments.files:,} files, {arguments.sources:,} outside node_modules")
    print(f"copying everything   {whole:6.2f} s")
    print(f"the scratch copy     {copy:6.2f} s  ({copy / whole:.2f} of that)")
    print(f"added to each run    {each:6.2f} s")


if __name__ == "__main__":
    main()
