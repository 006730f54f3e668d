"""Refusing a command that does not show a failing test, and saying why."""

import re
from typing import Literal

from fixvote.errors import BadInput, FixvoteError
from fixvote.runners.adapters.shell.printed import says_it_ran_nothing
from fixvote.runners.failures import Describer
from fixvote.runners.output import fit
from fixvote.runners.workbench import Run
from fixvote.sandbox.policy import attempts, flags

_NOT_FOUND = re.compile(
    r"^.*?(?:sh: .{0,200}not found|: No module named [\w.]+$|can't open file|Failed to spawn|Missing script"
    r"|No rule to make target|file or directory not found|ERROR: not found|unrecognized arguments"
    r"|Could not find or load main class|Could not read package\.json|could not find `Cargo\.toml`"
    r"|there is no POM|cannot find main module|does not contain main module).*",
    re.MULTILINE,
)
_COMPILER_ERROR = re.compile(
    r"^(?:\S+\.\w+:\d+(?::\d+)?: (?:fatal )?error\b|error(?:\[E\d+\]|: could not compile)|\S+\.go:\d+:\d+: "
    r"|\[ERROR\] (?:\S+\.java:\[\d|.*(?:could not be resolved|Could not resolve))|.*\berror (?:TS|CS)\d+:"
    r"|.*undefined reference to).*",
    re.MULTILINE,
)
# An interpreter raises these when it cannot load a file, but so can a running function, such as JSON.parse.
_LOAD_ERROR = re.compile(
    r"^(?:\S*(?:Error(?: \[\w+\])?: )?Cannot find (?:module|package) '"
    r"|(?:E +)?(?:Syntax|Indentation|Tab|Import|ModuleNotFound)Error: ).*",
    re.MULTILINE,
)
_SHELL_CANNOT_RUN = (126, 127)
_HOW_TO_RUN = "install what is missing, activate the project's environment, or give --test another command"


class NotReproduced(FixvoteError):
    def __init__(self, reason: Literal["already_passing", "flaky"], message: str) -> None:
        super().__init__(message)
        self.reason = reason


def refuse_broken_setup(run: Run, command: str, describer: Describer) -> None:
    """Raises BadInput. Call this while the copy still holds the code that ran."""
    report, output = run.report, run.exit.output
    if run.exit.stopped or not run.fails_outside_tests or describer.is_early(run):
        return
    is_named_in_output = run.failing and not report.outcomes
    if not run.passed and not is_named_in_output:
        if missing := _NOT_FOUND.search(output):
            raise BadInput(f"`{command}` cannot run: {missing[0].strip()[:200]}; {_HOW_TO_RUN}")
        if run.exit.status in _SHELL_CANNOT_RUN:
            last_line = output.strip().rpartition("\n")[2]
            raise BadInput(f"`{command}` cannot run: {last_line[:200]}; {_HOW_TO_RUN}")
        if error := _build_error(run, describer):
            # Maven gives the cause at the end of a long line.
            raise BadInput(
                f"`{command}` fails before any test runs: {fit([error.removeprefix('E ').strip()])}"
            )
    if report.no_tests or (says_it_ran_nothing(output) and not run.failing):
        raise BadInput(f"`{command}` collects no test; give --test a command that runs the failing one")


def _build_error(run: Run, describer: Describer) -> str:
    problems, text = list(run.report.problems.values()), run.text
    if error := _COMPILER_ERROR.search(text):
        return error[0]
    if not (error := _LOAD_ERROR.search(text)):
        return ""
    # An error raised inside a function is that function's bug, whatever its kind.
    stack = "\n".join(re.findall(r"(?m)^ +at .*", text[error.end() :]))
    frames = (problems[0].frames[:1] if problems else ()) or describer.frames_in(stack)
    return "" if any(map(describer.is_in_source_function, frames)) else error[0]


def why_passing(run: Run, command: str) -> str:
    if run.misses_coverage:
        return (
            f"`{command}` fails only on a coverage threshold, and all of its tests pass; "
            "give a command in which a test fails"
        )
    tests = [outcome for test, outcome in run.report.outcomes.items() if test not in run.report.modules]
    passed, skipped = tests.count("passed"), tests.count("skipped")
    seen = f"{passed} passed, {skipped} skipped" if tests else "exit status 0"
    if run.refusals:
        advice = (
            f"it tried to {attempts(run.refusals)}, so if the failure needs that, pass {flags(run.refusals)}"
        )
    elif skipped:
        advice = "if the failing test is a skipped one, set what it needs in the command"
    elif "|" in command and not tests:
        advice = "a pipe or `||` can hide a failure, so try the command without it"
    else:
        advice = "give a command that fails, from the folder where you saw it fail"
    return f"`{command}` already passes in a copy of the project ({seen}); {advice}"


def why_borrowed(run: Run) -> str | None:
    """Says so if the tests import another checkout's code, as with an environment that worktrees share."""
    for path, checkout in run.report.borrowed.items():
        return (
            f"the tests import {checkout}/{path}, from another checkout, in place of this one's {path}; "
            "give this checkout an environment of its own, or put its sources first in PYTHONPATH"
        )
    return None


def why_flaky(failed: Run) -> str:
    return (
        f"the test is flaky: {failed.failing[0] if failed.failing else 'the command'} failed, then passed "
        "with no change; make it fail every time, for example by fixing its random seed or order, "
        "or by removing files that its first run leaves"
    )
