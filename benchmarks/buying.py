"""What the rule for buying samples keeps and saves, on recorded samples with their verdicts.

python benchmarks/buying.py bugsinpy-gpt35.jsonl.xz

The bugs are sorted by name. Those at even places are for tuning, and the others for reporting.
"""

import argparse
import json
import lzma
from collections.abc import Iterator, Sequence
from pathlib import Path

from fixvote.source.keys import vote_key
from fixvote.voting.stopping import next_purchase

Draw = tuple[str, bool]  # a sample's key, which is empty if it is no candidate, and whether it passed


def prompts(path: Path) -> Iterator[tuple[str, list[Draw]]]:
    with lzma.open(path, "rt") as file:
        for row in map(json.loads, file):
            language, buggy = row["language"], row["buggy"]
            keys = {s["code"]: vote_key(s["code"], language, buggy) for s in row["samples"] if s["code"]}
            unchanged = vote_key(buggy, language, buggy)
            keys = {code: key for code, key in keys.items() if key != unchanged}
            yield row["group"], [(keys.get(s["code"], ""), s["passed"]) for s in row["samples"]]


def buy(draws: Sequence[Draw]) -> tuple[bool, int, int]:
    """Whether a passing sample was bought, and how many samples and waves that took."""
    waves: list[tuple[int, int]] = []
    seen, bought = {""}, 0
    while size := min(len(draws) - bought, next_purchase(waves)):
        wave, bought = draws[bought : bought + size], bought + size
        new = {key for key, _ in wave} - seen
        seen |= new
        waves.append((size, len(new)))
        if any(passed for _, passed in wave):
            return True, bought, len(waves)
    return False, bought, len(waves)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recorded", type=Path)
    rows = list(prompts(parser.parse_args().recorded))
    bugs = sorted({bug for bug, _ in rows})
    for part, chosen in (("tune", bugs[::2]), ("report", bugs[1::2])):
        own = [draws for bug, draws in rows if bug in chosen]
        results = list(map(buy, own))
        possible = sum(any(passed for _, passed in draws) for draws in own)
        kept = [bought for passed, bought, _ in results if passed]
        bought, waves = (sum(result[column] for result in results) for column in (1, 2))
        print(
            f"{part}: {len(chosen)} bugs, {len(own)} prompts; kept {len(kept)} of {possible} "
            f"({len(kept) / possible:.1%}); {bought / len(own):.1f} samples a prompt in "
            f"{waves / len(own):.1f} waves, {1 - bought / sum(map(len, own)):.1%} saved; "
            f"{sum(kept) / len(kept):.1f} samples where one passed"
        )


if __name__ == "__main__":
    main()
