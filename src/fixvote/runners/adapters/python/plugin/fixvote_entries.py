"""Recording the functions that each test enters, and those whose effect can outlast the test.

A profiler in C slows a suite far less than a trace function does, and leaves coverage tools alone.
"""

from __future__ import annotations

import gc
import sys
import threading
import traceback
from _lsprof import Profiler

from fixvote_keepers import FOR_GOOD, holders_of
from fixvote_records import NESTED, REAL, name_in_copy, name_of_code, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_STARTS_PROCESS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork", "os.forkpty"}
_READ_AS_TEXT = (".py", ".pyi", ".md", ".rst")
_UNSEEN = ":0\0"  # in place of a function: the test may have run anything

_profiler = Profiler(subcalls=True, builtins=False)
_threads: dict[threading.Thread, Any] = {}  # each with its own profiler
_unreturned: list[CodeType] = []  # a profiler counts only the calls whose start and end it sees
_others: set[str] = set()
_places: dict[int, tuple[CodeType, str, set[str]]] = {}  # holding the code keeps its id from being used again
_shared: set[int] = set()  # the project's functions whose effect may outlast a test
_lasting = {FOR_GOOD}  # the holders that do: those functions, and the classes of the objects that they leave


def flush(test: str) -> None:
    """Records what has run since the last time. What no one test owns goes under an empty name."""
    if sys.getprofile() is not _expected:
        _others.add(_UNSEEN)
    _profiler.disable()
    others = set(_others)
    called = _take_calls()
    entered = "".join(_places[each][1] for each in called)
    is_one_test = test and not test.startswith("fixture ")
    _note_shared(_under_keepers(called) if is_one_test else set(called))
    kept = "".join(_places[each][1] for each in _under_keepers(called)) if test else ""
    read = (each for each in others if test or not each.endswith(".py:0\0"))  # collecting reads the code
    for name, lines in ((test, entered + "".join(read)), ("", kept)):
        if lines:
            record(covered=name, lines=lines, calls="")
    _others.clear()
    _enable()


def _take_calls() -> dict[int, list[Any]]:
    """By the id of each function that ran: the profilers' entries for what it called."""
    called: dict[int, list[Any]] = {}
    for thread, profiler in [(None, _profiler), *_threads.copy().items()]:
        for entry in profiler.getstats():
            called.setdefault(_id(entry.code), []).extend(entry.calls or ())
        profiler.clear()
        if thread and not thread.is_alive():
            del _threads[thread]
    for ident, frame in sys._current_frames().items():
        if ident != threading.get_ident():
            _unreturned.extend(each.f_code for each, _ in traceback.walk_stack(frame))
    while _unreturned:
        called.setdefault(_id(_unreturned.pop()), [])
    return called


def _id(code: Any) -> int:
    if id(code) not in _places:
        name = name_of_code(code)
        place = f"{name}:{code.co_firstlineno}\0" if name and code.co_flags & 1 else ""
        _places[id(code)] = code, place, holders_of(code) if name else set()
    return id(code)


def _note_shared(ids: set[int]) -> None:
    """Looking at every object takes a while, so that is done only after new code has run."""
    if new := {each for each in ids if _places[each][1] or _places[each][2]} - _shared:
        _shared.update(new)
        gc.collect()
        _lasting.update(_places[each][0].co_name for each in new)
        _lasting.update(base.__name__ for kind in set(map(type, gc.get_objects())) for base in kind.__mro__)


def _under_keepers(called: dict[int, list[Any]]) -> set[int]:
    waiting, found = [each for each in called if _places[each][2] & _lasting], set()
    while waiting:
        if (each := waiting.pop()) not in found and each in called:
            found.add(each)
            waiting += [id(entry.code) for entry in called[each]]
    return found


def _in_thread(frame: FrameType, event: str, argument: object) -> None:
    """Called once, as a thread starts. From Python 3.12 on, the first profiler sees every thread."""
    sys.setprofile(None)
    if sys.version_info < (3, 12):
        _unreturned.append(frame.f_code)
        _threads[threading.current_thread()] = profiler = Profiler(subcalls=True, builtins=False)
        profiler.enable()


def _on_audit(event: str, arguments: Any) -> None:
    if event in _STARTS_PROCESS:
        _others.add(_UNSEEN)
    elif event == "open" and not isinstance(arguments[0], int):
        path = REAL.fsdecode(arguments[0])
        if path.endswith(_READ_AS_TEXT) and (name := name_in_copy(path)):
            _others.add(f"{name}:0\0")


def _enable() -> None:
    try:
        _profiler.enable()
    except ValueError:  # another profiler is on
        _others.add(_UNSEEN)


if NESTED:  # the test that started this process always runs anyway
    del flush
else:
    sys.addaudithook(_on_audit)
    threading.setprofile(_in_thread)
    _enable()
    _expected = sys.getprofile()
    packages = [REAL.path.realpath(path) for path in sys.path if path.endswith("-packages")]
    record(packages=packages)
