"""The search for a gap's text, against transformers and with the default model."""

import copy
import math
import shutil
from itertools import islice

import pytest
import torch

from fixvote.models.embedded import EmbeddedModel, filling
from fixvote.models.embedded.torch_network import TorchNetwork
from fixvote.models.protocol import Gap


def search(model, gap, steps):
    found = {}
    for fillings in islice(model.fill(gap), steps):
        for cost, text in fillings.found:
            found[text] = min(cost, found.get(text, math.inf))
    return found


def test_every_text_within_reach_is_found_with_its_own_cost(pairs, tmp_path):
    # A model that writes little but these letters and line ends, so that all their short texts are in reach.
    (model, reference), letters = pairs("qwen2"), "abc"
    checkpoint, reference = model.checkpoint, copy.deepcopy(reference)
    reference.model.embed_tokens.weight[:, 0] = 100
    reference.lm_head.weight[checkpoint.encode(letters + "\n"), 0] = 3
    reference.save_pretrained(shutil.copytree(model.find(), tmp_path / "model"))
    model = EmbeddedModel(str(tmp_path / "model"), device="cpu", int8=False)
    gap = Gap(
        "x = 1\n", "", "y = 2\n", lambda text: 0 if len(text) <= 2 and set(text) <= set(letters) else math.inf
    )
    found, prompt = search(model, gap, 100), filling.GapSearch(checkpoint, gap).prompt
    texts = [f"{first}{second}\n" for first in letters for second in ("", *letters)]
    assert set(found) == {"\n", *texts}
    for text in texts:
        tokens = checkpoint.encode(text)
        rows = reference(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 :].log_softmax(1)
        # Each token costs a little besides, so that the shorter of two equal texts comes first.
        assert 0 < found[text] + float(rows[range(len(tokens)), tokens].sum()) < 0.05 * len(tokens)


def test_a_step_that_a_gpu_fails_at_is_done_again_on_the_cpu(pairs, tiny, monkeypatch):
    def failing(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    load, gap = TorchNetwork.__init__, Gap("x = 1\n", "y = 2", "", lambda _: 0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(TorchNetwork, "__init__", lambda self, weights, _: load(self, weights, "cpu"))
    monkeypatch.setattr(TorchNetwork, "logits", failing)
    found = search(EmbeddedModel(tiny()[0], device="cuda", int8=False), gap, 2)
    assert found == search(pairs("llama")[0], gap, 2) != {}


def test_surprise_is_the_cost_of_a_lines_least_expected_token(pairs):
    model, reference = pairs("llama")
    lines = ["def f(a):\n", "    b = a + 1 + a * 2 - 3 * a + a\n", "    return b"]
    prompt, tokens = (
        filling.surprise_prompt(model.checkpoint, "x\n"),
        model.checkpoint.encode("".join(lines)),
    )
    rows = reference(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 :].log_softmax(1)
    costs = (-rows[range(len(tokens)), tokens]).split(list(map(len, lines)))
    assert model.surprise("x\n", "".join(lines)) == pytest.approx([float(c.max()) for c in costs], abs=1e-2)


def test_only_a_model_with_the_marks_can_fill(pairs, real):
    assert (pairs("llama")[0].can_fill(), real.can_fill()) == (False, True)


def test_the_default_model_rewrites_one_part_of_a_line(real):
    before = "def largest(values):\n    best = values[0]\n    for value in values:\n"
    gap = Gap(before, "        if value < best:", "            best = value\n    return best\n", lambda _: 0)
    found = search(real, gap, 2)
    assert min(found, key=found.get) == "        if value > best:\n"


def test_the_default_model_writes_the_new_line_of_an_edit(real):
    before = "```diff\n-    return max(a, b)\n+    return min(a, b)\n-    return max(c, d)\n"
    found = search(real, Gap(before, "    return max(c, d)", "", lambda _: 0, "+"), 3)
    assert min(found, key=found.get) == "    return min(c, d)\n"
