"""Keeping a model's graphs in the cache, so that they are built once."""

import errno
import hashlib
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from fixvote.errors import ModelFailed
from fixvote.models.embedded.weights import Weights
from fixvote.support.progress import Progress
from fixvote.support.storage import cache_folder

_FORMAT = "v2"  # change it whenever graph.py writes something else
_MB = 10**6
_WORTH_A_NOTE = 100 * _MB


def graph_bytes(weights: Weights, example: Sequence[int] | None) -> int:
    """About what the graphs take, on the disk and in memory."""
    return weights.size * (1 if example else 4)


def open_graphs(
    weights: Weights,
    example: Sequence[int] | None,
    lanes: int,
    load: Callable[[Path], None],
    progress: Progress,
) -> None:
    """Call `load` with the folder of the graphs. They are built first if they are missing or damaged."""
    place: list[object] = [weights.files[0].parent.resolve()]
    stamps: list[object] = [
        (file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in weights.files
    ]
    if weights.adapter:
        place.append(weights.adapter.place)
        stamps.append(weights.adapter.hash)
    # A folder for each model, adapter and precision. Weights that have changed replace the graphs in it.
    model = _digest(*place)
    home = cache_folder("graphs", f"{model}-{'int8' if example else 'float32'}")
    folder = home / f"{_FORMAT}-{_digest(weights.architecture, stamps)}"
    with FileLock(home / "lock"):
        if folder.exists():
            with suppress(Exception):  # onnxruntime's errors have no common base
                # Reading past the end of a mapped file would kill the process.
                if (folder / "size").read_text() == str((folder / "weights.bin").stat().st_size):
                    load(folder)
                    return
            progress.note(f"the prepared model in {folder} is damaged, so it is prepared again")
        _mention_others(model, progress)
        progress.step("preparing the model, once")
        _build(folder, weights, example, lanes)
        load(folder)


def _mention_others(model: str, progress: Progress) -> None:
    """Only the user knows whether another model, or the default before an upgrade, is still wanted."""
    graphs = cache_folder("graphs")
    sizes: dict[str, int] = {}
    for file in graphs.glob("*/*/weights.bin"):
        if not (name := file.parent.parent.name).startswith(model):
            with suppress(OSError):  # another run may be replacing it
                sizes[name] = file.stat().st_size
    if (total := sum(sizes.values())) >= _WORTH_A_NOTE:
        progress.note(
            f"other prepared models take {total / _MB:,.0f} MB in {graphs}: {', '.join(sorted(sizes))}. "
            "You can delete them; one that is needed again is prepared again"
        )


def _build(folder: Path, weights: Weights, example: Sequence[int] | None, lanes: int) -> None:
    """The folder appears whole or not at all."""
    from fixvote.models.embedded.graph import write_graphs

    for old in filter(Path.is_dir, folder.parent.iterdir()):
        shutil.rmtree(old, ignore_errors=True)
    draft, needed = folder.with_name("unfinished"), graph_bytes(weights, example)
    try:
        if needed > shutil.disk_usage(folder.parent).free:
            raise OSError(errno.ENOSPC, "it would fill the disk")
        draft.mkdir()
        write_graphs(draft, weights, example, lanes)
        (draft / "size").write_text(str((draft / "weights.bin").stat().st_size))
        draft.rename(folder)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise ModelFailed(
            f"the disk is too full to prepare the model in {folder.parent} ({needed / _MB:,.0f} MB); "
            "free some space, or set XDG_CACHE_HOME to a folder on another disk"
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
