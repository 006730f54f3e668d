"""What a reply makes of a file, where `+` marks a line that is added and `-` one that is removed."""

import re

import pytest

from fixvote.models.protocol import Reply
from fixvote.proposals.prompt import fenced
from fixvote.proposals.replies import read_code, read_reply
from fixvote.source.bug import Bug
from fixvote.source.files import decode_source
from fixvote.source.functions import functions_in
from fixvote.source.patch import changes_of
from fixvote.source.splice import splice
from fixvote.source.targets import Target

F, STEPS = "def f(x):\n-    return x\n+    return x + STEP\n", "def f(x):\n    return x + STEP"
DEFINITIONS = {
    "a constant": ("a.py", f"STEP = 2\n{STEPS}", f"import os\n+\n+STEP = 2\n\n\n{F}"),
    "below the function": ("a.py", f"{STEPS}\nSTEP = 2\nprint(f(STEP))", f"+STEP = 2\n+\n+\n{F}"),
    "with what it uses": (
        "a.py",
        f"import re, os\nA = ' +'\nUNUSED = os.sep\nSTEP = re.compile(A)\n{STEPS}",
        f"import json\n+import re\n+\n+A = ' +'\n+STEP = re.compile(A)\n\n\n{F}",
    ),
    "below what it uses": ("a.py", f"STEP = BASE * 2\n{STEPS}", f"{F}\n\nBASE = 1\n+\n+STEP = BASE * 2\n"),
    "below a guarded import": (
        "a.py",
        f"STEP = lib.X\n{STEPS}",
        f"try:\n    import lib\nexcept ImportError:\n    pass\n\n+STEP = lib.X\n+\n+\n{F}",
    ),
    "below its helper": (
        "a.py",
        f"def g():\n    return 1\nSTEP = g()\n{STEPS}",
        f"+def g():\n+    return 1\n+\n+\n+STEP = g()\n+\n+\n{F}",
    ),
    "defined already": ("a.py", f"STEP = 2\n{STEPS}", f"STEP = 3\n{F}"),
    "imported already": ("a.py", f"STEP = 2\n{STEPS}", f"from a import STEP\n{F}"),
    "examples": (
        "a.py",
        "n = k = size = 3\ndef f(x, k=1):\n    n = x.size\n    r = data = n\n    return f'{r}{data}'\n"
        "data = [1]\nr = f(data)",
        "-def f(x):\n-    return x\n+def f(x, k=1):\n+    n = x.size\n"
        "+    r = data = n\n+    return f'{r}{data}'\n",
    ),
    "python class": (
        "a.py",
        "B = 1\nclass A:\n  S = 2\n  def f(self):\n    return self.S + B",
        '+B = 1\n+\n+\nclass A:\n    """Doc."""\n+    S = 2\n\n    def f(self):\n'
        "-        return 0\n+        return self.S + B\n",
    ),
    "java": (
        "A.java",
        "import a.Pattern;\nclass A {\n"
        '  private static final Pattern P = Pattern.of("");\n  int f() { return P.n; }\n}',
        '+import a.Pattern;\n+\nclass A {\n\tint a;\n+\tprivate static final Pattern P = Pattern.of("");\n\n'
        "-\tint f() { return a; }\n+\tint f() { return P.n; }\n}\n",
    ),
    "java without its class": (
        "A.java",
        "int f() { return S; }\nstatic int S = 2;",
        "class A {\n+  static int S = 2;\n+\n  /** Doc. */\n"
        "-  int f() { return 0; }\n+  int f() { return S; }\n}\n",
    ),
    "csharp": (
        "A.cs",
        "class A {\n  const int S = 2;\n  int f() { return S; }\n}",
        "namespace N {\n class A {\n+  const int S = 2;\n+\n"
        "-  int f() { return 0; }\n+  int f() { return S; }\n }\n}\n",
    ),
    "javascript": (
        "a.js",
        "const S = 2;\nclass A {\n  #n = 1;\n  f() { return S + this.#n; }\n}",
        "+const S = 2;\n+\nclass A {\n+  #n = 1;\n+\n-  f() { return 0; }\n"
        "+  f() { return S + this.#n; }\n}\n",
    ),
    "typescript": (
        "a.ts",
        "class A {\n  static readonly S: number = 2;\n  f() { return A.S; }\n}",
        "export class A {\n  a = 1;\n+  static readonly S: number = 2;\n\n"
        "-  f() { return 0; }\n+  f() { return A.S; }\n}\n",
    ),
    "go": (
        "a.go",
        'package a\nimport "os"\nvar sep = os.Sep\nfunc f() int { return sep }',
        'package a\n+\n+import "os"\n+\n+var sep = os.Sep\n\n'
        "-func f() int { return 0 }\n+func f() int { return sep }\n",
    ),
    "rust": (
        "a.rs",
        "#[allow(x)]\nconst S: u8 = 2;\nimpl A {\n  const T: u8 = 1;\n  fn f() -> u8 { S + Self::T }\n}",
        "use a::A;\n+\n+#[allow(x)]\n+const S: u8 = 2;\n\nimpl A {\n+  const T: u8 = 1;\n+\n"
        "-  fn f() -> u8 { 0 }\n+  fn f() -> u8 { S + Self::T }\n}\n",
    ),
    "c": (
        "a.c",
        "#define N 2\nstatic const T s = N;\nint f() { return s; }",
        "#include <a.h>\n\ntypedef int T;\n+\n+#define N 2\n+static const T s = N;\n\n"
        "-int f() { return 0; }\n+int f() { return s; }\n",
    ),
    "cpp": (
        "a.cpp",
        "constexpr int S = 2;\nclass A {\n  int n = 0;\n  int f() { return S + n; }\n};",
        "namespace a {\n+constexpr int S = 2;\n+\nclass A {\n+  int n = 0;\n+\n public:\n"
        "-  int f() { return 0; }\n+  int f() { return S + n; }\n};\n}\n",
    ),
    "ruby": (
        "a.rb",
        "S = 2\ndef f\n  S\nend",
        "class A\n+  S = 2\n+\n  # Doc.\n  def f\n-    0\n+    S\n  end\nend\n",
    ),
    "php": (
        "a.php",
        "<?php\nclass A {\n  const S = 2;\n  private $n = 1;\n"
        "  function f() { return self::S + $this->n; }\n}",
        "<?php\nclass A {\n+  const S = 2;\n+  private $n = 1;\n+\n"
        "-  function f() { return 0; }\n+  function f() { return self::S + $this->n; }\n}\n",
    ),
}


