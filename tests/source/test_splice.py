import pytest

from fixvote.source.context import nearby_definitions
from fixvote.source.files import decode_source
from fixvote.source.functions import functions_in
from fixvote.source.patch import changes_of
from fixvote.source.splice import splice
from fixvote.source.targets import Target


def target_in(source, path="a.py"):
    file = decode_source(source.encode(), path)
    return Target(file, next(function for function in functions_in(file) if function.bare_name == "f"))


def spliced(source, code=None, imports=(), path="a.py"):
    target = target_in(source, path)
    changes = changes_of(splice(target, code or target.function.code, imports))
    return changes[0].after.decode() if changes else source


# The file, the reply's code, and the file afterwards.
PYTHON = {
    "spaces in a file with tabs": (
        'class A:\n\tdef f(self):\n\t\treturn """a\n  b"""\n',
        'def f(self):\n    if self:\n        g("""c\n d""")\n    return """a\n  b"""',
        'class A:\n\tdef f(self):\n\t\tif self:\n\t\t\tg("""c\n d""")\n\t\treturn """a\n  b"""\n',
    ),
    "a line leaves its loop": (
        "def f(a):\n    for x in a:\n        g(x)\n        # done\n        h( 1 )  # once\n",
        "def f(a):\n  for x in a:\n    g(x)\n  h(1)",
        "def f(a):\n    for x in a:\n        g(x)\n    # done\n    h( 1 )  # once\n",
    ),
    "a wrapped call comes back on one line": (
        "def f(a):\n    g(\n        a,  # first\n        1,\n    )\n    return (\n        a\n    )\n",
        "def f(a):\n    g(a, 2)\n    return a",
        "def f(a):\n    g(\n        a,  # first\n        2,\n    )\n    return (\n        a\n    )\n",
    ),
    "brackets are the fix": (
        "def f(a):\n    b = 'x'\n    return a + 1 * 2\n",
        'def f(a):\n    b = "x"\n    return (a + 1) * 2',
        "def f(a):\n    b = 'x'\n    return (a + 1) * 2\n",
    ),
    "a new first line goes below the docstring": (
        'def f(a):\n    """Doc."""\n    # Why.\n    return a\n',
        'def f(a):\n    """Other."""\n    assert a  # new\n    return a',
        'def f(a):\n    """Doc."""\n    assert a  # new\n    # Why.\n    return a\n',
    ),
    "a new line goes below the comment that the reply kept": (
        "def f(a):\n    g()\n\n    # Why.\n    return a\n",
        "def f(a):\n    g()\n\n    # Why.\n    a += 1\n    return a",
        "def f(a):\n    g()\n\n    # Why.\n    a += 1\n    return a\n",
    ),
    "a comment goes with its deleted line": (
        "def f(a):\n    # One.\n    g()\n    # Two.\n    return a\n",
        "def f(a):\n    # Two.\n    return a",
        "def f(a):\n    # Two.\n    return a\n",
    ),
    "a new signature keeps the docstring": (
        'def f(a):\n    """Doc."""\n    return a\n',
        "def f(a, b=None):\n    return a",
        'def f(a, b=None):\n    """Doc."""\n    return a\n',
    ),
    "one line grows": (
        "def f(a): return a\n",
        "def f(a):\n  g()\n  return a",
        "def f(a):\n    g()\n    return a\n",
    ),
}


@pytest.mark.parametrize("case", PYTHON)
def test_python(case):
    source, code, wanted = PYTHON[case]
    assert spliced(source, code) == wanted


def test_a_guard_without_braces_indents_its_statement():
    source = "void f() {\n    g();\n    h();\n}\n"
    assert spliced(source, "void f() {\n  if (a)\n    g();\n  h();\n}", path="a.c") == source.replace(
        "g();", "if (a)\n        g();"
    )


def test_a_reply_on_one_line_leaves_the_layout():
    source = "class A {\n  int f(int a) {\n    if (a > 0) {\n      g(a); // c\n    }\n    return a;\n  }\n}\n"
    code = "int f ( int a ) { if ( a >= 0 ) { g ( a ) ; } return a ; }"
    assert spliced(source, code, path="A.java") == source.replace(">", ">=")


F = "def f():\n    pass\n"


