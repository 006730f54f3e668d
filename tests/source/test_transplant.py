import pytest

from fixvote.source.transplant import Conflict, transplant


def lines(letters):
    return None if letters is None else "".join(f"{letter}\r\n" for letter in letters).encode()


@pytest.mark.parametrize(
    ("before", "after", "other", "expected"),
    [
        ("abc", "aXc", "0abc1", "0aXc1"),
        ("abc", "aXc", "AbC", "AXC"),
        ("abc", "ac", "Abc", "Ac"),
        ("ac", "abc", "Ac", "Abc"),
        ("abcde", "XbcdY", "abCde", "XbCdY"),
        ("abab", "abaX", "0abab", "0abaX"),
        ("abc", "aXc", "aXc", "aXc"),
        (None, "a", None, "a"),
        ("a", None, "a", None),
    ],
)
def test_other_lines_may_differ(before, after, other, expected):
    assert transplant(lines(before), lines(after), lines(other)) == lines(expected)


@pytest.mark.parametrize(
    ("before", "after", "other"),
    [
        ("abc", "aXc", "aBc"),
        ("abc", "aXc", "ac"),
        ("abcd", "aXd", "ab0cd"),
        ("ac", "abc", "a0c"),
        ("arcr", "aXcr", "a01r2cr"),
        ("a", "b", None),
        ("a", None, "ab"),
        (None, "a", "b"),
    ],
)
def test_the_changed_lines_may_not(before, after, other):
    with pytest.raises(Conflict):
        transplant(lines(before), lines(after), lines(other))


def test_two_lines_are_never_joined():
    with pytest.raises(Conflict):
        transplant(b"a\nb\n", b"a\nB", b"a\nb\nc\n")
