"""Trials a second, warm against cold, and how often the two agree.

    python benchmarks/trials.py CLONES [--seconds 6] [--only NAME] [--split reporting]

CLONES is a folder with a clone of each Python project. The bug is the first commit of that project in
end_to_end_commits.txt that gives 100 candidates, and the command runs the test files that the commit changes.
The candidates are one-token mutants of the functions that the maintainer changed, in a seeded order.

Warm trials run for a fixed time, after a lead-in in which the servers start. Then cold trials run for as
long: first the maintainer's fix, then by turns one candidate of each warm outcome. So the cold sample holds
more passes and timeouts than a search does. The cold rate counts only the trials that failed.
"""

import argparse
import ast
import io
import itertools
import os
import random
import statistics
import tempfile
import time
import tokenize
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from fix_commits import COMMITS, listed, prepare
from projects import PYTEST

from fixvote.runners.harness import Harness
from fixvote.runners.sifting import Entry
from fixvote.source.patch import Change
from fixvote.support.progress import SILENT, NoteKeeper

OPERATORS = [["==", "!=", "<", "<=", ">", ">="], ["+", "-", "*"], ["and", "or"], ["True", "False", "None"]]
FEWEST_MUTANTS = 100
LEAD_IN = 6  # trials, and then as long again, for the other cores to start


def first_commits(clones, split):
    found = {}
    for fix in listed(COMMITS, list(clones.iterdir())):
        name = fix.repo.name
        is_wanted = name not in found and fix.project.tools is PYTEST and fix.project.split == split
        if is_wanted and len(all_mutants(fix, clones / name)) >= FEWEST_MUTANTS:
            found[name] = fix
    return found


def all_mutants(fix, folder):
    return [each for path in fix.code_paths for each in mutants(folder / path, *fix.versions(path))]


def changed_functions(before, after):
    def functions(text):
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]

    kept = {ast.dump(node) for node in functions(after)}
    return [node for node in functions(before) if ast.dump(node) not in kept]


def mutants(path, text, after):
    """Every replacement of one operator, number or local name in the bodies of the changed functions."""
    data = text.encode()
    lines, found = text.split("\n"), {}
    tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    for function in changed_functions(text, after):
        names = [
            node for statement in function.body for node in ast.walk(statement) if type(node) is ast.Name
        ]
        places = {(node.lineno, node.col_offset) for node in names}
        for token in tokens:
            (row, start), word = token.start, token.string
            if not function.body[0].lineno <= row <= function.end_lineno:
                continue
            others = next((group for group in OPERATORS if word in group), [])
            others = ["0", "1", "2"] if token.type == tokenize.NUMBER else others
            for other in sorted({node.id for node in names}) if token.start in places else others:
                line = lines[row - 1][:start] + other + lines[row - 1][token.end[1] :]
                if other != word:
                    found[row, line] = None
    edits = list(found)
    random.Random(0).shuffle(edits)
    for row, line in edits:
        yield (Change(path, data, "\n".join([*lines[: row - 1], line, *lines[row:]]).encode()),)


def warm_trials(harness, candidates, seconds):
    """Returns the verdicts, and trials a second. A short list of candidates is gone through again."""
    verdicts, started = [], time.monotonic()
    own, ahead = itertools.tee(candidates)
    with closing(harness.sift(Entry(changes, long_shot=True) for changes in ahead)) as results:
        for verdict, changes in zip(results, own, strict=False):
            verdicts.append((changes, verdict))
            if time.monotonic() - started > seconds:
                break
    return verdicts, len(verdicts) / (time.monotonic() - started)


def cold_trials(harness, verdicts, seconds):
    """Returns how many agree with their warm verdict, how many ran, and failed trials a second."""
    kinds = defaultdict(list)
    for changes, verdict in dict(verdicts).items():
        kinds[verdict.outcome, bool(verdict.mended), verdict.output[:40]].append((changes, verdict))
    agreed, count, times, started = 0, 0, [], time.monotonic()
    for changes, warm in filter(None, itertools.chain(*itertools.zip_longest(*kinds.values()))):
        before = time.monotonic()
        cold = harness.run(changes, long_shot=True)
        times += [time.monotonic() - before] if cold.outcome == "failed" else []
        count += 1
        if (cold.outcome == "passed") == (warm.outcome == "passed"):
            agreed += 1
        else:
            print(f"  warm {warm.outcome}, cold {cold.outcome}: {warm.output or cold.output}")
        if times and time.monotonic() - started > seconds:
            break
    return agreed, count, 1 / statistics.fmean(times)


def measure(fix, folder, seconds):
    command, progress = prepare(fix, folder), NoteKeeper(SILENT)
    after = {folder / path: fix.versions(path)[1] for path in fix.code_paths}
    right = tuple(Change(path, path.read_bytes(), text.encode()) for path, text in after.items())
    candidates = itertools.cycle(all_mutants(fix, folder))
    with Harness(folder, folder, command, deadline=time.monotonic() + 3600, progress=progress) as harness:
        harness.reproduce()
        _, rate = warm_trials(harness, itertools.islice(candidates, LEAD_IN), float("inf"))
        warm_trials(harness, candidates, LEAD_IN / rate)
        verdicts, warm_rate = warm_trials(harness, candidates, seconds)
        # Without `confirm`, a pass is the warm runner's own verdict.
        passes = [right, *[changes for changes, verdict in verdicts if verdict.outcome == "passed"][:1]]
        own = list(zip(passes, harness.sift(map(Entry, passes), confirm=False), strict=True))
        failures = [pair for pair in verdicts if pair[1].outcome != "passed"]
        agreed, count, cold_rate = cold_trials(harness, own + failures, seconds)
    for note in progress.notes:
        print(f"  {note}")
    return len(verdicts), warm_rate, cold_rate, agreed, count


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", type=Path)
    parser.add_argument("--seconds", type=float, default=6, help="for each project, warm and again cold")
    parser.add_argument("--only", help="one project's name")
    parser.add_argument("--split", choices=("tuning", "reporting"), default="tuning")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # it would slow only the cold trials
    print("| project | warm trials | warm a second | cold a second | times as fast | verdicts that agree |")
    print("| --- | --- | --- | --- | --- | --- |")
    ratios, agreement = [], []
    for name, fix in first_commits(options.clones.resolve(), options.split).items():
        if options.only in (None, name):
            with tempfile.TemporaryDirectory() as top:
                folder = Path(top).resolve() / name
                trials, warm, cold, agreed, count = measure(fix, folder, options.seconds)
            ratios.append(warm / cold)
            agreement.append((agreed, count))
            print(
                f"| {name} | {trials} | {warm:.1f} | {cold:.2f} | {warm / cold:.0f} | {agreed} of {count} |"
            )
    agreed, count = map(sum, zip(*agreement, strict=True))
    print(f"\nMedian: {statistics.median(ratios):.0f} times as fast. {agreed} of {count} verdicts agree.")


if __name__ == "__main__":
    main()
