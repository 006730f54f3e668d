"""The queue, with scripted actions."""

import math

import pytest

from fixvote.errors import ModelFailed
from fixvote.search.budget import Budget, OutOfTokens
from fixvote.search.offer import Offer
from fixvote.search.queue import search
from fixvote.search.state import Step
from fixvote.voting.sample import Group
from tests.support.fixing import OTHER, RIGHT, TEST, WRONG
from tests.support.searching import ScriptedTrials


class Once:
    """It proposes one piece of code, or raises an error as a model would."""

    def __init__(self, name, code=WRONG, **offer):
        self.name, self._code, self._offer = name, code, {"seconds": 1, "candidate_chances": [0.1]} | offer

    def offers(self, stage):
        def run():
            if isinstance(self._code, Exception):
                raise self._code
            return stage.propose(stage.suspects[0], Group(self._code), self.name, {})

        return [] if stage.taken(self.name) else [Offer(self.name, run, **self._offer)]


@pytest.fixture
def searched(project, opened):
    def run(*actions, trials=None):
        state, _ = opened(TEST)
        search(state, [*actions, (trials or ScriptedTrials()).trying(state.stage)], Budget(math.inf))
        return state, [step.name for step in state.stage.steps if step.name != "try"]

    return run


def test_the_most_chance_for_a_second_goes_first_and_the_hopeless_never(searched):
    actions = [
        Once("likely but slow", seconds=100, candidate_chances=[0.5]),
        Once("hopeless", candidate_chances=[1e-9]),
        Once("quick", seconds=0.1),
        Once("locates", candidate_chances=[], other_chance=0.05),
    ]
    assert searched(*actions)[1] == ["quick", "locates", "likely but slow"]


@pytest.mark.parametrize(("trial_seconds", "first"), [(0.01, "many"), (10, "few")])
def test_quick_trials_favour_many_guesses_and_slow_ones_a_few_good_ones(searched, trial_seconds, first):
    many, few = Once("many", candidate_chances=[0.01] * 50), Once("few", seconds=5, candidate_chances=[0.2])
    assert searched(many, few, trials=ScriptedTrials(trial_seconds=trial_seconds))[1][0] == first


def test_the_same_edits_run_once_and_are_credited_to_the_first_proposer(searched):
    trials = ScriptedTrials()
    state, _ = searched(
        Once("late", seconds=2), Once("early"), Once("other", RIGHT, seconds=3), trials=trials
    )
    assert [candidate.proposer for candidate in state.candidates] == ["early", "other"]
    assert len(trials.seen) == 2


@pytest.mark.parametrize("error", [ModelFailed, OutOfTokens])
def test_after_the_model_gives_out_only_the_actions_that_need_it_are_skipped(searched, error):
    actions = (
        Once("dies", error("gone"), samples=1),
        Once("model", OTHER, samples=1, seconds=2),
        Once("free", seconds=3),
    )
    state, names = searched(*actions)
    assert (names, str(state.model_stop)) == (["dies", "free"], "gone")


@pytest.mark.parametrize(("spent", "goes_on"), [(1, True), (60, False)])
def test_a_long_search_ends_once_as_long_again_would_gain_little(project, opened, spent, goes_on):
    state, _ = opened(TEST)
    state.stage.steps.append(Step("so far", seconds=spent))
    search(state, [Once("faint", candidate_chances=[], other_chance=5e-5)], Budget(math.inf))
    assert bool(state.stage.taken("faint")) == goes_on
