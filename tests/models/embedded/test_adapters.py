"""Adapters: merging them, refusing those that do not fit, and telling taught weights from others."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from fixvote.errors import BadInput
from fixvote.models.embedded import EmbeddedModel
from fixvote.models.embedded.hub import DEFAULT
from fixvote.models.protocol import Message
from fixvote.support.storage import cache_folder
from tests.study.helpers import files
from tests.support.adapters import MATRICES, REVISION, save_adapter
from tests.support.models import Recorder

MESSAGES, TEXT = (Message("user", "Hello"),), "def add(a, b): return a + b"


@pytest.fixture
def base(tiny, tmp_path, monkeypatch):
    """A tiny model stands in the hub's cache as the default, and no adapter ships yet."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("fixvote.models.embedded.adapter.SHIPPED", tmp_path / "shipped.safetensors")
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "hub" / f"models--{DEFAULT.replace('/', '--')}" / "snapshots" / REVISION
    return Path(shutil.copytree(tiny("granitemoehybrid")[0], folder))


def score(name, **options):
    model = EmbeddedModel(name, **{"device": "cpu", "offline": True} | options)
    return model.score(MESSAGES, [TEXT])[0]


def graphs():
    return {path: path.stat().st_mtime_ns for path in cache_folder("graphs").rglob("weights.bin")}


def test_an_adapter_is_added_after_the_residual_scale(base, tiny):
    tensors, reference = save_adapter("mine.safetensors"), copy.deepcopy(tiny("granitemoehybrid")[1])
    for name, (_, modules) in MATRICES.items():
        a, b = (torch.from_numpy(tensors[f"layers.1.{name}.{half}"]).float() for half in "ab")
        change = b @ a / (reference.config.residual_multiplier if name in ("out", "down") else 1)
        weights = [reference.model.layers[1].get_submodule(module).weight for module in modules]
        for weight, rows in zip(weights, change.split(list(map(len, weights))), strict=True):
            weight += rows
    checkpoint = EmbeddedModel(DEFAULT).checkpoint
    prompt, reply = checkpoint.prompt(MESSAGES), checkpoint.encode(TEXT)
    rows = reference(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 :].log_softmax(1)
    expected = float(rows[range(len(reply)), reply].sum())
    taught = f"{DEFAULT}+mine.safetensors"
    assert score(taught, int8=False) == pytest.approx(expected, abs=0.01)
    assert abs(score(taught) - expected) < abs(score(DEFAULT) - expected) / 4


def test_the_default_is_taught_once_an_adapter_ships_and_its_name_brings_back_the_same_weights(base):
    assert (EmbeddedModel().name, EmbeddedModel().is_taught) == (f"local:{DEFAULT}", False)
    untaught = score(None)
    save_adapter("shipped.safetensors")
    name = EmbeddedModel().name.removeprefix("local:")
    assert name.startswith(f"{DEFAULT}+shipped@")
    assert [EmbeddedModel(each).is_taught for each in (None, name, DEFAULT)] == [True, True, False]
    assert score(None) == score(name) != untaught == score(DEFAULT)
    save_adapter("shipped.safetensors", seed=1)
    with pytest.raises(BadInput, match='the adapter "shipped" has changed'):
        EmbeddedModel(name)


def test_a_folder_may_have_a_plus_in_its_name(base):
    shutil.copytree(base, "c++/model")
    save_adapter("c++/a+b.safetensors")
    assert score("c++/model") == score(DEFAULT) != score("c++/model+c++/a+b.safetensors")


def test_an_adapters_graphs_replace_only_its_own_and_large_leftovers_are_mentioned(base):
    score(DEFAULT)
    [untaught] = before = graphs()
    save_adapter("shipped.safetensors")
    first = score(None, progress=(quiet := Recorder()))
    assert (graphs().items() > before.items(), quiet.notes) == (True, [])
    with untaught.open("ab") as file:
        file.truncate(360 * 10**6)
    save_adapter("shipped.safetensors", seed=1)
    progress = Recorder()
    assert score(None, progress=progress) != first
    [note] = progress.notes
    assert (len(graphs()), "take 360 MB" in note, untaught.parents[1].name in note) == (2, True, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"base": "other/model"}, f"was made for other/model, not for {DEFAULT}"),
        ({"revision": "abc"}, "was made for revision abc"),
        ({"version": "2"}, "is of version 2, and this fixvote reads version 1"),
        ({"version": None}, "its metadata has no version"),
        ({"changed": {"layers.1.out.b": np.ones((1, 3), np.float16)}}, r"shape \(1, 3\), not \(64, 3\)"),
        ({"changed": {"layers.2.out.a": np.ones((3, 64), np.float16)}}, "no place for layers.2.out.a"),
        ({"changed": {"layers.1.out.a": None}}, "has layers.1.out.b, but no layers.1.out.a"),
        ({"changed": {"layers.1.out.a": np.ones((3, 64), np.float32)}}, "is not a float16 matrix"),
        ({"changed": {"layers.1.out.a": np.full((3, 64), np.inf, np.float16)}}, "are not finite"),
    ],
)
def test_an_adapter_that_does_not_fit_is_refused(base, options, cause):
    save_adapter("mine.safetensors", **options)
    with pytest.raises(BadInput, match=f'the adapter "mine.safetensors" .*{cause}'):
        score(f"{DEFAULT}+mine.safetensors")
    assert not graphs()


def test_what_is_no_adapter_or_cannot_take_one_is_refused(base, tiny):
    save_adapter(whole := Path("whole"))
    Path("cut").write_bytes(whole.read_bytes()[:-1])
    Path("text").write_text("version https://git-lfs.github.com/spec/v1")
    for name, cause in (
        (f"{DEFAULT}+cut", "cut short"),
        (f"{DEFAULT}+text", "is not a safetensors file"),
        (f"{DEFAULT}+missing", "is not a file"),
        (f"{DEFAULT}+", "an adapter's file after it"),
        ("never/downloaded+whole", "not for never/downloaded"),
        (f"{tiny('gpt2')[0]}+whole", "cannot be used, since"),
    ):
        with pytest.raises(BadInput, match=cause):
            score(name)


def test_a_run_folder_goes_on_with_the_weights_that_it_began_with(base, tmp_path, cli):
    bugs, _ = files(tmp_path)

    def run(out, limit):
        flags = ("--method", "greedy", "--max-tokens", "2", "--shots", "0", "--offline", "--device", "cpu")
        status, _, errors = cli("eval", str(bugs), "--out", out, "--limit", str(limit), *flags)
        if status:
            return errors
        header = json.loads((tmp_path / out / "run.json").read_text())
        return header["model"], header["weights"]

    untaught = run("old", 1)
    save_adapter("shipped.safetensors")
    assert run("old", 2) == untaught == (f"local:{DEFAULT}", REVISION)
    name, weights = run("new", 1)
    assert weights == f"{REVISION}+{name.partition('@')[2]}"
    assert run("new", 2) == (name, weights)
    save_adapter("shipped.safetensors", seed=1)
    assert "has changed" in run("new", 3)
