"""Asking on a terminal, above all whether runs may have the access that the tests need."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fixvote.cli.terminal import say
from fixvote.sandbox.grants import answers_file, is_answered, keep_answer
from fixvote.sandbox.policy import NeedsAccess
from fixvote.support.git import project_root

T = TypeVar("T")


def asking_for_access(job: Callable[[], T], *, input_is_data: bool = False) -> T:
    """Start the job again for as long as the user grants what it lacks. Each thing is asked about once."""
    while True:
        try:
            return job()
        except NeedsAccess as need:
            root = project_root(Path.cwd())
            has_terminal = sys.stderr.isatty() and (sys.stdin.isatty() or input_is_data)
            if not has_terminal or any(not each.target or is_answered(root, each) for each in need.refusals):
                raise
            keep_answer(root, need.refusals, allowed := _ask(need))
            if not allowed:
                raise


def _ask(need: NeedsAccess) -> bool:
    say(f"{need.seen}.", "bold")
    for refusal in need.refusals:
        verb = (
            "write to, and may delete,"
            if refusal.kind == "write"
            else "reach, and may change or delete data at,"
        )
        say(f"If you allow it, changed code that may be wrong will {verb} {refusal.target}", "yellow")
    say(f"Your answer is kept for this project, in {answers_file()}.")
    if (answer := agrees("Allow it?")) is None:  # which is no answer to keep
        raise need
    return answer


def agrees(question: str) -> bool | None:
    """None if the input ends. Standard error must be a terminal."""
    sys.stderr.write(f"{question} [y/N] ")
    sys.stderr.flush()
    with Path(os.ttyname(sys.stderr.fileno())).open(errors="replace") as terminal:
        answer = terminal.readline()
    return answer.strip().lower() in ("y", "yes") if answer else None
