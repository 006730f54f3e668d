"""How often the templates propose the maintainer's code, and how early. No test is run.

    python benchmarks/templates.py CLONE... [--humaneval FOLDER]           report
    python benchmarks/templates.py CLONE... --humaneval FOLDER --tuning --fit   fit weights.json

A bug is a mined fix of one function that changes at most five lines. The templates see the project as it was
before that commit, its earlier fixes, and the lines that the commit added to its tests.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import optimize, sparse

from fixvote.precedents.search import Pool
from fixvote.proposals.templates import History, ranking, template_fixes
from fixvote.proposals.templates.corpus import tokens_of
from fixvote.proposals.templates.neighbours import nearest_first, within_limit
from fixvote.proposals.templates.scene import Scene
from fixvote.source.bug import Bug
from fixvote.source.functions import find_functions
from fixvote.source.keys import plain_tokens
from fixvote.source.matching import diff
from fixvote.source.roles import is_test_path
from fixvote.source.tokens import parses
from fixvote.support.git import git

MOST_LINES = 5
TOPS = (10, 100, 1000)
HUMANEVAL = {"python": "python", "js": "javascript", "java": "java", "go": "go", "rust": "rust", "cpp": "cpp"}
WRONG_EDITS_KEPT = 500  # of each bug, for fitting
PENALTY = 0.5  # on the square of each weight


@dataclass
class Row:
    source: str
    bug: Bug
    fixed: str
    file_text: str
    project_text: str = ""
    earlier: list = field(default_factory=list)
    weight: float = 1.0

    @cached_property
    def lines(self):
        return changed_lines(self.bug.code, self.fixed)[0]

    @cached_property
    def answer(self):
        return plain_tokens(self.fixed, self.bug.language), letters(self.fixed, self.bug.language)

    def is_right(self, code):
        """The same tokens, apart from comments, docstrings, quotes and spare brackets."""
        tokens, quick = self.answer
        return letters(code, self.bug.language) == quick and plain_tokens(code, self.bug.language) == tokens


def letters(code, language):
    """A quick first comparison. It leaves out all that `plain_tokens` may spell in another way."""
    return [token for token in tokens_of(code, language) if token[-1] not in "\"'(),;"]


def changed_lines(before, after):
    """The lines of `before` at which it changes, and the size of the change."""
    lines, size = [], 0
    for gone, come in diff(before.split("\n"), after.split("\n")):
        lines += [row + 1 for row in gone] or (gone.start + 1, gone.start)
        size += max(len(gone), len(come))
    return lines, size


@lru_cache(maxsize=512)
def show(repo, *args):
    return (git(repo, *args) or b"").decode(errors="replace")


def history_rows(repo, limit):
    pool = Pool.open(repo)
    for language in ("python", "typescript", "javascript", "java", "rust"):
        fixes = pool.precedents(language)
        functions = Counter(past.commit for past in fixes)
        small = (
            (place, past)
            for place, past in enumerate(fixes)
            if functions[past.commit] == 1 and changed_lines(past.buggy, past.fixed)[1] <= MOST_LINES
        )
        for place, past in islice(small, limit):
            path, parent = past.id.partition(":")[2].partition("::")[0], f"{past.commit}^"
            entries = (line.split(None, 4) for line in show(repo, "ls-tree", "-rl", parent).splitlines())
            blobs = {name: (blob, int(size)) for _, kind, blob, size, name in entries if kind == "blob"}
            near = within_limit({name: blobs[name][1] for name in nearest_first(path, list(blobs))})
            tests = list(
                filter(is_test_path, show(repo, "diff", "--name-only", parent, past.commit).split("\n"))
            )
            diff = show(repo, "diff", "-U0", parent, past.commit, "--", *tests) if tests else ""
            test = "\n".join(line[1:] for line in diff.split("\n") if line[:1] == "+" and line[:3] != "+++")
            yield Row(
                repo.name,
                Bug(language, past.buggy, test=test),
                past.fixed,
                show(repo, "show", blobs[path][0]) if path in blobs else "",
                show(repo, "show", *(blobs[name][0] for name in near)) if near else "",
                [other for other in fixes[place + 1 :] if other.buggy != past.buggy],
            )


def humaneval_rows(folder, tuning):
    """Rows whose index is a multiple of 4 are for reporting. The six languages hold much the same bugs."""
    for name, language in HUMANEVAL.items():
        for index, line in enumerate((folder / f"{name}.jsonl").read_text().splitlines()):
            if (index % 4 != 0) == tuning:
                row = json.loads(line)
                buggy, fixed = (row["declaration"] + row[f"{key}_solution"] for key in ("buggy", "canonical"))
                pairs = zip(find_functions(buggy, language), find_functions(fixed, language), strict=False)
                changed = [(old.code, new.code) for old, new in pairs if old.code != new.code]
                old, new = changed[0] if changed else (buggy, fixed)
                bug, weight = Bug(language, old, test=row["test"]), 0.5 if name == "python" else 0.15
                yield Row(f"HumanEvalFix {language}", bug, new, buggy, weight=weight)


def right_edits(row, scene):
    """The edits near the changed lines that give the answer. Most bugs have none, and need no ranking."""
    near = {line + step for line in row.lines for step in (-1, 0, 1)}
    nodes = (
        node for node in scene.nodes if near & set(range(node.line, node.line + node.text.count("\n") + 1))
    )
    code, language = row.bug.code, row.bug.language
    growth = len(row.answer[1]) - len(letters(code, language))
    return {
        (edit.template, edit.start, edit.text): family
        for node in nodes
        for family, edits_of in ranking.FAMILIES.items()
        for edit in edits_of(node, scene)
        if abs(
            len(letters(edit.text, language)) - len(letters(code[edit.start : edit.end], language)) - growth
        )
        < 2
        and row.is_right(edit.applied_to(code))
    }


def reachable(rows, totals):
    for row in rows:
        totals[row.source] += 1
        scene = Scene(row.bug, row.file_text, row.project_text)
        if parses(row.fixed, row.bug.language) and (right := right_edits(row, scene)):
            yield row, scene, right


def report(rows):
    totals, ranks = Counter(), defaultdict(list)
    for row, _, right in reachable(rows, totals):
        history, found = History(row.earlier), []
        for lines in ((), row.lines):
            samples = islice(
                template_fixes(row.bug, "f", lines, row.file_text, row.project_text, history), TOPS[-1]
            )
            found.append(next((sample for sample in samples if row.is_right(sample.code)), None))
        family = found[1].template if found[1] else next(iter(right.values()))
        kind = "HumanEvalFix" if row.source.startswith("HumanEvalFix") else "real fixes"
        for group in (row.source, kind, f"{kind}: {family}"):
            ranks[group].append([sample.index if sample else TOPS[-1] for sample in found])
    for source, count in list(totals.items()):
        totals["HumanEvalFix" if source.startswith("HumanEvalFix") else "real fixes"] += count
    print(
        "| | bugs | proposed at all | function known: first 10 / 100 / 1000 | line known |\n"
        + "| --- " * 5
        + "|"
    )
    for group in [*totals, *sorted(set(ranks) - set(totals))]:
        tops = (" / ".join(str(sum(r[n] < top for r in ranks[group])) for top in TOPS) for n in (0, 1))
        print(f"| {group} | {totals.get(group, '')} | {len(ranks[group])} | {' | '.join(tops)} |")


def fit(rows):
    """A conditional logit: the right edits get the largest possible share of their function's odds."""
    sampler, columns, found = random.Random(0), {}, Counter()
    cells, offsets, is_right, starts, weights = [], [], [], [], []
    for row, scene, right in reachable(rows, Counter()):
        ranker, edits = ranking.Ranker(scene, History(row.earlier)), {True: [], False: []}
        for node in scene.nodes:
            for _, edit, features in ranker.edits_at(node):
                edits[(edit.template, edit.start, edit.text) in right].append((edit, features))
        found.update({template for template, _, _ in right})
        wrong = sampler.sample(edits[False], min(WRONG_EDITS_KEPT, len(edits[False])))
        starts.append(len(offsets))
        weights.append(row.weight)
        for edit, features in (*edits[True], *wrong):
            features |= ranker.token_features(edit)
            fitted = (
                (name, value) for name, value in features.items() if value and name not in ranking.UNFITTED
            )
            cells += [(len(offsets), columns.setdefault(name, len(columns)), value) for name, value in fitted]
            is_right.append(len(offsets) - starts[-1] < len(edits[True]))
            offsets.append(0.0 if is_right[-1] else np.log(len(edits[False]) / len(wrong)))
    at, column, values = zip(*cells, strict=True)
    matrix = sparse.csr_array((np.array(values, float), (at, column)), (len(offsets), len(columns)))
    bug_of = np.repeat(np.arange(len(starts)), np.diff([*starts, len(offsets)]))
    offsets, is_right, weights = np.array(offsets), np.array(is_right), np.array(weights)

    def loss(point):
        odds = np.exp(matrix @ point + offsets)
        every, right = np.add.reduceat(odds, starts), np.add.reduceat(odds * is_right, starts)
        slope = weights[bug_of] * odds * (1 / every[bug_of] - is_right / right[bug_of])
        return weights @ np.log(
            every / right
        ) + PENALTY * point @ point, matrix.T @ slope + 2 * PENALTY * point

    point = optimize.minimize(loss, np.zeros(len(columns)), jac=True, method="L-BFGS-B").x
    table = {name: round(float(point[n]), 2) for name, n in sorted(columns.items()) if abs(point[n]) >= 0.1}
    Path(ranking.__file__).with_name("weights.json").write_text(json.dumps(table, indent=0) + "\n")
    print(f"fitted {len(table)} weights to {len(starts)} bugs, found by", dict(found.most_common()))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", nargs="*", type=Path)
    parser.add_argument("--humaneval", type=Path, help="the folder of humanevalpack's files")
    parser.add_argument("--tuning", action="store_true", help="use the rows that are not reported on")
    parser.add_argument("--limit", type=int, default=150, help="how many of each project's newest bugs")
    parser.add_argument("--fit", action="store_true")
    args = parser.parse_args()

    def rows():
        for clone in args.clones:
            yield from history_rows(clone.resolve(), args.limit)
        if args.humaneval:
            yield from humaneval_rows(args.humaneval, args.tuning)

    (fit if args.fit else report)(rows())


if __name__ == "__main__":
    main()
