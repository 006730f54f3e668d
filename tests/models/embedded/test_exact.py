"""The batched path and the plain one, against transformers."""

import json
import weakref
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from scipy.stats import chisquare

from fixvote.models.embedded import EmbeddedModel
from fixvote.models.embedded.architecture import read_architecture
from fixvote.models.embedded.onnx_network import OnnxNetwork
from fixvote.models.embedded.quantising import CALIBRATION_TEXT, Calibration
from fixvote.models.embedded.torch_network import TorchNetwork
from fixvote.models.embedded.tree import Tree
from fixvote.models.embedded.walks import likeliest, pick
from fixvote.models.protocol import Message, Request
from fixvote.support.progress import SILENT
from tests.support.models import Recorder

CODE = "def add(a, b):\n    return a - b"
MESSAGES = (Message("system", "Fix bugs."), Message("user", f"```python\n{CODE}\n```"))
BATCHED = ["llama", "qwen2", "granite", "granitemoehybrid", "qwen3", "mistral", "llama3"]


def plain_logits(reference, tokens):
    return reference(torch.tensor([tokens])).logits[0]


def network(model, *, int8=False):
    example = model.checkpoint.prompt([Message("user", CALIBRATION_TEXT)]) if int8 else None
    return OnnxNetwork(model.checkpoint.weights(), example, SILENT)


def texts(model, request):
    return {reply.index: reply.text for reply in model.sample(request)}


@pytest.mark.parametrize("runtime", ["onnxruntime", "torch"])
@pytest.mark.parametrize("kind", BATCHED)
def test_tree_logits_equal_plain_logits(pairs, kind, runtime):
    model, reference = pairs(kind)
    prompt = model.checkpoint.prompt(MESSAGES)
    tree = Tree(
        TorchNetwork(model.checkpoint.weights(), "cpu") if runtime == "torch" else network(model), prompt
    )
    doomed = tree.root.extend([90, 91, 92])
    tree.logits(doomed)
    branches = [[50, 51, 52, 53], [50, 51, 60], [70, 51]]
    tree.logits([tree.root.extend(branch[:2])[-1] for branch in branches])
    chains = [tree.root.extend(branch) for branch in branches]
    tree.keep(chain[-1] for chain in chains)  # moves the survivors into the freed slots
    assert tree.size == len(prompt) + 4
    tree.logits([chain[-1] for chain in chains])
    for branch, chain in zip(branches, chains, strict=True):
        expected = plain_logits(reference, prompt + branch)[len(prompt) - 1 :]
        np.testing.assert_allclose(tree.logits(chain), expected, atol=5e-4)


@pytest.mark.parametrize("kind", ["llama", "mistral"])
def test_a_tree_may_hold_more_tokens_than_the_context(pairs, kind):
    model, reference = pairs(kind)
    prompt = model.checkpoint.prompt(MESSAGES)
    tree = Tree(network(model), prompt)
    branches = [[*range(40 + number, 70 + number)] for number in range(40)]
    found = tree.logits([tree.root.extend(branch)[-1] for branch in branches])
    assert tree.size > model.checkpoint.context
    for number in (0, 17, 39):
        expected = plain_logits(reference, prompt + branches[number])[-1]
        np.testing.assert_allclose(found[number], expected, atol=5e-4)


def test_the_cache_grows_when_it_is_full(pairs):
    model, reference = pairs("qwen2")
    tokens = torch.randint(258, (1000,), generator=torch.Generator().manual_seed(0)).tolist()
    tree = Tree(network(model), tokens[:200])
    found = tree.logits(tree.root.extend(tokens[200:]))
    np.testing.assert_allclose(found, plain_logits(reference, tokens)[199:], atol=5e-4)


