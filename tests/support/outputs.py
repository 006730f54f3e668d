"""Samples of what runners print and report, and one call that puts a text through every reader."""

import contextlib
from pathlib import Path
from types import SimpleNamespace

from fixvote.errors import BadInput
from fixvote.runners.adapters.shell.printed import failed_in_output, fails_only_on_coverage
from fixvote.runners.commands.rewriting import reporting
from fixvote.runners.output import clean, fit, telling_lines, without_warnings
from fixvote.runners.refusals import refuse_broken_setup
from fixvote.runners.reports import Report
from fixvote.runners.traces import FrameReader
from fixvote.runners.workbench import Run
from fixvote.sandbox.process import Exit

MOCHA = """
  cart
    1) adds
  2) alone

  0 passing (3ms)
  3 failing

  1) cart
       when empty
         adds:
     AssertionError: 1 == 2
      at Context.<anonymous> (test/cart.js:4:12)

  2) alone:
     Error: no
  3) alone:
     Error: no
"""
MINITEST = """
  1) Failure:
CartTest#test_total [test/cart_test.rb:6]:
Expected: 3

  2) Error:
Shop::TaxTest#test_total:
NameError: undefined local variable
"""
DOTNET = """
  Failed Shop.CartTests.Adds(n: 2) [12 ms]
  Error Message:
   Assert.Equal() Failure
     at Shop.CartTests.Adds(Int32 n) in /copy/CartTests.cs:line 9
  Failed Shop.TaxTests.Adds [< 1 ms]
Failed!  - Failed:     2, Passed:     0, Skipped:     0, Total:     2, Duration: 30 ms
"""
TEST_UNIT = "Failure: test_total(CartTest)\nError: test_tax(Shop::TaxTest): NameError: no\n"
JUNIT_CONSOLE = """
Failures (2):
  JUnit Jupiter:CartTest:adds()
    MethodSource [className = 'shop.CartTest', methodName = 'adds', methodParameterTypes = '']
    => org.opentest4j.AssertionFailedError: expected: <3> but was: <2>
       shop.CartTest.adds(CartTest.java:9)
  JUnit Jupiter:TaxTest:rounds(int):[2] 5
    MethodSource [className = 'shop.TaxTest', methodName = 'rounds', methodParameterTypes = 'int']
    => java.lang.ArithmeticException: / by zero

Test run finished after 61 ms
"""
RSPEC = "  1) Cart adds\n     Failure/Error:\n       expect(1).to eq 2\n"
WARNINGS = """warning: unused variable: `a`
 --> src/lib.rs:2:9
  |
2 |     let a = 1;

A.java:3: warning: [removal] old
    call(expected);
    ^
a.c:2:9: warning: unused variable
    2 |     int expected;
A.cs(3,1): warning CS0168: unused
a.py:3: DeprecationWarning: old
"""
OTHERS = """\x1b[31mFAILED t.py::test_a - assert 1 == 2\x1b]0;title\x07\r
  File "a/m.py", line 5, in f
\tat app//b.Util$In.f(Util.java:7)
--- FAIL: TestMean (0.03s)
not ok 1 - adds # TODO
thread 'a' (12) panicked at src/lib.rs:4:5:
<Point object at 0x7f3a5c0e1d90> /tmp/pytest-of-me/pytest-1/x finished in 0.1s
make: File 'a' has modification time 3 s in the future
sh: 1: jest: not found
SyntaxError: Unexpected token
ERROR: Coverage for lines (5%) does not meet global threshold (9%)
_____ test_a _____
"""
RECORDS = r"""{'began': ''}
{'began': 't.py::a'}
{'covered': 't.py::a', 'lines': 'a.py:1\x00', 'calls': 't.py:2\x00a.py:1\x00'}
{'user': 't.py::a', 'fixtures': ['fixture db']}
{'test': 't.py::a', 'frames': [('a.py', 1)], 'message': 'Error'}
{'test': 't.py::a', 'outcome': 'failed'}
{'again': 't.py::a'}
{'finished': 1}
"""
JUNIT = """<?xml version="1.0" encoding="UTF-8"?><testsuite>
<testcase classname="cart" name="adds"/>
<testcase classname="cart" name="adds"><failure message="no">at a.js:1</failure></testcase>
</testsuite>"""
CARGO_AND_GO = """     Running unittests src/lib.rs (target/debug/deps/shop-1f)
test a ... FAILED
failures:
---- a stdout ----
failures:
    a
test result: FAILED. 0 passed
{"Action":"output","Package":"shop","Test":"TestA","Output":"no"}
"""
SAMPLES = [
    CARGO_AND_GO,
    MOCHA,
    MINITEST,
    DOTNET,
    TEST_UNIT,
    RSPEC,
    WARNINGS,
    OTHERS,
    RECORDS,
    JUNIT,
    JUNIT_CONSOLE,
]
READER = FrameReader(
    ["a/m.py", "src/lib.rs", "b/Util.java", "test/cart.js", "a.c", "a.py", "A.java", "A.cs"], "."
)


def read_as_output(text):
    fit(telling_lines(without_warnings(clean(text, ["/copy"]))))
    READER.frames(text)
    failed_in_output(text)
    for command in ("cargo test", "go test"):
        asked = reporting(command, Path("/copy"), Path("/copy/exchange"))
        asked.results(asked.printed(text), list)
    fails_only_on_coverage("pytest", text)
    describer = SimpleNamespace(frames_in=READER.frames, is_in_source_function=bool, is_early=lambda _: False)
    with contextlib.suppress(BadInput):
        refuse_broken_setup(Run(Exit(1, None, 0, text), Report()), "pytest", describer)
