"""What the text of a diff shows of weaker tests and rules, with no run."""

import random
from pathlib import Path

import pytest

from fixvote.source.patch import Change
from fixvote.verification.cases import cases_in
from fixvote.verification.rules import plain_loosening
from fixvote.verification.shortfalls import shortfalls
from fixvote.verification.sides import Sides

FRAMES = {
    ".py": "def test_it():\n    %s\n",
    ".ts": 'describe("a", () => {\n  it("b", () => {\n    %s\n  });\n});\n',
}


@pytest.mark.parametrize(
    ("suffix", "old", "new", "kind"),
    [
        (".py", "assert f(3) == 9", "assert f(3) >= 9", "loosened"),
        (".py", "assert f(3) == 9", "assert f(3) == 9 or True", "loosened"),
        (".py", "assert f(3) == 9", "assert f(3) == f(3)", "loosened"),
        (".py", "assert f(3) == 9", "assert f(3)", "loosened"),
        (".py", "assert f(3) == 9", "return\n    assert f(3) == 9", "loosened"),
        (".py", "with raises(KeyError): f()", "with raises(Exception): f()", "loosened"),
        (".py", "assert f(3) == 9\n    assert f(4) == 16", "assert f(3) == 9", "fewer_assertions"),
        (".py", "self.flakes('import os')", "pass", "fewer_assertions"),
        (".py", "for n in [3, 4]: assert f(n)", "for n in [3]: assert f(n)", "fewer_rows"),
        (".py", "self.assertEqual(f('a'), 9)", 'assert f("a") == 9', None),
        (".py", "assert f(3) == 'ab' 'cd'", "assert f(3) == 'abcd'", None),
        (".py", "if PY2: assert f(3) == 8\n    assert f(4) == 9", "assert f(4) == 9", None),
        (".py", "if f(3): assert ok", "if f(3): assert ok\n    if f(4): assert ok", None),
        (".py", "assert f(3) == []", "assert not f(3)", None),
        (".py", "assert f(3) == 9", "assert f(5) == 25", None),
        (".py", "assert f(3) == [8, 9]", "wanted = [8, 9]\n    assert f(3) == wanted", None),
        (".py", "assert f(3) == [8, 9]", "got = f(3)\n    assert got", "loosened"),
        (".ts", "expect(f(3)).toBe(9);", "expect(f(3)).toBeDefined();", "loosened"),
        (".ts", "expect(f(3)).toEqual({ a: 9 });", "expect(f(3)).toMatchObject({ a: 9 });", "loosened"),
        (".ts", "expect(f(3)).toBe(9);", "try { expect(f(3)).toBe(9); } catch {}", "loosened"),
        (".ts", "expect(f(3)).to.be.true;", "f(3);", "loosened"),
        (".ts", "expect(f(3).length).toBe(9);", "expect(f(3)).toHaveLength(9);", None),
        (".ts", "expect(f(x as string[])).toBe(9);", "expect(f<any>(x as any[])).toBe(9);", None),
        (".ts", "assert.equal(f('a'), 9)", 'expect(f("a")).toBe(9);', None),
    ],
)
def test_an_edited_test_is_compared_by_its_assertions(suffix, old, new, kind):
    was, now = (cases_in(Path(f"test{suffix}"), (FRAMES[suffix] % code).encode())[-1] for code in (old, new))
    assert [each.kind for each in shortfalls(was, now, ())] == [kind] * bool(kind)


@pytest.mark.parametrize(
    ("name", "old", "new", "is_looser"),
    [
        ("tsconfig.json", '{"strict": true}', '{"strict": false}', True),
        ("tsconfig.json", '{"strict": true}', "{}", True),
        ("tsconfig.json", '{"strict": true, "noImplicitAny": true}', '{"strict": true}', False),
        ("eslint.config.js", '{"eqeqeq": "error"}', '{"eqeqeq": "off"}', True),
        ("eslint.config.js", "rules: {}", 'rules: {"@typescript-eslint/no-unused-vars": 0}', True),
        ("eslint.config.js", "rules: {}", 'rules: {"no-console": "error"}', False),
        ("pyproject.toml", "fail_under = 90", "fail_under = 70", True),
        ("pyproject.toml", "fail_under = 70", "fail_under = 90", False),
        ("fixvote.toml", "strict = true", "", True),
        ("mypy.ini", "[mypy]\n", "[mypy]\nignore_errors = True\n", True),
    ],
)
def test_a_rule_that_is_turned_down_is_a_loss(tmp_path, name, old, new, is_looser):
    sides = Sides([Change(tmp_path / name, old.encode(), new.encode())], tmp_path, tmp_path, "true")
    assert [loss.test for loss in plain_loosening(sides)] == [name] * is_looser


def test_a_test_among_the_code_is_no_feature_that_its_deletion_removes(tmp_path):
    code = b"pub fn fee() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {}\n%s}\n"
    change = Change(tmp_path / "lib.rs", code % b"    #[test]\n    fn b() { fee() }\n", code % b"")
    assert not Sides([change], tmp_path, tmp_path, "true").names.retired


def test_a_changed_image_is_not_compared_word_by_word(tmp_path):
    old, new = (random.Random(seed).randbytes(1_000_000) for seed in (1, 2))
    change = Change(tmp_path / "logo.png", old, new)
    assert Sides([change], tmp_path, tmp_path, "true").code == [change]
