"""What a traced run shows about each function."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from fixvote.locating.project import Project
from fixvote.runners.reports import OUTSIDE_TESTS, Report
from fixvote.runners.traces import Frame
from fixvote.source.targets import Target

_DEEPEST_CALL = 20


@dataclass(frozen=True)
class Coverage:
    lines: dict[Frame, float]  # the Ochiai score of each line that a failing test ran
    functions: dict[Target, float]  # the score of each function's best line
    orders: list[list[Frame]]  # for each failing test, its lines in the order first reached
    latest_first: list[list[Target]]  # for each failing test, by when a function last reached a new line
    depths: dict[Target, int]  # calls between a failing test and the function; 0 if the test calls it
    in_setup: list[Target]  # ran during imports, or in a test class's set-up
    in_earlier_tests: list[Target]


def read_coverage(project: Project, failing: Sequence[str], traced: Report) -> Coverage:
    failed_tests = set(failing)

    def runs_project_code(test: str) -> bool:
        return any(map(project.function_at, traced.lines.get(test, ())))

    earlier = takewhile(lambda test: test not in failed_tests, traced.outcomes)
    # A test may only inspect what was computed before it began.
    tests = [test for test in failing if runs_project_code(test)] or [OUTSIDE_TESTS]
    # Tests that -x kept from running at first may fail for other reasons, so they count on neither side.
    passing = [test for test in traced.named("passed") if test not in failed_tests]
    failed = Counter(line for test in tests for line in set(traced.lines.get(test, ())))
    passed = Counter(line for test in passing for line in set(traced.lines.get(test, ())) if line in failed)
    lines = {line: n / math.sqrt(len(tests) * (n + passed[line])) for line, n in sorted(failed.items())}
    functions: dict[Target, float] = {}
    for line, score in lines.items():
        if function := project.function_at(line):
            functions[function] = max(score, functions.get(function, 0))
    return Coverage(
        lines,
        functions,
        [list(traced.lines.get(test, ())) for test in tests],
        [project.functions_at(reversed(traced.lines.get(test, ()))) for test in tests],
        _depths(project, [call for test in tests for call in traced.calls.get(test, ())]),
        project.functions_at(traced.lines.get(OUTSIDE_TESTS, ())),
        project.functions_at(sorted({line for test in earlier for line in traced.lines.get(test, ())})),
    )


def _depths(project: Project, calls: Sequence[tuple[Frame, Frame]]) -> dict[Target, int]:
    called_by = defaultdict(list)  # the caller None is test code
    for caller, called in calls:
        called_by[project.function_at(caller)].append(called)
    depths: dict[Target, int] = {}
    frames = called_by[None]
    for depth in range(_DEEPEST_CALL):
        new = [function for function in project.functions_at(frames) if function not in depths]
        depths |= dict.fromkeys(new, depth)
        frames = [frame for function in new for frame in called_by[function]]
    return depths
