"""How much earlier the maintainer's code comes once the embedded model has weighed the templates.

    python benchmarks/weighing.py CLONE...

The bugs are those of templates.py whose function is short, and whose fix is among its first 60 templates.
"""

import argparse
import math
import statistics
import time
from collections import Counter
from pathlib import Path

from templates import history_rows, reachable

from fixvote.models.embedded import EmbeddedModel
from fixvote.proposals.likelihood import Weigher
from fixvote.proposals.templates import History, TemplateProposer

WEIGHED = 60
MOST_CHARACTERS = 2500


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--limit", type=int, default=70, help="how many of each project's newest bugs")
    args = parser.parse_args()
    weigher, ranks, seconds = Weigher(EmbeddedModel(), lambda: True), {"alone": [], "weighed": []}, []
    rows = (row for clone in args.clones for row in history_rows(clone.resolve(), args.limit))
    for row, _, _ in reachable((row for row in rows if len(row.bug.code) < MOST_CHARACTERS), Counter()):
        proposer = TemplateProposer("f", (), row.file_text, row.project_text, History(row.earlier))
        samples = proposer.propose(row.bug, range(WEIGHED))
        if right := next((sample for sample in samples if row.is_right(sample.code)), None):
            started = time.monotonic()
            gains = weigher.gains(row.bug, [sample.code for sample in samples], math.inf)
            if not weigher.is_ready:
                raise SystemExit("the model failed")
            seconds.append((time.monotonic() - started) / len(samples))
            weighed = sorted(samples, key=lambda sample: -sample.score - gains[sample.index])
            ranks["alone"].append(right.index + 1)
            ranks["weighed"].append(weighed.index(right) + 1)
    print(f"{len(seconds)} bugs; {1000 * statistics.median(seconds):.0f} ms to weigh a candidate")
    for name, own in ranks.items():
        tops = ", ".join(f"first {top}: {sum(rank <= top for rank in own)}" for top in (1, 3, 10))
        print(f"{name:8} {tops}; geometric mean of the ranks {statistics.geometric_mean(own):.1f}")


if __name__ == "__main__":
    main()
