"""Tries the slips of one module against its tests. It runs in the sandbox, in the library's own Python.

Its arguments are the file of the job and the file for the failures. Slips exist only in a fork's memory.
"""

import ast
import gc
import json
import os
import random
import re
import resource
import signal
import sys
import unittest
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from traceback import walk_tb
from types import CodeType, FunctionType

_SLIPPED = "<slipped>"  # the file name of changed code

_MOST_STEPS = 20_000  # calls and jumps in a quick test; unlike seconds, they are the same on every machine
_MOST_TESTS = 8  # for one slip
_MOST_SLIPS = 3  # in one function
_MEMORY = 2**30
_OUTWARD = ("socket.", "subprocess.", "os.system", "os.exec", "os.posix_spawn", "os.kill", "_thread.start")
# Hardly anybody leaves out an argument that a built-in function needs, or two of any function.
_UNLIKELY = re.compile(r"expected .*\d argument|takes (exactly|at least)|missing (required|[2-9] )")
_CRUDE, _CRUDE_KEPT = ("TypeError", "AttributeError", "NameError", "UnboundLocalError"), 0.15


class _TooSlow(KeyboardInterrupt):
    """This is the one kind of error that unittest lets through."""


class _Result(unittest.TestResult):
    """Keeps the first error as it is, since formatting it would use code that may have a slip."""

    error = None

    def addError(self, test, err):
        self.error = self.error or err[1]

    addFailure = addError

    def addSubTest(self, test, subtest, err):
        if err:
            self.addError(test, err)


def _refuse_outward(event, _):
    """The sandbox contains these too. Refusing them here leaves out the tests that do more than compute."""
    if event.startswith(_OUTWARD):
        raise PermissionError(event)


def _stop(*_):
    raise _TooSlow


def _in_fork(work, *arguments):
    """What `work` returns, or None if it does not."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            with os.fdopen(writing, "w") as pipe:
                pipe.write(ascii(work(*arguments)))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return ast.literal_eval(answer or "None")


def _error_of(test):
    result = _Result()
    random.seed(0)
    signal.setitimer(signal.ITIMER_PROF, 0.5)
    signal.alarm(10)
    unittest.TestSuite([test]).run(result)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return result.error


def _tests_in(suite):
    for each in suite:
        yield from _tests_in(each) if isinstance(each, unittest.TestSuite) else [each]


def _reach(tests, wanted):
    """For each of the wanted lines, the numbers of the quick, passing tests that run it."""
    monitoring, events = sys.monitoring, sys.monitoring.events
    reach, lines, steps = defaultdict(list), set(), 0

    def on_line(code, line):
        lines.add((code.co_filename, line))
        return monitoring.DISABLE

    def on_step(*_):
        nonlocal steps
        steps += 1
        if steps == _MOST_STEPS:
            raise _TooSlow

    monitoring.use_tool_id(monitoring.COVERAGE_ID, "reach")
    for event, callback in {events.LINE: on_line, events.PY_START: on_step, events.JUMP: on_step}.items():
        monitoring.register_callback(monitoring.COVERAGE_ID, event, callback)
    monitoring.set_events(monitoring.COVERAGE_ID, events.LINE | events.PY_START | events.JUMP)
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, _stop)
    for number, test in enumerate(tests):
        lines.clear()
        monitoring.restart_events()
        passed, steps = False, 0
        with suppress(_TooSlow):
            passed = _error_of(test) is None and steps < _MOST_STEPS
        steps = _MOST_STEPS
        for line in lines & wanted if passed else ():
            reach[line].append(number)
    monitoring.set_events(monitoring.COVERAGE_ID, 0)
    return dict(reach)


def _first_failure(tests, functions, owner, code):
    """Gives the functions new code, and runs the tests. The answer is empty if they all pass."""
    tree = ast.parse(code)
    if owner:  # `super()` and private names need a class of the same name
        tree.body = [ast.copy_location(ast.ClassDef(owner, [], [], tree.body, [], []), tree.body[0])]
    compiled = compile(tree, _SLIPPED, "exec")
    for name in filter(None, (owner, functions[0].__code__.co_name)):
        compiled = next(c for c in compiled.co_consts if isinstance(c, CodeType) and c.co_name == name)
    for function in functions:
        function.__code__ = compiled
    for number, test in tests:
        if error := _error_of(test):
            frames = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
            message = f"{type(error).__name__}: {error}".removesuffix(": ")
            return {"test": number, "frames": frames, "message": message[:4000]}
    return {}


def _is_natural(failure, first_test, dice):
    """Code that mixes up types and fails the first test it meets is mostly nonsense, so little is kept."""
    is_crude = failure["test"] == first_test and failure["message"].startswith(_CRUDE)
    return not _UNLIKELY.search(failure["message"]) and (not is_crude or dice.random() < _CRUDE_KEPT)


def _failures(job):
    tests = list(_tests_in(unittest.defaultTestLoader.loadTestsFromNames(job["tests"])))
    tests = [test for test in tests if type(test).__module__ != "doctest"]
    dice, slips, live = random.Random(job["seed"]), job["slips"], defaultdict(list)
    for each in gc.get_objects():  # the tests may have loaded several copies of a module
        if type(each) is FunctionType:
            live[each.__code__.co_filename, each.__code__.co_firstlineno].append(each)
    gc.freeze()
    reach = _in_fork(_reach, tests, {(slip["path"], slip["line"]) for slip in slips})
    if not reach:
        sys.exit("no quick test passes and reaches the module")
    reached = {(slip["path"], slip["start"]) for slip in slips if (slip["path"], slip["line"]) in reach}
    made, left = Counter(), min(job["most"], round(job["per_function"] * len(reached)))
    for index, slip in enumerate(slips):
        place, line = (slip["path"], slip["start"]), (slip["path"], slip["line"])
        if not left or made[place] >= _MOST_SLIPS or line not in reach or not live[place]:
            continue
        chosen = [(n, tests[n]) for n in dice.sample(reach[line], min(len(reach[line]), _MOST_TESTS))]
        failure = _in_fork(_first_failure, chosen, live[place], slip["owner"], slip["buggy"])
        if failure and _is_natural(failure, chosen[0][0], dice):
            # The same tests must pass with the right code, put in place in the same way.
            ran = chosen[: 1 + [n for n, _ in chosen].index(failure["test"])]
            if _in_fork(_first_failure, ran, live[place], slip["owner"], slip["fixed"]) == {}:
                yield failure | {"slip": index}
                made[place] += 1
                left -= 1
                del reach[line]


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    sys.addaudithook(_refuse_outward)
    job_file, failures_file = map(Path, sys.argv[1:])
    failures_file.write_text(json.dumps(list(_failures(json.loads(job_file.read_text())))))
