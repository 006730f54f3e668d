"""Fit the weights that put replays and the embedded model's votes in one order, where there are no tests.

    python benchmarks/vote_weights.py POOL... --out FILE

Rows are taken out of the first pool as bugs. Their replays, the model's likelihood of each, and its votes are
appended to FILE, so a stopped run resumes. The ranking is then repeated on them with each weight in turn.
"""

import argparse
import json
import math
import random
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from fixvote.precedents.datasets import read_dataset
from fixvote.precedents.search import Pool
from fixvote.proposals import ranking
from fixvote.proposals.prompt import Prompt
from fixvote.proposals.replay import Replayer
from fixvote.search import resources
from fixvote.search.budget import Budget
from fixvote.settings import Settings
from fixvote.source.bug import Bug
from fixvote.study.corpus import Corpus, Guard, is_right
from fixvote.study.spacing import as_people_write
from fixvote.support.progress import SILENT
from fixvote.voting.method import FIXVOTE
from fixvote.voting.sample import Sample
from fixvote.voting.tally import Tally

HELD_OUT, VOTES = 600, 16
MODEL_WEIGHTS = (0, 0.03, 0.06, 0.09, 0.12, 0.18, 0.25, 0.5)
TRUSTS = (0, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 100)


def bug_of(row):
    return Bug(row.language, as_people_write(row.buggy, row.language))


def record(row, replayer, proposer, *, with_votes):
    bug = bug_of(row)
    replays = replayer.propose(bug, proposer.prompter.keep)
    votes = list(proposer.propose(bug, range(VOTES))) if with_votes else None
    best, logs, score = ranking.contenders(replays), {}, proposer.model.score

    def keep_logs(messages, texts, draft):
        logs.update(zip(texts, score(messages, texts, draft), strict=True))
        return [logs[text] for text in texts]

    # Where no contender is right, their order makes no difference.
    if len(best) > 1 and any(is_right(sample.code, row) for sample in best):
        with patch.object(proposer.model, "score", keep_logs):
            proposer.rescored(bug, replays, has_sampled=with_votes)
    return {
        "id": row.id,
        "replays": [(sample.code, sample.score) for sample in replays],
        "logs": logs,
        "votes": votes and [sample.code for sample in votes if not sample.rejection],
    }


def rescored(row, stored):
    replays = [
        Sample(n, code, origin="replay", score=score) for n, (code, score) in enumerate(stored["replays"])
    ]
    scorer = SimpleNamespace(score=lambda _, texts, draft: [stored["logs"].get(text, 0) for text in texts])
    return ranking.rescore(scorer, Prompt((), ()), bug_of(row), replays)


def is_fixed(row, stored):
    bug, replays = bug_of(row), rescored(row, stored)
    tally = Tally(bug, FIXVOTE)
    for sample in (*(Sample(*vote) for vote in enumerate(stored["votes"])), *ranking.contenders(replays)):
        tally.add(sample)
    ordered = ranking.rank(bug, tally.candidates(), replays, served=False)
    return bool(ordered) and is_right(ordered[0].code, row)


def report(pairs):
    judged = [(row, stored) for row, stored in pairs if stored["logs"]]
    print(f"{len(pairs)} rows; for {len(judged)}, the right fix is one of several contenders")
    for weight in MODEL_WEIGHTS:
        with patch.object(ranking, "_MODEL_WEIGHT", weight):
            orders = [[(is_right(s.code, row), s.score) for s in rescored(row, own)] for row, own in judged]
        loss = -sum(math.log(sum(score for right, score in order if right)) for order in orders) / len(orders)
        first = sum(order[0][0] for order in orders)
        print(f"  likelihood's weight {weight:<5} first: {first:3}  loss: {loss:.3f}")
    voted = [(row, stored) for row, stored in pairs if stored["votes"] is not None]
    written = sum(any(is_right(code, row) for code in stored["votes"]) for row, stored in voted)
    print(f"{len(voted)} rows with votes; for {written}, one of {VOTES} is the right fix")
    for trust in TRUSTS:
        with patch.object(ranking, "_EMBEDDED_TRUST", trust):
            print(f"  votes' weight {trust:<5} first: {sum(is_fixed(*pair) for pair in voted):3}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pools", nargs="+", type=Path, help="dataset files of precedents")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--voting", type=int, default=150, help=f"how many of the {HELD_OUT} rows get votes")
    args = parser.parse_args()

    first, *others = map(read_dataset, args.pools)
    random.Random(0).shuffle(first)
    rows, precedents = first[:HELD_OUT], [*first[HELD_OUT:], *(past for pool in others for past in pool)]
    pool, settings = Pool(precedents), Settings()
    replayer, guard = Replayer(pool), Guard(Corpus("eval", "", rows, precedents))
    model, budget = resources.open_model(settings, SILENT), Budget(math.inf, None, None, None)
    saved = map(json.loads, args.out.read_text().splitlines()) if args.out.exists() else ()
    stored = {own["id"]: own for own in saved}
    for number, row in enumerate(rows):
        with_votes = number < args.voting
        if row.id not in stored or (with_votes and stored[row.id]["votes"] is None):
            prompter = resources.prompter_for(
                model, settings, FIXVOTE, lambda: pool, SILENT, guard.keep_for(row)
            )
            prompter = replace(prompter, spaced=as_people_write)
            proposer = resources.proposer_for(model, settings, prompter, budget, SILENT)
            stored[row.id] = record(row, replayer, proposer, with_votes=with_votes)
            with args.out.open("a") as file:
                print(json.dumps(stored[row.id]), file=file)
    report([(row, stored[row.id]) for row in rows])


if __name__ == "__main__":
    main()
