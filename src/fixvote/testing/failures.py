"""From a failed run to what the model and the user are told about it."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from fixvote.errors import BadInput
from fixvote.source.files import SourceFile, read_source
from fixvote.source.functions import Function, functions_in
from fixvote.source.languages import language_of
from fixvote.source.roles import is_test_path
from fixvote.source.tokens import lex
from fixvote.testing.output import fit, telling_lines
from fixvote.testing.reports import Problem
from fixvote.testing.traces import Frame, FrameReader
from fixvote.testing.workbench import Run, Workbench

_MAX_TEST_LINES = 20
_STOPPED = {
    "time": "did not finish within the time limit; it may loop for ever",
    "memory": "was stopped for using too much memory; it may loop for ever",
    "output": "was stopped for printing without end",
    "processes": "was stopped for starting too many processes",
}
_NOT_FOUND = re.compile(
    r"^.*(?:sh: .*not found|: No module named [\w.]+$|can't open file|Failed to spawn|Missing script"
    r"|No rule to make target|file or directory not found|ERROR: not found|unrecognized arguments"
    r"|Could not find or load main class|Could not read package\.json|could not find `Cargo\.toml`"
    r"|there is no POM|cannot find main module|does not contain main module).*",
    re.MULTILINE,
)
_NO_TESTS = re.compile(
    r"^Ran 0 tests|no tests ran|No tests (?:found|to run|were executed|matching)|No test files found"
    r"|^(?:#|\u2139) tests 0$|^ *0 passing|\[no test(?: files|s to run)\]|^running 0 tests",
    re.MULTILINE,
)
_SOME_TESTS = re.compile(
    r"^ok\s+\S+(?:\s+\(cached\))?$|^running [1-9]|Tests run: [1-9]|\d passed\b(?!;)", re.MULTILINE
)
_BUILD_ERROR = re.compile(
    r"^(?:\S+\.\w+:\d+(?::\d+)?: (?:fatal )?error\b|error(?:\[E\d+\]|: could not compile)|\S+\.go:\d+:\d+: "
    r"|\[ERROR\] (?:\S+\.java:\[\d|.*(?:could not be resolved|Could not resolve))|.*\berror (?:TS|CS)\d+:"
    r"|.*undefined reference to|\S*(?:Error(?: \[\w+\])?: )?Cannot find (?:module|package) '"
    r"|(?:E +)?(?:Syntax|Indentation|Tab|Import|ModuleNotFound)Error: ).*",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Failure:
    seconds: float
    failing: tuple[str, ...]  # the failing tests, where the runner names them
    output: str  # trimmed for the prompt
    test_source: str
    timed_out: bool = False
    traces: tuple[tuple[Frame, ...], ...] = ()  # the project's frames for each failure, innermost first
    test_path: str = ""


def refuse_broken_setup(run: Run, command: str) -> None:
    """Raise BadInput if the command did not get as far as running a test."""
    report, output = run.report, run.exit.output
    # unittest shows a module that cannot be imported as a failed test.
    tests = [test for test in report.outcomes if test not in report.modules and "._FailedTest." not in test]
    if run.exit.stopped or tests or report.running:
        return
    if not run.passed and not (run.failing and not report.outcomes):
        if missing := _NOT_FOUND.search(output):
            raise BadInput(f"`{command}` cannot run: {missing[0].strip()[:200]}")
        if run.exit.status in (126, 127):
            raise BadInput(f"`{command}` cannot run: {output.strip().rpartition(chr(10))[2][:200]}")
        messages = "\n".join(problem.message for problem in report.problems.values())
        script = report.problems.get("")
        # An error raised inside a function is that function's bug, whatever its kind.
        if not (script and len(script.frames) > 1 and "<module>" not in output.rpartition("File ")[2]) and (
            error := _BUILD_ERROR.search(f"{output}\n{messages}")
        ):
            raise BadInput(
                f"`{command}` fails before any test runs: {error[0].removeprefix('E ').strip()[:200]}"
            )
    if report.no_tests or (_NO_TESTS.search(output) and not _SOME_TESTS.search(output) and not run.failing):
        raise BadInput(f"`{command}` collects no test")


class Describer:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        cwd = bench.setup.cwd.relative_to(bench.scratch.copy).as_posix()
        self._reader = FrameReader(bench.scratch.inventory.sources, cwd)

    def failure(self, run: Run) -> Failure:
        """Call this while the copy still holds the code that ran."""
        traces = tuple(problem.frames for problem in self._problems(run)[:20])
        files = _Files(self._bench)
        place = _test_frame(traces[0], files) or self._find_test(run.failing[:1], files)
        return Failure(
            run.exit.seconds,
            run.failing,
            self.summary(run),
            _test_source(place, files) if place else "",
            run.exit.stopped == "time",
            traces,
            place.path if place else "",
        )

    def summary(self, run: Run) -> str:
        problem, files = self._problems(run)[0], _Files(self._bench)
        test = _test_frame(problem.frames, files)
        lines = [files.statement(test)] if test else []
        if run.exit.stopped:
            # Where in its loop it was stopped differs from run to run, so that is not told.
            return fit([*lines, f"The test {_STOPPED[run.exit.stopped]}."])
        if run.report.running is not None and not run.report.named("failed"):
            return fit(["The test runner ended before the test did.", *telling_lines(run.exit.output)[-3:]])
        if problem.frames and problem.frames[0] != test and not is_test_path(problem.frames[0].path):
            lines.append(f"{problem.frames[0].path}: {files.statement(problem.frames[0])}")
        told = [line for line in problem.message.split("\n") if line.strip() and not line.startswith("? ")]
        told = [line for line in told if line.lstrip("> ") not in lines]
        lines += [line for line in told if not re.search("Use -v|use -vv|Full diff:", line)][:8]
        return fit([line for line in lines if line]) or f"The command failed with status {run.exit.status}."

    def _problems(self, run: Run) -> list[Problem]:
        problems = []
        for problem in run.report.problems.values():
            text = self._bench.clean(problem.message)
            if not problem.frames:
                text, frames = "\n".join(telling_lines(text)) or text, tuple(self._reader.frames(text))
            problems.append(Problem(text, problem.frames or frames))
        output = run.exit.output
        return problems or [Problem("\n".join(telling_lines(output)), tuple(self._reader.frames(output)))]

    def _find_test(self, failing: Iterable[str], files: "_Files") -> Frame | None:
        """A test that left no frame, by its name."""
        for test in failing:
            name = re.split(r"::|\.", re.split(r"[\[(/](?!.*::)", test)[0].strip())[-1]
            for path in self._bench.scratch.inventory.sources if name else ():
                mentions = is_test_path(path) and language_of(path) and name in files.text(path)
                for function in files.functions(path) if mentions else ():
                    if function.bare_name == name:
                        return Frame(path, function.start_line)
        return None


class _Files:
    """The copy's files as they are now."""

    def __init__(self, bench: Workbench) -> None:
        self._copy = bench.scratch.copy
        self.read = cache(self._read)

    def _read(self, path: str) -> SourceFile | None:
        try:
            return read_source(self._copy / path)
        except BadInput:
            return None

    def text(self, path: str) -> str:
        return file.text.replace("\r\n", "\n") if (file := self.read(path)) else ""

    def functions(self, path: str) -> list[Function]:
        return functions_in(file) if (file := self.read(path)) else []

    def span(self, frame: Frame) -> tuple[list[str], int, int]:
        """The file's lines, and the slice of them that holds the statement beginning at a frame."""
        lines, file = self.text(frame.path).split("\n"), self.read(frame.path)
        start = max(frame.line - 1, 0)
        for end in range(start + 1, start + 6) if file else ():
            texts = [token.text for token in lex("\n".join(lines[start:end]), file.language)] if file else []
            if sum(map(texts.count, "([")) <= sum(map(texts.count, ")]")):
                return lines, start, end
        return lines, start, start + 1

    def statement(self, frame: Frame) -> str:
        lines, start, end = self.span(frame)
        return " ".join(line.strip() for line in lines[start:end])


