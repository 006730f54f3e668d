"""Measuring a network's pace, and what follows from it. No test here reads a real clock."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from fixvote.models.embedded import EmbeddedModel
from fixvote.models.embedded.onnx_network import OnnxNetwork
from fixvote.models.embedded.pacing import measure
from fixvote.models.pace import Pace
from fixvote.models.protocol import EditRequest, Message, Request
from fixvote.search.resources import Resources
from fixvote.settings import Settings
from fixvote.support.progress import SILENT
from fixvote.support.storage import cache_folder

CODE = "def add(a, b):\n    return a - b"
MESSAGES = (Message("user", CODE),)


@pytest.fixture
def machine(monkeypatch):
    """Its clock moves only in passes, by its `pace`. `passes` has the size of each."""
    machine, forward = SimpleNamespace(pace=Pace(0.02, 0.001), now=0.0, passes=[]), OnnxNetwork.forward

    def timed(network, lanes):
        machine.passes.append(sum(len(lane.tokens) for lane in lanes))
        machine.now += machine.pace.seconds(machine.passes[-1])
        return forward(network, lanes)

    monkeypatch.setattr(OnnxNetwork, "forward", timed)
    monkeypatch.setattr("fixvote.models.embedded.pacing.measure", measure)
    monkeypatch.setattr(
        "fixvote.models.embedded.pacing.time", SimpleNamespace(perf_counter=lambda: machine.now)
    )
    return machine


def test_the_pace_is_measured_once_and_again_if_the_machine_was_busy_or_the_file_is_damaged(tiny, machine):
    def start(*pace):
        """Whether it measured, and what the next run knows before it loads the model."""
        machine.pace, machine.passes = Pace(*pace), []
        EmbeddedModel(tiny()[0], device="cpu").score((Message("user", "a"),), ["b"])
        known = EmbeddedModel(tiny()[0], device="cpu").pace()
        return machine.passes.count(64) > 1, pytest.approx((known.pass_seconds, known.token_seconds))

    assert EmbeddedModel(tiny()[0], device="cpu").pace() is None
    assert start(0.06, 0.003) == (True, (0.06, 0.003))
    assert start(0.05, 0.003) == (False, (0.06, 0.003))
    assert start(0.02, 0.003) == (True, (0.02, 0.003))
    assert start(0.02, 0.001) == (True, (0.02, 0.001))
    assert start(0.06, 0.003) == (False, (0.02, 0.001))
    [file] = cache_folder("paces", "v1").iterdir()
    file.write_text("[]")
    assert start(0.02, 0.00005) == (True, (0.02, 0.00005))
    file.unlink()
    start(0.02, 0)  # more tokens seem to cost nothing
    assert EmbeddedModel(tiny()[0], device="cpu").pace().token_seconds > 0


def test_the_search_prices_the_model_by_its_pace(tiny, machine, tmp_path):
    settings = Settings(model=f"local:{tiny()[0]}", device="cpu")
    machine.pace = Pace(0.32, 0.01)
    Resources.open(settings, tmp_path, SILENT).model.score(MESSAGES, ["b"])
    assert Resources.open(settings, tmp_path, SILENT).tokens_a_second == pytest.approx(50)


def test_pace_and_memory_change_the_passes_and_not_the_samples(tiny, machine, monkeypatch):
    whole = Request(MESSAGES, tuple(range(20)), 0, 0.7, 20, CODE)
    edits = EditRequest(MESSAGES, tuple(range(4)), 0, 0.7, "```\n", CODE, "\n```", False, ("#",), (), repr)

    def run(pace, memory):
        machine.pace = pace
        monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=memory))
        model = EmbeddedModel(tiny()[0], device="cpu")
        list(model.sample(replace(whole, max_tokens=1)))
        machine.passes = []
        texts, passes = {reply.index: reply.text for reply in model.sample(whole)}, machine.passes[:]
        return texts, [reply.replacements for reply in model.sample_edits(edits)], passes

    *cramped, narrow = run(Pace(1, 1), 500_000)
    *roomy, wide = run(Pace(1, 1), 10**10)
    *quick, guessing = run(Pace(0.1, 0.0001), 10**10)
    assert cramped == roomy == quick
    assert len(narrow) > len(wide)
    assert sum(guessing) > sum(wide)  # where tokens are cheap, more are guessed
