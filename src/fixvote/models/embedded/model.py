"""The embedded model: it is found and loaded at first use, and falls back from a GPU to the CPU.

Modules that need numpy, onnxruntime or torch are imported only when the model is first used.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from fixvote.errors import FixvoteError, ModelFailed
from fixvote.models.embedded.adapter import base_and_adapter
from fixvote.models.embedded.devices import INSTALL_LOCAL, Device, choose_device, has_local_extra
from fixvote.models.embedded.hub import find_model, is_on_disk, origin
from fixvote.models.embedded.pacing import PaceFile
from fixvote.models.pace import Pace
from fixvote.models.protocol import EditReply, EditRequest, Fillings, Gap, Message, Reply, Request
from fixvote.support.progress import SILENT, Progress

if TYPE_CHECKING:
    from fixvote.models.embedded.batched import BatchedPath
    from fixvote.models.embedded.checkpoint import Checkpoint
    from fixvote.models.embedded.plain import PlainPath

T = TypeVar("T")
R = TypeVar("R", Reply, EditReply)


class EmbeddedModel:
    """A model from the Hugging Face hub or a folder, as BASE or BASE+ADAPTER; None names the default.

    `int8=False` makes fast mode and scores use float32 on the CPU, as exact mode always does.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        offline: bool = False,
        device: Device = "auto",
        progress: Progress = SILENT,
        int8: bool = True,
    ) -> None:
        self._offline, self._device, self._progress, self._int8 = offline, device, progress, int8
        self._source, self.adapter = base_and_adapter(name)
        self.name = f"local:{self._source}" + (f"+{self.adapter.spelling}" if self.adapter else "")
        # An adapter is merged, so it does not change the pace.
        self._paces = {is_int8: PaceFile(self._source, device, is_int8) for is_int8 in (True, False)}
        self._loaded: BatchedPath | PlainPath | None = None
        self._not_found: ModelFailed | None = None
        self._lock = threading.Lock()

    @property
    def is_taught(self) -> bool:
        """Whether an adapter is merged into the publisher's weights."""
        return self.adapter is not None

    @property
    def revision(self) -> str | None:
        """The hub's commit that the weights come from. A folder of the user's has none."""
        return found[1] if (found := origin(self._folder)) else None

    @property
    def device(self) -> Device:
        """Where it runs, or will. This changes if a GPU fails."""
        return self._device if self._loaded else choose_device(self._device)[0]

    def is_at_hand(self) -> bool:
        """Whether it can answer with no download."""
        return is_on_disk(self._source)

    def pace(self) -> Pace | None:
        """That of int8, which most of a search uses, if the device has it."""
        return self._paces[True].read() or self._paces[False].read()

    def find(self) -> Path:
        """The model's folder, downloaded if necessary. This does not load the model."""
        return self._folder

    def can_edit(self) -> bool:
        try:
            return self.checkpoint.architecture is not None
        except ModelFailed:
            return True  # the request itself reports the failure, where a search can go on without the model

    def can_fill(self) -> bool:
        from fixvote.models.embedded.filling import has_marks

        try:
            return self.can_edit() and has_marks(self.checkpoint)
        except ModelFailed:
            return True

    def fill(self, gap: Gap) -> Iterator[Fillings]:
        from fixvote.models.embedded.filling import GapSearch

        search = GapSearch(self.checkpoint, gap)
        while fillings := self._run(lambda: self._batched_path().fill(search)):
            yield fillings

    def surprise(self, before: str, code: str) -> list[float]:
        return self._run(lambda: self._batched_path().surprise(before, code))

    def sample(self, request: Request) -> Iterator[Reply]:
        return self._replies(lambda: self._path().sample(request))

    def expect(self, requests: Sequence[Request]) -> None:
        if self.can_edit():  # the plain path writes one reply at a time
            self._run(lambda: self._batched_path().batch.expect(requests))

    def sample_edits(self, request: EditRequest) -> Iterator[EditReply]:
        return self._replies(lambda: self._batched_path().sample_edits(request))

    def score(self, messages: Sequence[Message], texts: Sequence[str], draft: str = "") -> list[float]:
        return self._run(lambda: self._path().score(messages, texts, draft)) if texts else []

    def _replies(self, start: Callable[[], Iterator[R]]) -> Iterator[R]:
        """The lock is free between replies, so that a caller who stops early blocks no other."""
        answered: set[int] = set()
        replies: dict[Device, Iterator[R]] = {}

        def take() -> R | None:
            self._path()
            if self._device not in replies:  # also after a GPU has failed
                replies[self._device] = (reply for reply in start() if reply.index not in answered)
            return next(replies[self._device], None)

        while reply := self._run(take):
            answered.add(reply.index)
            yield reply

    def _run(self, work: Callable[[], T]) -> T:
        """Do some work with the model. If a GPU fails at it, do it again on the CPU."""
        with self._lock, self._failing("failed"):
            try:
                return work()
            except (RuntimeError, TypeError) as error:  # torch raises TypeError for what MPS lacks
                if self._device in ("auto", "cpu"):
                    raise
                self._progress.note(
                    f"running on the CPU, because {self._device} failed: {_first_line(error)}"
                )
                self._device, self._loaded = "cpu", None
            return work()

    def _path(self) -> BatchedPath | PlainPath:
        if self._loaded:
            return self._loaded
        checkpoint = self.checkpoint
        self._device, why_not = choose_device(self._device)
        if why_not:
            self._progress.note(f"running on the CPU, because {why_not}")
        if checkpoint.architecture:
            from fixvote.models.embedded.batched import BatchedPath

            with self._loading():
                weights = checkpoint.weights(self.adapter)
            self._loaded = BatchedPath(
                checkpoint, weights, self._device, self._int8, self._paces, self._progress
            )
            return self._loaded
        unusual = f"local:{self._source} is not a plain Llama, Qwen, Mistral or Granite model"
        if self.adapter:
            raise self.adapter.refusal(f"cannot be used, since {unusual}")
        if not has_local_extra():
            raise ModelFailed(f"{unusual}, so it needs {INSTALL_LOCAL}")
        from fixvote.models.embedded.plain import PlainPath

        self._progress.note(f"{unusual}, so it runs without the speed-ups")
        with self._failing("cannot be loaded"):
            self._loaded = PlainPath(checkpoint, self._device)
        return self._loaded

    def _batched_path(self) -> BatchedPath:
        from fixvote.models.embedded.batched import BatchedPath

        if not isinstance(path := self._path(), BatchedPath):
            raise ModelFailed(f"{self.name} can only write whole replies")
        return path

    @cached_property
    def _folder(self) -> Path:
        if self._not_found:  # one run does not wait twice for a hub that is down
            raise self._not_found
        if self.adapter and not self.is_at_hand():  # before gigabytes are downloaded
            self.adapter.check_base(self._source)
        try:
            folder = find_model(self._source, offline=self._offline, progress=self._progress)
        except ModelFailed as error:
            self._not_found = error
            raise
        if self.adapter and (found := origin(folder)):
            self.adapter.check_base(*found)
        return folder

    @cached_property
    def checkpoint(self) -> Checkpoint:
        from fixvote.models.embedded.checkpoint import Checkpoint

        with self._loading():
            return Checkpoint(self._folder)

    @contextmanager
    def _loading(self) -> Iterator[None]:
        advice = f"; delete {self._folder.parents[1]} to download it again" if self.revision else ""
        with self._failing("cannot be loaded", advice):
            yield

    @contextmanager
    def _failing(self, how: str, advice: str = "") -> Iterator[None]:
        try:
            yield
        except FixvoteError:
            raise
        # The tokenizer raises Exception itself, and the runtimes' errors have no common base.
        except Exception as error:
            raise ModelFailed(f"{self.name} {how}: {_first_line(error)}{advice}") from error


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {(str(error).strip().splitlines() or [''])[0]}"
