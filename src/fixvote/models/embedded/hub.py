"""Finding a model's folder: on disk, in the Hugging Face cache, or by downloading it."""

import json
from pathlib import Path

from fixvote.errors import BadInput, ModelFailed
from fixvote.support.progress import Progress

DEFAULT = "ibm-granite/granite-4.0-350m"
_REVISIONS = {DEFAULT: "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2"}


def is_on_disk(name: str) -> bool:
    return Path(name).expanduser().is_dir() or _cached(name) is not None


def origin(folder: Path) -> tuple[str, str] | None:
    """The hub id and the revision of a folder in the Hugging Face cache. No other folder tells them."""
    if folder.parent.name != "snapshots":
        return None
    return folder.parent.parent.name.removeprefix("models--").replace("--", "/"), folder.name


def find_model(name: str, *, offline: bool, progress: Progress) -> Path:
    """The folder of the model that a path or a hub id names."""
    path = Path(name).expanduser()
    if path.is_dir():
        if missing := _missing_file(path):
            raise BadInput(f"the model folder {name} has no {missing}")
        return path
    if path.exists() or name.startswith((".", "~")) or path.is_absolute() or len(path.parts) > 2:
        raise BadInput(f"local:{name} is neither a model folder nor a Hugging Face id such as {DEFAULT}")
    if folder := _cached(name):
        return folder
    if offline:
        raise ModelFailed(f"{name} is not downloaded yet; run once without --offline")
    from fixvote.models.embedded.download import download

    return download(name, _REVISIONS.get(name, "main"), progress)


def _missing_file(folder: Path) -> str | None:
    needed = ["config.json", "tokenizer.json"]
    try:
        needed += json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"].values()
    except (OSError, ValueError, KeyError):
        needed.append("model.safetensors")
    return next((name for name in needed if not (folder / name).is_file()), None)


def _cached(name: str) -> Path | None:
    from huggingface_hub import constants

    home = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    try:
        folder = home / "snapshots" / (_REVISIONS.get(name) or (home / "refs" / "main").read_text())
    except OSError:
        return None
    # The chat template is in this file or beside it, and a prompt without it would be silently wrong.
    return folder if (folder / "tokenizer_config.json").is_file() and not _missing_file(folder) else None
