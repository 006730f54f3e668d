"""Statements as targets, in every language: found, read from a reply, and spliced."""

import pytest

from fixvote.errors import BadInput
from fixvote.models.protocol import Reply
from fixvote.proposals.prompt import fenced
from fixvote.proposals.replies import read_reply
from fixvote.source.bug import Bug
from fixvote.source.files import decode_source
from fixvote.source.functions import parse_file
from fixvote.source.patch import changes_of
from fixvote.source.splice import splice
from fixvote.source.statements import as_statement, innermost, statements_in, statements_of
from fixvote.source.targets import Target, resolve_target

PYTHON = '''\
"""Doc."""
import os

# How long.
LIMIT = 7  # seconds
low, high = 7, 9
TABLE = {
    "a": 7,
}
try:
    import fast
    SPEED = 7
except ImportError:
    SPEED = 1
register("a", 7)

@dataclass
class Box:
    size: int = 7

    class Meta:
        order = [7]

    def grow(self):
        step = 2

if __name__ == "__main__":
    args = parse()
    main(args, 7)
'''
# Each 7 is in a statement of its own. The names are those of the statements that have one.
FILES = {
    "a.py": (PYTHON, "LIMIT low TABLE SPEED Box.size Box.Meta.order"),
    "A.java": (
        "package a;\nimport b.C;\nclass A {\n  /** Doc. */\n  @Deprecated\n"
        "  private static final int N = 7;\n"
        "  int[] a = {\n    7,\n  }, b;\n  static { load(7); }\n  int f() { int x = 1; return x; }\n"
        "  enum E { P(7), Q }\n  enum F {\n    R(7),\n    S(7);\n    F(int n) {}\n  }\n"
        "  interface I { int K = 7; }\n}\n",
        "A.N A.a A.E A.F.R A.F.S A.I.K",
    ),
    "a.js": (
        "'use strict';\nconst fs = require('fs');\nexport const N = 7;\nconst f = () => 1;\n"
        "const api = {\n  wait: 7,\n  get() { return 1; },\n};\nclass A {\n  static S = 7;\n  #p = 7;\n}\n"
        "(function () {\n  var inner = 7;\n  function g() {}\n})();\napp.listen(7);\n",
        "N api A.S A.p inner",
    ),
    "a.ts": (
        "import a from 'a';\nexport enum E { A = 7 }\ntype T = 7 | 9;\nfunction f(a: string): void;\n"
        "export class A {\n  @Input()\n  private readonly n: number = 7;\n  wide: number = 7;\n  f() {}\n}\n"
        "namespace S {\n  export const k = 7;\n}\n",
        "E T A.n A.wide S.k",
    ),
    "a.go": (
        'package a\n\nimport "os"\n\nconst N = 7\n\nvar (\n\ta, b = 7, 9\n\tc    = os.Args\n)\n\n'
        "type T struct {\n\tx [7]int\n}\n\nfunc f() {}\n",
        "N a T",
    ),
    "a.rs": (
        "use a::B;\n#[allow(x)]\npub const N: u8 = 7;\nstruct S { a: [u8; 7] }\n"
        "impl S {\n    const M: u8 = 7;\n    fn f() {}\n}\nmod m {\n    static K: u8 = 7;\n}\n",
        "N S S.M m.K",
    ),
    "a.c": (
        "#include <a.h>\n#ifndef X\n#define N 7\n#endif\n#define TWICE(a) \\\n    ((a) * 7)\nint *g(int);\n"
        "static const int t[] = {7, 9};\nstruct s { int a[7]; };\nint f() { return 1; }\n",
        "N TWICE t s",
    ),
    "a.cpp": (
        "namespace n {\nconstexpr int N = 7;\nclass A {\n public:\n  int g();\n  int m = 7;\n};\n}\n"
        "enum class E { a = 7 };\n",
        "n.N n.A.m E",
    ),
    "A.cs": (
        "using B;\nnamespace N {\n  class A {\n    const int K = 7;\n    public int P { get; } = 7;\n"
        "    int f() { return 1; }\n  }\n}\n",
        "A.K A.P",
    ),
    "a.rb": (
        "require 'a'\nN = 7\nmodule M\n  class A\n    TEXT = <<~END\n      7\n    END\n"
        "    validates :a, length: 7\n    def f; end\n  end\nend\n"
        "helpers do |app|\n  use 7\n  def g; end\nend\n",
        "N M.A.TEXT",
    ),
    "a.php": (
        "<?php\nnamespace A;\nuse B\\C;\nconst N = 7;\ndefine('M', 7);\n"
        "class A {\n  const K = 7;\n  private $p = 7;\n  function f() {}\n}\n",
        "N A.K A.p",
    ),
}


