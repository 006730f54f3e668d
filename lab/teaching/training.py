"""The training loop. The adapter's own file is its checkpoint."""

import hashlib
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import safetensors.torch
import torch

from fixvote.support.storage import write_atomically
from lab.teaching.student import Lesson, Student

_STEP_TOKENS, _PASS_TOKENS = 3000, 1024
_RATE, _WARM_STEPS, _COOLING = 8e-4, 10, 0.6  # the rate falls to nothing over this last share of the steps
_STEPS_UNSAVED = 10


def train(
    student: Student,
    lessons: Sequence[Lesson],
    file: Path,
    about: Mapping[str, str],
    say: Callable[[str], None],
) -> None:
    """Go on from the step that `file` has reached.

    Adam's running means are not kept, since they are twice the adapter's size. So each start warms up anew.
    """
    steps = list(_batches(lessons, _STEP_TOKENS))
    digest = hashlib.sha256(repr(lessons).encode()).hexdigest()[:16]
    about = {**about, "lessons": digest, "steps": str(len(steps))}
    first = 0
    if file.exists():
        saved = load(student, file)
        if saved["lessons"] != digest:  # other Pythons give other rows
            say("the lessons are not quite those that this adapter began with")
        first = int(saved["step"])
    optimiser = torch.optim.AdamW(student.parameters(), betas=(0.9, 0.98), weight_decay=0)
    losses, tokens, start = [], 0, time.perf_counter()
    for step, batch in enumerate(steps[first:], first + 1):
        share = min((step - first) / _WARM_STEPS, 1, (len(steps) + 1 - step) / (_COOLING * len(steps)))
        optimiser.param_groups[0]["lr"] = _RATE * share
        losses.append(sum(_learn(student, some) for some in _batches(batch, _PASS_TOKENS)))
        torch.nn.utils.clip_grad_norm_(student.parameters(), 1, error_if_nonfinite=True)
        optimiser.step()
        optimiser.zero_grad()
        tokens += sum(len(lesson.tokens) for lesson in batch)
        if step % _STEPS_UNSAVED == 0 or step == len(steps):
            write_atomically(file, safetensors.torch.save(student.adapter(), {**about, "step": str(step)}))
            speed = tokens / (time.perf_counter() - start)
            say(f"step {step} of {len(steps)}: loss {sum(losses) / tokens:.4f}, {speed:.0f} tokens a second")
            losses, tokens, start = [], 0, time.perf_counter()


def load(student: Student, file: Path) -> dict[str, str]:
    """Returns what the file says about itself."""
    with safetensors.safe_open(file, "pt") as saved:
        student.load({name: saved.get_tensor(name) for name in saved.keys()})  # noqa: SIM118
        return saved.metadata()


@dataclass(frozen=True)
class Marks:
    """Of the real fixes in some lessons. One that costs n nats takes about e^n draws."""

    nats: list[float]
    greedy: int  # how many are what greedy decoding writes

    def row(self, name: str) -> str:
        count = len(self.nats)
        shares = [self.greedy, *(sum(cost < most for cost in self.nats) for most in (3, 7))]
        cells = [name, count, f"{statistics.median(self.nats):.1f}", *(f"{n / count:.0%}" for n in shares)]
        return f"| {' | '.join(map(str, cells))} |"


@torch.no_grad()
def marks(student: Student, lessons: Sequence[Lesson]) -> Marks:
    nats, greedy = [], 0
    for some in _batches(lessons, _PASS_TOKENS):
        for lesson, (costs, is_likeliest) in zip(some, student.costs(some), strict=True):
            done = 0
            for weight, run in groupby(lesson.weights[1:]):
                own = slice(done, done := done + bool(weight) * len(list(run)))
                if weight == 1:
                    nats.append(float(costs[own].sum()))
                    greedy += bool(is_likeliest[own].all())
    return Marks(nats, greedy)


def _learn(student: Student, lessons: Sequence[Lesson]) -> float:
    costs = torch.cat([costs for costs, _ in student.costs(lessons)])
    loss = costs @ torch.tensor([float(w) for lesson in lessons for w in lesson.weights[1:] if w])
    loss.backward()
    return loss.item()


def _batches(lessons: Iterable[Lesson], tokens: int) -> Iterator[list[Lesson]]:
    """Each has about that many tokens."""
    batch, size = [], 0
    for lesson in lessons:
        if batch and size + len(lesson.tokens) / 2 > tokens:
            yield batch
            batch, size = [], 0
        batch.append(lesson)
        size += len(lesson.tokens)
    if batch:
        yield batch
