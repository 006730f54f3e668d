"""Finding where a command starts a test tool, and giving that tool other arguments."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from fixvote.runners.adapters.arguments import Arguments, unquoted
from fixvote.runners.adapters.registry import RUNNERS
from fixvote.runners.adapters.runner import Runner
from fixvote.runners.commands.scripts import script_of
from fixvote.runners.commands.steps import Step, steps_of

# Programs that start another with the rest of their words. After any other, a tool's name is only a word.
_LAUNCHER = re.compile(
    r"npx|pnpm|yarn|bunx|node|cross-env|dotenv|nyc|c8|env|time|timeout|nice|xvfb-run|sh|bash|exec|run"
    r"|python[\d.]*|pypy3?|coverage|uv|poetry|pipenv|pdm|hatch|conda|\$\{?\w+\}?|[\d.]+[smh]?"
)
_MOST_PROGRAM_WORDS = 4
_MOST_NESTED_SCRIPTS = 4

NewStep = Callable[[Sequence[str], Sequence[str]], str | None]  # from a launcher and arguments


@dataclass(frozen=True)
class Call:
    runner: Runner
    arguments: Arguments
    command: str
    step: Step  # of the command; it starts the tool, or a script that does
    new_step: NewStep
    folder: Path  # where the tool runs
    is_piped: bool
    is_launched: bool  # another program starts it
    is_scripted: bool = False
    ends_its_script: bool = True

    @property
    def is_last(self) -> bool:
        return self.ends_its_script and self.command[self.step.end :].strip(" )\n") in ("", "2>&1")

    @property
    def is_alone(self) -> bool:
        return not self.is_launched and not re.search(r"[;&|\n]", self.command)

    def with_arguments(self, arguments: Arguments | None, launcher: Sequence[str] = ()) -> str | None:
        """The whole command. None if the tool cannot be given these."""
        step = self.new_step(launcher, arguments.words) if arguments else None
        return step and self.command[: self.step.start] + step + self.command[self.step.end :]

    def as_last_step(self) -> "Call":
        return replace(self, command=self.command[: self.step.end] + ")" * self.step.depth)


def find_calls(command: str, folder: Path, nesting: int = 0) -> list[Call]:
    steps = steps_of(command, folder) if nesting <= _MOST_NESTED_SCRIPTS else []
    found = (_in_script(command, step, nesting) or _direct(command, step) for step in steps)
    return [call for call in found if call]


def _direct(command: str, step: Step) -> Call | None:
    texts = [unquoted(word) for word in step.words]
    for start, text in enumerate(texts):
        name = text.rpartition("/")[2]
        ends = range(start + 1, min(start + _MOST_PROGRAM_WORDS, len(texts)) + 1)
        for end, runner in product(ends, RUNNERS):
            if not (
                runner.program and re.fullmatch(runner.program, " ".join([name, *texts[start + 1 : end]]))
            ):
                continue
            if runner.runs_tests(
                arguments := Arguments.read(step.words[end:], runner.valued, runner.listing)
            ):
                new_step = _rewriter(command, step, start, end)
                is_launched = not all(re.match(r"\w+=", word) for word in texts[:start])
                return Call(
                    runner, arguments, command, step, new_step, step.folder, step.is_piped, is_launched
                )
        may_be_a_value = start > 0 and re.fullmatch(r"--?\w[\w-]*", texts[start - 1])
        if not (re.match(r"-|\w+=", text) or may_be_a_value or _LAUNCHER.fullmatch(name)):
            break
    return None


def _rewriter(command: str, step: Step, start: int, end: int) -> NewStep:
    """The step's words from `start` to `end` name the tool."""

    def new_step(launcher: Sequence[str], arguments: Sequence[str]) -> str:
        words = (*step.words[:start], *map(shlex.quote, launcher), *step.words[start:end], *arguments)
        if words[: len(step.words)] == step.words:  # a script must keep its spacing to be recognised
            return " ".join([command[step.start : step.end], *words[len(step.words) :]])
        return " ".join(words)

    return new_step


def _in_script(command: str, step: Step, nesting: int) -> Call | None:
    """The step's own arguments reach only the last step of its script."""
    if not (script := script_of(step)):
        return None
    own = find_calls(script.text, script.folder, nesting + 1)
    whole = find_calls(" ".join([script.text, *script.given]), script.folder, nesting + 1)
    if len(own) != 1 or len(whole) != 1 or (script.given and not own[0].is_last):
        return None
    (inner,), runner = whole, whole[0].runner
    scripted = len(own[0].arguments.words)
    arguments = Arguments.read(inner.arguments.words, runner.valued, runner.listing, scripted)

    def new_step(launcher: Sequence[str], words: Sequence[str]) -> str | None:
        text = own[0].with_arguments(Arguments.read(words, ""), launcher)
        return text and script.running(text)

    is_piped = step.is_piped or inner.is_piped
    return Call(runner, arguments, command, step, new_step, inner.folder, is_piped, True, True, inner.is_last)
