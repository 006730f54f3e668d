"""Following pytest, and choosing its tests. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import contextlib
import glob
import os
import sys
from typing import Any

import pytest
from _pytest import runner
from _pytest.reports import CollectReport
from fixvote_errors import problem_of
from fixvote_records import (
    REAL,
    RECORD,
    SETTINGS,
    WARM,
    is_file_wanted,
    is_function_wanted,
    name_in_copy,
    read_bytes,
    record,
    record_loaded_files,
    record_start,
    should_give_up,
)
from fixvote_tracer import TRACER

# Programs that the tests start might not find this plugin.
_others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name != __name__]
if any(_others):
    os.environ["PYTEST_PLUGINS"] = ",".join(_others)
_sessions: list[Any] = []
_passed_over: set[str] = set()  # files
_FAILURES_WORDED = 5
# These options run only the tests that failed last time, or that a plugin takes to be affected.
_REMEMBERING = ("lf", "stepwise", "stepwise_skip", "testmon")


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Any:
    _choose_tests(config)
    # A fork cannot use pytest-xdist's workers, and a few tests do not repay them.
    if (WARM or SETTINGS["only"]) and getattr(config.option, "numprocesses", None):
        config.option.numprocesses, config.option.dist = 0, "no"
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: Any) -> Any:
    # Before pytest 8, a package was a kind of module.
    is_file = isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)
    if is_file and not (_is_collected(collector.nodeid) and is_file_wanted(str(collector.fspath))):
        _passed_over.add(collector.nodeid)
        return CollectReport(collector.nodeid, "passed", None, [])
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: Any, name: str) -> Any:
    return None if _is_collected(f"{collector.nodeid}::{name}") else []


def pytest_sessionstart(session: Any) -> None:
    # With --lf or --sw, what one run stored would change which tests the next run takes.
    if cache := getattr(session.config, "cache", None):
        store = cache.set
        cache.set = lambda key, value: None if key.startswith("cache/") else store(key, value)
    _sessions.append(session)
    record(began="")
    record_loaded_files()


def pytest_sessionfinish(exitstatus: int) -> None:
    record(finished=int(exitstatus))


def pytest_collection_finish() -> None:
    """Imports were traced up to here, because a test may only inspect objects that were made on import."""
    TRACER.stop()


def pytest_collectreport(report: Any) -> None:
    is_module = "::" not in report.nodeid and report.nodeid.endswith(".py")
    if report.failed or (is_module and report.nodeid not in _passed_over):
        record(test=report.nodeid, outcome=report.outcome, collecting=True)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Any:
    record_start(item.nodeid, str(item.fspath))
    # pytest takes far longer to word a failure than to run a test, and this plugin has its own words.
    if WARM or (_sessions and _sessions[-1].testsfailed >= _FAILURES_WORDED):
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


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_teardown(item: Any) -> Any:
    if RECORD:
        # Unlike the item, its request also knows the fixtures that were asked for by name.
        names = getattr(getattr(item, "_request", None) or item, "fixturenames", ())
        record(user=item.nodeid, fixtures=[f"fixture {name}" for name in names])
    if RECORD.get("kind") == "entries":
        TRACER.start(item.nodeid)
    yield
    TRACER.stop()


def pytest_runtest_logreport(report: Any) -> None:
    if report.passed and hasattr(report, "context"):  # one of perhaps thousands of subtests
        return
    if report.outcome in ("rerun", "retried"):  # as pytest-rerunfailures and pytest-retry call it
        record(again=report.nodeid)
    elif report.outcome in ("failed", "skipped") or (report.passed and report.when == "call"):
        record(test=report.nodeid, outcome=report.outcome, at=REAL.times().elapsed)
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


def _choose_tests(config: Any) -> None:
    """Filters by marker, `--ignore` and `--deselect` always stay, since they may keep harmful tests out."""
    option, default = config.option, _default_paths(config)
    given = [os.path.abspath(path) for path in config.args]
    is_narrowed = any(getattr(option, name, False) for name in (*_REMEMBERING, "keyword", "maxfail"))
    record(narrowed=bool(is_narrowed or not all(_is_under(path, given) for path in default)))
    if SETTINGS["to_the_end"]:
        option.maxfail, option.continue_on_collection_errors = 0, True
    if SETTINGS["to_the_end"] or SETTINGS["only"] or SETTINGS["files"]:
        vars(option).update({name: False for name in _REMEMBERING if hasattr(option, name)})
    if SETTINGS["wider"] and not option.pyargs:
        files = dict.fromkeys(path.partition("::")[0] for path in given)
        option.keyword = ""
        config.args = [*default, *(path for path in files if not _is_under(path, default))]


def _is_collected(name: str) -> bool:
    """Whether pytest needs to look into this file, class or function. Collecting can take seconds."""
    only, inner = SETTINGS["only"], (f"{name}::", f"{name}[")
    if name in SETTINGS["without"]:
        record(spared=[name])
        return False
    return not only or any(test == name or test.startswith(inner) for test in only)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[Any]) -> None:
    if SETTINGS["without"]:
        record(spared=[item.nodeid for item in items if item.nodeid in SETTINGS["without"]])
        items[:] = [item for item in items if item.nodeid not in SETTINGS["without"]]
    record(collected=len(items))
    if SETTINGS["functions"]:
        items[:] = [item for item in items if is_function_wanted(item.nodeid)]
    if SETTINGS["only"]:
        only = set(SETTINGS["only"])
        items[:] = [item for item in items if item.nodeid in only]
    if SETTINGS["first"]:
        # Whole files move, and the sort is stable, so the tests of one file keep their order.
        ranks = {path: _rank(path) for path in {str(item.fspath) for item in items}}
        items.sort(key=lambda item: ranks[str(item.fspath)])
    early = set(SETTINGS["early"])
    items.sort(key=lambda item: item.nodeid not in early)


def _default_paths(config: Any) -> list[str]:
    here = os.getcwd()
    patterns = config.getini("testpaths") if str(config.rootdir) == here else ()
    found = [path for pattern in patterns for path in sorted(glob.glob(pattern, recursive=True))]
    return [os.path.abspath(path) for path in found] or [here]


def _is_under(path: str, folders: list[str]) -> bool:
    return any(f"{path}/".startswith(folder.rstrip("/") + "/") for folder in folders)


def _rank(path: str) -> list[bool]:
    text = read_bytes(path) if os.path.isfile(path) else b""
    return [not any(word.encode() in text for word in words) for words in SETTINGS["first"]]


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: Any) -> None:
    """A warm server forks here, and each fork runs one trial."""
    trial = WARM and sys.modules["fixvote_forks"].before_first_test()
    if not trial or session is not _sessions[0]:  # a test may run pytest itself
        return
    if "coverage" in sys.modules:
        sys.settrace(None)
    if not session.testsfailed:
        session.config.option.maxfail = 0
        items = trial.ordered(session.items, lambda item: item.nodeid)
        for item, following in zip(trial.until_decided(items), [*items[1:], None]):
            failures = session.testsfailed
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            trial.ended(item.nodeid, failed=session.testsfailed > failures)
        # Fixtures may hold something outside the copy, such as a database.
        with contextlib.suppress(Exception):
            runner.pytest_sessionfinish(session)
    TRACER.stop()
    status = int(bool(session.testsfailed))
    record(finished=status)
    REAL._exit(status)
