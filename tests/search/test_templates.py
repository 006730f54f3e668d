import math
import subprocess

import pytest

import fixvote
from fixvote.cli.views import show_repair
from fixvote.errors import ModelFailed
from fixvote.precedents.search import Pool
from fixvote.proof.behaviour import Behaviour
from fixvote.proof.prover import Proof
from fixvote.proposals.likelihood import Weigher
from fixvote.runners.failures import Failure
from fixvote.runners.verdict import Verdict
from fixvote.search.budget import Budget
from fixvote.search.loop import search
from fixvote.search.outcome import outcome
from fixvote.search.passes.templates import Templates, TemplateSource
from fixvote.search.schedule import Schedule
from fixvote.search.state import Proposal, Stage, State, StepTaken
from fixvote.search.suspect import Suspect
from fixvote.search.trials import Trials
from fixvote.settings import Settings, product_method
from fixvote.source.bug import Bug
from fixvote.source.targets import resolve_target
from fixvote.support.progress import SILENT
from fixvote.voting.sample import Sample
from tests.support.fixing import CALC, RIGHT, TEST, UNITTEST


def test_a_slip_is_fixed_with_no_model_and_no_replays(project, capsys):
    repair = fixvote.fix(test=TEST, model="none", replay=False)
    fix = repair.to_json()["candidates"][0]
    assert (repair.status, repair.samples, fix["votes"], fix["template"]) == ("verified", 0, 0, "bounds")
    assert repair.message == "Use len(values) in place of len(values) + 1 in mean"
    assert all(other.tests != "not_run" for other in repair.candidates)
    show_repair(repair, with_patch=False)
    assert "from a template (bounds)" in "".join(capsys.readouterr())
    repair.apply()
    assert RIGHT in (project.path / "calc.py").read_text()


def test_templates_can_be_turned_off(project):
    with pytest.raises(fixvote.BadInput, match="needs a model"):
        fixvote.fix(test=TEST, model="none", replay=False, templates=False)


def test_the_likeliest_templates_run_before_the_model_is_asked(project, answers):
    answers(lambda *_: pytest.fail("the model was asked"))
    assert fixvote.fix(test=TEST, templates=True).parts[0].template


class Scripted:
    """A runner for which only the code that holds `wanted` passes."""

    def __init__(self, wanted):
        self.wanted, self.seen = wanted, []

    trial_seconds = 0.01

    def sift(self, entries):
        return (self.run(entry.changes) for entry in entries)

    def run(self, changes, **_):
        self.seen += [change.after for change in changes]
        return Verdict("passed" if changes and self.wanted in changes[0].after else "failed")

    def prove(self, changes):
        return Proof(Verdict("passed"))


def opened(folder, seconds=0.02):
    """A stage whose one leading suspect is `mean`, with `spread` waiting."""
    (folder / "calc.py").write_text(CALC)
    method, failure = product_method(Settings()), Failure(seconds, (), "", "")
    mean, spread = (
        Suspect.at(resolve_target(f"calc.py::{name}", folder), method, "") for name in ("mean", "spread")
    )
    return State([Stage([mean], failure, further=iter([spread]))])


def templates(folder, seconds=1e6, most=5000):
    return Templates("templates", TemplateSource(folder, lambda: Pool([])), seconds, most)


def searched(folder, wanted):
    state, runner = opened(folder), Scripted(wanted)
    search(state, Schedule([templates(folder)], [], SILENT), Budget(1e6), Trials(runner, runner, SILENT))
    return state, runner


def test_failed_templates_run_once_and_do_not_pile_up(tmp_path):
    state, runner = searched(tmp_path, b"nothing gives this")
    assert len(runner.seen) == len(set(runner.seen)) > 200
    assert len(state.stage.trials) == sum(len(s.tally.samples) for s in state.suspects) == 10
    repair = outcome(state, None, None, tmp_path, has_model=False)
    assert (len(repair.candidates), repair.detail) == (
        10,
        f"no candidate passed, of {len(runner.seen)} tried",
    )


def test_a_further_suspect_is_reached_and_keeps_its_turn_with_the_model(tmp_path):
    state, _ = searched(tmp_path, b"max(values) + min(values)")
    [trial] = (trial for trial in state.stage.trials.values() if trial.verified)
    assert (trial.patch[0].suspect.name, state.stage.waiting) == ("spread", 1)
    assert state.stage.take_suspect() is trial.patch[0].suspect


