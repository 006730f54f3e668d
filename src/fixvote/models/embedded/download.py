"""Downloading a model into the Hugging Face cache, with the hub's own client."""

import errno
import hashlib
import io
import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

from fixvote.errors import FixvoteError, ModelFailed
from fixvote.support.progress import Progress

_INDEX = "model.safetensors.index.json"
# Neither Python files nor pickled weights, which could run code. The last file marks the folder as complete.
_OTHER_FILES = (
    "generation_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "tokenizer_config.json",
)
_ANSWER_SECONDS = 15
_MB = 10**6


@dataclass(frozen=True)
class _File:
    name: str
    size: int
    etag: str  # for a large file, its SHA-256


def download(model: str, revision: str, progress: Progress) -> Path:
    """The model's folder. The whole files that an earlier call fetched are kept."""
    cache = Path(huggingface_hub.constants.HF_HUB_CACHE)
    try:
        files = list(_files(model, revision))
        total, done = sum(file.size for file in files), 0
        _check_room(model, revision, files, cache)
        progress.note(f"downloading {model} ({total / _MB:,.0f} MB) to {cache}, once")

        def report(arrived: int) -> None:
            progress.step(f"downloading {model}", (done + arrived) // _MB, total // _MB, "MB")

        for file in files:
            path = _fetch(model, revision, file, report)
            done += file.size
        return path.parent
    except FixvoteError:
        raise
    except Exception as error:  # the hub's errors, its HTTP client's and the disk's have no common base
        raise ModelFailed(f"{model} cannot be downloaded: {_reason(error, cache)}") from None


def _files(model: str, revision: str) -> Iterator[_File]:
    def described(name: str) -> _File:
        url = huggingface_hub.hf_hub_url(model, name, revision=revision)
        found = huggingface_hub.get_hf_file_metadata(url, timeout=_ANSWER_SECONDS)
        return _File(name, found.size or 0, found.etag or "")

    def optional(name: str) -> list[_File]:
        try:
            return [described(name)]
        except HfHubHTTPError as error:
            if error.response.status_code != 404:
                raise
            return []

    def required(name: str) -> _File:
        if not (found := optional(name)):  # this is seen before gigabytes of weights are fetched
            raise ModelFailed(f"{model} cannot be used: it has no {name.removesuffix('.index.json')}")
        return found[0]

    yield described("config.json")
    yield required("tokenizer.json")
    if whole := optional("model.safetensors"):
        yield from whole
    else:
        # The index does not name consolidated.safetensors, Mistral's second copy of the weights.
        index = required(_INDEX)
        shards = json.loads(_fetch(model, revision, index, lambda _: None).read_bytes())["weight_map"]
        yield from (described(Path(shard).name) for shard in sorted(set(shards.values())))
    for name in _OTHER_FILES:
        yield from optional(name)


def _check_room(model: str, revision: str, files: list[_File], cache: Path) -> None:
    cache.mkdir(parents=True, exist_ok=True)
    cached = (huggingface_hub.try_to_load_from_cache(model, file.name, revision=revision) for file in files)
    needed = sum(file.size for file, path in zip(files, cached, strict=True) if not isinstance(path, str))
    if needed > (free := shutil.disk_usage(cache).free):
        raise OSError(errno.ENOSPC, f"it needs {needed / _MB:,.0f} MB, and {free / _MB:,.0f} MB are free")


def _fetch(model: str, revision: str, file: _File, report: Callable[[int], None]) -> Path:
    """`report` is told how many bytes have arrived."""

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            options |= {"file": io.StringIO(), "disable": False}
            super().__init__(**options)  # type: ignore[no-untyped-call]

        def display(self, *_: Any, **__: Any) -> None:
            report(self.n)

    path = Path(huggingface_hub.hf_hub_download(model, file.name, revision=revision, tqdm_class=Bar))
    # Over plain HTTP, the client checks only the size.
    with path.open("rb") as data:
        is_intact = len(file.etag) != 64 or hashlib.file_digest(data, "sha256").hexdigest() == file.etag
    if not is_intact:
        path.resolve().unlink()  # the cache links each name to its content
        path.unlink(missing_ok=True)
        raise ValueError(f"{file.name} arrived damaged; the next run fetches it again")
    return path


def _reason(error: Exception, cache: Path) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return f"the hub has no such model, or refuses it (HTTP {status})"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return (
            f"the disk of {cache} is full ({error.strerror}); "
            "free some space, or set HF_HOME to a folder on another disk"
        )
    text = (str(error).strip() or type(error).__name__).splitlines()[0]
    return f"the hub cannot be reached ({text})" if isinstance(error, httpx2.TransportError) else text
