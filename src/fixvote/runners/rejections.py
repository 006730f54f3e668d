"""What each failing test objects to: where it stands, and the two values that it compared."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fixvote.runners.failures import Describer
from fixvote.runners.reports import OUTSIDE_TESTS, Problem
from fixvote.runners.traces import Frame
from fixvote.runners.workbench import Run
from fixvote.source.roles import is_test_path

_LONGEST_MESSAGE = 2000
_COMPARISONS = (
    r"assert (.+) (?:==|is) (.+)",  # pytest
    r"(?m)^(?:AssertionError: (?:\w+ differ: )?)?(.+) !==? (.+)",  # unittest and Node
    r"\+ actual - expected\s+\+ (.+)\n- (.+)\n\s*(?:\n|at |$)",  # Node, for longer values
    r"Expected: (.+)\nReceived: (.+)",  # Jest and Bun
    r"expected (.+) to (?:be|(?:\w+ )?equal) (.+?)(?: //.*)?\n",  # Vitest and Chai
    r"left: (.+)\n *right: (.+)",  # Cargo
    r"expected: ?<(.*)> but was: ?<(.*)>",  # JUnit
    r"(?:got:?|=) (.+?)[,;]? want:? (.+)",  # Go, by custom
)


@dataclass(frozen=True)
class Rejection:
    test: str
    place: Frame | None  # the innermost in a file of tests
    raised: str  # the kind of error, if it came from the code and not from the test
    sides: tuple[str, ...]  # two, in no known order, or none


def rejections(run: Run, describer: Describer, clean: Callable[[str], str]) -> Iterator[Rejection]:
    for test, problem in (run.report.problems or {OUTSIDE_TESTS: Problem(run.exit.output)}).items():
        frames = problem.frames or describer.frames_in(clean(problem.message))
        place = next((frame for frame in frames if is_test_path(frame.path)), None)
        text = re.sub(r"\x1b\[\d+m", "", clean(problem.message)[:_LONGEST_MESSAGE])
        if frames and frames[0] != place:
            kind = re.match(r"[\w.]+", text)
            yield Rejection(test, place, kind[0].rpartition(".")[2] if kind else "an error", ())
        else:
            found = next(filter(None, (re.search(pattern, text) for pattern in _COMPARISONS)), None)
            yield Rejection(test, place, "", found.groups() if found else ())