def test_a_batch_is_sized_by_what_trials_cost(tmp_path):
    state, each = opened(tmp_path, seconds=1.5), templates(tmp_path, seconds=8)
    assert each.plan(state).cost.trials == 3
    state.stage.history.append(StepTaken("templates", None, 0, gain=4, seconds=30))
    state.stage.trial_seconds = 1 / 16
    assert each.plan(state).cost.trials == 32
    state.stage.history.append(StepTaken("templates", None, 0, gain=32, seconds=8))
    assert each.plan(state) is None


class Fond:
    """A model that likes one text."""

    def __init__(self, liked):
        self.liked, self.asked = liked, 0

    def score(self, messages, texts, draft=""):
        self.asked += 1
        if self.liked is None:
            raise ModelFailed("no room")
        return [100.0 * (self.liked in text) for text in texts]


@pytest.mark.parametrize(("seconds", "at_hand"), [(1.0, True), (0.01, True), (1.0, False)])
def test_the_model_orders_templates_where_trials_are_slow_and_it_is_on_disk(tmp_path, seconds, at_hand):
    _, plain = searched(tmp_path, b"nothing gives this")
    wanted = next(line for line in plain.seen[20].splitlines() if line.decode() not in CALC.splitlines())
    state, runner, model = opened(tmp_path, seconds), Scripted(wanted + b"\n"), Fond(wanted.decode() + "\n")
    runner.trial_seconds = seconds
    source = TemplateSource(tmp_path, lambda: Pool([]), Weigher(model, lambda: at_hand))
    schedule = Schedule([Templates("templates", source, 1e6, 5000)], [], SILENT)
    search(state, schedule, Budget(1e6), Trials(runner, runner, SILENT))
    assert state.stage.verified_at
    assert (bool(model.asked), len(runner.seen) == 4) == (seconds == 1 and at_hand,) * 2


def test_a_model_that_fails_leaves_the_order_as_it_was():
    weigher = Weigher(model := Fond(None), lambda: True)
    for _ in range(2):
        assert weigher.gains(Bug("python", RIGHT), ["a", "bc"], math.inf) == [0, 0]
    assert model.asked == 1


@pytest.mark.parametrize("liked", ["n < 3", "n <= 2"])
def test_the_model_chooses_among_templates_that_pass(repo, monkeypatch, liked):
    monkeypatch.setattr("fixvote.search.resources.weigher_for", lambda _: Weigher(Fond(liked), lambda: True))
    monkeypatch.setattr("fixvote.search.state._LEAST_SPARE_SECONDS", 600)
    monkeypatch.setattr("fixvote.search.passes.rivals._MOST_CONTENDERS", 2)
    monkeypatch.setattr("fixvote.proof.observer.Observer.behaviour", lambda *_: Behaviour())
    monkeypatch.setattr("fixvote.search.passes.templates._FEWEST", 20)
    check = "from calc import few\n\nassert [few(n) for n in range(-3, 6)] == [True] * 6 + [False] * 3\n"
    repo.commit("Add", {"calc.py": "def few(n):\n    return n <= 3\n", "test_calc.py": check})
    assert liked in fixvote.fix(cwd=repo.path, test=TEST, model="none", replay=False).patch


def test_two_slips_in_one_function_are_mended_one_after_the_other(repo, monkeypatch):
    monkeypatch.setattr("fixvote.search.passes.other_templates", lambda *_, **__: None)
    code = "def label(n):\n    if n < 0:\n        return 'minus ' + str(n)\n    return 'plsu ' + str(n)\n"
    tests = (
        "import unittest\nfrom calc import label\n\nclass T(unittest.TestCase):\n"
        "    def test_below(self): self.assertEqual([label(-2), label(-7)], ['minus 2', 'minus 7'])\n"
        "    def test_above(self): self.assertEqual(label(2), 'plus 2')\n"
    )
    repo.commit("Add", {"calc.py": code, "test_calc.py": tests})
    repair = fixvote.fix(cwd=repo.path, test=UNITTEST, model="none", replay=False)
    assert (repair.status, len(repair.parts)) == ("verified", 2)
    repair.apply()
    assert subprocess.run(UNITTEST, shell=True, cwd=repo.path).returncode == 0


def test_a_patch_is_credited_to_the_pass_that_proposed_it(tmp_path):
    state = opened(tmp_path)
    state.add(StepTaken("early", None, 0), [Proposal(state.suspects[0], Sample(0, RIGHT))])
    state.add(StepTaken("late", None, 0), [Proposal(state.suspects[0], Sample(1, RIGHT))])
    runner = Scripted(b"/ len(values)")
    for trial in Trials(runner, runner, SILENT).run(state.stage):
        state.record(trial)
    assert [name for name, _ in state.stage.passed.values()] == ["early"]
