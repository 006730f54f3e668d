"""The fixes and slips that are made from standard libraries."""

import json
import random
import sys
from pathlib import Path

import pytest

from fixvote.errors import BadInput
from fixvote.source.functions import find_functions
from lab.teaching.stdlib.choosing import choose_slips
from lab.teaching.stdlib.libraries import Library, libraries_of
from lab.teaching.stdlib.slips import slips_in, write_slips
from lab.teaching.stdlib.telling import tell
from lab.teaching.stdlib.versions import fixes_between, write_version_fixes

HALF = "def half(n):\n    if n and n > 0:\n        return n // 2\n    raise ValueError('no number')"


def fixes(folder: Path, old: str, new: str, name: str = "shop.py") -> list[tuple[str, str]]:
    libraries = [Library((3, minor), folder / str(minor), Path()) for minor in (1, 2)]
    for library, text in zip(libraries, (old, new), strict=True):
        (library.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (library.folder / name).write_text(text + "\n")
    return [(row["buggy"], row["fixed"]) for row in fixes_between(libraries)]


def test_each_hunk_is_a_fix_with_the_others_applied_and_without_new_comments(tmp_path):
    old = "class A:\n    def f(self, x):\n        y = 1\n        return x[y]"
    guard = "        # It may be empty.\n        if not x:\n            return None\n"
    new = f"class A:\n    def f(self, x):\n{guard}        y = 1\n        return x[-y]  # the last"
    fixed = "def f(self, x):\n    if not x:\n        return None\n    y = 1\n    return x[-y]"
    assert fixes(tmp_path, old, new) == [
        ("def f(self, x):\n    y = 1\n    return x[-y]", fixed),
        (fixed.replace("-y", "y"), fixed),
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("no number", "not a number"),
        ("n // 2", "(n //\n                2)"),
        ("n // 2", "new_helper(n)"),
        ("n > 0:", "n > 0:  # positive"),
    ],
)
def test_a_change_that_is_no_fix_is_left_out(tmp_path, old, new):
    assert fixes(tmp_path, HALF, HALF.replace(old, new)) == []


def test_tests_packages_and_edits_that_recur_are_left_out(tmp_path):
    fixed = HALF.replace(">", ">=")
    assert fixes(tmp_path / "one", HALF, fixed) == [(HALF, fixed)]
    for name in ("test/shop.py", "site-packages/shop.py"):
        assert fixes(tmp_path / "other", HALF, fixed, name) == []
    many = "\n".join(HALF.replace("half", name) for name in "abcd")
    assert fixes(tmp_path / "many", many, many.replace(">", ">=")) == []


def test_a_slip_leaves_no_brackets_comment_or_gap_behind():
    guard = "    if (a and\n            b):\n        return 0\n"
    code = f"def f(a, b):\n    global c\n\n    # Both are set.\n{guard}\n    return c"
    slips = [
        slip
        for seed in range(5)
        for slip in choose_slips(find_functions(code, "python"), random.Random(seed))
    ]
    assert {slip.buggy for slip in slips if slip.kind == "missing condition"} == {
        code.replace("(a and\n            b)", name) for name in "ab"
    }
    assert {(slip.buggy, slip.fixed) for slip in slips if slip.kind == "missing guard"} == {
        ("def f(a, b):\n    global c\n\n    return c", f"def f(a, b):\n    global c\n{guard}\n    return c")
    }


def test_a_long_test_keeps_its_failing_statement_and_what_that_uses(tmp_path):
    kept = ["def test_half(self):", "    base = 3", "    n = base + 1", "    self.assertEqual(half(n), 2)"]
    test = tmp_path / "test/test_shop.py"
    test.parent.mkdir()
    test.write_text("\n".join([*kept[:2], *["    self.assertEqual(half(2), 1)"] * 20, *kept[2:]]))
    frames = [(str(test), 24), ("<slipped>", 4)]
    assert tell(frames, "ValueError: no number", HALF, tmp_path / "shop.py", [], tmp_path) == {
        "test": "\n".join(kept),
        "failure": f"{kept[-1].strip()}\nshop.py: raise ValueError('no number')\nValueError: no number",
    }


def test_slips_have_the_failures_of_real_tests_and_are_the_same_each_time(tmp_path):
    pythons = [Path(sys.executable), *Path.home().glob(".pyenv/versions/3.1[2-9]*/bin/python")]
    library = libraries_of(pythons)[-1]
    tests = library.folder / "test/test_textwrap.py"
    if library.version < (3, 12) or not tests.exists():
        pytest.skip("needs Python 3.12 or later, with its tests")
    modules, out = {"textwrap.py": "test_textwrap"}, tmp_path / "slips.jsonl"
    count = write_slips(pythons, out, 1, modules)
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    assert count == len(rows) > 10
    assert rows == list(slips_in(library, modules, 1))
    for row in rows:
        assert row["buggy"] != row["fixed"]
        assert row["group"] == "textwrap"
        assert row["test"].split("\n")[0] in tests.read_text()
        assert "Error" in row["failure"]


def test_too_few_pythons_are_named_as_the_cause(tmp_path):
    with pytest.raises(BadInput, match="at least two versions"):
        write_version_fixes([Path(sys.executable)], tmp_path / "rows")
    with pytest.raises(BadInput, match="is not a working Python"):
        write_slips([tmp_path / "python"], tmp_path / "rows")
    with pytest.raises(BadInput, match=r"needs Python 3\.12"):
        write_slips([], tmp_path / "rows")
