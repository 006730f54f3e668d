import random

from fixvote.source.matching import diff, line_diff, shared


def test_the_differences_turn_the_old_into_the_new():
    chance, rows = random.Random(0), ["a = 1", "a = 2", "b = f(a)", "return b", "", "}"]
    for _ in range(300):
        old, new = (chance.choices(rows, k=chance.randrange(9)) for _ in range(2))
        for differences in (diff(old, new), list(line_diff(old, new))):
            result = list(old)
            for gone, come in reversed(differences):
                assert gone or come
                result[gone.start : gone.stop] = new[come.start : come.stop]
            assert result == new
        assert shared(old, new) == len(old) - sum(len(gone) for gone, _ in diff(old, new))


def test_an_altered_line_is_told_from_the_new_lines_next_to_it():
    old, new = ["def f(a):", "return a + 1"], ["def f(a):", "check(a)", "return a - 1", "# done"]
    assert diff(old, new) == [(range(1, 2), range(1, 4))]
    assert [(list(gone), list(come)) for gone, come in line_diff(old, new)] == [
        ([], [1]),
        ([1], [2]),
        ([], [3]),
    ]
