"""Reading the errors that tools print."""

import random
import sys

import pytest

from fixvote.runners.diagnostics import MOST_ERRORS, Row, raised_error, reported_errors
from fixvote.runners.traces import FrameReader

FILES = ["a.py", "my app/a b.py", "src/a.ts", "src/a.rs", "a.go", "a.c", "src/A.java", "a.js", "A.cs"]
READER = FrameReader(FILES, ".")
RUST = """error[E0425]: cannot find value `cent` in this scope
 --> src/a.rs:3:5
  |
3 |     cent + 1
  |     ^^^^
  |
help: a local variable with a similar name exists
  |
3 |     cents + 1
  |         +

warning: unused variable: `cents`
 --> src/a.rs:1:6
help: if this is intentional, prefix it with an underscore
  |
1 + fn f(_cents: u8) {
"""
REPORTED = [
    (RUST, "src/a.rs:3 name cent"),
    (
        'a.py:5: error: "str" has no attribute "lowr"; maybe "lower"?  [attr-defined]',
        "a.py:5 name lowr lower",
    ),
    ('my app/a b.py:5: error: Name "x" is not defined', "my app/a b.py:5 name x"),
    ('a.py:1: error: Library stubs not installed for "yaml"  [import-untyped]', "a.py:1 module yaml"),
    ("F821 Undefined name `mth`\n --> a.py:5:31", "a.py:5 name mth"),
    ("a.py:2:9: invalid-syntax: Expected `:`, found newline", "a.py:2 syntax"),
    ("src/a.ts(3,1): error TS2552: Cannot find name 'fo'. Did you mean 'foo'?", "src/a.ts:3 name fo foo"),
    ("src/a.ts:3:1 - error TS1005: ')' expected.", "src/a.ts:3 syntax"),
    ("src/a.ts(3,1): error TS2322: Type 'string' is not assignable to type 'number'.", "src/a.ts:3 other"),
    ("./a.go:4:2: undefined: strings", "a.go:4 name strings"),
    ("a.go:4:2: no required module provides package x.example/y; to add it:", "a.go:4 module x.example/y"),
    ("a.c:3:2: error: 'cuont' undeclared (first use); did you mean 'count'?", "a.c:3 name cuont count"),
    ("a.c:2:2: error: expected ',' or ';' before 'return'", "a.c:2 syntax"),
    ("src/A.java:3: error: cannot find symbol\n  x;\n  ^\n  symbol:   class List", "src/A.java:3 name List"),
    ("[ERROR] src/A.java:[3,9] ';' expected", "src/A.java:3 syntax"),
    ("A.cs(3,9): error CS0103: The name 'x' does not exist in the current context", "A.cs:3 name x"),
]
RAISED = [
    ("  File \"a.py\", line 2\n    if x\nSyntaxError: expected ':'", "a.py:2 syntax"),
    ("a.py:1: in <module>\nE   ModuleNotFoundError: No module named 'x.y'", "a.py:1 module x.y"),
    ("ReferenceError: totl is not defined\n    at sum (a.js:4:3)", "a.js:4 name totl"),
    (
        "a.js:1\nSyntaxError: The requested module './b.js' does not provide an export named 'f'",
        "a.js:1 name f",
    ),
]


def gist(error):
    return " ".join(filter(None, [f"{error.path}:{error.line}", error.kind, error.name, *error.hints]))


@pytest.mark.parametrize(("output", "wanted"), REPORTED)
def test_reported_errors(output, wanted):
    assert list(map(gist, reported_errors(output, READER))) == [wanted]


@pytest.mark.parametrize(("output", "wanted"), RAISED)
def test_raised_errors(output, wanted):
    assert gist(raised_error(output, (), READER)) == wanted


def test_a_suggested_diff_is_read_and_a_warnings_is_not():
    assert reported_errors(RUST, READER)[0].diffs == ((Row("~", 3, "    cents + 1"),),)


@pytest.mark.parametrize(
    "output",
    [
        "a.c:3:2: warning: unused variable 'x'",
        "a.py:5: note: Revealed type is int",
        "a.py:5: AssertionError",
        "    a.go:12: got 3, want 4",
        "/usr/include/b.h:3:2: error: outside the project",
        "AttributeError: 'NoneType' object has no attribute 'x'",
    ],
)
def test_other_lines_are_not_errors(output):
    assert not reported_errors(output, READER) and not raised_error(output, (), READER)


def test_mangled_output_gives_only_places_in_the_project():
    draw, texts = random.Random(0), [text for text, _ in (*REPORTED, *RAISED)]
    found = 0
    for _ in range(1500):
        text = "\n".join(draw.choices(texts, k=3))
        for _ in range(draw.randrange(6)):
            start = draw.randrange(len(text) + 1)
            junk = draw.choice(
                ["", "\n", "9" * 30, "`", "'", ":", "(", "\0", "\u0663", "\u00b2", text[:start][-9:]]
            )
            text = text[:start] + junk + text[start + draw.randrange(8) :]
        errors = reported_errors(text, READER)
        found += len(errors)
        assert all(error.path in FILES for error in errors)
        assert (error := raised_error(text, (), READER)) is None or error.path in ("", *FILES)
    assert found > 1000


def calls_to_read(text):
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        errors = reported_errors(text, READER)
        raised_error(text, (), READER)
    finally:
        sys.setprofile(None)
    assert len(errors) <= MOST_ERRORS
    return len(calls)


@pytest.mark.parametrize(
    "unit", [RUST, "error: x\n", "a.py:1: error: ", "a." * 300 + "\n", "TypeError: x\n", " "]
)
def test_the_work_is_linear(unit):
    """Patterns see only the start of a line, so the number of calls bounds the work."""
    assert calls_to_read(unit * 800) <= 4.2 * calls_to_read(unit * 200)
