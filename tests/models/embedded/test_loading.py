import errno
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import transformers

from fixvote.errors import BadInput, ModelFailed, PromptTooLong
from fixvote.models.embedded import EmbeddedModel
from fixvote.models.embedded.torch_network import TorchNetwork, placement
from fixvote.models.protocol import Message, Request
from fixvote.support.storage import cache_folder
from tests.support.models import Recorder

REQUEST = Request((Message("system", "Be brief."), Message("user", "Hello")), (0,), 0, 0.7, 3)


@pytest.fixture
def folder(tiny, tmp_path):
    return Path(shutil.copytree(tiny()[0], tmp_path / "model"))


def test_making_a_model_imports_nothing_heavy():
    code = "import sys, fixvote.models.embedded as m; m.EmbeddedModel('a/b').name; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "onnxruntime", "numpy", "huggingface_hub"} & set(loaded.split())


def test_onnxruntimes_telemetry_is_off_and_the_environment_is_left_as_it_was(folder, tmp_path):
    """With telemetry on, it keeps a device's identifier and a queue of events in the user's folders."""
    code = (
        "import os, sys; from fixvote.models.embedded import EmbeddedModel; before = dict(os.environ); "
        "EmbeddedModel(sys.argv[1], device='cpu').surprise('a', 'b'); assert os.environ == before"
    )
    home = tmp_path / "home"
    environment = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "OMP_NUM_THREADS": "1"}
    home.mkdir()
    subprocess.run([sys.executable, "-c", code, folder], env=environment, check=True)
    assert [path.name for path in home.iterdir()] == ["fixvote"]


def texts(folder, **options):
    """Some replies of a new model, and its notes."""
    progress = Recorder()
    replies = EmbeddedModel(str(folder), progress=progress, **options).sample(
        replace(REQUEST, indices=(0, 1, 2))
    )
    return sorted((reply.index, reply.text) for reply in replies), progress.notes


def test_the_batched_path_needs_no_torch_and_other_architectures_say_that_they_do(folder, tiny, monkeypatch):
    other, expected = tiny("gpt2")[0], texts(folder)
    shutil.rmtree(cache_folder("graphs"))
    monkeypatch.setitem(sys.modules, "torch", None)
    assert texts(folder) == expected
    with pytest.raises(ModelFailed, match=r'needs the "local" extra: run pip install ".\[local\]"'):
        texts(other)
    replies, [note] = texts(folder, device="cuda")
    assert replies == expected[0]
    assert note.startswith('running on the CPU, because --device cuda needs the "local" extra')


def test_a_gpu_that_torch_does_not_find_gets_a_note(folder, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    note = "running on the CPU, because torch finds no cuda device"
    assert texts(folder, device="cuda") == (texts(folder, device="cpu")[0], [note])


@pytest.mark.parametrize("passes", [0, 1, 2])
def test_a_gpu_that_runs_out_of_memory_hands_over_to_the_cpu(folder, monkeypatch, passes):
    expected, left = texts(folder, device="cpu")[0], iter(range(passes))
    load, forward = TorchNetwork.__init__, TorchNetwork.forward

    def failing(*arguments):
        if next(left, None) is None:
            raise torch.OutOfMemoryError("CUDA out of memory.\nAdvice")
        return forward(*arguments)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(TorchNetwork, "__init__", lambda self, weights, _: load(self, weights, "cpu"))
    monkeypatch.setattr(TorchNetwork, "forward", failing)
    note = "running on the CPU, because cuda failed: OutOfMemoryError: CUDA out of memory."
    assert texts(folder, device="cuda") == (expected, [note])
    assert texts(folder, device="cpu") == (expected, [])


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="needs a device that cannot be used")
@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_a_gpu_that_torch_cannot_use_hands_over_to_the_cpu(tiny, monkeypatch, kind):
    expected = texts(tiny(kind)[0], device="cpu")[0]
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    replies, notes = texts(tiny(kind)[0], device="mps")
    assert replies == expected
    assert any(note.startswith("running on the CPU, because mps failed") for note in notes)


