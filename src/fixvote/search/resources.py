"""Opening what the settings name: the model and the precedents."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from fixvote.errors import BadInput
from fixvote.locating.scope import Scope
from fixvote.models.pace import Paced
from fixvote.models.protocol import Editor, Model, is_taught
from fixvote.models.spec import Spec, parse_spec
from fixvote.precedents.rules import MiningRules
from fixvote.precedents.search import Keep, Pool
from fixvote.proposals.model.opinions import Weigher
from fixvote.proposals.model.proposer import ModelProposer, SampleStore
from fixvote.proposals.prompt.prompter import Prompter
from fixvote.proposals.replay.proposer import ReplayProposer
from fixvote.search import policy
from fixvote.search.budget import Budget, WithinTime
from fixvote.search.wave import Waves
from fixvote.settings import Settings, product_method
from fixvote.source.versions import resolve_revision
from fixvote.support.progress import Progress
from fixvote.support.secrets import Secrets
from fixvote.voting.method import Method

if TYPE_CHECKING:
    from fixvote.proposals.replay.replayer import Replayer


@dataclass(frozen=True)
class Resources:
    """What one repair draws on. Nothing is mined, loaded or contacted until it is needed."""

    settings: Settings
    progress: Progress
    budget: Budget
    pool: Callable[[], Pool]
    model: Model | None
    prompter: Prompter
    model_proposer: ModelProposer | None
    replays: ReplayProposer | None
    weigher: Weigher | None

    @classmethod
    def open(cls, settings: Settings, root: Path, progress: Progress) -> Self:
        budget = Budget(settings.max_time, settings.token_budget, settings.price, settings.max_cost)
        model, timed = open_model(settings, progress), WithinTime(budget, progress)
        pool = cache(lambda: open_pool(settings, root, timed))
        prompter = prompter_for(model, settings, product_method(settings), pool, progress, root=root)
        proposer = proposer_for(model, settings, prompter, budget, progress)
        replays = ReplayProposer(cache(lambda: _replayer(pool(), timed))) if settings.replay else None
        return cls(settings, progress, budget, pool, model, prompter, proposer, replays, weigher_for(model))

    @property
    def tokens_a_second(self) -> float:
        """What the embedded model computes on this machine."""
        pace = self.model.pace() if isinstance(self.model, Paced) else None
        return pace.tokens_a_second if pace else policy.UNMEASURED_TOKENS_A_SECOND

    @property
    def waves(self) -> Waves:
        return Waves(self.budget, self.progress)


def open_model(settings: Settings, progress: Progress) -> Model | None:
    """Nothing is loaded or contacted until the model is asked for a sample."""
    spec = _spec(settings)
    if settings.base_url and settings.model is None:
        progress.note("--base-url is not used until --model names a service, such as openai:NAME")
    if spec.kind == "none":
        return None
    if spec.kind == "local":
        from fixvote.models.embedded import EmbeddedModel

        return EmbeddedModel(spec.name, offline=settings.offline, device=settings.device, progress=progress)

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


def open_pool(settings: Settings, repo: Path | None, progress: Progress) -> Pool:
    return Pool.open(repo, settings.precedents, MiningRules(settings.fix_pattern, settings.exclude), progress)


def _replayer(pool: Pool, progress: Progress) -> "Replayer":
    from fixvote.proposals.replay.replayer import Replayer  # it needs numpy, which is slow to import

    return Replayer(pool, progress)


def with_history(scope: Scope, settings: Settings) -> Scope:
    if settings.since:
        resolve_revision(scope.root, settings.since)
    return replace(scope, looks_back=settings.look_back or bool(settings.since), since=settings.since)


def prompter_for(
    model: Model | None,
    settings: Settings,
    method: Method,
    pool: Callable[[], Pool],
    progress: Progress,
    keep: Keep | None = None,
    *,
    root: Path | None = None,
) -> Prompter:
    """`root` is the project whose `.env` files hold secrets."""
    return Prompter(
        pool=pool,
        keep=keep,
        method=method,
        shots=settings.shots,
        budget=settings.prompt_budget,
        served=_spec(settings).is_service,
        secrets=cache(lambda: Secrets.at(root)),
        abridge=method.sampler == "fast" and isinstance(model, Editor),
        taught=method.sampler == "fast" and is_taught(model),
        progress=progress,
    )


def proposer_for(
    model: Model | None,
    settings: Settings,
    prompter: Prompter,
    budget: Budget,
    progress: Progress,
    store: SampleStore | None = None,
) -> ModelProposer | None:
    if model is None:
        return None
    return ModelProposer(
        model=model,
        served=prompter.served,
        prompter=prompter,
        method=prompter.method,
        seed=settings.seed,
        temperature=settings.temperature,
        max_tokens=settings.max_tokens,
        spend=budget.spend,
        progress=progress,
        store=store,
    )


def _spec(settings: Settings) -> Spec:
    return parse_spec(settings.model) if settings.model else Spec("local")


def weigher_for(model: Model | None) -> Weigher | None:
    from fixvote.models.embedded import EmbeddedModel

    return Weigher(model, model.is_at_hand) if isinstance(model, EmbeddedModel) else None