def read(text, bug):
    return read_reply(Reply(0, text, "stop"), bug, filters=True)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("case", DEFINITIONS)
def test_a_definition_that_the_fix_uses_is_added(case, newline):
    path, code, marked = DEFINITIONS[case]
    before, after = (
        re.sub(rf"(?m)^\{a}.*\n|^\{b}", "", marked).replace("\n", newline) for a, b in ("+-", "-+")
    )
    file = decode_source(before.encode(), path)
    target = Target(file, next(function for function in functions_in(file) if function.bare_name == "f"))
    sample = read(fenced(code), Bug(file.language, target.function.code))
    assert sample.rejection is None
    assert changes_of(splice(target, sample.code, sample.imports))[0].after.decode() == after


@pytest.mark.parametrize("code", [f"{fenced('STEP = 2')}\nThen:\n{fenced(STEPS)}", f"STEP = 2\n\n\n{STEPS}"])
def test_a_constant_in_another_block_or_in_none(code):
    sample = read(f"Add a step\n\n{code}", Bug("python", "def f(x):\n    return x"))
    assert (sample.message, sample.imports) == ("Add a step", ("STEP = 2",))


def method(body):
    return f"def f(self, x):\n    return {body}"


def in_class(name, body):
    return f"class {name}:\n    " + method(body).replace("\n", "\n    ")


