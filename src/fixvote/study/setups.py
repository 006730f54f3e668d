"""Finding out what a model's name leaves open: its weights, its precision and its address."""

import hashlib
from functools import cache
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.models.embedded import EmbeddedModel
from fixvote.models.protocol import Model
from fixvote.models.served.cache import CachedModel
from fixvote.models.served.service import Service
from fixvote.settings import Settings
from fixvote.study.records import Setup

_MODEL_FILES = (".safetensors", ".json", ".jinja")


def setup_of(model: Model, settings: Settings) -> Setup:
    if service := _service(model):
        return Setup(address=service.address.url)  # a run folder gets shared, and a query may hold a password
    if not isinstance(model, EmbeddedModel):
        return Setup()
    device: str = model.device
    # `fix` goes on with the CPU. A study would then report on another precision than was asked for.
    if settings.device not in ("auto", device):
        raise BadInput(f"--device {settings.device} does not work on this machine; give --device {device}")
    if device == "cuda":
        from fixvote.models.embedded.torch_network import placement

        device += f" in {str(placement(device)[1]).removeprefix('torch.')}"  # that depends on the GPU
    base = model.revision or _hash_of_files(model.find())
    return Setup(f"{base}+{model.adapter.hash}" if model.adapter else base, device)


def bills_each_sample(model: Model | None) -> bool:
    """Whether it is known to need a request, and so the prompt, for each sample."""
    if not (service := _service(model)):
        return False
    provider = service.address.provider
    return not service.name.startswith("openai:") or bool(provider and not provider.takes_n)


def _service(model: Model | None) -> Service | None:
    return model.model if isinstance(model, CachedModel) and isinstance(model.model, Service) else None


def _hash_of_files(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.suffix in _MODEL_FILES and path.is_file())
    return _hash(tuple((path, path.stat().st_mtime_ns) for path in files))


@cache
def _hash(files: tuple[tuple[Path, int], ...]) -> str:
    digest = hashlib.sha256()
    for path, _ in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
