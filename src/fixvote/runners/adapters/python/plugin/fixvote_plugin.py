"""The plugin, which runs inside the user's Python (3.8 or later) and uses only the standard library.

It makes imports of the project come from the scratch copy, and appends what the tests do to a file of
records. Importing this module starts it. `fixvote_pytest` and `fixvote_unittest` follow each tool, and
`fixvote_forks` turns the process into a warm server.
"""

from __future__ import annotations

import sys

from fixvote_bytecode import reuse_rewritten_asserts
from fixvote_children import pass_plugin_on
from fixvote_django import never_prompt
from fixvote_errors import message_of, problem_of
from fixvote_imports import Finder, in_copy
from fixvote_records import NESTED, REAL, SETTINGS, WARM, name_in_copy, record
from fixvote_tracer import TRACER
from fixvote_unittest import choose_tests, serve_unittest, watch_unittest

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from types import FrameType, TracebackType


def _on_uncaught(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    TRACER.stop()
    _excepthook(kind, error, trace)
    if not NESTED:
        record(uncaught=message_of(error, may_call=True), frames=problem_of(error)["frames"])


def _on_quit(number: int, frame: FrameType | None) -> None:
    """The supervisor is about to stop a run that hangs, and asks where it is."""
    TRACER.stop()
    frames = []
    while frame:
        frames.append((name_in_copy(frame.f_code.co_filename), frame.f_lineno or 0))
        frame = frame.f_back
    record(stuck=[(name, line) for name, line in reversed(frames) if name][:60])
    REAL._exit(131)


_after_import = {"subprocess": pass_plugin_on, "_pytest.assertion.rewrite": reuse_rewritten_asserts}
if not NESTED:
    _after_import["unittest.case"] = watch_unittest
    _after_import["unittest.suite"] = choose_tests
    _after_import["django.test.runner"] = never_prompt
if WARM:
    _after_import["unittest.runner"] = serve_unittest
    __import__("fixvote_forks").start()
sys.path[:] = [in_copy(entry) for entry in sys.path]
sys.meta_path.insert(0, Finder(_after_import))
_excepthook, sys.excepthook = sys.excepthook, _on_uncaught
if SETTINGS["dump"]:
    import signal

    signal.signal(signal.SIGQUIT, _on_quit)
TRACER.begin()
