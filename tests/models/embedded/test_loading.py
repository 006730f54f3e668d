import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from fixvote.errors import BadInput, ModelFailed, PromptTooLong
from fixvote.models.embedded import EmbeddedModel
from fixvote.models.embedded.hub import DEFAULT, FALLBACK
from fixvote.models.protocol import Message, Request

REQUEST = Request((Message("system", "Be brief."), Message("user", "Hello")), (0,), 0, 0.7, 3)
COMMIT = "a" * 40
# The hub's client reads its address once, so each of these runs has a process of its own.
FIND = """
import json, sys
from fixvote.errors import ModelFailed
from fixvote.models.embedded import EmbeddedModel
from fixvote.support.progress import Progress

class Log(Progress):
    def note(self, text): said["notes"].append(text)
    def step(self, label, *rest): said["step"] = label

for name, offline in json.loads(sys.argv[1]):
    said = {"notes": []}
    model = EmbeddedModel(name, offline=bool(offline), progress=Log())
    try:
        if offline is not None:  # None only asks for the name
            model.find()
            said["files"] = sorted(path.name for path in model._folder.iterdir())
        said["name"] = model.name
    except ModelFailed as error:
        said["error"] = str(error)
    print(json.dumps(said))
assert "torch" not in sys.modules
"""


@pytest.fixture
def folder(tiny, tmp_path):
    return Path(shutil.copytree(tiny()[0], tmp_path / "model"))


@pytest.fixture
def hub(folder, tmp_path):
    """A hub on loopback that has the fallback model and refuses every other."""
    files = {path.name: path.read_bytes() for path in folder.iterdir()} | {"modeling.py": b"1 / 0"}
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if "/tree/" in self.path:
                listing = [
                    {"type": "file", "path": n, "size": len(d), "oid": COMMIT} for n, d in files.items()
                ]
            else:
                listing = {"id": FALLBACK, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
            body = files.get(self.path.rsplit("/")[-1], json.dumps(listing).encode())
            self.send_response(200 if FALLBACK in self.path else 403)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    def find(*calls):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hf"),
        }
        environment |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        done = subprocess.run(
            [sys.executable, "-c", FIND, json.dumps(calls)], env=environment, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        return list(map(json.loads, done.stdout.splitlines())), asked

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield find
        server.shutdown()


def test_the_default_falls_back_and_is_not_asked_for_again(hub):
    (first, second, offline), asked = hub([None, False], [None, False], [None, True])
    for run in (first, second, offline):
        assert run["name"] == f"local:{FALLBACK}"
        assert run["notes"] == [f"{DEFAULT} cannot be downloaded; using {FALLBACK}"]
    assert first["step"] == f"downloading {FALLBACK}"
    assert "step" not in second
    assert "model.safetensors" in first["files"]
    assert "modeling.py" not in first["files"]
    assert sum(DEFAULT in path for path in asked) == 1


def test_asking_for_the_name_reads_only_the_disk(hub):
    [before], asked = hub([None, None])
    assert (before["name"], asked) == (f"local:{DEFAULT}", [])
    hub([FALLBACK, False])
    asked.clear()
    [after], asked = hub([None, None])
    assert (after["name"], asked) == (f"local:{FALLBACK}", [])


def test_a_named_model_is_never_swapped(hub):
    (_, named), _ = hub([FALLBACK, False], [DEFAULT, False])
    assert (
        named["error"]
        == f"{DEFAULT} cannot be downloaded: the hub has no such model, or refuses it (HTTP 403)"
    )


def test_offline_asks_nothing(hub):
    runs, asked = hub([FALLBACK, True], [None, True])
    assert all("run once without --offline" in run["error"] for run in runs)
    assert asked == []


def test_making_a_model_imports_nothing_heavy():
    code = "import sys, fixvote.models.embedded as m; m.EmbeddedModel('a/b').name; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "transformers", "huggingface_hub"} & set(loaded.split())


def test_without_the_extra_it_says_what_to_install(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(BadInput, match=r'pip install ".\[local\]"'):
        list(EmbeddedModel(str(folder)).sample(REQUEST))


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
    checkpoint = EmbeddedModel(str(folder))._checkpoint
    assert checkpoint.decode(checkpoint.prompt(REQUEST.messages)) == "Be brief.\n\nHello"
    template.unlink()
    checkpoint = EmbeddedModel(str(folder))._checkpoint
    assert checkpoint.decode(checkpoint.prompt(REQUEST.messages)).endswith("User:\nHello\n\nAssistant:\n")


def test_an_abandoned_request_blocks_no_other(folder):
    model = EmbeddedModel(str(folder))
    request = Request(REQUEST.messages, tuple(range(100)), 0, 0.7, 3)
    abandoned = model.sample(request)
    first = next(abandoned)
    whole = {reply.index: reply.text for reply in model.sample(request)}
    assert {reply.index: reply.text for reply in (first, *abandoned)} == whole
