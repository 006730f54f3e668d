"""Finding a model's folder: on disk, in the Hugging Face cache, or by downloading it."""

import json
import logging
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput, ModelFailed
from fixvote.support.progress import Progress
from fixvote.support.storage import cache_folder

DEFAULT = "Qwen/Qwen2.5-Coder-0.5B-Instruct"
FALLBACK = "HuggingFaceTB/SmolLM2-360M-Instruct"

# Neither Python files nor pickled weights, which could run code.
_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "model*.safetensors",
    "model.safetensors.index.json",
]
_RETRY_SECONDS = 7 * 24 * 3600
_ANSWER_SECONDS = 15


def likely_default() -> str:
    """The model that `find_model` will probably choose, judged from the disk alone."""
    return next((name for name in (DEFAULT, FALLBACK) if _cached(name)), DEFAULT)


def find_model(name: str | None, *, offline: bool, progress: Progress) -> tuple[str, Path]:
    """The name and folder of the model that will answer. Only the default is ever swapped."""
    if name is not None:
        return name, _folder(name, offline, progress)
    refusal = cache_folder("local") / "default-refused.v1"
    lately = refusal.exists() and time.time() - refusal.stat().st_mtime < _RETRY_SECONDS
    skip = offline or (lately and _cached(FALLBACK) is not None)
    try:
        return DEFAULT, _folder(DEFAULT, skip, progress)
    except ModelFailed:
        if not skip:
            refusal.touch()
    try:
        folder = _folder(FALLBACK, offline, progress)
    except ModelFailed as error:
        raise ModelFailed(f"the default model {DEFAULT} is not available, and {error}") from None
    progress.note(f"{DEFAULT} cannot be downloaded; using {FALLBACK}")
    return FALLBACK, folder


def _folder(name: str, offline: bool, progress: Progress) -> Path:
    path = Path(name).expanduser()
    if path.is_dir():
        if lack := _lack(path):
            raise BadInput(f"the model folder {name} has no {lack}")
        return path
    if not name or path.exists() or name.startswith((".", "~")) or path.is_absolute() or len(path.parts) > 2:
        raise BadInput(f"local:{name} is neither a model folder nor a Hugging Face id such as {DEFAULT}")
    if folder := _cached(name):
        return folder
    if offline:
        raise ModelFailed(f"{name} is not downloaded yet; run once without --offline")
    folder = _download(name, progress)
    if lack := _lack(folder):
        raise ModelFailed(f"{name} cannot be used: it has no {lack}")
    return folder


def _lack(folder: Path) -> str | None:
    """A file that is needed and missing, as after an interrupted download."""
    needed = ["config.json", "tokenizer.json"]
    try:
        needed += json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"].values()
    except (OSError, ValueError, KeyError):
        needed.append("model.safetensors")
    return next((name for name in needed if not (folder / name).is_file()), None)


def _cached(name: str) -> Path | None:
    import huggingface_hub

    with suppress(ValueError):  # not an id: the download says so
        # The chat template is in this file or beside it, and a prompt without it would be silently wrong.
        found = huggingface_hub.try_to_load_from_cache(name, "tokenizer_config.json")
        if isinstance(found, str) and not _lack(Path(found).parent):
            return Path(found).parent
    return None


def _download(name: str, progress: Progress) -> Path:
    import huggingface_hub
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        """Passes the hub's count of bytes on, and draws nothing."""

        def __init__(self, *args: Any, **options: Any) -> None:
            self.counts_bytes = options.get("unit") == "B"
            options.pop("name", None)
            super().__init__(*args, **{**options, "disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if self.counts_bytes and self.total:
                progress.step(f"downloading {name}", int(self.n) >> 20, int(self.total) >> 20, "MB")

    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            # One request with a short limit tells whether the hub answers; the download retries for long.
            url = huggingface_hub.hf_hub_url(name, "config.json")
            huggingface_hub.get_hf_file_metadata(url, timeout=_ANSWER_SECONDS)
            return Path(huggingface_hub.snapshot_download(name, allow_patterns=_FILES, tqdm_class=Bar))
    except Exception as error:  # the hub's errors, its HTTP client's and the disk's have no common base
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        if status in (401, 403, 404):
            reason = f"the hub has no such model, or refuses it (HTTP {status})"
        raise ModelFailed(f"{name} cannot be downloaded: {reason}") from None
    finally:
        logger.setLevel(level)
