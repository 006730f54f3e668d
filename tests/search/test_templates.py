import pytest

import fixvote
from fixvote.cli.views import show_repair
from fixvote.precedents.search import Pool
from fixvote.search.budget import Budget
from fixvote.search.loop import search
from fixvote.search.outcome import outcome
from fixvote.search.passes.templates import Templates, TemplateSource
from fixvote.search.schedule import Schedule
from fixvote.search.state import Stage, State, StepTaken
from fixvote.search.suspect import Suspect
from fixvote.search.trials import Trials
from fixvote.settings import Settings, product_method
from fixvote.source.targets import resolve_target
from fixvote.support.progress import SILENT
from fixvote.testing.failures import Failure
from fixvote.testing.proof import Proof
from fixvote.testing.verdict import Verdict
from tests.support.fixing import CALC, RIGHT, TEST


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