def _test_frame(frames: Sequence[Frame], files: _Files) -> Frame | None:
    """The frame of the test itself: not of a helper that it calls, nor of a script's `main()`."""
    tests = [frame for frame in frames if is_test_path(frame.path)] or list(frames[-1:])
    for frame in tests:
        around = [f for f in files.functions(frame.path) if f.start_line <= frame.line <= f.end_line]
        if around and re.search(r"(?i)\btest", around[0].code.partition("(")[0]):
            return frame
    return tests[0] if tests else None


def _test_source(frame: Frame, files: _Files) -> str:
    lines, start, end = files.span(frame)
    around = [f for f in files.functions(frame.path) if f.start_line <= frame.line <= f.end_line]
    if around:
        first, last = around[0].start_line - 1, around[0].end_line
    else:
        # A callback such as `test("name", () => {`, or else the lines of a script that lead to the failure.
        opens = [
            n
            for n in range(min(start + 1, len(lines)))
            if re.match(r"\s*(it|test|specify)\b\S*[ (]", lines[n])
        ]
        if not opens:
            return textwrap.dedent("\n".join(lines[max(start - 5, 0) : end])).strip("\n")
        first = opens[-1]
        indent = re.escape(lines[first][: len(lines[first]) - len(lines[first].lstrip())])
        closes = (n + 1 for n in range(start, len(lines)) if re.match(rf"{indent}(\}}|end\b)", lines[n]))
        last = (
            end if first == start and not lines[first].rstrip().endswith(("{", "do")) else next(closes, end)
        )
    if last - first <= _MAX_TEST_LINES:
        return textwrap.dedent("\n".join(lines[first:last]))
    # A long test keeps its first line and what leads up to the failure.
    names = (
        n
        for n in range(first, start)
        if around and re.search(rf"\b{re.escape(around[0].bare_name)}\b", lines[n])
    )
    header = next(names, first)
    end = max(end, min(header + _MAX_TEST_LINES, last)) if start <= header else end
    kept = max(header + 1, end - _MAX_TEST_LINES + 2)
    gap = [re.sub(r"\S.*", "...", lines[start])] if kept > header + 1 else []
    return textwrap.dedent("\n".join([lines[header], *gap, *lines[kept:end]]))
