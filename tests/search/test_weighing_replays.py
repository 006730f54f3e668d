"""Without tests: when the embedded model draws, and when it only scores the replays."""

import pytest

import fixvote
from fixvote.precedents.precedent import Precedent
from fixvote.proposals.replay.replayer import Replayer
from fixvote.voting.sample import Sample
from tests.support.fixing import OTHER, RIGHT, WRONG
from tests.support.models import ScriptedModel, reply

PAST = Precedent("past", "python", "def f():\n    return 1", "def f():\n    return 2")


class Embedded(ScriptedModel):
    """It never votes twice alike, and as a scorer it likes RIGHT."""

    def __init__(self):
        super().__init__(lambda _, index: reply(OTHER.replace("1", str(index + 2))))
        self.scored = []

    def score(self, messages, texts, draft=""):
        self.scored.append(messages)
        return [10.0 * (RIGHT in text) for text in texts]


@pytest.fixture
def fix(project, monkeypatch):
    def run(score, *, trained=True, **options):
        model = Embedded()
        replays = [
            Sample(number, code, origin="replay", score=score * share, precedents=(PAST,))
            for number, (code, share) in enumerate([(WRONG, 1), (RIGHT, 0.9)])
        ]
        monkeypatch.setattr("fixvote.search.resources.open_model", lambda *_: model)
        monkeypatch.setattr(Replayer, "propose", lambda *_: replays)
        monkeypatch.setattr(Replayer, "is_trained", lambda *_: trained)
        return fixvote.fix("calc.py::mean", **options), model

    return run


def test_strong_replays_are_scored_after_one_example_and_no_vote_is_drawn(fix):
    repair, model = fix(0.25)
    assert (repair.samples, repair.candidates[0].replayed_from) == (0, ("past",))
    assert "+    return sum(values) / len(values)" in repair.patch
    assert [len(messages) for messages in model.scored] == [4]
    assert any("--all-samples" in note for note in repair.notes)


def test_drawing_stops_once_the_votes_cannot_catch_up(fix):
    repair, model = fix(0.07)
    assert repair.samples == 8
    assert model.scored == [model.requests[0].messages]


@pytest.mark.parametrize(
    ("score", "options"),
    [(0.01, {}), (0.25, {"trained": False}), (0.25, {"hint": "the divisor"}), (0.25, {"all_samples": True})],
)
def test_all_are_drawn_if_replays_are_weak_or_untrained_or_the_user_has_a_say(fix, score, options):
    assert fix(score, **options)[0].samples == 30
