"""Following unittest, and the runners built on it, such as Django's."""

from __future__ import annotations

import sys

from fixvote_errors import problem_of
from fixvote_records import (
    REAL,
    SETTINGS,
    is_file_wanted,
    is_function_wanted,
    record,
    record_start,
    should_give_up,
)
from fixvote_tracer import TRACER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# Runners differ in what their result objects store, but all are told through these methods.
_OUTCOMES = {
    "addError": "failed",
    "addFailure": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
}
_running: list[object] = []


class _Listener:
    """Hears what one test tells the runner's result object."""

    def __init__(self, result: Any) -> None:
        self.outcome, self.failures = "passed", 0
        self.problem: dict[str, Any] = {}
        self._attributes = vars(result)
        self._hidden = {name: self._attributes[name] for name in _OUTCOMES if name in self._attributes}
        for name in _OUTCOMES:
            if hasattr(result, name):
                self._attributes[name] = self._listening(name, getattr(result, name))

    def _listening(self, name: str, method: Any) -> Any:
        def listen(*arguments: Any) -> Any:
            last = arguments[-1]
            self.failures += isinstance(last, tuple)
            if last is not None and self.outcome != "failed":  # a subtest that passes has no error
                self.outcome = _OUTCOMES[name]
                if isinstance(last, tuple):
                    self.problem = problem_of(last[1])
            return method(*arguments)

        return listen

    def close(self) -> None:
        for name in _OUTCOMES:
            self._attributes.pop(name, None)
        self._attributes.update(self._hidden)


def watch_unittest(module: Any) -> None:
    run = module.TestCase.run

    def watched(case: Any, result: Any = None) -> Any:
        if not _is_users_run() or not hasattr(result, "__dict__"):
            return run(case, result)
        _running.append(case)
        test, listener = case.id(), _Listener(result)
        if SETTINGS["to_the_end"]:
            result.failfast = False
        record_start(test, _file_of(case))
        TRACER.start(test)
        has_ended = False
        try:
            return_value = run(case, result)
            has_ended = True
        finally:
            TRACER.start("")  # the next class's setUpClass may run the project's code
            listener.close()
            _running.clear()
            # Django's parallel runner raises while it reports a failure that cannot be pickled.
            if has_ended or listener.outcome == "failed":
                result_fields = {"outcome": listener.outcome, "failures": listener.failures}
                record(test=test, at=REAL.times().elapsed, **result_fields, **listener.problem)
        if listener.outcome == "failed" and should_give_up(test):
            result.stop()
        return return_value

    module.TestCase.run = watched


def choose_tests(module: Any) -> None:
    """A test is left out as its suite is made, so that its class is not set up for nothing."""
    add = module.BaseTestSuite.addTest

    def add_if_wanted(suite: Any, test: Any) -> None:
        if not (_is_users_run() and isinstance(test, module.case.TestCase)) or _is_wanted(test):
            add(suite, test)

    module.BaseTestSuite.addTest = add_if_wanted


def _is_users_run() -> bool:
    """A test may run tests of its own, and pytest has its own plugin."""
    return not _running and "_pytest" not in sys.modules


def _is_wanted(case: Any) -> bool:
    if case.id() in SETTINGS["without"]:
        record(spared=[case.id()])
        return False
    is_named = not SETTINGS["only"] or case.id() in SETTINGS["only"]
    return is_named and is_function_wanted(case.id()) and is_file_wanted(_file_of(case))


def _file_of(case: Any) -> str:
    return getattr(sys.modules.get(type(case).__module__), "__file__", None) or "<unknown>"


def serve_unittest(module: Any) -> None:
    """A warm server forks as the runner starts, and each fork runs one trial."""
    run = module.TextTestRunner.run

    def run_warm(runner: Any, suite: Any) -> Any:
        module.TextTestRunner.run = run  # a test may start a runner itself
        if "_pytest" in sys.modules or not (trial := sys.modules["fixvote_forks"].before_first_test()):
            return run(runner, suite)
        runner.failfast = False
        return run(runner, lambda result: _run_trial(trial, suite, result))

    module.TextTestRunner.run = run_warm


def _run_trial(trial: Any, suite: Any, result: Any) -> None:
    import unittest

    def failures() -> int:
        return len(result.errors) + len(result.failures) + len(result.unexpectedSuccesses)

    class Chosen(unittest.TestSuite):
        """A suite sets up and tears down classes and modules as it goes."""

        _cleanup = False

        def __iter__(self) -> Iterator[Any]:
            for test in trial.until_decided(trial.ordered(list(_cases(suite)), lambda test: test.id())):
                before = failures()
                yield test
                trial.ended(test.id(), failed=failures() > before)

    Chosen().run(result)
    TRACER.stop()
    # What a runner such as Django's set up after the fork point, it must also take down.
    if trial.is_swapped:
        REAL._exit(int(bool(failures())))


def _cases(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "id"):
        yield suite
    else:
        for part in suite:
            yield from _cases(part)
