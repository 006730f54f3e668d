"""A warm trial under pytest. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import pytest
from _pytest import runner
from fixvote_forks import before_first_test
from fixvote_records import REAL, record
from fixvote_trial import TRIAL

_sessions: list[Any] = []


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Any:
    """The tests must run in this process, not in pytest-xdist's workers."""
    if getattr(config.option, "numprocesses", None):
        config.option.numprocesses, config.option.dist = 0, "no"
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: Any) -> None:
    if _sessions or not before_first_test():  # a test may run pytest itself
        return
    _sessions.append(session)
    if "coverage" in sys.modules:
        sys.settrace(None)
    if not session.testsfailed:
        _run(session)
    status = int(bool(session.testsfailed))
    record(finished=status)
    REAL._exit(status)


def _run(session: Any) -> None:
    session.config.option.maxfail = 0
    items = TRIAL.ordered(session.items, lambda item: item.nodeid)
    for item, following in zip(TRIAL.until_decided(items), [*items[1:], None]):
        # pytest takes longer to word a failure than to run a test, and the probe has its own words.
        item.repr_failure = item._repr_failure_py = lambda *_, **__: "failed"
        failures = session.testsfailed
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        TRIAL.ended(item.nodeid, failed=session.testsfailed > failures)
    # Fixtures may hold something outside the copy, such as a database.
    with contextlib.suppress(Exception):
        runner.pytest_sessionfinish(session)