def test_no_device_computes_in_float16(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    assert [placement(device)[1] for device in ("mps", "cuda")] == [torch.bfloat16, torch.float32]


def test_graphs_are_built_once_and_again_when_the_weights_change(folder, tiny):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(texts, [folder] * 2)
    [built] = cache_folder("graphs").rglob("weights.bin")
    stamp = built.stat().st_mtime_ns
    assert texts(folder) == first == second
    assert built.stat().st_mtime_ns == stamp
    shutil.copytree(tiny("qwen2")[0], folder, dirs_exist_ok=True)
    changed = texts(folder)
    assert len(list(cache_folder("graphs").rglob("weights.bin"))) == 1
    assert changed == texts(tiny("qwen2")[0]) != first


@pytest.mark.parametrize("name", ["weights.bin", "body.onnx", "head.onnx", "size"])
def test_damaged_graphs_are_built_again(folder, name, capfd):
    expected = texts(folder)[0]
    [path] = cache_folder("graphs").rglob(name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    capfd.readouterr()
    replies, [note] = texts(folder)
    assert (replies, "is damaged" in note, capfd.readouterr()) == (expected, True, ("", ""))


def test_a_full_disk_is_named_and_leaves_no_half_built_graph(folder, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ModelFailed, match=r"the disk is too full to prepare the model .* XDG_CACHE_HOME"):
        texts(folder)
    assert not list(cache_folder("graphs").rglob("*.bin"))


def test_templates_render_as_in_transformers(folder):
    (folder / "chat_template.jinja").write_text(
        "{{ strftime_now('%Y') }}{% if tools is not none %}tools{% endif %}\n{% for m in messages %}\n"
        "  {% generation %}\n{{ m | tojson }}{{ eos_token }}\n  {% endgeneration %}\n{% endfor %}"
    )
    messages = [Message("user", "a < b & 'é'")]
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    expected = tokenizer.apply_chat_template(list(map(vars, messages)), tokenize=False)
    checkpoint = EmbeddedModel(str(folder)).checkpoint
    assert checkpoint.decode(checkpoint.prompt(messages)) == expected


@pytest.mark.parametrize(
    "opening", ["{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}", "{{ '<think>\n' }}"]
)
def test_a_model_that_would_think_starts_with_its_reply(folder, opening):
    (folder / "chat_template.jinja").write_text("{{ messages[-1].content }}" + opening)
    checkpoint = EmbeddedModel(str(folder)).checkpoint
    assert checkpoint.decode(checkpoint.prompt(REQUEST.messages)) == "Hello<think>\n\n</think>\n\n"


def test_a_model_that_cannot_fit_is_refused_before_it_is_prepared(folder, monkeypatch):
    with monkeypatch.context() as small:
        small.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=200_000))
        with pytest.raises(ModelFailed, match=r"GB of memory in float32, .* or --sampler fast"):
            texts(folder, device="cpu")
        assert EmbeddedModel(str(folder), device="cpu").score(REQUEST.messages, ["Hi"])[0] < 0
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=200_000))
    with pytest.raises(ModelFailed, match="the disk is too full"):
        texts(folder, device="cpu")


def test_a_folder_that_is_not_a_model(folder):
    with pytest.raises(BadInput, match="neither a model folder nor"):
        EmbeddedModel(str(folder / "missing")).can_edit()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(BadInput, match=r"has no model\.safetensors"):
        EmbeddedModel(str(folder)).can_edit()


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_file_gets_one_line(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:100])
    with pytest.raises(ModelFailed, match=r"\Alocal:.* cannot be loaded: .*\Z"):
        list(EmbeddedModel(str(folder)).sample(REQUEST))


def test_a_models_own_code_is_never_run(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": own}))
    with pytest.raises(ModelFailed, match="cannot be loaded"):
        list(EmbeddedModel(str(folder)).sample(REQUEST))
    assert not (folder / "ran").exists()


def test_a_prompt_and_its_copy_must_fit(folder):
    model, messages = EmbeddedModel(str(folder)), (Message("user", "x" * 600),)
    with pytest.raises(PromptTooLong, match="exceed the 1,024"):
        list(model.sample(Request(messages, (0,), 0, 0.7, 900, draft="x" * 600)))
    [reply] = model.sample(Request((Message("user", "x" * 1000),), (0,), 0, 0.0, 900))
    assert (reply.finish, reply.usage.prompt_tokens + reply.usage.completion_tokens) == ("length", 1024)


def test_templates_that_refuse_a_system_turn_or_are_missing(folder):
    template = folder / "chat_template.jinja"
    template.write_text(
        "{{ raise_exception('no') if messages[0].role == 'system' else messages[0].content }}"
    )
    checkpoint = EmbeddedModel(str(folder)).checkpoint
    assert checkpoint.decode(checkpoint.prompt(REQUEST.messages)) == "Be brief.\n\nHello"
    template.unlink()
    checkpoint = EmbeddedModel(str(folder)).checkpoint
    assert checkpoint.decode(checkpoint.prompt(REQUEST.messages)).endswith("User:\nHello\n\nAssistant:\n")


def test_an_abandoned_request_blocks_no_other(folder):
    model = EmbeddedModel(str(folder))
    request = Request(REQUEST.messages, tuple(range(100)), 0, 0.7, 3)
    abandoned = model.sample(request)
    first = next(abandoned)
    whole = {reply.index: reply.text for reply in model.sample(request)}
    assert {reply.index: reply.text for reply in (first, *abandoned)} == whole
