"""What the bugs of one run share: settings, the model, the pool, and the budgets."""

import time
from functools import cached_property
from pathlib import Path

from fixvote.errors import BadInput, OutOfBudget
from fixvote.models.protocol import Model
from fixvote.models.spec import Spec, default_spec, parse_spec
from fixvote.models.usage import Usage
from fixvote.pools import open_pool
from fixvote.precedents.search import Pool
from fixvote.proposals.replay import Replayer
from fixvote.settings import Settings
from fixvote.support.progress import NoteKeeper, Progress


class Job:
    def __init__(
        self,
        settings: Settings,
        repo: Path | None,
        progress: NoteKeeper,
        *,
        model: Model | None = None,
        pool: Pool | None = None,
    ) -> None:
        """`model` and `pool` stand in for those that the settings and the repository give."""
        self.settings = settings
        self.progress = progress
        self.usage = Usage()
        self.started = time.monotonic()
        self.deadline = self.started + settings.max_time
        spec = parse_spec(settings.model) if settings.model else default_spec()
        self.served = spec.is_service
        self.model = model or _open_model(spec, settings, progress)
        self._repo = repo
        self._pool = pool

    @property
    def pool(self) -> Pool:
        if self._pool is None:
            self._pool = open_pool(self.settings, self._repo, _Hurried(self))
        return self._pool

    @property
    def required_model(self) -> Model:
        if self.model is None:
            raise BadInput("this needs a model; name one with --model")
        return self.model

    @cached_property
    def replayer(self) -> Replayer:
        return Replayer(self.pool, _Hurried(self))

    def affordable(self, samples: int, tokens_each: int) -> int:
        """How many of these samples the budgets leave room for: at least one, or OutOfBudget."""
        if time.monotonic() > self.deadline:
            raise OutOfBudget
        budget = self.settings.token_budget
        if budget is None:
            return samples
        spent = self.usage.prompt_tokens + self.usage.completion_tokens
        if budget - spent < tokens_each:
            raise OutOfBudget(
                f"the token budget was reached: {spent:,} of {budget:,} are spent, "
                f"and a sample takes about {tokens_each:,}"
            )
        return min(samples, (budget - spent) // tokens_each)


class _Hurried(Progress):
    """Ends mining or learning at the deadline. The next run's index goes on from there."""

    def __init__(self, job: Job) -> None:
        self._progress, self._deadline = job.progress, job.deadline

    def note(self, text: str) -> None:
        self._progress.note(text)

    def step(self, label: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        if time.monotonic() > self._deadline:
            raise OutOfBudget(f"the time limit (--max-time) was reached while {label}")
        self._progress.step(label, done, total, detail)


def _open_model(spec: Spec, settings: Settings, progress: Progress) -> Model | None:
    """Nothing is loaded or contacted until the model is asked for a sample."""
    if settings.base_url and settings.model is None:
        progress.note("--base-url is not used until --model names a service, such as openai:NAME")
    if spec.kind == "none":
        if settings.model is None:
            progress.note(
                "no model is set, so only past edits are replayed; for the embedded model, run "
                'pip install ".[local]" in fixvote\'s clone, or name a service with --model'
            )
        return None
    if spec.kind == "local":
        from fixvote.models.embedded import EmbeddedModel

        return EmbeddedModel(spec.name, offline=settings.offline, progress=progress)

    from fixvote.models.served.cache import CachedModel
    from fixvote.models.served.service import Service

    service = Service(
        spec.kind,
        spec.name or "",
        base_url=settings.base_url,
        progress=progress,
        room_to_reason=settings.max_tokens is None,
    )
    if settings.offline and not service.loopback:
        raise BadInput(f"--offline was given, but {service.name} is not served from this machine")
    return CachedModel(service, fresh=settings.fresh, limit_mb=settings.cache_limit, progress=progress)
