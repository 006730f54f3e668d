"""One edit, made in the other functions that it fits."""

import json

import pytest

import fixvote
from fixvote.cli import run
from fixvote.proposals.replay.carrying import Carrier
from tests.support.fixing import PYTHON
from tests.support.models import reply

REVERSE = """\
static void reverse(final int[] array, final int start, final int end) {
    if (array == null) {
        return;
    }
    int i = Math.max(start, 0);
    int j = Math.min(array.length, end) - 1;
    while (j > i) {
        swap(array, i++, j--);
    }
}"""
LONGS = REVERSE.replace("int[]", "long[]")
RENAMED = REVERSE.replace("int[]", "List<T>").replace("array", "items").replace("end", "stop")
CLAMP = "Math.min(array.length, end)", "Math.max(0, Math.min(array.length, end))"
GUARD = "    int i =", "    if (end < start) {\n        return;\n    }\n    int i ="


def carried(edit, sibling, buggy=REVERSE, language="java"):
    assert edit[0] in buggy
    return Carrier(buggy, buggy.replace(*edit), language).carry(sibling)


@pytest.mark.parametrize("edit", [CLAMP, GUARD, ("j > i", "j >= i"), (" - 1;", ";")])
def test_an_edit_takes_the_names_of_each_sibling(edit):
    assert carried(edit, LONGS) == LONGS.replace(*edit)
    theirs = [text.replace("array", "items").replace("end", "stop") for text in edit]
    assert carried(edit, RENAMED) == RENAMED.replace(*theirs)
    assert carried(edit, LONGS.replace(*edit)) is None


@pytest.mark.parametrize(
    "edit",
    [
        ("put(a, b)", "put(b, a)"),
        ("a.first + a.second", "a.second + a.first"),
        ('f("-", " ")', 'f(" ", "-")'),
    ],
    ids=["variables", "fields", "strings"],
)
def test_a_swap_is_not_made_where_the_order_is_right(edit):
    buggy = f"def store(a, b):\n    return {edit[0]}"
    assert carried(edit, buggy, buggy, "python") == buggy.replace(*edit)
    assert carried(edit, buggy.replace(*edit), buggy, "python") is None


def test_new_code_takes_the_type_of_each_overload():
    edit = "    int i =", "    int[] copy = array.clone();\n    int i ="
    assert "long[] copy" in carried(edit, LONGS)
    assert carried(("    int i =", "    int first = array[0];\n    int i ="), LONGS) is None
    assert carried(("array == null", "array == null || array == EMPTY_INT_ARRAY"), LONGS) is None


@pytest.mark.parametrize(
    ("edit", "other"),
    [
        (
            ("j > i", "j >= i"),
            "int f(int i, int j) {\n    while (j > i) {\n        j /= 2;\n    }\n    return j;\n}",
        ),
        (CLAMP, LONGS.replace("Math.min", "Math.max")),
        (CLAMP, LONGS.replace("j > i", "end > i")),
        ((" - 1;", " - 2;"), LONGS.replace(" - 1;", " - 3;")),
        (("swap(", "swapAll("), LONGS.replace("swap(", "swapLongs(")),
        (("    int i =", "    long n = end;\n    int i ="), LONGS.replace("start", "n")),
        (
            ("i++, j--);", "i++, j--);\n        log(array, j);"),
            LONGS.replace("    if (", "    log(array, j);\n    if ("),
        ),
    ],
    ids=["generic", "mirror", "other variable", "other number", "other call", "name taken", "done elsewhere"],
)
def test_what_only_looks_alike_is_no_sibling(edit, other):
    assert carried(edit, other) is None


def test_a_new_name_made_of_the_function_s_own_is_not_carried():
    buggy, other = REVERSE, REVERSE.replace("reverse", "shuffle")
    assert carried(("array == null", "array == null || isFrozen"), other, buggy)
    assert carried(("array == null", "array == null || noReverse"), other, buggy) is None


@pytest.mark.parametrize(
    ("language", "template"),
    [
        ("javascript", "function f(X) {\n  for (let i = 0; i <= X.length; i++) log(X[i]);\n}"),
        ("typescript", "f(X: string[]): void {\n  for (let i = 0; i <= X.length; i++) log(X[i]);\n}"),
        ("go", "func (s *S) f(X []int) {\n\tfor i := 0; i <= len(X); i++ {\n\t\tlog(X[i])\n\t}\n}"),
        ("rust", "fn f(X: &[u8], i: usize) -> bool {\n    i <= X.len()\n}"),
        ("c", "int f(int *X, int n) {\n  while (n <= X[0]) n++;\n  return n;\n}"),
        ("cpp", "bool f(const V &X, int n) {\n  return n <= X.size();\n}"),
        ("csharp", "bool f(int[] X, int n) {\n  return n <= X.Length;\n}"),
        ("ruby", "def f(X, n)\n  n <= X.size\nend"),
        ("php", "function f($X, $n) {\n  return $n <= count($X);\n}"),
    ],
)
def test_every_language(language, template):
    buggy, other = template.replace("X", "one"), template.replace("X", "two")
    fixed = template.replace("<= ", "<= most(@X) - ").replace("@", "$" * (language == "php"))
    assert Carrier(buggy, fixed.replace("X", "one"), language).carry(other) == fixed.replace("X", "two")


