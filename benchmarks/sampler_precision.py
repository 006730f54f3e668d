"""How far int8's next-token distributions are from float32's, on prompts and right replies."""

import argparse
import json
from pathlib import Path

import numpy as np

from fixvote.models.embedded import EmbeddedModel
from fixvote.models.embedded.tree import Tree
from fixvote.models.embedded.walks import log_softmax
from fixvote.proposals.prompt import build_prompt, fenced
from fixvote.source.bug import Bug


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="humanevalpack's python.jsonl")
    parser.add_argument("--model", help="default: fixvote's")
    parser.add_argument("--bugs", type=int, default=3)
    args = parser.parse_args()
    model = EmbeddedModel(args.model, device="cpu")
    checkpoint = model._checkpoint
    texts = []
    for row in map(json.loads, args.data.read_text().splitlines()[::4][: args.bugs]):
        prompt = build_prompt(Bug("python", row["prompt"] + row["buggy_solution"]), ())
        reply = fenced(row["prompt"] + row["canonical_solution"], "python")
        texts.append(checkpoint.prompt(prompt.messages) + checkpoint.encode(reply))

    def distributions(int8):
        network = model._path().network(int8=int8)
        return log_softmax(
            np.concatenate([Tree(network, text).prompt_logits(range(len(text))) for text in texts])
        )

    true, found = distributions(int8=False), distributions(int8=True)
    divergence = (np.exp(true) * (true - found)).sum(1).mean()
    same = (true.argmax(1) == found.argmax(1)).mean()
    print(f"{model.name}, {len(true):,} tokens")
    print(f"mean KL divergence {divergence:.4f} nats, same likeliest token {same:.1%}")


if __name__ == "__main__":
    main()
