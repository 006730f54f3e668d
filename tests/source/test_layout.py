"""A formatter's layout reaches only the lines that a patch wrote."""

import pytest

from fixvote.source.layout import with_layout


@pytest.mark.parametrize(
    ("before", "patched", "formatted", "result"),
    [
        pytest.param(
            "a=1\nb=2\nc=3\n",
            "a=1\nb='x'\nc=3\n",
            'a = 1;\nb = "x";\nc = 3;\n',
            'a=1\nb = "x";\nc=3\n',
            id="untidy neighbours stay",
        ),
        pytest.param(
            "f(a)\nc=3\n",
            "f(a, b)\nc=3\n",
            "f(\n  a,\n  b,\n);\nc = 3;\n",
            "f(\n  a,\n  b,\n);\nc=3\n",
            id="a long line is wrapped",
        ),
        pytest.param(
            "return a;\n",
            "return (\n  a || b\n);\n",
            "return a || b;\n",
            "return a || b;\n",
            id="written lines are joined",
        ),
        pytest.param(
            "f(\n  long,\n  b,\n);\n",
            "f(\n  a,\n  b,\n);\n",
            "f(a, b);\n",
            "f(\n  a,\n  b,\n);\n",
            id="other lines are not joined",
        ),
        pytest.param("a;\nb;\n", "a;\n\n\nc;\n", "a;\n\nc;\n", "a;\n\nc;\n", id="a blank line goes"),
        pytest.param("a=1\r\nb\r\n", "a=2\r\nb\r\n", "a = 2;\nb;\n", "a = 2;\r\nb\r\n", id="line ends stay"),
        pytest.param("a=1\n", "a=2\n", "a = 3;\n", "a=2\n", id="other code is not taken"),
    ],
)
def test_layout(before, patched, formatted, result):
    assert with_layout(before, patched, formatted) == result
