import pytest

from fixvote.runners.nearness import nearness_of
from fixvote.runners.reports import Problem
from fixvote.runners.traces import Frame


def failed(message="AssertionError", line=5, raised_at=None):
    inner = [Frame("m.py", raised_at)] if raised_at else []
    return nearness_of(Problem(message, (*inner, Frame("test_m.py", line))))


@pytest.mark.parametrize(
    "form",
    [
        "AssertionError: assert '{}' == 'a b c'",
        "AssertionError: assert 'x...' == 'y...'\n  - a b c\n  + {}",
        "AssertionError: '{}' != 'a b c'",
        'Error: expect(received).toBe(expected)\n\nExpected: "a b c"\nReceived: "{}"',
        "org.opentest4j.AssertionFailedError: expected: <a b c> but was: <{}>",
        "m_test.go:9: got {}, want a b c",
        "assertion failed\n  left: {}\n right: a b c",
    ],
)
def test_a_value_with_more_of_what_was_expected_is_nearer(form):
    far, near, aside, empty = (failed(form.format(value)) for value in ("a x y", "a b y", "a y x", ""))
    assert near.beats(far)
    assert not (far.beats(near) or aside.beats(far) or empty.beats(far) or far.beats(far))


def test_a_later_difference_and_a_later_statement_are_nearer():
    first, second = (
        failed(f"AssertionError: assert [...] == [...]\nAt index {n} diff: 1 != 2") for n in (0, 1)
    )
    assert second.beats(first) and failed(line=6).beats(second) and not second.beats(failed(line=6))


def test_a_closer_number_is_not_nearer():
    assert not failed("AssertionError: assert 6 == 5").beats(failed("AssertionError: assert 70 == 5"))


def test_getting_past_an_error_is_nearer():
    early, late = (failed("TypeError: no", raised_at=line) for line in (2, 4))
    assert late.beats(early) and failed().beats(late)
    assert not late.beats(early, lines_added=2)
    assert not (early.beats(failed()) or failed("NameError: no", raised_at=4).beats(early))
