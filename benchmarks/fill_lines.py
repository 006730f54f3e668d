"""Given the line of a real one-line fix, how soon does the line proposer propose the maintainer's code?

Loading is not timed. Results are appended to a file, so a stopped run resumes.
"""

import argparse
import json
import math
import statistics
import time
from itertools import islice
from pathlib import Path

from one_line_fixes import OneLineFix, one_line_fixes

from fixvote.models.embedded import EmbeddedModel
from fixvote.proposals.known_names import KnownNames
from fixvote.proposals.line_proposer import LineProposer
from fixvote.proposals.prompt import build_prompt
from fixvote.search.passes.fill_lines import WAVE
from fixvote.source.keys import vote_key


def search(model: EmbeddedModel, fix: OneLineFix, seconds: float, clock) -> dict:
    bug, start = fix.bug, clock()
    wanted = vote_key(fix.fixed, "python", bug.code)
    names = KnownNames("python", fix.file, fix.start_line, bug.test)
    line = min(fix.line, bug.code.count("\n") + 1)
    proposer, made = LineProposer(model, bug, names, [line], lambda _: True, lambda _: None), 0
    while proposer.next_cost < math.inf:
        samples = list(proposer.propose(bug, range(WAVE)))
        if clock() - start > seconds:
            break
        for sample in samples:
            made += 1
            if vote_key(sample.code, "python", bug.code) == wanted:
                return {"rank": made, "seconds": round(clock() - start, 1), "nats": round(-sample.score, 1)}
    return {"rank": None, "proposals": made, "reach": round(proposer.next_cost, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="the results file, for one set of settings")
    parser.add_argument("--model", help="default: fixvote's")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--cpu-time", action="store_true", help="count processor time, for a busy machine")
    parser.add_argument("--limit", type=int, help="take this many, in the order of their commits' hashes")
    args = parser.parse_args()
    fixes = list(islice(one_line_fixes(args.repos), args.limit))
    model, clock = (
        EmbeddedModel(args.model, device="cpu"),
        time.process_time if args.cpu_time else time.perf_counter,
    )
    model.score(build_prompt(fixes[0].bug, ()).messages[:1], ["a"])
    saved = map(json.loads, args.out.read_text().splitlines()) if args.out.exists() else ()
    results = {result["id"]: result for result in saved}
    for fix in (fix for fix in fixes if fix.id not in results):
        results[fix.id] = {"id": fix.id} | search(model, fix, args.seconds, clock)
        with args.out.open("a") as file:
            print(json.dumps(results[fix.id]), file=file)
    own = [results[fix.id] for fix in fixes]
    print(f"{model.name}, {len(own)} fixes")
    found = [result for result in own if result["rank"]]
    print(f"found in {args.seconds:g} s: {len(found)} ({len(found) / len(own):.0%})")
    for top in (1, 10, 100):
        print(f"among the first {top}: {sum(result['rank'] <= top for result in found)}")
    print(
        f"median seconds of those found: {statistics.median([result['seconds'] for result in found] or [0])}"
    )


if __name__ == "__main__":
    main()
