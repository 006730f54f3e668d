"""The probe's pytest plugin. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from typing import Any

import pytest
from fixvote_probe import SETTINGS, TRACER, frames_of, is_one_too_many, message_of, name_in_copy, record

# Programs that the tests start might not find this plugin.
_others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name != __name__]
if any(_others):
    os.environ["PYTEST_PLUGINS"] = ",".join(_others)
TRACER.stop()


def pytest_sessionstart(session: Any) -> None:
    if SETTINGS["keep_going"]:
        session.config.option.maxfail = 0
    record(began="")


def pytest_sessionfinish(exitstatus: int) -> None:
    record(finished=int(exitstatus))


@pytest.hookimpl(hookwrapper=True)
def pytest_collection() -> Any:
    """A test may only look at objects that were made when its file was imported."""
    TRACER.start("")
    yield
    TRACER.stop()


def pytest_collectreport(report: Any) -> None:
    if report.failed or ("::" not in report.nodeid and report.nodeid.endswith(".py")):
        record(test=report.nodeid, outcome=report.outcome, collecting=True)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Any:
    record(began=item.nodeid)
    yield


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_setup(item: Any) -> Any:
    TRACER.start(item.nodeid)
    yield
    TRACER.stop()


pytest_runtest_call = pytest_runtest_setup


def pytest_runtest_logreport(report: Any) -> None:
    if report.outcome in ("failed", "skipped") or (report.passed and report.when == "call"):
        record(test=report.nodeid, outcome=report.outcome)


def pytest_exception_interact(node: Any, call: Any) -> None:
    error = call.excinfo.value
    if type(error).__name__ == "CollectError":
        error = error.__cause__ or error.__context__ or error
    code = getattr(getattr(node, "function", None), "__code__", None)
    name = name_in_copy(code.co_filename) if code else None
    place = [(name, code.co_firstlineno)] if name and code else []
    record(test=node.nodeid, outcome="failed", frames=frames_of(error) or place, message=message_of(error))
    if is_one_too_many(node.nodeid):
        node.session.shouldfail = "fixvote: too many tests fail"