@pytest.mark.parametrize("between", ["\n\n", "\n```\nand\n```\n"])
@pytest.mark.parametrize(
    ("classes", "known"),
    [
        ([("B", "max(0, abs(x) + 1)"), ("A", "x - 2")], {"owner": "Outer.B"}),
        ([("A", "x - 2"), ("B", "max(0, abs(x) + 1)")], {"owner": "B"}),
        ([("B", "max(0, abs(x) + 1)"), ("A", "x - 2")], {"context": (in_class("A", "x - 2"),)}),
        ([("B", "x + 1"), ("A", "x - 2")], {}),
        ([("A", "self.g(x)"), ("B", "x + 1")], {}),
    ],
)
def test_a_namesake_in_another_class_is_not_the_fix(classes, known, between):
    text = "```\n" + between.join(in_class(*pair) for pair in classes) + "\n```"
    assert read(text, Bug("python", method("x - 1"), **known)).code == method(dict(classes)["B"])


BUG, FIX, OTHER = (fenced(method(body)) for body in ("x - 1", "x + 1", "x + 2"))


@pytest.mark.parametrize(
    "text",
    [
        f"The sign is wrong\n{FIX}\nDo NOT do this:\n{OTHER}",
        f"The sign is wrong\n{FIX}\nNote that this would not work:\n{OTHER}",
        f"The sign is wrong\n{FIX}\n" + fenced("# Wrong:\n" + method("x + 2")),
        f"**Bad:**\n{OTHER}\nThe sign is wrong\n{FIX}",
        f"A first try\n{OTHER}\nThe sign is wrong\n{FIX}",
        f"The code\n{BUG}\nThe sign is wrong\n\nHere is the fixed function:\n{FIX}",
        f"The sign\n{fenced('x - 1')}\nis wrong\n\nFixed:\n{FIX}",
        f"The sign is wrong\n\nOriginal code:\n{BUG}\nshould be:\n{FIX}",
        f"The code\n{BUG}\nbecomes\n{FIX}\nThe sign is wrong",
    ],
)
def test_the_recommended_block_is_taken_with_its_own_prose(text):
    sample = read(text, Bug("python", method("x - 1")))
    assert (sample.code, sample.message) == (method("x + 1"), "The sign is wrong")


@pytest.mark.parametrize(
    ("language", "full", "bare"),
    [
        ("python", "@a\nasync def f(x: int):\n    return 1", "@a\ndef f(x: int):\n    return 1"),
        ("java", "@A public static int f() { return 1; }", "@A int f() { return 1; }"),
        ("java", "public static int f() { return 1; }", "public int f() { return 1; }"),
        ("csharp", "internal override int f() => 1;", "int f() => 1;"),
        ("javascript", "export async function f() { return 1; }", "export function f() { return 1; }"),
        ("javascript", "const f = async (x) => 1;", "const f = (x) => 1;"),
        ("typescript", "private static f() { return 1; }", "f() { return 1; }"),
        ("rust", "pub(crate) const fn f() -> u8 { 1 }", "fn f() -> u8 { 1 }"),
        ("c", "static inline int f() { return 1; }", "int f() { return 1; }"),
        ("cpp", "virtual int f() const override { return 1; }", "int f() { return 1; }"),
        ("ruby", "def self.f\n  1\nend", "def f\n  1\nend"),
        ("php", "final protected function f() { return 1; }", "function f() { return 1; }"),
    ],
)
def test_modifiers_come_back_unless_dropping_them_is_the_fix(language, full, bare):
    bug = Bug(language, full.replace("1", "0"))
    assert read_code(0, bare, "", bug, filters=True).code == full
    assert read_code(0, bare, "", bug, filters=False).code == bare
    sample = read_code(0, bare, "", Bug(language, full), filters=True)
    assert (sample.code, sample.rejection) == (bare, None)


@pytest.mark.parametrize(
    ("language", "buggy", "fixed"),
    [
        ("java", "private int f() { return 0; }", "public int f() { return 1; }"),
        ("python", "async def f():\n    return await g()", "def f():\n    return g()"),
    ],
)
def test_a_modifier_that_was_changed_on_purpose_stands(language, buggy, fixed):
    assert read(fenced(fixed), Bug(language, buggy)).code == fixed
