"""A study from start to end: see what the folder lacks, draw it, and write the report."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fixvote.errors import BadInput, OutOfBudget
from fixvote.models.embedded import EmbeddedModel
from fixvote.models.protocol import Model
from fixvote.precedents.precedent import Precedent
from fixvote.proposals.prompt import PROMPT_VERSION
from fixvote.settings import Settings
from fixvote.study.bench import Bench, Task
from fixvote.study.corpus import Corpus
from fixvote.study.draws import asking
from fixvote.study.folder import Extent, Folder, Header, opened, stored_header
from fixvote.study.methods import NO_HISTORY, method_named, samples_for, uses_model
from fixvote.study.records import Store
from fixvote.study.report import write_report
from fixvote.study.results import Results
from fixvote.support.progress import NoteKeeper, Progress
from fixvote.voting.method import FIXVOTE
from fixvote.voting.sample import Sample

# The settings that decide what a model draws, and which of it wins.
_DECISIVE = ("temperature", "seed", "shots", "max_tokens")
_DECISIVE_IN_FIX = ("prompt_budget", "sampler", "all_samples", "replay", "rewrite_messages")
# More would keep passes fuller, but what is drawn ahead is lost if the run is stopped.
_BUGS_AHEAD, _ANSWERS_AHEAD = 12, 50


def run_study(
    corpus: Corpus,
    out: Path,
    methods: Sequence[str],
    settings: Settings,
    progress: Progress,
    *,
    limit: int | None = None,
    cluster: str | None = None,
    model: Model | None = None,
) -> Results:
    """`model` stands in for the one that the settings give."""
    bugs, meter = corpus.bugs[:limit], _Meter(progress)
    _check_examples(corpus, bugs, methods, settings)
    if cluster and not find_spec("distributed"):
        raise BadInput(
            '--cluster needs the "cluster" extra: run pip install ".[cluster]" in fixvote\'s clone'
        )
    if cluster and (settings.token_budget or settings.max_cost is not None):
        raise BadInput(
            "--token-budget cannot be kept across a cluster, nor --max-cost; --limit bounds the run"
        )
    begun = stored_header(out)
    # A run keeps to the model and the prompt with which it began. A folder cannot choose a service, though.
    if not (model or settings.model) and begun and (begun.model or "").startswith(("local:", "none")):
        progress.note(f"going on with --model {begun.model}, with which {out} began")
        settings = replace(settings, model=begun.model)
    is_first = bool(begun and begun.model and begun.prompt in (None, 1))
    corpus = replace(corpus, first_prompt=is_first)
    bench = Bench(corpus, settings, NoteKeeper(meter), model)
    model_name = _model_name(bench, methods, settings)
    header = Header(
        kind=corpus.kind,
        name=corpus.name,
        fixvote=version("fixvote"),
        model=model_name,
        settings=_decisive(settings, methods) if model_name else {},
        data=corpus.hashes(),
        methods={name: Extent(len(bugs), samples_for(name, settings)) for name in methods},
        weights=bench.model.revision if model_name and isinstance(bench.model, EmbeddedModel) else None,
        prompt=(1 if is_first else PROMPT_VERSION) if model_name else None,
    )
    with opened(out, header, corpus.bugs, progress) as folder:
        task_for = partial(_task, folder, header)
        left = [bug for bug in bugs if task_for(bug).methods]
        if cluster and left:
            from fixvote.study.cluster import Station, spread

            done = spread(cluster, Station(corpus, settings, model), left, task_for, folder.store, progress)
        else:
            done = _run_here(bench, list(map(task_for, left)), folder.store)
        try:
            meter.follow(done, len(bugs) - len(left), len(bugs))
        except OutOfBudget as stop:
            progress.note(f"{stop}; the same command goes on from here")
            return replace(write_report(folder, settings.price), stopped=str(stop))
        return write_report(folder, settings.price)


def _task(folder: Folder, header: Header, bug: Precedent) -> Task:
    def samples(name: str) -> dict[int, Sample]:
        return {index: draw.sample for index, draw in folder.draws[bug.id, name].items()}

    lacking = [
        name for name, extent in header.methods.items() if not folder.answer(bug.id, name, extent.samples)
    ]
    answers = filter(None, (folder.answers.get((bug.id, name)) for name in folder.header.methods))
    drawn = {key: samples(each.method) for each in answers if (key := asking(each.method, each.examples))}
    return Task(bug, {name: samples(name) for name in lacking}, drawn)


def _run_here(bench: Bench, tasks: Sequence[Task], store: Store) -> Iterator[Precedent]:
    for place, task in enumerate(tasks):
        ahead = min(_BUGS_AHEAD, _ANSWERS_AHEAD // len(task.methods))
        bench.run(task, store, tasks[place + 1 : place + 1 + ahead])
        yield task.bug


def _check_examples(
    corpus: Corpus, bugs: Sequence[Precedent], methods: Sequence[str], settings: Settings
) -> None:
    """A method that finds no examples is another method. Only a young history is a fair reason for that."""
    for name in methods if corpus.kind == "eval" else ():
        if name.endswith(NO_HISTORY):
            raise BadInput(
                f"{name} is for `fixvote backtest`; eval uses only the --precedents that it is given"
            )
        method = method_named(name, settings)
        if method.examples in ("fixed", "bm25") and settings.shots:
            plain = method.messages == "none"
            covered = {past.language for past in corpus.precedents if plain or past.message}
            if lacking := sorted({bug.language for bug in bugs} - covered):
                which = "" if plain else " with messages"
                raise BadInput(f"{name} needs {lacking[0]} precedents{which}; name some with --precedents")


def _model_name(bench: Bench, methods: Sequence[str], settings: Settings) -> str | None:
    if not any(map(uses_model, methods)):
        return None
    if isinstance(bench.model, EmbeddedModel):
        bench.model.find()  # a model that cannot be had is refused before a run folder names it
    if bench.model:
        return bench.model.name
    for name in methods:
        if not method_named(name, settings).replay:
            raise BadInput(f"the method {name} needs a model; name one with --model")
    return "none"


def _decisive(settings: Settings, methods: Sequence[str]) -> dict[str, Any]:
    # A run folder gets shared, and an address may hold a password or a key.
    address = urlsplit(settings.base_url or "")
    where = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}".rstrip("/")
    as_fix = any(name.removesuffix(NO_HISTORY) == FIXVOTE.name for name in methods)
    names = _DECISIVE + _DECISIVE_IN_FIX * as_fix
    return {name: getattr(settings, name) for name in names} | {"base_url": settings.base_url and where}


class _Meter(Progress):
    """One bar for the whole run. The steps within a bug become its detail."""

    def __init__(self, shown: Progress) -> None:
        self._shown = shown
        self._done = self._total = 0
        self._left = ""

    def follow(self, finished: Iterator[Precedent], done: int, total: int) -> None:
        self._done, self._total, started = done, total, time.monotonic()
        self._show()
        for count, _ in enumerate(finished, 1):
            self._done += 1
            minutes = round((time.monotonic() - started) / count * (total - self._done) / 60)
            hours = f"{minutes // 60} h " if minutes >= 60 else ""
            self._left = f"about {hours}{minutes % 60} min left" if minutes else "under a minute left"
            self._show()

    def note(self, text: str) -> None:
        self._shown.note(text)

    def step(self, label: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        if self._total:
            self._show(f"{label} {done:,}/{total:,}" if total else label)
        else:
            self._shown.step(label, done, total, detail)

    def _show(self, inner: str = "") -> None:
        parts = (self._left, inner) if self._done < self._total else ()
        self._shown.step("bugs", self._done, self._total, ", ".join(filter(None, parts)))
