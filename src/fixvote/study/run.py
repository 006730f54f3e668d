"""A study from start to end: see what the folder lacks, draw it, and write the report."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from fixvote.errors import BadInput, OutOfBudget
from fixvote.precedents.precedent import Precedent
from fixvote.study.bench import Bench, Task
from fixvote.study.draws import Drawn
from fixvote.study.folder import Folder, opened
from fixvote.study.header import Header, stored_header
from fixvote.study.plan import Plan, header_for, settled
from fixvote.study.records import Store
from fixvote.study.reports.overview import Run
from fixvote.study.reports.writing import write_report
from fixvote.support.progress import NoteKeeper, Progress

# More would keep passes fuller, but what is drawn ahead is lost if the run is stopped.
_BUGS_AHEAD, _ANSWERS_AHEAD = 12, 50


def run_study(plan: Plan, out: Path, progress: Progress, cluster: str | None = None) -> Run:
    settings, meter = plan.settings, _Meter(progress)
    if cluster and not find_spec("distributed"):
        raise BadInput(
            '--cluster needs the "cluster" extra: run pip install ".[cluster]" in fixvote\'s clone'
        )
    if cluster and (settings.token_budget or settings.max_cost is not None):
        raise BadInput(
            "--token-budget cannot be kept across a cluster, nor --max-cost; --limit bounds the run"
        )
    plan = settled(plan, stored_header(out), progress)
    bench = Bench(plan, NoteKeeper(meter))
    header = header_for(plan, bench.model)
    with opened(out, header, plan.corpus.bugs, progress) as folder:
        task = partial(task_for, folder, header)
        left = [bug for bug in plan.bugs if task(bug).methods]
        if cluster and left:
            from fixvote.study.cluster import Station, spread

            # An embedded model's name has its adapter's hash, so no worker can use another by default.
            if header.model and header.model.startswith("local:") and not plan.model:
                plan = replace(plan, settings=replace(settings, model=header.model))
            done = spread(cluster, Station(plan), left, task, folder.store, progress)
        else:
            done = _run_here(bench, list(map(task, left)), folder.store)
        try:
            meter.follow(done, len(plan.bugs) - len(left), len(plan.bugs))
        except OutOfBudget as stop:
            progress.note(f"{stop}; the same command goes on from here, if its budget covers a bug")
            # Asking for more samples would otherwise take every finished answer out of the report.
            if folder.earlier_header and not folder.has_grown:
                folder.restore()
            return write_report(folder, settings.price, stopped=str(stop))
        return write_report(folder, settings.price)


def task_for(folder: Folder | None, wanted: Header, bug: Precedent) -> Task:
    if not folder:
        return Task(bug, {name: {} for name in wanted.methods}, {})
    drawn: Drawn = {}
    for name in folder.header.methods:
        for index, draw in folder.draws[bug.id, name].items():
            drawn.setdefault(draw.prompt, {})[index] = draw
    lacking = (
        name for name, extent in wanted.methods.items() if not folder.answer(bug.id, name, extent.samples)
    )
    return Task(bug, {name: dict(folder.draws[bug.id, name]) for name in lacking}, drawn)


def _run_here(bench: Bench, tasks: Sequence[Task], store: Store) -> Iterator[Precedent]:
    for place, task in enumerate(tasks):
        ahead = min(_BUGS_AHEAD, _ANSWERS_AHEAD // len(task.methods))
        bench.run(task, store, tasks[place + 1 : place + 1 + ahead])
        yield task.bug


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
