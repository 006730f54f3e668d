"""Where a function is broken on purpose."""

import pytest

from fixvote.runners.checks.tripwires import MARK, with_tripwire
from fixvote.source.files import decode_source
from fixvote.source.snapshot import is_sound
from fixvote.source.targets import resolve_target


@pytest.mark.parametrize(
    ("name", "start", "rest"),
    [
        ("a.py", "@g(lambda: 0)\ndef f(a={1: 2}):\n    # é\n    ", "return a\n    # the end\n"),
        ("a.py", "def f():\n    'Doc.'", "\n    return 1\n"),
        ("a.py", "class A:\n    def f(self): ", "return 1\n"),
        ("a.js", "export const f = memo(({ a }) => {", " return a; });\n"),
        ("a.ts", "class A { f(a: { b: 1 }): { c: 1 } {", " return g(() => {}); } }\n"),
        ("A.java", "class A { @B({1}) int f() {", " return 1; } }\n"),
        ("a.go", "package a\nfunc f(a struct{}) {", " g() }\n"),
        ("a.rs", "#[inline]\nfn f() -> u8 {", " 1 }\n"),
        ("a.cpp", "template <class T> T f(T a) {", " return a; }\n"),
        ("A.cs", "class A { int f() {", " return 1; } }\n"),
        ("a.php", "<?php\nfunction f() {", " return 1; }\n"),
        ("a.rb", "def f(a)\n  ", "a + 1\nend\n"),
    ],
)
def test_the_tripwire_is_the_first_statement_of_the_body(tmp_path, name, start, rest):
    (tmp_path / name).write_text(start + rest, encoding="utf-8")
    (change,) = with_tripwire(resolve_target(f"{name}::f", tmp_path), tmp_path / MARK)
    file = decode_source(change.after, change.path)
    assert file.text.startswith(start) and file.text.endswith(rest) and MARK in file.text
    assert is_sound(file)