@pytest.mark.parametrize("kind", [*BATCHED, "gpt2"])
def test_greedy_output_equals_transformers(pairs, kind):
    model, reference = pairs(kind)
    checkpoint = model.checkpoint
    prompt = checkpoint.prompt(MESSAGES)
    output = reference.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=20)[0, len(prompt) :]
    expected = checkpoint.decode([token for token in output.tolist() if token not in checkpoint.ends])
    # A draft that is right but for its middle is both accepted and refused.
    for draft in ("", f"{expected[: len(expected) // 2]}?!{expected[len(expected) // 2 :]}"):
        [reply] = model.sample(Request(MESSAGES, (0,), 0, 0.0, 20, draft))
        assert (reply.text, reply.usage.completion_tokens) == (expected, len(output))
        assert reply.finish == ("stop" if int(output[-1]) in checkpoint.ends else "length")


def test_the_prompt_is_the_one_that_transformers_builds(real):
    tokenizer = transformers.AutoTokenizer.from_pretrained(real.checkpoint.folder)
    for messages in (MESSAGES, (Message("user", "naïve 変数"),)):
        expected = tokenizer.apply_chat_template(list(map(vars, messages)), add_generation_prompt=True)
        assert real.checkpoint.prompt(messages) == expected["input_ids"]


@pytest.mark.parametrize("kind", ["llama", "qwen2"])
def test_sample_frequencies_fit_the_true_probabilities(pairs, kind):
    model, reference = pairs(kind)
    checkpoint = model.checkpoint
    count, temperature = 2000, 0.35
    prompt = checkpoint.prompt(MESSAGES)
    # Bytes that are not text all decode alike, so paths with them stay among the rest, as do those that end.
    readable = torch.tensor(["\ufffd" not in piece for piece in checkpoint.pieces])
    readable[list(checkpoint.ends)] = False

    def longer(tokens, chance):
        chances = (plain_logits(reference, prompt + tokens)[-1] / temperature).softmax(0)
        chances, best = (chances * readable).topk(8)
        return [([*tokens, t], chance * p) for t, p in zip(best.tolist(), chances.tolist(), strict=True)]

    paths = [([], 1.0)]
    for _ in range(3):
        paths = [path for start in paths[:20] for path in longer(*start)]
        paths.sort(key=lambda path: -path[1])
    chances = {checkpoint.decode(tokens): chance for tokens, chance in paths if chance * count >= 5}
    assert len(chances) >= 3

    request = Request(MESSAGES, tuple(range(count)), 1, temperature, 3, draft=next(iter(chances)))
    seen = Counter(texts(model, request).values())
    observed, expected = [seen[text] for text in chances], [chance * count for chance in chances.values()]
    assert chisquare([*observed, count - sum(observed)], [*expected, count - sum(expected)]).pvalue > 0.001


def test_no_token_is_too_unlikely_to_be_drawn():
    logits, random = np.zeros(2000, np.float32), np.random.default_rng(0)
    logits[300] = np.log(1999)
    drawn = [pick(logits, 1.0, random) for _ in range(4000)]
    assert 1880 < drawn.count(300) < 2120
    assert len(set(drawn)) > 1200


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_sample_depends_on_its_seed_and_index_alone(tiny, kind):
    request = Request(MESSAGES, tuple(range(6)), 5, 0.7, 8, CODE)
    together = texts(EmbeddedModel(tiny(kind)[0]), request)
    model = EmbeddedModel(tiny(kind)[0])
    assert texts(model, replace(request, seed=6)) != together
    waves = texts(model, replace(request, indices=(4, 5), draft="")) | texts(
        model, replace(request, indices=(0, 1, 2, 3))
    )
    assert waves == together
    assert len(set(together.values())) == 6


