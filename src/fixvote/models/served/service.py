"""A model behind an HTTP service."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fixvote.models.protocol import Reply, Request
from fixvote.models.served.address import Kind, resolve_address
from fixvote.models.served.retries import Patience
from fixvote.support.progress import SILENT, Progress

if TYPE_CHECKING:
    from fixvote.models.served.session import Session


class Service:
    """Imports no SDK, reads no key and opens no connection until it samples: a cached run needs none.

    With `room_to_reason`, a model that is cut off while it reasons gets tokens beyond `max_tokens`;
    leave it off when the user chose that limit.
    """

    def __init__(
        self,
        kind: Kind,
        name: str,
        *,
        base_url: str | None = None,
        progress: Progress = SILENT,
        room_to_reason: bool = False,
        patience: Patience | None = None,
    ) -> None:
        self.name = f"{kind}:{name}"
        self.address = resolve_address(kind, base_url)
        self._kind, self._model, self._progress = kind, name, progress
        self._room_to_reason, self._patience = room_to_reason, patience or Patience()
        self._session: Session | None = None
        self._lock = threading.Lock()

    @property
    def identity(self) -> str:
        """Everything besides the request that decides what the replies are."""
        return f"{self.name} {self.address.identity} room_to_reason={self._room_to_reason}"

    @property
    def loopback(self) -> bool:
        """Whether prompts stay on this machine. An Ollama here passes its cloud models' prompts on."""
        return self.address.loopback and not self._model.endswith((":cloud", "-cloud"))

    @property
    def sent(self) -> dict[str, Any]:
        """The parameters of the last request that was answered, for a run's record."""
        return dict(self._session.sent) if self._session else {}

    def sample(self, request: Request) -> Iterator[Reply]:
        from fixvote.models.served.session import Session
        from fixvote.models.served.wave import Wave

        with self._lock:
            if self._session is None:
                self._session = Session(self._kind, self._model, self.address, self._patience, self._progress)
        yield from Wave(self._session, request, room_to_reason=self._room_to_reason).replies()
