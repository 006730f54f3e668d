"""The loop, with scripted passes."""

import math

from fixvote.search.loop import search
from fixvote.search.schedule import Schedule
from fixvote.search.step import Cost, Step
from fixvote.search.turns import Turns

from fixvote.errors import ModelFailed
from fixvote.search.budget import Budget
from fixvote.search.state import Proposal, Stage, State, StepTaken
from fixvote.search.suspect import Suspect
from fixvote.source.targets import resolve_target
from fixvote.support.progress import SILENT
from fixvote.voting.method import FIXVOTE
from fixvote.voting.sample import Sample
from tests.support.fixing import OTHER, RIGHT, WRONG


class Once:
    """A pass that proposes one piece of code, or fails as a model would."""

    def __init__(self, name, code, samples=0, seconds=0):
        self.name, self._code, self._cost = name, code, Cost(samples=samples, seconds=seconds)

    def plan(self, state):
        (suspect,) = state.suspects

        def start(_):
            if self._code is None:
                raise ModelFailed("gone")
            return [Proposal(suspect, Sample(0, self._code))]

        return None if state.stage.steps(self.name) else Step(self.name, self._cost, start, suspect)


def searched(project, *passes):
    state = State([Stage([Suspect.at(resolve_target("calc.py::mean", project.path), FIXVOTE, "")])])
    search(state, Schedule(passes, (), SILENT), Budget(math.inf))
    return state


def test_passes_run_in_order_and_each_counts_its_new_candidates(project):
    state = searched(project, Once("a", WRONG), Once("b", WRONG), Once("c", RIGHT))
    assert [(step.name, step.gain) for step in state.stage.history] == [("a", 1), ("b", 0), ("c", 1)]


def test_after_the_model_fails_only_the_passes_that_need_it_are_skipped(project):
    state = searched(project, Once("dies", None, 1), Once("model", OTHER, 1), Once("free", RIGHT))
    assert [candidate.code for candidate in state.suspects[0].tally.candidates()] == [RIGHT]
    assert str(state.model_stop) == "gone"


def test_the_group_that_has_taken_the_fewest_seconds_goes_next(project):
    state = searched(project)
    turns = Turns([[Once("a", WRONG), Once("b", WRONG, 1)], [Once("c", WRONG), Once("d", WRONG)]], (1, 1))

    def take(seconds):
        state.stage.history.append(StepTaken(name := turns.plan(state).name, None, 0, seconds=seconds))
        return name

    assert [take(9), take(10)] == ["a", "c"]
    assert turns.plan(state).name == "b"
    state.model_stop = ModelFailed("gone")
    assert take(1) == "d"
    assert turns.plan(state) is None


def test_a_long_step_waits_until_the_other_groups_have_had_as_much(project):
    state = searched(project)
    turns = Turns([[Once("long", WRONG, seconds=30)], [Once(name, WRONG) for name in "abc"]], (1, 1))
    for name in ("a", "b", "long"):
        assert turns.plan(state).name == name
        state.stage.history.append(StepTaken(name, None, 0, seconds=20))


def test_groups_get_time_in_proportion_to_their_shares(project):
    state = searched(project)
    turns = Turns([[Once(name, WRONG) for name in names] for names in ("abc", "uvwxyz")], (1, 2))
    for _ in range(6):
        state.stage.history.append(StepTaken(turns.plan(state).name, None, 0, seconds=1))
    assert "".join(step.name for step in state.stage.history) == "auvbwx"
