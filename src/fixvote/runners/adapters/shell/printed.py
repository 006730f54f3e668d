"""What a runner's output says about its tests, where no report does.

Tools that have an adapter are here too, since an adapter cannot reach one that make or a script starts.
"""

import re

from fixvote.runners.reports import Namesakes

# These runners may print a name twice: as the test ends, and in the summary.
_FAILED = re.compile(
    r"^(?:FAILED|ERROR) (\S+::\S+|\S+\.py)"  # pytest
    r"|^(?:FAIL|ERROR): (\w+ \([\w.]+\))"  # unittest
    r"|^ *--- FAIL: (\S+)"  # Go
    r"|^test (\S.*?) \.\.\. FAILED$|^---- (\S.*?) stdout ----$"  # cargo
    r"|^ *not ok \d+ -? ?(.+?)(?<!# TODO)$"  # TAP
    r"|^ *[●✖] (?!Console|failing tests)(.+)$"  # Jest, Node
    r"|^ FAIL  (\S+ > .+)$"  # Vitest
    r"|^  Failed (\S.*) \[[<\d][\w .]{0,20}\]$"  # dotnet test
    r"|^failed (\S.*) \(\d[\w .]{0,20}\)$"  # dotnet test on Microsoft.Testing.Platform
    r"|^(?:Failure|Error): (test[^\n(]*\([A-Z][\w:]*\))"  # Ruby's test-unit
    r"|^(?: *\d+\) )?(?:Failure|Error):\n([\w:][^\n#]*#.*?)(?: \[[^\n\[\]]*\])?:$",  # Minitest
    re.MULTILINE,
)
_JUNIT_CONSOLE = re.compile(
    r"^    MethodSource \[className = '([\w.$]+)', methodName = '([^'\n]+)'", re.MULTILINE
)
_PASSED = re.compile(
    r"^ *--- PASS: (\S+)"  # Go
    r"|^test (\S.*) \.\.\. ok$"  # cargo
    r"|^ {3,5}(?:Running (?:unittests )?(?=\S+\.rs )|Doc-tests )(?P<target>\S+)"
    r"|^ *ok \d+ -? ?(?!.*# (?i:skip|todo))(.+)$"  # TAP
    r"|^ *[✓✔√] (.+)$",  # Jest, Mocha, Vitest, Node
    re.MULTILINE,
)
_GO_PACKAGE = re.compile(r"^(?:ok  |FAIL)\t([\w./~-]{1,200})", re.MULTILINE)
_GO_TEST = re.compile(r"--- (?:PASS|FAIL): ")
# A test's time, and the line of a Rust doctest, may differ between two runs of the same test.
_VARYING = re.compile(r" \(?[\d.]{1,12} ?m?s\)?$| \(line \d+\)")
# JUnit 4, Mocha, RSpec and PHPUnit number their failures. Mocha puts each nested title on a line of its own.
_NUMBERED = re.compile(
    r"^ {0,2}\d+\) (?!(?:Failure|Error|Skipped):$)(.+(?:(?<!:)\n {7,}+.+)*+)", re.MULTILINE
)
_STARTS_WITH_A_FILE = re.compile(r"[^>]*\.(?:[cm]?[jt]sx?|vue|svelte) > ")
_MOCHA_SUMMARY = re.compile(r"^ +\d+ failing$", re.MULTILINE)
_SKIPPED = re.compile(r"\b[1-9]\d* (?:skipped|pending|ignored)\b|(?:[Ss]kipped:? |skipped=)[1-9]|--- SKIP: ")
_NO_TESTS = re.compile(
    r"^Ran 0 tests|no tests ran|No tests (?:found|to run|were executed|matching)|No test files found"
    r"|^(?:#|\u2139) tests 0$|^ *0 passing|\[no test(?: files|s to run)\]|^running 0 tests"
    r"|No test matches the given|^0 runs, 0 assertions",
    re.MULTILINE,
)
_SOME_TESTS = re.compile(
    r"^ok\s+\S+(?:\s+\(cached\))?$|^running [1-9]|Tests run: [1-9]|\d passed\b(?!;)", re.MULTILINE
)
_SOME_PASSED = re.compile(
    r"\b[1-9]\d*+ pass(?:ed|ing)\b|^(?:#|\u2139) pass [1-9]|^OK\b|\b0 failures", re.MULTILINE
)
_SOME_FAILED = re.compile(r"\b[1-9]\d*+ (?:failed|failing|failures?|errors?)\b")
_COVERAGE_THRESHOLD = re.compile(
    r"Required test coverage of .{1,12} not reached|Coverage failure: total of"  # pytest-cov, coverage.py
    r"|coverage threshold for .{1,40} not met"  # Jest
    r"|Coverage for .{1,40} does not meet .{0,80}threshold"  # Vitest, c8, nyc
    r"|is below the expected minimum coverage"  # SimpleCov
)
_STEP_AFTER_TESTS = re.compile(r"(?:test|jest|mocha|tox|spec).*&&(?! *(?:\S+ -m |npx )?(?:coverage|c8|nyc) )")


def failed_in_output(output: str) -> tuple[str, ...]:
    output = _with_go_packages(output)
    names = dict.fromkeys(match[match.lastindex or 0].strip() for match in _FAILED.finditer(output))
    names |= dict.fromkeys(map(".".join, _JUNIT_CONSOLE.findall(output)))
    # Mocha lists its failures before its summary too, without their suites.
    numbered = _NUMBERED.findall(_MOCHA_SUMMARY.split(output, maxsplit=1)[-1])
    namesakes = Namesakes()
    return (*names, *(namesakes.distinct(" ".join(name.split()).removesuffix(":")) for name in numbered))


def passed_in_output(output: str) -> tuple[str, ...]:
    """Tests of different cargo targets may share a name, so each is given its target's."""
    names: list[str] = []
    target = ""
    for match in _PASSED.finditer(_with_go_packages(output)):
        if match.lastgroup == "target":
            target = f"{match['target']}: "
        else:
            names.append(target + _VARYING.sub("", match[match.lastindex or 0].strip()))
    if " Test Files " in output:
        # Vitest lists single tests only for the files that fail, unless it is verbose and gives whole names.
        names = [name for name in names if _STARTS_WITH_A_FILE.match(name)]
    return tuple(map(Namesakes().distinct, names))


def _with_go_packages(output: str) -> str:
    """Go names a package after its tests, and those of two packages may share a name."""
    *pieces, rest = _GO_PACKAGE.split(output)
    named = (
        _GO_TEST.sub(rf"\g<0>{package}::", text)
        for text, package in zip(pieces[::2], pieces[1::2], strict=True)
    )
    return "".join(named) + rest


def says_it_skipped(output: str) -> bool:
    return bool(_SKIPPED.search(output))


def says_it_ran_nothing(output: str) -> bool:
    return bool(_NO_TESTS.search(output)) and not _SOME_TESTS.search(output)


def fails_only_on_coverage(command: str, output: str) -> bool:
    """Whether the tests passed and a coverage threshold was missed, as it is when few tests are run.

    The missed threshold would keep a later step of the command from running, so no such step may follow.
    """
    return bool(
        _COVERAGE_THRESHOLD.search(output)
        and _SOME_PASSED.search(output)
        and not _SOME_FAILED.search(output)
        and not failed_in_output(output)
        and not _STEP_AFTER_TESTS.search(command)
    )