def test_a_kept_prompt_holds_no_more_than_it_counts_and_can_be_used_again(tiny, monkeypatch):
    caches, new_cache = [], OnnxNetwork.new_cache

    def watched(network, slots):
        caches.append(weakref.ref(cache := new_cache(network, slots)))
        return cache

    monkeypatch.setattr(OnnxNetwork, "new_cache", watched)
    model, request = EmbeddedModel(tiny()[0]), Request(MESSAGES, (0, 1, 2), 0, 0.7, 8)
    first = texts(model, request)
    texts(model, replace(request, messages=MESSAGES[1:]))
    slots = [cache().shape[1] for cache in caches if cache() is not None]
    assert slots.count(len(model.checkpoint.prompt(MESSAGES))) == model.checkpoint.architecture.layers
    assert texts(model, request) == first


def test_prompts_and_their_common_start_are_read_once(tiny):
    model = EmbeddedModel(tiny()[0])

    def read(question):
        messages = (Message("system", "Shared examples. " * 20), Message("user", question))
        replies = list(model.sample(Request(messages, (0, 1, 2), 0, 0.7, 4)))
        usage = replies[0].usage + replies[1].usage + replies[2].usage
        return usage.prompt_tokens, usage.cached_tokens, {reply.index: reply.text for reply in replies}

    whole, cached, first = read("a")
    assert (whole, cached) == (len("Shared examples. ") * 20 + 28, 0)
    assert [read(question)[1] > whole / 2 for question in "bc"] == [True, True]
    assert read("a") == (0, 0, first)
    for question in "defghi":
        read(question)
    again, cached, same = read("a")  # no longer kept
    assert (again, same) == (whole, first)
    assert cached > whole / 2


@pytest.mark.parametrize("kind", ["llama", "qwen2", "gpt2"])
def test_scores_are_log_likelihoods(pairs, kind):
    model, reference = pairs(kind)
    prompt = model.checkpoint.prompt(MESSAGES)
    replies = [CODE, CODE.replace("-", "+"), "", CODE[:9], CODE.replace("add", "sub"), CODE]
    replies += [f"{start}{CODE * 5}" for start in "abcd"]  # more than is computed at once
    expected = []
    for tokens in map(model.checkpoint.encode, replies):
        rows = plain_logits(reference, prompt + tokens).log_softmax(1)[len(prompt) - 1 :]
        expected.append(sum(float(rows[place, token]) for place, token in enumerate(tokens)))
    assert model.score(MESSAGES, replies) == pytest.approx(expected, abs=5e-2)


def test_scores_against_a_draft_cost_less_and_stay_close(real, monkeypatch):
    model = real
    code = (
        "def span(values):\n    low = min(values)\n    high = max(values)\n    width = high - low\n"
        "    middle = low + width / 2\n    return low, middle, high, width"
    )
    messages = (Message("user", f"Repeat this function.\n{code}"),)
    replies = [code.replace("min(values)", "min(values, default=0)"), code.replace("min(", "sum("), code]
    model.score(messages, [""])  # the prompt is read once, and is not counted
    computed, forward = [], OnnxNetwork.forward

    def counting(network, lanes):
        computed.extend(token for lane in lanes for token in lane.tokens)
        return forward(network, lanes)

    monkeypatch.setattr(OnnxNetwork, "forward", counting)
    exact = model.score(messages, replies)
    whole = len(computed)
    estimates = model.score(messages, replies, draft=code)
    assert len(computed) - whole < 0.75 * whole
    assert estimates == pytest.approx(exact, rel=0.25)
    assert np.argmax(estimates) == np.argmax(exact)
    assert estimates[2] == pytest.approx(exact[2], abs=0.3)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_weights_that_were_published_in_16_bits_are_read_exactly(tiny, dtype):
    folder, reference = tiny("qwen2", dtype)
    tokens = list(range(40, 120))
    found = Tree(network(EmbeddedModel(folder, device="cpu")), tokens).prompt_logits(range(80))
    np.testing.assert_allclose(found, plain_logits(reference, tokens), atol=1e-4)


