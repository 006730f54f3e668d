"""Running methods on one bug, through the search that `fix` uses."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fixvote.models.protocol import Batcher, Model, Request
from fixvote.models.usage import Usage
from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Pool
from fixvote.proposals.prompt.prompter import Prompter
from fixvote.proposals.replay.proposer import ReplayProposer
from fixvote.proposals.replay.replayer import Replayer
from fixvote.search import resources
from fixvote.search.budget import Budget
from fixvote.search.majority import Majority
from fixvote.search.state import State
from fixvote.search.suspect import Suspect
from fixvote.search.wave import Waves
from fixvote.settings import Settings
from fixvote.source.bug import Bug
from fixvote.source.files import SourceFile
from fixvote.source.functions import Function
from fixvote.source.targets import Target
from fixvote.study.corpus import Corpus, Guard, is_right
from fixvote.study.draws import Asking, Draws, asking
from fixvote.study.methods import NO_HISTORY, TABLE_SAMPLES, method_named, samples_for, uses_model
from fixvote.study.records import Answer, Choice, Example, Store
from fixvote.study.spacing import as_people_write, spaced_like
from fixvote.support.progress import NoteKeeper
from fixvote.support.text import Format
from fixvote.voting.method import Method
from fixvote.voting.sample import Group, Sample
from fixvote.voting.tally import Tally

_KEPT_CANDIDATES = 4


@dataclass(frozen=True)
class Task:
    """What is left to do for one bug: methods, each with the samples that it has already."""

    bug: Precedent
    methods: Mapping[str, Mapping[int, Sample]]
    drawn: Mapping[Asking, Mapping[int, Sample]]  # by the methods that have finished


@dataclass
class _Question:
    """One method for one bug, ready to be searched."""

    row: Precedent
    suspect: Suspect
    prompter: Prompter
    majority: Majority
    draws: Draws
    request: Request | None = None  # what it will ask of the model, where that is known beforehand


class Bench:
    """What one process keeps between bugs: the model, the pools, and what was learned from them."""

    def __init__(self, corpus: Corpus, settings: Settings, progress: NoteKeeper, model: Model | None) -> None:
        """`model` stands in for the one that the settings give."""
        self._corpus, self._settings, self._progress, self._stand_in = corpus, settings, progress, model
        self._budget = Budget(math.inf, settings.token_budget, settings.price, settings.max_cost)
        self._pools: dict[str | None, tuple[Pool, Replayer]] = {}
        self._questions: dict[str, list[_Question]] = {}  # by the bug's id

    @cached_property
    def model(self) -> Model | None:
        return self._stand_in or resources.open_model(self._settings, self._progress)

    def run(self, task: Task, store: Store, following: Sequence[Task] = ()) -> None:
        """The model may begin on the `following` tasks, where this one leaves its passes half empty."""
        batcher = self._batcher(task)
        # In a backtest each bug has a pool of its own, and only one is kept.
        tasks = [task, *(following if batcher and not self._corpus.history else ())]
        self._questions = {
            each.bug.id: self._questions.get(each.bug.id) or self._prepare(each, store) for each in tasks
        }
        if batcher:
            batcher.expect([q.request for own in self._questions.values() for q in own if q.request])
        for question in self._questions.pop(task.bug.id):
            store(self._answer(question))

    def _batcher(self, task: Task) -> Batcher | None:
        # Work that is begun ahead could pass a budget.
        unbounded = self._settings.token_budget is None and self._settings.max_cost is None
        model = self.model if unbounded and any(map(uses_model, task.methods)) else None
        return model if isinstance(model, Batcher) else None

    def _prepare(self, task: Task, store: Store) -> list[_Question]:
        drawn = {asking: dict(samples) for asking, samples in task.drawn.items()}
        return [self._question(task, name, drawn, store) for name in task.methods]

    def _question(
        self, task: Task, name: str, drawn: dict[Asking, dict[int, Sample]], store: Store
    ) -> _Question:
        row, settings, progress = task.bug, self._settings, self._progress
        method, samples = method_named(name, settings), samples_for(name, settings)
        with_history = bool(self._corpus.history) and not name.endswith(NO_HISTORY)
        pool, replayer = self._pool(row.commit if with_history else None)
        if method.replay:
            replayer.learn(row.language)

        model, keep = self.model if uses_model(name) else None, self._guard.keep_for(row)
        first = self._corpus.first_prompt
        shown = as_people_write if model and not first else lambda code, _: code
        suspect = _suspect(row, shown(row.buggy, row.language), method)
        prompter = replace(
            resources.prompter_for(
                model, settings, method, lambda: pool, progress, keep, root=self._corpus.root
            ),
            as_text=not (first or method.filters),
            spaced=shown,
        )

        def alike() -> dict[int, Sample]:
            key = asking(name, _examples(prompter, suspect))
            return drawn.setdefault(key, {}) if key else {}

        draws = Draws(row.id, name, task.methods[name], alike, store)
        proposer = resources.proposer_for(model, settings, prompter, self._budget, progress, draws)
        replays = ReplayProposer(lambda: replayer, keep) if method.replay else None
        majority = Majority(proposer, replays, samples, Waves(self._budget, progress))
        question = _Question(row, suspect, prompter, majority, draws)
        if proposer and not method.filters and self._batcher(task):
            before = self._budget.usage
            whole = proposer.request(suspect.bug, range(samples))
            draws.beforehand = self._budget.usage - before
            missing = tuple(index for index in whole.indices if not draws.has(index))
            question.request = replace(whole, indices=missing) if missing else None
        return question

    def _answer(self, question: _Question) -> Answer:
        row, suspect, draws = question.row, question.suspect, question.draws
        name, usage_before = draws.method, self._budget.usage
        draws.lap()  # the work that is done once for a pool is not counted as this bug's
        state, majority = State(named=[suspect]), question.majority
        if majority.replays and not uses_model(name):  # alone, replay answers however weak its evidence is
            for sample in majority.replays.propose(suspect.bug):
                suspect.tally.add(sample)
        else:
            majority.decide(state)
        if state.model_stop:
            raise state.model_stop  # an answer that lacks samples would distort the study
        if suspect.too_long:
            self._progress.note(f"{row.id} counts as not fixed: {suspect.too_long}")
        drawn = suspect.tally.count("vote")
        found = (
            _by_first_votes(suspect, question.prompter.method)
            if drawn > TABLE_SAMPLES
            else majority.ranked(suspect)
        )
        return Answer(
            id=row.id,
            method=name,
            asked=samples_for(name, self._settings),
            drawn=drawn,
            candidates=tuple(_choice(candidate, row) for candidate in found[:_KEPT_CANDIDATES]),
            right_rank=next((n for n, each in enumerate(found, 1) if is_right(each.code, row)), None),
            examples=_examples(question.prompter, suspect),
            error=str(suspect.too_long) if suspect.too_long else None,
            usage=self._budget.usage - usage_before - draws.usage + draws.beforehand,
            seconds=draws.lap(),
            sent=getattr(self.model, "sent", {}) if draws.usage != Usage() else {},
        )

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


def _suspect(row: Precedent, code: str, method: Method) -> Suspect:
    """The search gets only the buggy code, as a file of its own, and never the row's fix or message."""
    bug = Bug(row.language, code)
    target = Target(
        SourceFile(Path(row.id), b"", code, row.language, Format()), Function(row.id, "", 1, 1, code)
    )
    return Suspect(target, bug, Tally(bug, method))


def _by_first_votes(suspect: Suspect, method: Method) -> list[Group]:
    tally = Tally(suspect.bug, method)
    for sample in suspect.tally.samples:
        if sample.index < TABLE_SAMPLES:
            tally.add(sample)
    return tally.groups()


def _choice(candidate: Group, row: Precedent) -> Choice:
    sources = tuple(dict.fromkeys(past.id for past in candidate.replayed))
    code = spaced_like(row.buggy, candidate.code, row.language)
    return Choice(code, candidate.message, candidate.votes, sources)


def _examples(prompter: Prompter, suspect: Suspect) -> tuple[Example, ...]:
    plain = prompter.method.messages == "none"
    shown = (hit.precedent for hit in prompter.examples(suspect.bug))
    return tuple(Example(past.id, "" if plain else past.message, past.message_by) for past in shown)
