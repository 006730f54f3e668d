"""Downloading a model into the Hugging Face cache. The hub's own client does not resume an earlier run."""

import errno
import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import huggingface_hub
from filelock import FileLock
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from fixvote.errors import FixvoteError, ModelFailed
from fixvote.support.progress import Progress
from fixvote.support.storage import write_atomically

# Neither Python files nor pickled weights, which could run code. The last file marks the folder as complete.
_INDEX = "model.safetensors.index.json"
_OTHER_FILES = (
    "generation_config.json",
    "tokenizer.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "tokenizer_config.json",
)
_ANSWER_SECONDS = 15
_ATTEMPTS = 3


@dataclass(frozen=True)
class _File:
    name: str
    url: str
    size: int
    etag: str  # for a large file, its SHA-256
    commit: str


def download(model: str, revision: str, progress: Progress) -> Path:
    """The model's folder. What an earlier call fetched is kept, including a part of a file."""
    home = Path(huggingface_hub.constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}")
    try:
        config = _describe(model, "config.json", revision)
        files = [config, *_list_files(model, config.commit)]
        folder = home / "snapshots" / config.commit
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "fixvote.lock"):
            _fetch_all(
                model, [file for file in files if not (folder / file.name).is_file()], folder, progress
            )
        if revision != config.commit:
            (home / "refs").mkdir(exist_ok=True)
            write_atomically(home / "refs" / revision, config.commit.encode())
        return folder
    except FixvoteError:
        raise
    except Exception as error:  # the hub's errors, its HTTP client's and the disk's have no common base
        raise ModelFailed(f"{model} cannot be downloaded: {_reason(error, home)}") from None


def _describe(model: str, name: str, revision: str) -> _File:
    url = huggingface_hub.hf_hub_url(model, name, revision=revision)
    found = huggingface_hub.get_hf_file_metadata(url, timeout=_ANSWER_SECONDS)
    if not (found.commit_hash and found.commit_hash.isalnum() and found.size is not None):
        raise ValueError(f"{url} does not answer as the hub does")
    return _File(name, url, found.size, found.etag or "", found.commit_hash)


def _list_files(model: str, commit: str) -> Iterator[_File]:
    def optional(name: str) -> list[_File]:
        try:
            return [_describe(model, name, commit)]
        except HfHubHTTPError as error:
            if error.response.status_code != 404:
                raise
            return []

    if whole := optional("model.safetensors"):
        yield from whole
    elif index := optional(_INDEX):
        yield from index
        answer = huggingface_hub.get_session().get(
            index[0].url, headers=build_hf_headers(), follow_redirects=True, timeout=_ANSWER_SECONDS
        )
        for shard in sorted(set(answer.raise_for_status().json()["weight_map"].values())):
            yield _describe(model, Path(shard).name, commit)
    for name in _OTHER_FILES:
        yield from optional(name)


def _fetch_all(model: str, files: list[_File], folder: Path, progress: Progress) -> None:
    def have(file: _File) -> int:
        paths = folder / file.name, _partial(folder / file.name)
        return next((path.stat().st_size for path in paths if path.exists()), 0)

    def report() -> None:
        progress.step(f"downloading {model}", sum(map(have, files)) // 10**6, total // 10**6, "MB")

    total, done = sum(file.size for file in files), sum(map(have, files))
    if total - done > (free := shutil.disk_usage(folder).free):
        raise OSError(errno.ENOSPC, f"it needs {_megabytes(total - done)}, and {_megabytes(free)} are free")
    if files:
        resumed = f"; {_megabytes(done)} are here from an earlier run" if done >= 10**6 else ""
        progress.note(f"downloading {model} ({_megabytes(total)}) to {folder.parents[2]}, once{resumed}")
    for file in files:
        _fetch(file, folder / file.name, report)


def _fetch(file: _File, path: Path, report: Callable[[], None]) -> None:
    partial = _partial(path)
    for _ in range(_ATTEMPTS - 1):
        with suppress(httpx2.TransportError):
            _append(file, partial, report)
    _append(file, partial, report)
    with partial.open("rb") as data:
        intact = len(file.etag) != 64 or hashlib.file_digest(data, "sha256").hexdigest() == file.etag
    if not intact or partial.stat().st_size != file.size:
        partial.unlink()
        raise ValueError(f"{file.name} arrived damaged; the next run fetches it again")
    partial.replace(path)


def _append(file: _File, partial: Path, report: Callable[[], None]) -> None:
    """Fetch the part of the file that is still missing."""
    with partial.open("ab") as data:
        if data.tell() >= file.size:
            return
        headers = build_hf_headers() | ({"Range": f"bytes={data.tell()}-"} if data.tell() else {})
        timeout = huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT
        session = huggingface_hub.get_session()
        with session.stream(
            "GET", file.url, headers=headers, follow_redirects=True, timeout=timeout
        ) as answer:
            if answer.raise_for_status().status_code != 206:  # the server sends the whole file
                data.truncate(0)
            for chunk in answer.iter_bytes():
                data.write(chunk)
                report()


def _partial(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def _megabytes(size: int) -> str:
    return f"{size / 10**6:,.0f} MB"


def _reason(error: Exception, home: Path) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return f"the hub has no such model, or refuses it (HTTP {status})"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return (
            f"the disk of {home.parent} is full ({error.strerror}); "
            "free some space, or set HF_HOME to a folder on another disk"
        )
    text = (str(error).strip() or type(error).__name__).splitlines()[0]
    if isinstance(error, httpx2.TransportError):
        return f"the hub cannot be reached ({text}); the next run goes on from what has arrived"
    return text
