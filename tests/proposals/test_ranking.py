import pytest

from fixvote.errors import PromptTooLong
from fixvote.proposals.model.ranking import rank, rescore
from fixvote.proposals.prompt import build_prompt
from fixvote.source.bug import Bug
from fixvote.voting.method import FIXVOTE
from fixvote.voting.sample import Sample
from fixvote.voting.tally import Tally

BUG = Bug("python", "def f(n):\n    return 0")
PROMPT = build_prompt(BUG, ())


def returning(value):
    return BUG.code.replace("0", value)


def replays(**scores):
    return [
        Sample(i, returning(name), origin="replay", score=s) for i, (name, s) in enumerate(scores.items())
    ]


class Liking:
    """A scorer that finds one function likelier than any other, by `margin`."""

    def __init__(self, value, margin):
        self.liked, self.margin, self.calls = returning(value), margin, []

    def score(self, messages, texts, draft=""):
        self.calls.append((messages, texts, draft))
        return [-5000 + self.margin * (self.liked in text) for text in texts]


def order(items):
    return "".join(item.code[-1] for item in items)


def test_the_model_decides_between_close_replays_and_the_total_stays():
    rescored = rescore(Liking("b", 8), PROMPT, BUG, replays(a=0.2, b=0.15, c=0.1))
    assert order(rescored) == "bac"
    assert [sample.index for sample in rescored] == [0, 1, 2]
    assert sum(sample.score for sample in rescored) == pytest.approx(0.45)


def test_a_slight_liking_does_not_overturn_strong_evidence():
    assert order(rescore(Liking("b", 3), PROMPT, BUG, replays(a=0.8, b=0.05))) == "ab"


def test_only_contenders_are_read_and_with_the_sampling_prompt():
    scorer = Liking("c", 100)
    assert order(rescore(scorer, PROMPT, BUG, replays(a=0.3, b=0.2, c=0.001))) == "abc"
    ((messages, texts, draft),) = scorer.calls
    assert (messages, len(texts), draft) == (PROMPT.messages, 2, f"```python\n{BUG.code}\n```")


@pytest.mark.parametrize("scores", [{}, {"a": 0.9, "b": 0.001}, {"a": 0.0, "b": 0.0}])
def test_without_a_contest_the_model_is_not_asked(scores):
    scorer = Liking("b", 100)
    assert rescore(scorer, PROMPT, BUG, replays(**scores)) == replays(**scores)
    assert not scorer.calls


def test_a_function_too_long_for_the_model_keeps_the_pools_order():
    class Small:
        def score(self, messages, texts, draft=""):
            raise PromptTooLong("too long")

    assert rescore(Small(), PROMPT, BUG, replays(a=0.2, b=0.1)) == replays(a=0.2, b=0.1)


@pytest.mark.parametrize(
    ("votes", "scores", "served", "expected"),
    [
        ("xxxy", {"a": 0.5}, False, "axy"),  # strong evidence beats a small model
        ("xxxy", {"a": 0.5}, True, "xay"),  # but not a service that mostly agrees
        ("xxxy", {"a": 0.02}, False, "xya"),  # weak evidence beats neither
        ("xxxyy", {"y": 0.1}, False, "yx"),  # votes and evidence add up
        ("xy", {}, False, "xy"),
        ("", {"a": 0.2, "b": 0.1}, False, "ab"),
    ],
)
def test_votes_and_replays_in_one_order(votes, scores, served, expected):
    tally = Tally(BUG, FIXVOTE)
    for sample in [*(Sample(i, returning(name)) for i, name in enumerate(votes)), *replays(**scores)]:
        tally.add(sample)
    ranked = rank(BUG, tally.groups(), replays(**scores), served=served)
    assert order(ranked) == expected
    assert [candidate.votes for candidate in ranked] == [votes.count(name) for name in expected]
