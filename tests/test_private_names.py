"""Tests go through public fronts and protocols, so that what lies behind them is free to change."""

import ast
import re
from pathlib import Path

import pytest

_PATCHER = re.compile(r"(.*\.)?(setattr|delattr|patch(\.object|\.dict)?)")
_PRIVATE = re.compile(r"(?<!\w)_(?!_\w+__\b)\w")


def private_patches(source):
    """The lines that patch a private name. Python's own, such as `__init__`, are public."""
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call) and call.args and _PATCHER.fullmatch(ast.unparse(call.func)):
            # The target is one dotted string, or else an object and a name.
            target = call.args[: 1 if isinstance(call.args[0], ast.Constant | ast.JoinedStr) else 2]
            if any(_PRIVATE.search(ast.unparse(part)) for part in target):
                yield call.lineno


@pytest.mark.parametrize(
    ("call", "is_private"),
    [
        ("monkeypatch.setattr('a.b._LIMIT', 0)", True),
        ("monkeypatch.setattr(a, '_read', print)", True),
        ("mock.patch('a._b.read')", True),
        ("patch.object(a._b, 'read')", True),
        ("monkeypatch.setattr('a.b.read_all', _stand_in)", False),
        ("monkeypatch.setattr(A, '__init__', print)", False),
    ],
)
def test_which_patches_are_private(call, is_private):
    assert any(private_patches(call)) is is_private


def test_no_test_patches_a_private_name():
    tests = Path(__file__).parent
    files = [path for path in tests.rglob("*.py") if "node_modules" not in path.parts]
    found = [
        f"{path.relative_to(tests)}:{line}" for path in files for line in private_patches(path.read_bytes())
    ]
    assert found == []
