"""One edit, made in the other functions that it fits."""

import json

import pytest

import fixvote
from fixvote.cli import run
from fixvote.proposals.replay.carrying import Carrier
from fixvote.proposals.replay.siblings import siblings_of
from fixvote.source.edits import Edit, edited
from fixvote.source.patch import changes_of
from fixvote.source.snapshot import Snapshot
from tests.support.fixing import PYTHON, UNITTEST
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


def box(put="self.used + size >= self.limit", put_all="self.used + size >= self.limit"):
    return (
        "class Box:\n    used, limit = 0, 5\n\n"
        f"    def put(self, size):\n        if {put}:\n            return False\n        return True\n\n"
        "    def put_all(self, sizes):\n        size = sum(sizes)\n"
        f"        if {put_all}:\n            raise OverflowError(sizes)\n"
    )


MENDED = "self.used + size > self.limit"
CRATE = "class Crate:\n    def is_full(self, extra):\n        return self.used + extra >= self.limit\n"


def named(repo, files, old, new, written=()):
    """The siblings of an edit at the first `old` of the first file, each with its line as it would be."""
    repo.write(files)
    project = Snapshot(repo.path, files)
    file = project.saved(next(iter(files)))
    edit = Edit(file, at := file.text.index(old), at + len(old), new)
    return [
        (f"{copy.target.file.path.name}:{line}", after.splitlines()[line - 1].strip())
        for copy in siblings_of(changes_of([edit]), project, frozenset(written))
        for line, after in [(copy.edits[0].lines[0], edited(copy.target.file.text, copy.edits))]
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_line_is_a_sibling_in_any_source_file_but_not_in_a_test(repo, newline):
    files = {"box.py": box().replace("\n", newline), "crate.py": CRATE, "test_box.py": CRATE}
    assert named(repo, files, ">=", ">") == [
        ("box.py:11", f"if {MENDED}:"),
        ("crate.py:3", "return self.used + extra > self.limit"),
    ]


def test_a_line_is_a_sibling_in_the_same_function(repo):
    code = "def f(n, top):\n    if n > top:\n        n -= 1\n    if n > top:\n        n = 0\n    return n\n"
    assert named(repo, {"m.py": code}, ">", ">=") == [("m.py:4", "if n >= top:")]


def test_a_short_expression_is_a_sibling_only_where_the_user_has_just_written_it(repo):
    files = {
        "a.py": "def f(price, n):\n    return price + n\n",
        "b.py": "def g(price, n):\n    log(price + n)\n",
    }
    assert named(repo, files, "+", "*") == []
    assert named(repo, files, "+", "*", [("b.py", 2)]) == [("b.py:2", "log(price * n)")]


def test_a_habit_of_the_project_is_no_mistake(repo):
    def copies(count):
        return {"m.py": "".join(f"def f{n}(a):\n    if a.size > 0:\n        go{n}()\n" for n in range(count))}

    assert len(named(repo, copies(4), ">", ">=")) == 3
    assert named(repo, copies(9), ">", ">=") == []


@pytest.mark.parametrize("new", ["size + spare", "size + MARGIN", "rounded(size)"])
def test_no_sibling_gets_a_name_that_it_lacks(repo, new):
    own = "from units import MARGIN, rounded\n" + box().replace("(self, size)", "(self, spare, size)")
    files = {"box.py": own.split("    def put_all")[0], "crate.py": CRATE}
    assert named(repo, files, "size >=", f"{new} >=") == []
    assert len(named(repo, files, "size >=", "abs(size) >=")) == 1


def test_an_appended_statement_is_carried(repo):
    code = "\n\n".join([scan("rows"), scan("columns", "column")]).replace("return sorted", "print")
    assert named(repo, {"m.py": code}, "print(kept)", "print(kept)\n    return kept")[0][0] == "m.py:14"


@pytest.fixture
def boxes(repo, monkeypatch):
    """The user has made one slip in three places. One test shows it, and another wants it in the crate."""
    tests = (
        "import unittest\nfrom box import Box\nfrom crate import Crate\n\nclass T(unittest.TestCase):\n"
        "    def test_put(self):\n        assert [Box().put(n) for n in (4, 5, 6)] == [True, True, False]\n"
        "    def test_crate(self):\n        crate = Crate()\n        crate.used, crate.limit = 0, 5\n"
        "        assert crate.is_full(5)\n"
    )
    repo.commit("Add", {"box.py": box(MENDED, MENDED), "crate.py": CRATE, "test_box.py": tests})
    repo.write({"box.py": box()})
    monkeypatch.chdir(repo.path)
    return repo.path / "box.py"


FIX = ["fix", "--test", UNITTEST, "--model", "none", "--no-replay", "--json"]


def test_apply_includes_the_siblings_that_the_tests_allow(boxes, capfd):
    assert run(FIX) == 0
    result = json.loads(capfd.readouterr().out)
    assert [(each["name"], each["start_line"], each["included"]) for each in result["siblings"]] == [
        ("Box.put_all", 11, False),
        ("Crate.is_full", 3, False),
    ]
    assert run(["apply", "--siblings", "--json"]) == 0
    out, err = capfd.readouterr()
    assert [each["included"] for each in json.loads(out)["siblings"]] == [True, False]
    assert json.loads(out)["verified"]
    assert "Left out crate.py:3 (Crate.is_full): test_box.T.test_crate fails." in err
    assert (boxes.read_text(), boxes.with_name("crate.py").read_text()) == (box(MENDED, MENDED), CRATE)
    assert run(["undo"]) == 0 and boxes.read_text() == box()


def test_apply_writes_nothing_if_the_siblings_cannot_be_judged(boxes, repo, capfd):
    assert run(FIX) == 0
    repo.write({"crate.py": "\n" + CRATE})
    assert run(["apply", "--siblings"]) == 2 and "a sibling has changed" in capfd.readouterr().err
    tests = boxes.with_name("test_box.py").read_text()
    repo.write({"crate.py": CRATE, "test_box.py": tests.replace("True, True, False", "False, True, False")})
    assert run(["apply", "--siblings"]) == 2 and "even without siblings" in capfd.readouterr().err
    assert boxes.read_text() == box()


def test_another_command_cannot_vouch_for_the_siblings(boxes, capfd):
    assert run(FIX) == 0
    assert run(["apply", "--siblings", "--test", f"{UNITTEST} -k test_put"]) == 2
    assert "leave out --test" in capfd.readouterr().err and boxes.read_text() == box()


def test_apply_needs_a_patch_that_passed_to_judge_siblings(scans, capfd):
    assert run(["fix", "scans.py::rows"]) == 0
    assert run(["apply", "--siblings"]) == 2 and "fix --siblings" in capfd.readouterr().err
    assert scans.read_text() == SCANS


def test_the_flag_adds_the_siblings_of_a_take_back(boxes, repo):
    repo.write({"crate.py": CRATE.replace("self.used + extra >= self.limit", "True")})
    repair = fixvote.fix(test=UNITTEST, model="none", replay=False, siblings=True)
    assert (repair.status, repair.found.by) == ("verified", "take back")
    repair.apply()
    assert boxes.read_text() == box(MENDED, MENDED)


def test_a_missed_coverage_threshold_allows_no_sibling(boxes, repo, capfd):
    fixing = ["fix", "--test", f"{PYTHON} -m pytest", "--model", "none", "--no-replay"]
    assert run(fixing) == 0
    gate = "def pytest_sessionfinish(session):\n    session.exitstatus = 1\n"
    repo.write({"conftest.py": gate + "    print('FAIL Required test coverage of 90% not reached.')\n"})
    assert run(["apply", "--siblings"]) == 2 and "coverage threshold" in capfd.readouterr().err
    assert run([*fixing, "--check", "true"]) == 1
    assert run(["apply", "--siblings"]) == 2 and "no tests passed" in capfd.readouterr().err
    assert boxes.read_text() == box()
