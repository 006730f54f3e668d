"""Recording the tests of unittest, and of the runners built on it, such as Django's."""

from __future__ import annotations

import sys

from fixvote_errors import problem_of
from fixvote_records import REAL, SETTINGS, record, should_give_up
from fixvote_tracer import TRACER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Runners differ in what their result objects store, but all are told through these methods.
_OUTCOMES = {
    "addError": "failed",
    "addFailure": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
}


class _Listener:
    """Hears what one test tells the runner's result object."""

    def __init__(self, result: Any) -> None:
        self.outcome = "passed"
        self.problem: dict[str, Any] = {}
        self._attributes = vars(result)
        self._hidden = {name: self._attributes[name] for name in _OUTCOMES if name in self._attributes}
        for name in _OUTCOMES:
            if hasattr(result, name):
                self._attributes[name] = self._listening(name, getattr(result, name))

    def _listening(self, name: str, method: Any) -> Any:
        def listen(*arguments: Any) -> Any:
            last = arguments[-1]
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
    running: list[object] = []

    def watched(case: Any, result: Any = None) -> Any:
        if running or "_pytest" in sys.modules or not hasattr(result, "__dict__"):
            return run(case, result)
        if case.id() in SETTINGS["without"] or (SETTINGS["only"] and case.id() not in SETTINGS["only"]):
            return result
        running.append(case)
        test, listener = case.id(), _Listener(result)
        if SETTINGS["keep_going"]:
            result.failfast = False
        record(began=test, process=REAL.getpid())
        TRACER.start(test)
        has_ended = False
        try:
            return_value = run(case, result)
            has_ended = True
        finally:
            TRACER.start("")  # the next class's setUpClass may run the project's code
            listener.close()
            running.clear()
            # Django's parallel runner raises while it reports a failure that cannot be pickled.
            if has_ended or listener.outcome == "failed":
                record(test=test, outcome=listener.outcome, **listener.problem)
        if listener.outcome == "failed" and should_give_up(test):
            result.stop()
        return return_value

    module.TestCase.run = watched
