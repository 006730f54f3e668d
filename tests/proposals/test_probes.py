import pytest

from fixvote.proposals.probes import probes_of
from fixvote.source.bug import Bug
from fixvote.source.tokens import parses

PYTHON = """def f(a, b):
    c = a + 1
    while c and not (b or a):
        c -= 1
    if c > 2:
        return b
    return c"""


def summaries(code, line, language="python"):
    return [probe.summary for probe in probes_of(Bug(language, code)) if probe.line == line]


def test_conditions_are_forced_both_ways_but_no_loop_is_made_endless():
    assert {"forcing `c > 2` to be true", "forcing `c > 2` to be false"} <= set(summaries(PYTHON, 5))
    loop = summaries(PYTHON, 3)
    assert "forcing `c and not (b or a)` to be false" in loop and "forcing `b` to be true" in loop
    assert "forcing `c and not (b or a)` to be true" not in loop


def test_a_statement_is_skipped_unless_it_declares_a_name():
    assert "skipping it" in summaries(PYTHON, 4) and "skipping it" not in summaries(PYTHON, 2)


def test_an_early_exit_uses_only_names_that_have_a_value():
    assert "`return b` before it" in summaries(PYTHON, 2) and "`return c` before it" not in summaries(
        PYTHON, 2
    )
    assert "`continue` before it" in summaries(PYTHON, 4)


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", PYTHON),
        ("go", "func F(a int) int {\n\tif a > 1 && a < 5 {\n\t\ta--\n\t}\n\treturn a\n}"),
        ("java", "int f(int a) {\n  if (a > 1) {\n    a--;\n  }\n  return a;\n}"),
        ("javascript", "function f(a) {\n  if (a > 1) {\n    a--;\n  }\n  return a;\n}"),
        ("rust", "fn f(mut a: i32) -> i32 {\n    if a > 1 {\n        a -= 1;\n    }\n    a\n}"),
        ("ruby", "def f(a)\n  if a > 1\n    a -= 1\n  end\n  a\nend"),
    ],
)
def test_probes_parse_in_each_language(language, code):
    probes = probes_of(Bug(language, code))
    assert {"true", "false", "skip"} <= {probe.kind for probe in probes}
    assert all(parses(probe.applied_to(code), language) for probe in probes)