@pytest.mark.parametrize("path", FILES)
def test_the_named_statements(path):
    text, names = FILES[path]
    assert [found.name for found in statements_in(decode_source(text.encode(), path))] == names.split()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("path", FILES)
def test_a_reply_changes_the_statement_and_nothing_else(path, newline):
    text = FILES[path][0].replace("\n", newline)
    file = decode_source(text.encode(), path)
    for at in (at for at, character in enumerate(text) if character == "7"):
        statement = innermost(statements_of(parse_file(file)), text.count("\n", 0, at) + 1)
        assert statement.is_statement
        assert as_statement(statement.code, file.language), statement.code
        bug = Bug(file.language, statement.code, owner=statement.owner)
        assert read_reply(Reply(0, fenced(bug.code)), bug, filters=True).rejection == "unchanged", bug.code
        sample = read_reply(Reply(0, fenced(bug.code.replace("7", "8"))), bug, filters=True)
        assert sample.rejection is None, bug.code
        (change,) = changes_of(splice(Target(file, statement), sample.code, sample.imports))
        assert change.after.decode() == f"{text[:at]}8{text[at + 1 :]}"


@pytest.fixture
def resolve(tmp_path):
    (tmp_path / "a.py").write_text(PYTHON)
    return lambda spec: resolve_target(spec, tmp_path).function


@pytest.mark.parametrize(
    ("spec", "name", "lines"),
    [
        ("a.py::LIMIT", "LIMIT", (5, 5)),
        ("a.py::high", "high", (6, 6)),
        ("a.py:8", "TABLE", (7, 9)),
        ("a.py::SPEED", "SPEED", (10, 14)),
        ("a.py:15", "<line 15>", (15, 15)),
        ("a.py::size", "Box.size", (19, 19)),
        ("a.py::Meta.order", "Box.Meta.order", (22, 22)),
        ("a.py:25", "Box.grow", (24, 25)),
        ("a.py:29", "<line 27>", (27, 29)),
    ],
)
def test_ways_to_name_a_statement(resolve, spec, name, lines):
    found = resolve(spec)
    assert (found.name, found.start_line, found.end_line) == (name, *lines)


@pytest.mark.parametrize(
    ("line", "nearest"), [(1, "::LIMIT"), (2, "::LIMIT"), (4, "::LIMIT"), (16, ":15"), (18, "::Box.size")]
)
def test_a_line_without_code_gets_the_nearest_targets(resolve, line, nearest):
    with pytest.raises(BadInput, match=f"in no function or statement to fix; nearest: a.py{nearest},"):
        resolve(f"a.py:{line}")


def test_a_getter_comes_before_its_field(tmp_path):
    (tmp_path / "A.java").write_text("class A {\n  int size = 1;\n  int size() { return size; }\n}\n")
    assert [resolve_target(f"A.java{end}", tmp_path).function.start_line for end in ("::size", ":2")] == [
        3,
        2,
    ]


def test_a_function_is_no_statement():
    assert as_statement("def f():\n    x = 1", "python") is None
    assert as_statement("const f = () => 1;", "javascript") is None
