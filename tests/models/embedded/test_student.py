"""Training an adapter, on a tiny model."""

import platform
from dataclasses import replace

import pytest
import torch

from fixvote.models.embedded import EmbeddedModel
from fixvote.models.protocol import Message
from fixvote.precedents.precedent import Precedent
from lab.teaching import training
from lab.teaching.corpus import Fix
from lab.teaching.lessons import lesson_of
from lab.teaching.student import Lesson, Student

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="torch's 8-bit products need x86")
MESSAGES, TEXT = (Message("user", "Hello"),), "def add(a, b): return a + b"


@pytest.fixture(autouse=True)
def not_compiled():
    with torch.compiler.set_stance("force_eager"):
        yield


def lesson(checkpoint, text=TEXT):
    prompt, reply = checkpoint.prompt(MESSAGES), checkpoint.encode(text)
    return Lesson(prompt + reply, [0] * len(prompt) + [1] * len(reply))


def test_lessons_in_one_pass_cost_what_transformers_says_of_each(pairs):
    model, reference = pairs("granitemoehybrid")
    lessons = [lesson(model.checkpoint, text) for text in (TEXT * 3, "x = 1", TEXT)]
    for each, (costs, _) in zip(lessons, Student(model.checkpoint, 1, 2).costs(lessons), strict=True):
        tokens = torch.tensor(each.tokens)
        rows = reference(tokens[None]).logits[0, :-1]
        expected = torch.nn.functional.cross_entropy(rows, tokens[1:], reduction="none")[-len(costs) :]
        assert (costs - expected).abs().mean() < expected.std() / 8


def test_stopped_training_goes_on_and_the_product_gets_what_was_learned(tiny, tmp_path):
    folder, file, said = tiny("granitemoehybrid")[0], tmp_path / "adapter.safetensors", []
    checkpoint, about = EmbeddedModel(folder).checkpoint, {"version": "1", "base": folder, "revision": ""}
    lessons = [lesson(checkpoint)] * 1100

    def stop(text):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training.train(Student(checkpoint, 2, 8), lessons, file, about, stop)
    training.train(student := Student(checkpoint, 2, 8), lessons, file, about, said.append)
    assert said[0].startswith("step 19 of 19:")

    (learned,) = training.marks(student, lessons[:1]).nats
    before, after = (
        -EmbeddedModel(name, device="cpu", int8=False).score(MESSAGES, [TEXT])[0]
        for name in (folder, f"{folder}+{file}")
    )
    assert after < before * 0.9 and after == pytest.approx(learned, abs=(before - after) / 5)


def test_the_loss_is_on_the_edit_and_a_little_on_a_message_that_is_worth_writing(pairs):
    checkpoint, past = (
        pairs("llama")[0].checkpoint,
        Precedent("", "python", "x = 1", "x = 0", "Count from zero"),
    )
    pack = [replace(past, message=message) for message in ("Thanks to @someone for #12", "fix bug")]
    taught = lesson_of([Fix(each, "") for each in (*pack, past)], checkpoint)

    def text(has_weight):
        pairs = zip(taught.tokens, taught.weights, strict=True)
        return checkpoint.decode([token for token, weight in pairs if has_weight(weight)])

    assert text(lambda weight: weight == 1) == "```diff\n-x = 1\n+x = 0\n```" * 3
    assert text(lambda weight: 0 < weight < 1) == " Count from zero\n"
