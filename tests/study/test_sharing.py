"""What makes a study cheap: asking ahead, and drawing one prompt's samples once."""

from dataclasses import replace

from tests.study.helpers import POOL, answering, asked_for, lines, stored, study
from tests.support.models import ScriptedModel


class Batching(ScriptedModel):
    def __init__(self):
        super().__init__(answering(["a + b", "a * b"]))
        self.expected, self.surprises = [], []

    def expect(self, requests):
        self.expected.append(list(requests))

    def sample(self, request):
        if not (self.expected and request in self.expected[-1]):
            self.surprises.append(request)
        return super().sample(request)


def test_the_model_is_told_of_every_request_and_of_later_bugs(tmp_path):
    model = Batching()
    study(tmp_path, model, "paper")
    assert model.expected[0] == model.requests
    assert not model.surprises
    assert [asked_for(own[0]) for own in model.expected] == ["bug0", "bug1", "bug2", "bug3"]
    study(tmp_path, ScriptedModel(model.script), "paper", out="plain")
    assert stored(tmp_path / "run") == stored(tmp_path / "plain")


def test_stored_samples_are_not_asked_for_ahead(tmp_path):
    study(tmp_path, Batching(), "sc", samples=3, limit=2)
    study(tmp_path, model := Batching(), "sc", samples=5, limit=3)
    assert [request.indices for request in model.expected[0]] == [(3, 4), (3, 4), (0, 1, 2, 3, 4)]
    assert not model.surprises


def test_nothing_is_begun_ahead_under_a_budget(tmp_path):
    study(tmp_path, model := Batching(), "sc", token_budget=10**6)
    assert model.requests
    assert not model.expected


def test_methods_with_one_prompt_share_its_samples_in_a_run_and_between_runs(tmp_path):
    study(tmp_path, together := Batching(), "sc-bm25", "sc-bm25-rewritten", out="together")
    study(tmp_path, Batching(), "sc-bm25")
    study(tmp_path, later := Batching(), "sc-bm25-rewritten")
    assert (len(together.requests), later.requests, later.expected[0]) == (4, [], [])
    assert stored(tmp_path / "run") == stored(tmp_path / "together")
    shared = [row for row in lines(tmp_path / "run/samples.jsonl") if row["method"] == "sc-bm25-rewritten"]
    assert len(shared) == 20
    assert all(row["reply"] and not row["usage"]["completion_tokens"] for row in shared)


def test_a_rewritten_message_makes_another_prompt(tmp_path):
    def script(request, index):
        is_diff = "```diff" in request.messages[-1].content
        return "Multiply the other operand" if is_diff else answering(["a + b"])(request, index)

    model, pool = ScriptedModel(script), [replace(past, message="fix bug") for past in POOL]
    study(tmp_path, model, "sc-bm25", "sc-bm25-rewritten", pool=pool, limit=1)
    assert len([request for request in model.requests if request.completion]) == 2
