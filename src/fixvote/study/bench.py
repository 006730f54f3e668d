"""Running methods on one bug, through the search that `fix` uses."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fixvote.models.protocol import Model, Scorer
from fixvote.models.usage import Usage
from fixvote.precedents.precedent import Hit, Precedent
from fixvote.precedents.search import Pool
from fixvote.proposals.replay import Replayer
from fixvote.proposals.replay_proposer import ReplayProposer
from fixvote.search import resources
from fixvote.search.budget import Budget
from fixvote.search.loop import search
from fixvote.search.passes import schedule_without_tests
from fixvote.search.passes.replays import OtherReplays
from fixvote.search.ranking import ranked
from fixvote.search.schedule import Schedule
from fixvote.search.state import Stage, State
from fixvote.search.suspect import Suspect
from fixvote.settings import Settings
from fixvote.source.bug import Bug
from fixvote.source.files import SourceFile
from fixvote.source.functions import Function
from fixvote.source.targets import Target
from fixvote.study.corpus import Corpus, Guard, is_right
from fixvote.study.methods import NO_HISTORY, TABLE_SAMPLES, method_named, samples_for, uses_model
from fixvote.study.records import Answer, Choice, Draw, Example, Record
from fixvote.support.progress import NoteKeeper
from fixvote.support.text import Format
from fixvote.voting.method import Method
from fixvote.voting.sample import Candidate, Sample
from fixvote.voting.tally import Tally

Store = Callable[[Record], None]

_KEPT_CANDIDATES = 4


@dataclass(frozen=True)
class Task:
    """What is left to do for one bug: methods, each with the samples that it has already."""

    bug: Precedent
    methods: Mapping[str, Mapping[int, Sample]]


class Bench:
    """What one process keeps between bugs: the model, the pools, and what was learned from them."""

    def __init__(self, corpus: Corpus, settings: Settings, progress: NoteKeeper, model: Model | None) -> None:
        """`model` stands in for the one that the settings give."""
        self._corpus, self._settings, self._progress, self._stand_in = corpus, settings, progress, model
        self._budget = Budget(math.inf, settings.token_budget, settings.price, settings.max_cost)
        self._pools: dict[str | None, tuple[Pool, Replayer]] = {}

    @cached_property
    def model(self) -> Model | None:
        return self._stand_in or resources.open_model(self._settings, self._progress)

    def run(self, task: Task, store: Store) -> None:
        for name, stored in task.methods.items():
            store(self._answer(task.bug, _Draws(task.bug.id, name, stored, store)))

    def _answer(self, row: Precedent, draws: "_Draws") -> Answer:
        name, usage_before = draws.method, self._budget.usage
        method = method_named(name, self._settings)
        stage, examples = self._search(row, method, draws)
        (suspect,) = stage.suspects
        if suspect.too_long:
            self._progress.note(f"{row.id} counts as not fixed: {suspect.too_long}")
        drawn = suspect.tally.count("vote")
        found = (
            _by_first_votes(suspect, method)
            if drawn > TABLE_SAMPLES
            else [p.candidate for p in ranked(stage)]
        )
        return Answer(
            id=row.id,
            method=name,
            asked=samples_for(name, self._settings),
            drawn=drawn,
            candidates=tuple(map(_choice, found[:_KEPT_CANDIDATES])),
            right_rank=next((n for n, each in enumerate(found, 1) if is_right(each.code, row)), None),
            examples=tuple(_example(hit, method) for hit in examples),
            error=str(suspect.too_long) if suspect.too_long else None,
            usage=self._budget.usage - usage_before - draws.usage,
            seconds=draws.lap(),
            sent=getattr(self.model, "sent", {}) if draws.usage != Usage() else {},
        )

    def _search(self, row: Precedent, method: Method, draws: "_Draws") -> tuple[Stage, list[Hit]]:
        name, settings, progress = draws.method, self._settings, self._progress
        with_history = bool(self._corpus.history) and not name.endswith(NO_HISTORY)
        pool, replayer = self._pool(row.commit if with_history else None)
        if method.replay:
            replayer.learn(row.language)
        draws.lap()  # the work that is done once for a pool is not counted as this bug's

        model, keep = self.model if uses_model(name) else None, self._guard.keep_for(row)
        prompter = resources.prompter_for(model, settings, method, lambda: pool, progress, keep)
        proposer = resources.proposer_for(model, settings, prompter, self._budget, progress, draws)
        replays = ReplayProposer(lambda: replayer, keep) if method.replay else None
        if replays and not uses_model(name):
            schedule = Schedule([OtherReplays(replays)], (), progress)
        else:
            schedule = schedule_without_tests(samples_for(name, settings), proposer, replays, progress)
        suspect = _suspect(row, method)
        state = State([Stage([suspect], weak_votes=isinstance(model, Scorer))])
        search(state, schedule, self._budget)
        if state.model_stop:
            raise state.model_stop  # an answer that lacks samples would distort the study
        return state.stage, list(prompter.examples(suspect.bug))

    def _pool(self, commit: str | None) -> tuple[Pool, Replayer]:
        """Each commit has its own pool, so that later fixes shape neither BM25's weights nor a ranking."""
        if commit not in self._pools:
            pool = Pool([*self._corpus.ancestors_fixes(commit), *self._corpus.precedents])
            self._pools = {key: kept for key, kept in self._pools.items() if key is None}
            # A commit's pool is used once, and many of them would push everything else out of the cache.
            self._pools[commit] = pool, Replayer(pool, self._progress, cached=commit is None)
        return self._pools[commit]

    @cached_property
    def _guard(self) -> Guard:
        return Guard(self._corpus)


class _Draws:
    """One method's samples for one bug, as a SampleStore over the run folder."""

    def __init__(self, bug: str, method: str, stored: Mapping[int, Sample], store: Store) -> None:
        self.method, self.usage = method, Usage()
        self._bug, self._stored, self._store = bug, stored, store
        self._since = time.monotonic()

    def recall(self, index: int) -> Sample | None:
        return self._stored.get(index)

    def record(self, sample: Sample, usage: Usage) -> None:
        self.usage += usage
        self._store(Draw(self._bug, self.method, sample, sample.reply, sample.finish, usage, self.lap()))

    def lap(self) -> float:
        """The seconds since the last call."""
        before, self._since = self._since, time.monotonic()
        return round(self._since - before, 4)


def _suspect(row: Precedent, method: Method) -> Suspect:
    """The search gets only the buggy code, as a file of its own, and never the row's fix or message."""
    code, bug = row.buggy, Bug(row.language, row.buggy)
    target = Target(
        SourceFile(Path(row.id), b"", code, row.language, Format()), Function(row.id, "", 1, 1, code)
    )
    return Suspect(target, bug, Tally(bug, method))


def _by_first_votes(suspect: Suspect, method: Method) -> list[Candidate]:
    tally = Tally(suspect.bug, method)
    for sample in suspect.tally.samples:
        if sample.index < TABLE_SAMPLES:
            tally.add(sample)
    return tally.candidates()


def _choice(candidate: Candidate) -> Choice:
    sources = tuple(dict.fromkeys(past.id for past in candidate.replayed))
    return Choice(candidate.code, candidate.message, candidate.votes, sources)


def _example(hit: Hit, method: Method) -> Example:
    past = hit.precedent
    return Example(past.id, "" if method.messages == "none" else past.message, past.message_by)
