"""What a study is asked to do, checked before anything is spent, and fitted to its run folder."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from fixvote.errors import BadInput
from fixvote.models.embedded import EmbeddedModel
from fixvote.models.protocol import Model, is_taught
from fixvote.models.spec import Spec, parse_spec
from fixvote.precedents.precedent import Precedent
from fixvote.proposals.prompt import PROMPT_VERSION, TAUGHT_PROMPT_VERSION
from fixvote.settings import RULES, Settings
from fixvote.study.corpus import Corpus
from fixvote.study.header import Extent, Header
from fixvote.study.methods import (
    NO_HISTORY,
    TABLE_SAMPLES,
    AnyMethod,
    has_own_examples,
    is_own,
    may_use_fixed_set,
    pipeline_of,
    samples_for,
    shows_examples,
    uses_model,
)
from fixvote.study.methods.fingerprint import fingerprint
from fixvote.study.methods.record import StudyMethod, fixed_set_without_messages, nearest_without_messages
from fixvote.study.scoring import unscored_notes
from fixvote.support.progress import Progress
from fixvote.support.text import counted

# The settings that decide what a model draws, and which of it wins.
_DECISIVE = ("temperature", "seed", "shots", "max_tokens", "prompt_budget")
_DECISIVE_IN_FIX = ("sampler", "all_samples", "replay", "rewrite_messages")


@dataclass(frozen=True)
class Plan:
    corpus: Corpus
    methods: Mapping[str, AnyMethod]  # by name, in the order in which they run
    settings: Settings
    limit: int | None = None
    leakage_rule: bool = True
    given: Collection[str] = ()  # the settings that this call names; files and variables also serve `fix`
    model: Model | None = None  # stands in for the one that the settings give
    # The rest depends on the run folder.
    first_prompt: bool = False  # always chat turns, and tokenised code as the dataset has it
    fits_budget: bool = True  # whether --prompt-budget holds for every method, or only for `fixvote`
    fixed_for: int | None = None  # in a backtest, the fixed examples come from before this many latest bugs

    @property
    def bugs(self) -> Sequence[Precedent]:
        return self.corpus.bugs[: self.limit]

    @property
    def has_model(self) -> bool:
        return any(map(uses_model, self.methods.values())) and bool(
            self.model or self.settings.model != "none"
        )

    @cached_property
    def has_taught_model(self) -> bool:
        return self.has_model and is_taught(self.model or _embedded_model(self.settings))

    @property
    def asks_for_edits(self) -> bool:
        """Otherwise the published methods ask for whole functions, as the paper did."""
        return self.has_taught_model and self.settings.sampler == "fast"

    @property
    def prompt_version(self) -> int:
        return 1 if self.first_prompt else TAUGHT_PROMPT_VERSION if self.asks_for_edits else PROMPT_VERSION

    def check_fixed_set(self, bug: Precedent) -> None:
        """Raises BadInput if the fixed examples may be later than this bug."""
        if self.fixed_for and bug not in self.corpus.bugs[: self.fixed_for]:
            raise BadInput(
                f"this run's fixed examples come from before its latest {counted(self.fixed_for, 'bug')}, "
                f"and may be later than older ones; keep to --limit {self.fixed_for}, or choose another --out"
            )


def settled(plan: Plan, begun: Header | None, progress: Progress) -> Plan:
    """A run keeps to the model and the rules with which it began."""
    # A folder cannot choose a service, though.
    if (
        not (plan.model or plan.settings.model)
        and begun
        and (begun.model or "").startswith(("local:", "none"))
    ):
        progress.note(f"going on with --model {begun.model}, with which the run began")
        plan = replace(plan, settings=replace(plan.settings, model=begun.model))
    plan = replace(
        plan,
        first_prompt=bool(begun and begun.model and begun.prompt in (None, 1)),
        fits_budget=not (begun and begun.began_before_3),
        fixed_for=_fixed_for(plan, begun),
    )
    _check_methods(plan)
    for name, reason in _idle_settings(plan).items():
        if name in plan.given:
            text = f"--{name.replace('_', '-')} has no effect, since {reason}"
            if not begun:
                raise BadInput(f"{text}; leave it out")
            progress.note(text)  # it may be there for the folder's other methods
    for note in unscored_notes([bug for bug in plan.bugs if bug.fixed]):
        progress.note(note)
    return plan


def header_for(plan: Plan, model: Model | None) -> Header:
    corpus, needs_model = plan.corpus, any(map(uses_model, plan.methods.values()))
    return Header(
        kind=corpus.kind,
        name=corpus.name,
        fixvote=version("fixvote"),
        model=(model.name if model else "none") if needs_model else None,
        settings=_decisive(plan) if needs_model else {},
        data=corpus.hashes(),
        methods={
            name: Extent(
                len(plan.bugs),
                samples_for(method, plan.settings),
                fingerprint(method).hash if is_own(name) else None,
            )
            for name, method in plan.methods.items()
        },
        prompt=plan.prompt_version if needs_model else None,
        pool={"sources": list(corpus.sources), "size": len(corpus.precedents) + len(corpus.history)},
        leakage_rule=plan.leakage_rule,
        fixed_for=plan.fixed_for,
    )


def _embedded_model(settings: Settings) -> EmbeddedModel | None:
    """Nothing is loaded."""
    spec = parse_spec(settings.model) if settings.model else Spec("local")
    return EmbeddedModel(spec.name) if spec.kind == "local" else None


def _fixed_for(plan: Plan, begun: Header | None) -> int | None:
    if begun and (begun.fixed_for or begun.has_many_fixed_sets):
        return begun.fixed_for
    with_history = (method for name, method in plan.methods.items() if not name.endswith(NO_HISTORY))
    return len(plan.bugs) if plan.corpus.history and any(map(may_use_fixed_set, with_history)) else None


def _check_methods(plan: Plan) -> None:
    for name, method in plan.methods.items():
        if plan.corpus.kind == "eval":
            _check_examples(plan, name)
        # Whether a researcher's own function asks for the fixed set shows only when it runs.
        elif may_use_fixed_set(method) and not (has_own_examples(method) or name.endswith(NO_HISTORY)):
            plan.check_fixed_set(plan.bugs[-1])
        if not plan.has_model and not pipeline_of(method).replay:
            raise BadInput(f"the method {name} needs a model; name one with --model")


def _check_examples(plan: Plan, name: str) -> None:
    """A method that finds no examples is another method. Only a young history is a fair reason for that."""
    if name.endswith(NO_HISTORY):
        raise BadInput(f"{name} is for `fixvote backtest`; eval uses only the --precedents that it is given")
    method = plan.methods[name]
    if not isinstance(method, StudyMethod) or has_own_examples(method):
        return
    if shows_examples(method) and plan.settings.shots:
        plain = method.examples in (fixed_set_without_messages, nearest_without_messages)
        covered = {past.language for past in plan.corpus.precedents if plain or past.message}
        if lacking := sorted({bug.language for bug in plan.bugs} - covered):
            which = "" if plain else " with messages"
            raise BadInput(f"{name} needs {lacking[0]} precedents{which}; name some with --precedents")


def _idle_settings(plan: Plan) -> dict[str, str]:
    """The settings that can change nothing in this study, each with the reason."""
    settings, methods = plan.settings, list(filter(uses_model, plan.methods.values()))
    kind = None if plan.model else parse_spec(settings.model).kind if settings.model else "local"
    records = [method for method in methods if isinstance(method, StudyMethod)]
    sampling = [method for method in methods if pipeline_of(method).sampler != "greedy"]
    of_models = [name for name, rule in RULES.items() if rule.group == "model"]
    always = ["offline", "price", "max_cost", "token_budget", *["model"] * (settings.model == "none")]
    of_tests = {name for name, rule in RULES.items() if rule.group in ("testing", "choosing")}
    heeded = {"sampler"} if plan.has_taught_model else set()
    cases: list[tuple[bool, Collection[str], str]] = [
        (True, of_tests - {*_DECISIVE_IN_FIX}, "a study runs no tests"),
        (records == methods, {*_DECISIVE_IN_FIX} - heeded, "only the method fixvote heeds it"),
        (not plan.has_model, {*of_models, "shots"} - {*always}, "no method asks a model"),
        (kind == "local", ("base_url", "fresh", "cache_limit"), "--model names no service"),
        (kind not in ("local", None), ("device",), "the model is not embedded"),
        (not sampling, ("samples", "temperature"), "each method draws one sample, at temperature 0"),
        (
            settings.samples > TABLE_SAMPLES and not any(method in records for method in sampling),
            ("samples",),
            f"the method fixvote draws at most {TABLE_SAMPLES}",
        ),
        (not any(map(shows_examples, methods)), ("shots", "prompt_budget"), "no method shows examples"),
        (not settings.shots and records == methods, ("prompt_budget",), "--shots 0 shows no examples"),
        (
            not plan.fits_budget and records == methods,
            ("prompt_budget",),
            "the run began when only the method fixvote heeded it",
        ),
        (
            plan.corpus.kind == "eval" and not any(path.is_dir() for path in settings.precedents),
            ("fix_pattern", "exclude"),
            "no repository is mined",
        ),
    ]
    return {name: reason for applies, names, reason in reversed(cases) if applies for name in sorted(names)}


def _decisive(plan: Plan) -> dict[str, Any]:
    settings, idle = plan.settings, _idle_settings(plan)
    # A run folder gets shared, and an address may hold a password or a key.
    address = urlsplit(settings.base_url or "")
    where = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}".rstrip("/")
    names = (name for name in _DECISIVE + _DECISIVE_IN_FIX if name not in idle)
    return {name: getattr(settings, name) for name in names} | {"base_url": settings.base_url and where}
