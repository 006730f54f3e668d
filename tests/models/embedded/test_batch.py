"""Requests that share passes, and prompts as plain text."""

import gc
from dataclasses import replace

import numpy as np
import pytest
import torch

from fixvote.errors import PromptTooLong
from fixvote.models.embedded import EmbeddedModel
from fixvote.models.embedded.onnx_network import OnnxNetwork
from fixvote.models.embedded.torch_network import TorchNetwork
from fixvote.models.embedded.tree import Tree, logits_of
from fixvote.models.embedded.walks import pick
from fixvote.models.protocol import Completion, Message, Request
from fixvote.support.progress import SILENT
from tests.support.models import Recorder

REQUESTS = [
    Request((Message("user", text),), tuple(range(count)), 3, temperature, 10, text)
    for text, count, temperature in (
        ("one", 4, 0.7),
        ("one", 1, 0.0),
        ("two " * 40, 3, 0.7),
        ("three", 2, 0.7),
    )
]


def texts(model, request):
    return {reply.index: reply.text for reply in model.sample(request)}


@pytest.fixture
def passes(monkeypatch):
    """The number of trees in each pass that decodes."""
    counts = []
    monkeypatch.setattr(
        "fixvote.models.embedded.walks.logits_of",
        lambda wanted: counts.append(len(wanted)) or logits_of(wanted),
    )
    return counts


def test_expected_requests_share_passes_and_get_the_same_replies(tiny, passes):
    model = EmbeddedModel(tiny()[0], device="cpu")
    alone, apart = [texts(model, request) for request in REQUESTS], len(passes)
    passes.clear()
    model = EmbeddedModel(tiny()[0], device="cpu")
    model.expect(REQUESTS)
    replies = [list(model.sample(request)) for request in REQUESTS]
    assert [{reply.index: reply.text for reply in own} for own in replies] == alone
    assert max(passes) == 3
    assert len(passes) < apart / 2
    prompts = {request.messages for request in REQUESTS}
    billed = sum(reply.usage.prompt_tokens for own in replies for reply in own)
    assert billed == sum(len(model.checkpoint.prompt(messages)) for messages in prompts)


def test_a_request_that_is_no_longer_expected_takes_no_more_passes(tiny, passes):
    model = EmbeddedModel(tiny()[0], device="cpu")
    model.expect([replace(REQUESTS[2], max_tokens=200)])
    texts(model, REQUESTS[0])
    assert set(passes) == {2}
    model.expect([])
    passes.clear()
    texts(model, REQUESTS[3])
    assert set(passes) == {1}


def test_replies_that_wait_to_be_asked_for_hold_no_tree(tiny):
    model = EmbeddedModel(tiny()[0], device="cpu")
    waiting = [replace(REQUESTS[1], messages=(Message("user", str(n)),), max_tokens=2) for n in range(20)]
    gc.collect()
    before = sum(type(each) is Tree for each in gc.get_objects())
    model.expect(waiting)
    texts(model, REQUESTS[0])
    gc.collect()
    assert sum(type(each) is Tree for each in gc.get_objects()) - before <= 6


def test_an_expected_prompt_that_is_too_long_fails_only_when_it_is_asked_for(tiny):
    model, long = EmbeddedModel(tiny()[0]), replace(REQUESTS[0], messages=(Message("user", "x" * 2000),))
    model.expect([long])
    assert len(texts(model, REQUESTS[0])) == 4
    with pytest.raises(PromptTooLong):
        texts(model, long)


@pytest.mark.parametrize("runtime", ["onnxruntime", "torch"])
def test_trees_in_one_pass_see_only_their_own_tokens(pairs, runtime):
    model, reference = pairs("granite")
    weights = model.checkpoint.weights()
    network = TorchNetwork(weights, "cpu") if runtime == "torch" else OnnxNetwork(weights, None, SILENT)
    prompts = [[*range(10, 250), *range(100)], *([7, 8, 9 + n] for n in range(7))]
    ends = [[*range(50 + n, 52 + 2 * n)] for n in range(8)]
    trees = [Tree(network, prompt) for prompt in prompts]
    found = logits_of({tree: tree.root.extend(end)[-1:] for tree, end in zip(trees, ends, strict=True)})
    for row, prompt, end in zip(found, prompts, ends, strict=True):
        np.testing.assert_allclose(row, reference(torch.tensor([prompt + end])).logits[0, -1], atol=5e-4)


def test_bfloat16_stays_close_to_float32(pairs):
    model, reference = pairs("qwen2")
    tokens = list(range(40, 120))
    found = Tree(TorchNetwork(model.checkpoint.weights(), "cpu-bf16"), tokens).prompt_logits(range(80))
    true = reference(torch.tensor([tokens])).logits[0].numpy()
    assert 1e-4 < np.abs(found - true).mean() < 0.05 * true.std()


def test_a_processor_without_bfloat16_uses_the_usual_runtime(tiny, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": False})
    progress = Recorder()
    model = EmbeddedModel(tiny()[0], device="cpu-bf16", progress=progress)
    assert texts(model, REQUESTS[0]) == texts(EmbeddedModel(tiny()[0], device="cpu"), REQUESTS[0])
    assert progress.notes == ["running on the CPU, because this processor has no instructions for bfloat16"]


@pytest.mark.parametrize(
    ("text", "finish"),
    [
        (" Fix it\nFixed:\n```java\nint a;", None),
        (" Fix it\nFixed:\n```java\nint a;\n```", "stop"),
        ("```java\n" + "int a;\n" * 20, None),
        (" Fix it, fix it, fix it, fix it", "length"),
    ],
)
def test_a_completion_ends_with_its_block_or_when_its_message_rambles(text, finish):
    assert Completion("", "```", 20).finish(text) == finish


@pytest.mark.parametrize("kind", ["qwen2", "gpt2"])
def test_a_completion_is_continued_as_plain_text_until_it_leaves_its_form(pairs, kind):
    model, reference = pairs(kind)
    prompt = model.checkpoint.encode("Buggy:")
    whole = reference.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=40)[0, len(prompt) :]
    [reply] = model.sample(replace(REQUESTS[1], max_tokens=40, completion=Completion("Buggy:", "```", 5)))
    assert (len(reply.text), reply.finish) == (6, "length")
    assert reply.text == model.checkpoint.decode(whole[: reply.usage.completion_tokens].tolist())


def test_picking_skips_only_groups_that_cannot_win():
    for seed in range(300):
        logits = np.random.default_rng(seed).normal(scale=seed % 5 + 0.1, size=256 * 20).astype(np.float32)
        random = np.random.default_rng(seed)
        groups = np.exp((logits - logits.max()) / 0.7).reshape(20, 256)
        group = (groups.sum(1) / random.standard_exponential(20)).argmax()
        expected = 256 * group + (groups[group] / random.standard_exponential(256)).argmax()
        assert pick(logits, 0.7, np.random.default_rng(seed)) == expected