@pytest.mark.parametrize(
    ("path", "source", "statement"),
    [
        ("a.py", "{}[\n][\n]" + F, "import re"),
        ("a.py", "#!/bin/python\n\n{}[\n][\n]" + F, "import re"),
        ("a.py", '"""Doc."""\n[\n]{}\n\n' + F, "import re"),
        ("a.py", "from __future__ import annotations\n{}\n" + F, "from __a import b"),
        ("a.py", "import os\n{}\nimport attrs\n" + F + "import late\n", "import re"),
        ("a.py", "import os\n\n{}import yaml\n" + F, "import attrs"),
        ("a.py", "import xml.dom\n{}" + F, "import xml.sax"),
        ("a.py", "import os\n{}if TYPE_CHECKING:\n    import re\n" + F, "import re"),
        ("A.java", "// Licence\npackage a;\n[\n]{}\nclass A { void f() {} }", "import java.util.List;"),
        ("a.go", "package a\n[\n]{}\nfunc f() {}", 'import "os"'),
        ("a.js", "'use strict';\n[\n]{}\nfunction f() {}", "const fs = require('fs');"),
        ("a.c", "/* Licence\n\n */\n\n{}[\n]/* About f. */\nvoid f() {}", "#include <math.h>"),
        ("a.php", "<?php\nnamespace A;\n[\n]{}\nfunction f() {}", "use B\\C;"),
    ],
)
def test_where_an_import_goes(path, source, statement):
    """`{}` marks its line, and brackets a blank line that comes with it."""
    before = source.replace("[\n]", "").replace("{}", "", 1)
    wanted = source.replace("[\n]", "\n").replace("{}", statement + "\n", 1)
    assert spliced(before, None, [statement, statement], path) == wanted


@pytest.mark.parametrize(
    ("path", "source", "statement"),
    [
        ("a.py", "import os, re\n" + F, "import re"),
        ("a.py", "from a import (\n    b,\n    c,\n)\n" + F, "from guessed import c"),
        ("a.py", "try:\n    import ujson as json\nexcept ImportError:\n    pass\n" + F, "import json"),
        ("a.py", "class Point: pass\n" + F, "from shapes import Point"),
        ("A.java", "import java.util.*;\nclass A { void f() {} }", "import java.util.List;"),
        ("a.rs", "use std::{cmp::{self, max}, io};\nfn f() {}", "use std::cmp;"),
        ("a.ts", "import a, { b as c } from 'm';\nfunction f() {}", 'import { c } from "./guessed";'),
        ("a.c", "#  include <math.h> /* sin */\nvoid f() {}", "#include <math.h>"),
    ],
)
def test_an_import_that_the_file_has_is_not_added(path, source, statement):
    assert spliced(source, None, [statement], path) == source


def test_new_helpers_go_where_the_function_can_call_them():
    source = "import os\n\n\nclass A:\n    def f(self):\n        pass\n"
    helpers = ["def g():\n  return 1", "def h(self):\n  return 2", "def f():\n  return 3"]
    module = {}
    exec(spliced(source, "def f(self):\n  return g(), self.h()", helpers), module)
    assert module["A"]().f() == (1, 2)
    assert spliced(
        "/* f */\nint f() {\n  return 0;\n}\n", "int f() { return g(); }", ["int g() { return 1; }"], "a.c"
    ) == ("int g() { return 1; }\n\n/* f */\nint f() {\n  return g();\n}\n")


def test_context_is_short_and_puts_whole_definitions_first():
    source = (
        "import os, re\nLIMIT = 3\nUNUSED = 4\n"
        + "def long():\n" + "    step()\n" * 30
        + "class A:\n    def __init__(self):\n        self.a = 1\n        self.b = 2\n"
        + "    def g(self):\n        return 1\n"
        + "    def f(self, other):\n        return long(), re.I, self.g(), self.a, LIMIT, other.UNUSED\n"
    )  # fmt: skip
    *whole, excerpt = nearby_definitions(target_in(source))
    assert whole == [
        "import re",
        "def __init__(self):\n    self.a = 1",
        "LIMIT = 3",
        "def g(self):\n    return 1",
    ]
    assert excerpt == "def long():\n" + "    step()\n" * 5 + "    ..."
