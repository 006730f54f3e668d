"""The probe's pytest plugin. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from typing import Any

import pytest
from _pytest.reports import CollectReport
from fixvote_choosing import choose_tests, is_collected, order_tests
from fixvote_errors import problem_of
from fixvote_records import REAL, SETTINGS, name_in_copy, record, should_give_up
from fixvote_tracer import TRACER

# Programs that the tests start might not find this plugin.
_others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name != __name__]
if any(_others):
    os.environ["PYTEST_PLUGINS"] = ",".join(_others)
_sessions: list[Any] = []
_FAILURES_WORDED = 5


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: Any) -> None:
    choose_tests(config)


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: Any) -> Any:
    # Before pytest 8, a package was a kind of module.
    is_file = isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)
    if is_file and not is_collected(collector.nodeid):
        return CollectReport(collector.nodeid, "passed", None, [])
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: Any, name: str) -> Any:
    return None if is_collected(f"{collector.nodeid}::{name}") else []


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[Any]) -> None:
    order_tests(items)


def pytest_sessionstart(session: Any) -> None:
    # With --lf or --sw, what one run stored would change which tests the next run takes.
    if cache := getattr(session.config, "cache", None):
        store = cache.set
        cache.set = lambda key, value: None if key.startswith("cache/") else store(key, value)
    _sessions.append(session)
    record(began="")


def pytest_sessionfinish(exitstatus: int) -> None:
    record(finished=int(exitstatus))


def pytest_collection_finish() -> None:
    """Imports were traced up to here, because a test may only inspect objects that were made on import."""
    TRACER.stop()


def pytest_collectreport(report: Any) -> None:
    is_module = "::" not in report.nodeid and report.nodeid.endswith(".py")
    if report.failed or (is_module and is_collected(report.nodeid)):
        record(test=report.nodeid, outcome=report.outcome, collecting=True)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Any:
    record(began=item.nodeid, process=REAL.getpid())
    # pytest takes far longer to word a failure than to run a test, and the probe has its own words.
    if _sessions and _sessions[-1].testsfailed >= _FAILURES_WORDED:
        item.repr_failure = item._repr_failure_py = lambda *_, **__: "failed"
    yield


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_setup(item: Any) -> Any:
    TRACER.start(item.nodeid)
    yield
    TRACER.stop()


pytest_runtest_call = pytest_runtest_setup


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef: Any, request: Any) -> Any:
    """A shared fixture runs once, in whichever test needs it first, so its lines are kept under its name."""
    test = TRACER.test
    is_shared = bool(test) and request.scope != "function"
    if is_shared:
        TRACER.start(f"fixture {fixturedef.argname}")
    yield
    if is_shared:
        TRACER.start(test)


def pytest_runtest_teardown(item: Any) -> None:
    if SETTINGS["trace"]:
        record(user=item.nodeid, fixtures=[f"fixture {name}" for name in getattr(item, "fixturenames", ())])


def pytest_runtest_logreport(report: Any) -> None:
    if report.outcome in ("rerun", "retried"):  # as pytest-rerunfailures and pytest-retry call it
        record(again=report.nodeid)
    elif report.outcome in ("failed", "skipped") or (report.passed and report.when == "call"):
        record(test=report.nodeid, outcome=report.outcome)
    if report.failed and should_give_up(report.nodeid):
        _sessions[-1].shouldfail = "fixvote: too many tests fail"


def pytest_exception_interact(node: Any, call: Any) -> None:
    error = call.excinfo.value
    if type(error).__name__ == "CollectError":
        error = error.__cause__ or error.__context__ or error
    problem = problem_of(error)
    code = getattr(getattr(node, "function", None), "__code__", None)
    if code and not problem["frames"] and name_in_copy(code.co_filename):
        problem["frames"] = [(name_in_copy(code.co_filename), code.co_firstlineno)]
    record(test=node.nodeid, **problem)
