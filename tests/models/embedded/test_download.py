"""First use, against a hub on loopback."""

import hashlib
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import constants

from fixvote import fix
from fixvote.errors import ModelFailed
from fixvote.models.embedded import EmbeddedModel
from fixvote.models.embedded.hub import DEFAULT
from fixvote.models.protocol import Message, Request
from fixvote.support.progress import Progress

REQUEST = Request((Message("user", "Hello"),), (0,), 0, 0.7, 3)
LATEST = "a" * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        model, _, rest = self.path[1:].partition("/resolve/")
        revision, name = rest.split("/")
        body = hub.files.get(name, b"")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.ranges else 0
        hub.asked.append((self.command, revision, name, start))
        self.send_response(403 if model in hub.refused else 404 if not body else 206 if start else 200)
        self.send_header("X-Repo-Commit", LATEST if revision == "main" else revision)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write((hub.spoil(body) if name == "model.safetensors" else body)[start:])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {path.name: path.read_bytes() for path in Path(tiny()[0]).iterdir()}
        server.files |= {"modeling.py": b"1 / 0"}
        server.asked, server.refused, server.ranges, server.spoil = [], [], True, bytes
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr("fixvote.models.embedded.adapter.SHIPPED", tmp_path / "fits no tiny model")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        huggingface_hub.close_session()
        assert huggingface_hub.hf_hub_url("a/b", "c").startswith(address)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
    huggingface_hub.close_session()


class Log(Progress):
    def __init__(self):
        self.said = []

    def note(self, text):
        self.said.append(text)

    def step(self, *step):
        self.said.append(step)


def found(name=None, **options):
    model = EmbeddedModel(name, progress=(log := Log()), **options)
    model.find()
    return model, log.said


def test_the_default_is_announced_fetched_at_its_pinned_revision_and_kept(hub, tmp_path, capfd):
    hub.files["generation_config.json"] += b" " * 3_000_000
    assert (EmbeddedModel().name, hub.asked) == (f"local:{DEFAULT}", [])
    capfd.readouterr()
    model, said = found()
    assert capfd.readouterr() == ("", "")
    assert said[0] == f"downloading {DEFAULT} (3 MB) to {tmp_path / 'hub'}, once"
    assert said[-1] == (f"downloading {DEFAULT}", 3, 3, "MB")
    assert {revision for _, revision, *_ in hub.asked} == {model.revision} != {LATEST}
    assert {path.name for path in model.find().iterdir()} == set(hub.files) - {"modeling.py"}
    hub.asked.clear()
    again, said = found()
    assert (said, hub.asked) == ([], [])
    assert len(list(again.sample(REQUEST))) == 1


def test_the_hubs_own_client_finds_what_was_downloaded(hub):
    model, _ = found("some/model")
    assert huggingface_hub.try_to_load_from_cache("some/model", "config.json") == str(
        model.find() / "config.json"
    )


def test_weights_in_shards(hub, tiny, tmp_path):
    tiny()[1].save_pretrained(tmp_path / "shards", max_shard_size="150KB")
    hub.files |= {path.name: path.read_bytes() for path in (tmp_path / "shards").iterdir()}
    hub.files["consolidated.safetensors"] = hub.files.pop("model.safetensors")  # Mistral's second copy
    assert list(found("some/model")[0].sample(REQUEST)) == list(EmbeddedModel(tiny()[0]).sample(REQUEST))
    assert "consolidated.safetensors" not in {name for _, _, name, _ in hub.asked}


@pytest.mark.parametrize("name", ["tokenizer.json", "model.safetensors"])
def test_a_model_that_lacks_a_file_is_refused_before_anything_is_fetched(hub, name):
    del hub.files[name]
    with pytest.raises(ModelFailed, match=f"some/model cannot be used: it has no {name}$"):
        found("some/model")
    assert {command for command, *_ in hub.asked} == {"HEAD"}


@pytest.mark.parametrize("ranges", [True, False])
def test_a_dropped_connection_is_taken_up_again(hub, ranges, monkeypatch):
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 50_000)
    sizes = iter([100_000])
    hub.spoil, hub.ranges = lambda body: body[: next(sizes, None)], ranges
    assert (found()[0].find() / "model.safetensors").read_bytes() == hub.files["model.safetensors"]
    starts = [
        start for command, _, name, start in hub.asked if (command, name) == ("GET", "model.safetensors")
    ]
    assert starts == [0, 100_000 * ranges]


def test_a_download_that_failed_is_no_model_and_its_whole_files_are_kept(hub, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    hub.spoil = lambda body: body[:100_000]
    with pytest.raises(ModelFailed, match="the hub cannot be reached"):
        found()
    assert not EmbeddedModel().is_at_hand()
    hub.spoil = bytes
    hub.asked.clear()
    assert (found()[0].find() / "model.safetensors").read_bytes() == hub.files["model.safetensors"]
    assert "config.json" not in {name for command, _, name, _ in hub.asked if command == "GET"}


def test_plain_files_in_the_cache_are_a_model_too(hub, tiny, tmp_path):
    """Release f84e782 stored them so, with no links."""
    home = tmp_path / "hub/models--some--model"
    shutil.copytree(tiny()[0], home / "snapshots" / LATEST)
    (home / "refs").mkdir()
    (home / "refs/main").write_text(LATEST)
    assert (len(list(found("some/model")[0].sample(REQUEST))), hub.asked) == (1, [])


def test_a_file_that_arrives_damaged_is_not_kept(hub):
    hub.spoil = lambda body: body[::-1]
    with pytest.raises(ModelFailed, match=r"model\.safetensors arrived damaged"):
        found()
    hub.spoil = bytes
    assert (found()[0].find() / "model.safetensors").read_bytes() == hub.files["model.safetensors"]


def test_a_damaged_cache_says_what_to_delete(hub):
    folder = found()[0].find()
    (folder / "model.safetensors").write_bytes(hub.files["model.safetensors"][:-1])
    with pytest.raises(ModelFailed, match="is cut short; delete") as error:
        list(found()[0].sample(REQUEST))
    shutil.rmtree(str(error.value).partition("delete ")[2].removesuffix(" to download it again"))
    assert len(list(found()[0].sample(REQUEST))) == 1


def test_a_full_disk_is_seen_before_anything_is_fetched(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(ModelFailed, match=r"is full \(it needs .* HF_HOME"):
        found()
    assert {command for command, *_ in hub.asked} == {"HEAD"}


def test_offline_asks_nothing(hub):
    with pytest.raises(ModelFailed, match="run once without --offline"):
        found(offline=True)
    assert hub.asked == []


@pytest.mark.parametrize("offline", [False, True])
def test_a_model_that_cannot_be_had_is_asked_for_once_and_fails_only_a_search_that_needs_it(
    hub, project, offline
):
    hub.refused, test = [DEFAULT], f"{sys.executable} test_calc.py"
    with pytest.raises(ModelFailed, match="run once without --offline" if offline else "HTTP 403"):
        fix(test=test, offline=offline, templates=False)
    assert len(hub.asked) == (not offline)
    assert fix(test=test, offline=offline).status == "verified"
