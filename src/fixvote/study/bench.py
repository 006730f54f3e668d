"""Running methods on one bug, with the parts that `fix` uses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path

from fixvote.models.protocol import Batcher, Model
from fixvote.precedents.precedent import Precedent
from fixvote.proposals.prompt.prompter import Prompter
from fixvote.proposals.replay.proposer import ReplayProposer
from fixvote.search import resources
from fixvote.search.suspect import Suspect
from fixvote.source.bug import Bug
from fixvote.source.files import SourceFile
from fixvote.source.functions import Function
from fixvote.source.targets import Target
from fixvote.study.draws import Drawn, Draws
from fixvote.study.methods import has_own_examples, pipeline_of, samples_for, uses_model
from fixvote.study.methods.recipe import MethodRecipe
from fixvote.study.methods.record import StudyMethod
from fixvote.study.plan import Plan
from fixvote.study.pools import Pools
from fixvote.study.purse import TRIAL_SAMPLES, Order, Purse
from fixvote.study.question import Question
from fixvote.study.records import Draw, Record, Setup, Store
from fixvote.study.setups import bills_each_sample, setup_of
from fixvote.study.spacing import Spacing, as_people_write
from fixvote.support.progress import SILENT, NoteKeeper, Progress
from fixvote.support.secrets import Secrets
from fixvote.support.text import Format
from fixvote.voting.method import Method
from fixvote.voting.tally import Tally


@dataclass(frozen=True)
class Task:
    """What is left to do for one bug: methods, each with the samples that it has already."""

    bug: Precedent
    methods: Mapping[str, Mapping[int, Draw]]
    drawn: Drawn  # by any of the folder's methods


class Bench:
    """What one process keeps between bugs: the model, the pools, and what was learned from them."""

    def __init__(self, plan: Plan, progress: NoteKeeper) -> None:
        self._plan, self._settings, self._progress = plan, plan.settings, progress
        self._pools, self._purse = Pools(plan, progress), Purse(plan.settings)
        self._secrets = cache(lambda: Secrets.at(plan.corpus.root))
        self._questions: dict[str, list[Question]] = {}  # by the bug's id
        self._setup: Setup | None = None

    @cached_property
    def model(self) -> Model | None:
        if not self._plan.has_model:
            return None
        model = self._plan.model or resources.open_model(self._settings, self._progress)
        if bills_each_sample(model):
            self._purse.at_once = 1
        return model

    def run(self, task: Task, store: Store, following: Sequence[Task] = ()) -> None:
        """The model may begin on the `following` tasks, where this one leaves its passes half empty."""
        asks = any(uses_model(self._plan.methods[name]) for name in task.methods)
        if asks:
            self._check_setup(store)
        # Work that is begun ahead could pass a budget.
        batcher = self.model if asks and not self._purse.is_limited else None
        # In a backtest each bug has a pool of its own, and only one is kept.
        ahead = following if isinstance(batcher, Batcher) and not self._plan.corpus.history else ()
        self._questions = {
            each.bug.id: self._questions.get(each.bug.id) or self.questions(each, store)
            for each in (task, *ahead)
        }
        if isinstance(batcher, Batcher):
            batcher.expect([asked for q in chain(*self._questions.values()) if (asked := q.request())])
        questions = self._questions.pop(task.bug.id)
        if self._purse.is_limited:
            self._afford(questions)
        for question in questions:
            if self._purse.is_limited:
                self._purse.require_next(question.order({}))
            if question.replays:
                self._pools.of(task.bug, question.draws.method)[1].learn(task.bug.language)
            spacing = self._spacing
            question.draws.lap()  # the work that is done once for a pool is not counted as this bug's
            store(question.answer(spacing))
            self._learn_prices(question)

    def questions(self, task: Task, store: Store) -> list[Question]:
        """Making them asks nothing of the model."""
        drawn = {key: dict(draws) for key, draws in task.drawn.items()}
        return [self._question(task, name, drawn, partial(self._store, store)) for name in task.methods]

    def _afford(self, questions: Sequence[Question]) -> None:
        """Raises OutOfTokens, before the bug is begun, if the budget would not finish it."""
        orders = orders_of(questions)
        several = [place for place, order in enumerate(orders) if order.samples > TRIAL_SAMPLES]
        if several and self._purse.needs_trial(orders):
            question, order = questions[several[0]], orders[several[0]]
            orders[several[0]] = replace(order, requests=order.requests + 1)
            self._purse.require(orders)
            question.draw(len(question.draws.own) + TRIAL_SAMPLES)
            self._learn_prices(question)
            orders = orders_of(questions)
        self._purse.require(orders)

    def _learn_prices(self, question: Question) -> None:
        while self._purse.is_limited and question.draws.purchases:
            self._purse.learn(question.each, question.draws.purchases.pop(0))

    def _store(self, store: Store, record: Record) -> None:
        if isinstance(record, Draw):
            self._check_setup(store)  # a GPU may have handed over to the CPU
        store(record)

    def _check_setup(self, store: Store) -> None:
        """The folder refuses any setup but its own."""
        if self.model and (setup := setup_of(self.model, self._settings)) != self._setup:
            store(setup)
            self._setup = setup

    def _question(self, task: Task, name: str, drawn: Drawn, store: Store) -> Question:
        row, plan, progress = task.bug, self._plan, self._progress
        method = plan.methods[name]
        pipeline, model = pipeline_of(method), self.model if uses_model(method) else None
        shown = as_people_write if model and not plan.first_prompt else lambda code, _: code
        suspect = _suspect(row, shown(row.buggy, row.language), pipeline)
        prompter_with = partial(self._prompter, row, suspect.bug, name, shown)
        prompter = prompter_with(plan.leakage_rule, progress)

        hidden = partial(self._hidden, row, suspect.bug, prompter, partial(prompter_with, False, SILENT))
        prompt = partial(prompter.prompt, suspect.bug)
        draws = Draws(row.id, name, pipeline, prompt, task.methods[name], drawn, store)
        proposer = resources.proposer_for(
            model, self._settings, prompter, self._purse.budget, progress, draws
        )
        replayer = self._pools.of(row, name)[1]
        replays = ReplayProposer(lambda: replayer, prompter.keep) if pipeline.replay else None
        samples = samples_for(method, self._settings)
        return Question(row, method, samples, suspect, prompter, proposer, replays, draws, hidden, progress)

    def _hidden(
        self, row: Precedent, bug: Bug, used: Prompter, unguarded: Callable[[], Prompter]
    ) -> list[str]:
        """The ids of the examples that the leakage rule bars, of those that are chosen without it."""
        if not (barred := {past.id for past in self._pools.guard.barred(row)}):
            return []
        if not self._plan.leakage_rule:
            examples = used.examples(bug)
        elif isinstance(used.recipe, MethodRecipe) and has_own_examples(used.recipe.method):
            return used.recipe.pool.passed_over  # a function that was shown them might remember them
        else:
            other = unguarded()
            examples = other.recipe.examples(bug) if other.recipe else other.prompt(bug).examples
        return [hit.precedent.id for hit in examples if hit.precedent.id in barred]

    def _prompter(
        self,
        row: Precedent,
        bug: Bug,
        name: str,
        shown: Callable[[str, str], str],
        guarded: bool,
        progress: Progress,
    ) -> Prompter:
        plan, settings, method = self._plan, self._settings, self._plan.methods[name]
        pool, keep = self._pools.of(row, name)[0], self._pools.keep_for(row, guarded)
        recipe = None
        if isinstance(method, StudyMethod):
            budget = settings.prompt_budget if plan.fits_budget else None
            seen = self._pools.seen_by(row, bug, name, guarded)
            recipe = MethodRecipe(
                method, seen, settings.shots, budget, not plan.first_prompt, plan.asks_for_edits
            )
        prompter = resources.prompter_for(
            self.model, settings, pipeline_of(method), lambda: pool, progress, keep
        )
        return replace(prompter, recipe=recipe, spaced=shown, secrets=self._secrets)

    @cached_property
    def _spacing(self) -> Spacing:
        return Spacing(chain(self._plan.corpus.bugs, self._plan.corpus.precedents))


def orders_of(questions: Sequence[Question]) -> list[Order]:
    """One for each of a bug's questions."""
    ordered: dict[str, int] = {}
    return [question.order(ordered) for question in questions]


def _suspect(row: Precedent, code: str, pipeline: Method) -> Suspect:
    """The search gets only the buggy code, as a file of its own, and never the row's fix or message."""
    bug = Bug(row.language, code)
    target = Target(
        SourceFile(Path(row.id), b"", code, row.language, Format()), Function(row.id, "", 1, 1, code)
    )
    return Suspect(target, bug, Tally(bug, pipeline))
