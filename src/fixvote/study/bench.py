"""Running methods on one bug, through the pipeline that `fix` uses."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from functools import cached_property

from fixvote.briefing import FunctionTooLong
from fixvote.job import Job
from fixvote.models.protocol import Editor, Model, Reply, Request, Scorer
from fixvote.models.usage import Usage
from fixvote.poll import Poll
from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Pool
from fixvote.proposals.replay import MOST_REPLAYS, Replayer
from fixvote.settings import Settings
from fixvote.source.bug import Bug
from fixvote.study.corpus import Corpus, Guard, is_right
from fixvote.study.methods import NO_HISTORY, TABLE_SAMPLES, method_named, samples_for, uses_model
from fixvote.study.records import Answer, Choice, Draw, Example, Record
from fixvote.support.progress import NoteKeeper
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
        self._corpus, self._progress, self._stand_in = corpus, progress, model
        self._settings = replace(settings, max_time=math.inf)
        self._pools: dict[str | None, tuple[Pool, Replayer]] = {}
        self._spent = Usage()

    @cached_property
    def model(self) -> Model | None:
        return Job(self._settings, None, self._progress, model=self._stand_in).model

    def run(self, task: Task, store: Store) -> None:
        for name, stored in task.methods.items():
            self._answer(task.bug, _Ledger(task.bug.id, name, stored, store))

    def _answer(self, target: Precedent, ledger: "_Ledger") -> None:
        name = ledger.method
        job, method = self._job(target, ledger), method_named(name, self._settings)
        # The fix and its message stop here: a poll gets only the buggy code.
        poll = Poll(job, Bug(target.language, target.buggy), method, self._guard.keep_for(target), ledger)
        if method.replay:
            job.replayer.learn(target.language)
        ledger.lap()  # what is done once for a pool is no bug's time
        error = None
        try:
            if uses_model(name):
                poll.decide()
            else:
                poll.add_replays(MOST_REPLAYS, likely_only=False)
        except FunctionTooLong as too_long:
            error = str(too_long)
            self._progress.note(f"{target.id} counts as not fixed: {error}")
        drawn = poll.tally.count("vote")
        ranked = _first_votes(poll) if drawn > TABLE_SAMPLES else poll.candidates()
        shown = [hit.precedent for hit in poll.examples]
        beyond_samples = _less(job.usage, self._spent + ledger.usage)
        self._spent = job.usage
        answer = Answer(
            id=target.id,
            method=name,
            asked=job.settings.samples,
            drawn=drawn,
            candidates=tuple(map(_choice, ranked[:_KEPT_CANDIDATES])),
            right_rank=next((n for n, found in enumerate(ranked, 1) if is_right(found.code, target)), None),
            examples=tuple(
                Example(past.id, "" if method.messages == "none" else past.message, past.message_by)
                for past in shown
            ),
            error=error,
            usage=beyond_samples,
            seconds=ledger.lap(),
            sent=getattr(self.model, "sent", {}) if ledger.usage != Usage() else {},
        )
        ledger.store(answer)

    def _job(self, target: Precedent, ledger: "_Ledger") -> Job:
        name = ledger.method
        settings = replace(self._settings, samples=samples_for(name, self._settings))
        model = self.model if uses_model(name) else None
        if model is None:
            settings = replace(settings, model="none")
        elif method_named(name, settings).sampler != "fast" or not isinstance(model, Editor | Scorer):
            model = _Overheard(model, ledger.replies)
        with_history = bool(self._corpus.history) and not name.endswith(NO_HISTORY)
        pool, replayer = self._pool(target.commit if with_history else None)
        job = Job(settings, None, self._progress, model=model, pool=pool)
        job.replayer, job.usage = replayer, self._spent
        return job

    def _pool(self, commit: str | None) -> tuple[Pool, Replayer]:
        """Each commit has its own, so that later fixes shape neither BM25's weights nor a ranking."""
        if commit not in self._pools:
            pool = Pool([*self._corpus.ancestors_fixes(commit), *self._corpus.precedents])
            self._pools = {key: kept for key, kept in self._pools.items() if key is None}
            # A commit's pool serves once, and many of them would push all else out of the cache.
            self._pools[commit] = pool, Replayer(pool, self._progress, cached=commit is None)
        return self._pools[commit]

    @cached_property
    def _guard(self) -> Guard:
        return Guard(self._corpus)


class _Ledger:
    """One method's samples for one bug."""

    def __init__(self, bug: str, method: str, stored: Mapping[int, Sample], store: Store) -> None:
        self.method, self.store = method, store
        self.replies: dict[int, Reply] = {}
        self.usage = Usage()
        self._bug, self._stored = bug, stored
        self._since = time.monotonic()

    def recall(self, index: int) -> Sample | None:
        return self._stored.get(index)

    def record(self, sample: Sample, usage: Usage) -> None:
        reply = self.replies.pop(sample.index, None)
        text, finish = (reply.text, reply.finish) if reply else (None, None)
        self.usage += usage
        self.store(Draw(self._bug, self.method, sample, text, finish, usage, self.lap()))

    def lap(self) -> float:
        before, self._since = self._since, time.monotonic()
        return round(self._since - before, 4)


class _Overheard:
    """A model whose replies are kept word for word, since a sample holds only what was read from one."""

    def __init__(self, model: Model, replies: dict[int, Reply]) -> None:
        self._model, self._replies = model, replies

    @property
    def name(self) -> str:
        return self._model.name

    def sample(self, request: Request) -> Iterator[Reply]:
        for reply in self._model.sample(request):
            self._replies[reply.index] = reply
            yield reply


def _first_votes(poll: Poll) -> list[Candidate]:
    tally = Tally(poll.bug, poll.method)
    for sample in poll.tally.samples:
        if sample.index < TABLE_SAMPLES:
            tally.add(sample)
    return tally.candidates()


def _choice(candidate: Candidate) -> Choice:
    sources = tuple(dict.fromkeys(past.id for past in candidate.replayed))
    return Choice(candidate.code, candidate.message, candidate.votes, sources)


def _less(whole: Usage, part: Usage) -> Usage:
    return Usage(*(a - b for a, b in zip(astuple(whole), astuple(part), strict=True)))