def test_short_bodies_are_siblings_only_under_one_name():
    buggy, edit = "def before(a, b):\n    return a < b", ("<", "<=")
    assert carried(edit, "def smaller(x, y):\n    return x < y", buggy, "python") is None
    namesake = 'def before(x, y):\n    """Doc."""\n    return x < y  # strictly'
    assert carried(edit, namesake, buggy, "python") == namesake.replace(*edit)


def test_a_one_line_overload_does_not_get_a_new_body():
    buggy = "void put(List<T> value) {\n    out.add(value);\n}"
    edit = "out.add(value);", "for (T item : value) {\n        out.add(item == null ? NONE : item);\n    }"
    assert carried(edit, buggy.replace("List<T>", "long"), buggy) is None


def scan(name, row="row", operator="<"):
    return (
        f"def {name}({row}, limit):\n    kept = []\n    for cell in {row}:\n"
        f"        if cell {operator} limit:\n            kept.append(cell)\n    return sorted(kept)\n"
    )


OTHER = "def small(n):\n    return n < 10\n"
SCANS = "\n\n".join([scan("rows"), scan("columns", "column"), OTHER, scan("cells", operator="<=")])
BOTH = SCANS.replace("< limit", "<= limit")
ALONE = SCANS.replace("< limit", "<= limit", 1)


@pytest.fixture
def scans(repo, answers, monkeypatch):
    repo.commit("Add scans", {"scans.py": SCANS})
    monkeypatch.chdir(repo.path)
    answers([reply(scan("rows", operator="<="))])
    return repo.path / "scans.py"


def script(repo, name, *facts):
    repo.write({name: "from scans import *\n" + "".join(f"assert {fact}\n" for fact in facts)})
    return f"{PYTHON} {name}"


@pytest.mark.parametrize("flags", [[], ["--siblings"]])
def test_siblings_are_listed_and_a_flag_includes_them(scans, capfd, flags):
    assert run(["fix", "scans.py::rows", "--json", *flags]) == 0
    out, err = capfd.readouterr()
    place = {"path": "scans.py", "name": "columns", "start_line": 9, "end_line": 14}
    assert json.loads(out)["siblings"] == [place | {"included": bool(flags)}]
    assert "scans.py:9  columns" in err
    assert ("--siblings includes them" in err) != bool(flags)
    assert run(["apply"]) == 0
    assert scans.read_text() == (BOTH if flags else ALONE)


def test_a_test_that_covers_the_siblings_passes_only_with_them(repo, scans):
    test = script(repo, "test_scans.py", "rows([1], 1) and columns([1], 1)")
    repair = fixvote.fix("scans.py::rows", test=test, samples=1)
    assert repair.status == "no_fix"
    assert any("try --siblings" in note for note in repair.notes)
    repair = fixvote.fix("scans.py::rows", test=test, samples=1, siblings=True)
    assert (repair.status, repair.siblings[0].included) == ("verified", True)
    repair.apply()
    assert scans.read_text() == BOTH


def test_siblings_that_break_the_wider_suite_are_left_out(repo, scans):
    test, check = script(repo, "test_a.py", "rows([1], 1)"), script(repo, "test_b.py", "not columns([1], 1)")
    repair = fixvote.fix("scans.py::rows", test=test, check=check, samples=1, siblings=True)
    assert (repair.status, repair.siblings[0].included) == ("verified", False)
    assert [(len(fix.siblings), fix.tests) for fix in repair.candidates] == [(0, "passed"), (1, "failed")]
    assert any("given without them" in note for note in repair.notes)
    repair.apply()
    assert scans.read_text() == ALONE


def test_a_sibling_that_is_a_target_keeps_its_own_fix(scans, answers):
    own = scan("columns", "column", ">")
    answers(lambda request, _: reply(own if "columns" in request.messages[-1].content else BOTH))
    repair = fixvote.fix("scans.py::rows", "scans.py::columns", siblings=True)
    assert repair.siblings == ()
    repair.apply()
    assert scans.read_text() == ALONE.replace("< limit", "> limit")
