"""The readers of runners' output, reports and traces: on sample, mangled and repetitive input."""

import contextlib
import random
import signal
from types import SimpleNamespace

import pytest

from fixvote.errors import BadInput
from fixvote.testing import output
from fixvote.testing.output import clean, fit, telling_lines, without_warnings
from fixvote.testing.printed import failed_in_output, fails_only_on_coverage
from fixvote.testing.process import Exit
from fixvote.testing.refusals import refuse_broken_setup
from fixvote.testing.reports import Report, read_junit, read_records
from fixvote.testing.traces import FrameReader
from fixvote.testing.workbench import Run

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
SAMPLES = [MOCHA, MINITEST, DOTNET, RSPEC, WARNINGS, OTHERS, RECORDS, JUNIT]
READER = FrameReader(
    ["a/m.py", "src/lib.rs", "b/Util.java", "test/cart.js", "a.c", "a.py", "A.java", "A.cs"], "."
)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (MOCHA, ("cart when empty adds", "alone", "alone (2)")),
        (MINITEST, ("CartTest#test_total", "Shop::TaxTest#test_total")),
        (DOTNET, ("Shop.CartTests.Adds(n: 2)", "Shop.TaxTests.Adds")),
        (RSPEC, ("Cart adds",)),
    ],
    ids=["mocha", "minitest", "dotnet", "rspec"],
)
def test_each_failed_test_has_a_name_of_its_own(text, names):
    assert failed_in_output(clean(text, [])) == names


def test_namesakes_in_a_report_are_told_apart(tmp_path):
    (tmp_path / "report.xml").write_text(JUNIT)
    read_junit([tmp_path / "report.xml"], report := Report())
    assert report.outcomes == {"cart.adds": "passed", "cart.adds (2)": "failed"}


def test_warnings_are_left_out():
    assert without_warnings(f"{WARNINGS}panicked at src/lib.rs:4:5").strip() == "panicked at src/lib.rs:4:5"


def read_as_output(text):
    fit(telling_lines(without_warnings(clean(text, ["/copy"]))))
    READER.frames(text)
    failed_in_output(text)
    fails_only_on_coverage("pytest", text)
    describer = SimpleNamespace(frames_in=READER.frames, is_in_source_function=bool)
    with contextlib.suppress(BadInput):
        refuse_broken_setup(Run(Exit(1, None, 0, text), Report()), "pytest", describer)


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_mangled_input_raises_nothing(tmp_path):
    chance, path = random.Random(0), tmp_path / "file"
    for _ in range(1500):
        text = chance.choice(SAMPLES)
        for _ in range(chance.randrange(1, 5)):
            at, other = chance.randrange(len(text) + 1), chance.choice(SAMPLES)
            start = chance.randrange(len(other))
            piece = chance.choice([other[start : start + 30], chance.choice("\0\n\r([{'9é") * 300, ""])
            text = text[:at] + piece + text[at + chance.randrange(20) :]
        read_as_output(text)
        path.write_text(text, encoding=chance.choice(["utf-8", "utf-8", "utf-16"]))
        read_junit([path], read_records(path))


def repetitive_texts(size):
    """A piece of a real format many times over, alone or after the beginning of its line."""
    chance, lines = random.Random(0), "".join(SAMPLES).splitlines(keepends=True)
    yield from (unit * size for unit in ("/a", "\n", " ", "1", "a.", "_", "sh: ", "at ", "(", "#"))
    for line in lines:
        start = chance.randrange(len(line))
        unit = line[start : start + chance.choice([1, 2, 5, 30])]
        yield line[: chance.choice([0, start])] + unit * (size // len(unit))


def test_work_is_linear_in_the_input(monkeypatch):
    """The limit is on processor time, so a busy machine does not reach it.

    It is about a hundred times what one text needs, and far less than a quadratic pattern needs.
    """

    def stop(*_):
        pytest.fail(f"too much work for {text[:80]!r}")

    monkeypatch.setattr(output, "_MAX_LINE_READ", None)  # cutting long lines would hide a slow pattern
    usual = signal.signal(signal.SIGVTALRM, stop)
    try:
        for text in repetitive_texts(60_000):
            signal.setitimer(signal.ITIMER_VIRTUAL, 5)
            read_as_output(text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)