@pytest.mark.parametrize("kind", BATCHED)
def test_calibration_sees_the_states_that_the_model_computes(pairs, kind):
    model, reference = pairs(kind)
    weights, tokens = model.checkpoint.weights(), list(range(40, 70))
    calibration = Calibration(weights, tokens)
    for layer in weights.layers():
        calibration.through(layer)
    found = calibration.normed(weights.final_norm()) @ weights.head[:].T
    np.testing.assert_allclose(found, plain_logits(reference, tokens), atol=2e-3)


@pytest.mark.parametrize("kind", ["qwen3", "mistral", "llama3"])
def test_int8_stays_close_to_transformers_over_a_prompt_of_several_blocks(pairs, kind):
    model, reference = pairs(kind)
    tokens = [*range(40, 240), *range(100)]
    found = Tree(network(model, int8=True), tokens).prompt_logits(range(len(tokens)))
    true = plain_logits(reference, tokens).numpy()
    assert np.abs(found - true).mean() < 0.08 * true.std()


def test_settings_as_the_publishers_wrote_them_mean_the_same(tiny):
    """They are older than the transformers that saves the tiny models."""
    saved = {
        kind: json.loads(Path(tiny(kind)[0], "config.json").read_text()) for kind in ("llama3", "mistral")
    }
    old = dict(saved["llama3"])
    scaling = dict(old.pop("rope_parameters"))
    old |= {"rope_theta": scaling.pop("rope_theta"), "rope_scaling": scaling}
    assert read_architecture(old) == read_architecture(saved["llama3"])
    assert read_architecture(old | {"rope_scaling": scaling | {"rope_type": "yarn"}}) is None
    assert read_architecture(saved["mistral"] | {"sliding_window": None}).window is None
    assert (
        read_architecture(saved["mistral"] | {"layer_types": ["full_attention", "sliding_attention"]}) is None
    )


def test_the_default_model_in_int8_stays_close_to_transformers(real):
    tokens = real.checkpoint.prompt((*MESSAGES, Message("assistant", f"Add\n\n```python\n{CODE}\n```")))
    found = torch.from_numpy(Tree(network(real, int8=True), tokens).prompt_logits(range(len(tokens))))
    reference = transformers.AutoModelForCausalLM.from_pretrained(real.find(), dtype=torch.float32)
    true = plain_logits(reference.requires_grad_(False), tokens).log_softmax(1)
    assert (true.exp() * (true - found.log_softmax(1))).sum(1).mean() < 0.06


@pytest.mark.parametrize("size", [12, 300, 50_000])
def test_the_likeliest_tokens_are_those_that_sorting_gives(size):
    logits = np.random.default_rng(size).standard_normal(size, np.float32)
    assert likeliest(logits, 12).tolist() == np.argsort(-logits)[:12].tolist()


def test_another_architecture_says_that_it_takes_the_plain_path(tiny, capfd):
    folder, progress = tiny("gpt2")[0], Recorder()
    capfd.readouterr()
    model = EmbeddedModel(folder, progress=progress)
    assert len(texts(model, Request(MESSAGES, (0, 1), 0, 0.7, 3))) == 2
    assert not model.can_edit()
    assert progress.notes == [
        f"{model.name} is not a plain Llama, Qwen, Mistral or Granite model, so it runs without the speed-ups"
    ]
    assert capfd.readouterr() == ("", "")


def test_a_rough_sample_does_not_depend_on_which_others_are_asked_for(tiny):
    request = Request(MESSAGES, tuple(range(10)), 0, 0.7, 6, rough=True)
    models = [EmbeddedModel(tiny()[0], device="cpu") for _ in range(2)]
    whole = {reply.index: reply.text for reply in models[0].sample(request)}
    apart = [reply for index in (9, 2) for reply in models[1].sample(replace(request, indices=(index,)))]
    assert [reply.text for reply in apart] == [whole[9], whole[2]] and len(set(whole.values())) > 5
    assert [bool(reply.usage.prompt_tokens) for reply in apart] == [True, False]
