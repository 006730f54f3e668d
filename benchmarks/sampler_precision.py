"""How far each precision's next-token distributions are from float32's, on prompts and right replies."""

import argparse
import json
from pathlib import Path

import numpy as np

from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.hub import FALLBACK, find_model
from fixvote.models.embedded.network import Network, usable_precision
from fixvote.models.embedded.tree import Tree
from fixvote.models.embedded.walks import log_softmax
from fixvote.proposals.prompt import build_prompt, fenced
from fixvote.source.bug import Bug
from fixvote.support.progress import SILENT


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="humanevalpack's python.jsonl")
    parser.add_argument("--model", default=FALLBACK)
    parser.add_argument("--bugs", type=int, default=3)
    args = parser.parse_args()
    checkpoint = Checkpoint(find_model(args.model, offline=False, progress=SILENT)[1])
    texts = []
    for row in map(json.loads, args.data.read_text().splitlines()[::4][: args.bugs]):
        prompt = build_prompt(Bug("python", row["prompt"] + row["buggy_solution"]), ())
        reply = fenced(row["prompt"] + row["canonical_solution"], "python")
        texts.append(checkpoint.prompt(prompt.messages) + checkpoint.encode(reply))

    def distributions(precision):
        network = Network(checkpoint, precision)
        return log_softmax(
            np.concatenate([Tree(network, text).prompt_logits(range(len(text))) for text in texts])
        )

    true = distributions("float32")
    print(f"{args.model}, {len(true):,} tokens")
    for precision in dict.fromkeys(map(usable_precision, ("packed", "int8"))):
        found = distributions(precision)
        divergence = (np.exp(true) * (true - found)).sum(1).mean()
        same = (true.argmax(1) == found.argmax(1)).mean()
        print(f"{precision}: mean KL divergence {divergence:.4f} nats, same likeliest token {same:.1%}")


if __name__ == "__main__":
    main()
