"""Which commits and functions become precedents."""

import pytest

from fixvote.errors import BadInput
from fixvote.precedents.behaviour import changes_behaviour
from fixvote.precedents.messages import claim_of, clean_message
from fixvote.precedents.pairs import pair_files, pair_versions
from fixvote.precedents.rules import MiningRules
from fixvote.precedents.starter import starter_precedents
from fixvote.precedents.store import update_index
from fixvote.source import parsing
from fixvote.source.files import MAX_BYTES, decode_source
from fixvote.source.indentation import indent_by
from fixvote.source.languages import LANGUAGES
from fixvote.source.roles import is_test_path, is_vendored_path
from tests.precedents.helpers import fix, function, mined

FRAMES = {
    "java": "class A {\n%s\n}\n",
    "csharp": "namespace N\n{\nclass A\n{\n%s\n}\n}\n",
    "php": "<?php\n%s\n",
}


def test_a_fix_gives_its_triple(repo):
    message = "Fix the tax\n\nIt was subtracted.\n\nSigned-off-by: T <t@example.invalid>\nChange-Id: I12"
    commit = fix(repo, message=message)
    [past] = mined(repo.path)
    assert (past.buggy, past.fixed) == (function().rstrip(), function(operator="+").rstrip())
    assert (past.message, past.commit, past.origin) == (
        "Fix the tax\n\nIt was subtracted.",
        commit,
        "history",
    )


def test_every_language_is_mined(repo):
    def files(side):
        return {
            f"code{table.extensions.split()[0]}": FRAMES.get(name, "%s\n")
            % getattr(starter_precedents(name)[0], side)
            for name, table in LANGUAGES.items()
        }

    repo.commit("Start", files("buggy"))
    for path, text in files("fixed").items():
        repo.commit("Fix the bounds", {path: text})
    found = {past.language: past.fixed for past in mined(repo.path)}
    assert found == {name: starter_precedents(name)[0].fixed for name in LANGUAGES}


@pytest.mark.parametrize(
    ("message", "claim"),
    [
        ("fix(parser)!: keep the sign", "fix"),
        ("Keep the sign (#12)\n\n* wip\n* fix review", "symptom"),
        ("Handle empty input\n\nFixes #12", "fix"),
        ("APP-12 parse throws on empty input", "symptom"),
        ("Crash in the linter", "fix"),
        ("Fix formatting of negative dates", "fix"),
        ("Fix rollback on error", "fix"),
        ("Keep the sign", "neutral"),
        ("Add a check for closed files", "symptom"),
        ("Make parse null-safe", "symptom"),
        ("Allow a negative tax", "feature"),
        ("feat: handle errors", "other"),
        ("fix(docs): wrong example", "other"),
        ("Add a prefix", "other"),
        ("fix typo", "other"),
        ("Fix lint", "other"),
        ("Fix formatting", "other"),
        ('Revert "Fix the sign"', "revert"),
    ],
)
def test_what_a_message_claims(message, claim):
    assert claim_of(message) == claim


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("Merge pull request #4 from a/b\n\nFix the sign", "Fix the sign"),
        ("Merge pull request #4 from a/fix-the-sign", "fix the sign"),
        ("Merge branch 'main' into fix-the-sign", ""),
        ("Merge branch 'x' into 'main'\n\nFix it\n\nSee merge request a/b!1", "Fix it"),
        ("Merged PR 7: Fix it", "Fix it"),
        ("Fix it [skip ci]\r\n\r\ngit-svn-id: https://example.invalid@1 abc", "Fix it"),
        ("Fix it\n\n" + "word " * 500, "Fix it"),
    ],
)
def test_messages_lose_their_bookkeeping(raw, clean):
    assert clean_message(raw, merge=True) == clean


TESTED = {"tests/test_total.py": "assert total(1, 1) == 2\n"}
ADAPTED = {"tests/test_total.py": "from total import total\n"}
FIXED = function(operator="+")


@pytest.mark.parametrize(
    ("message", "files", "found"),
    [
        ("Charge the tax", {}, False),
        ("Charge the tax", TESTED, True),
        ("Charge the tax", ADAPTED, False),
        ("Charge the tax\n\nCloses #12", ADAPTED, True),
        ("Charge the tax (#12)", ADAPTED, False),
        ("Charge the tax", {"CHANGELOG.md": "- Fix the sign of the tax\n"}, True),
        ("Charge the tax", {"changes.xml": '<action type="fix">Tax</action>\n'}, True),
        ("Charge the tax", {"CHANGELOG.md": "- Charge the tax\n"}, False),
        ("Charge the tax", ADAPTED | {"NEWS": "Charge the tax\n"}, True),
        ("Charge the tax", ADAPTED | {"NEWS": "Add support for taxes\n"}, False),
        ("Charge the tax", TESTED | {"docs/tax.md": "Taxes are charged.\n"}, False),
        ("Charge the tax", TESTED | {"total.py": f"# @since 2.0\n{FIXED}"}, False),
        ("Charge the tax", TESTED | {"total.py": FIXED + function("a") + function("b")}, False),
        ("Allow a negative tax", TESTED, False),
        ("Fix the tax", {"docs/tax.md": "Tax\n", "total.py": f"# @since 2.0\n{FIXED}"}, True),
    ],
)
def test_evidence_adds_up(repo, message, files, found):
    repo.commit("Add total", {"total.py": function()})
    commit = repo.commit(message, {"total.py": FIXED} | files)
    assert [past.commit for past in mined(repo.path)] == [commit] * found


def test_an_oversize_message_does_not_upset_the_commits_read_with_it(repo):
    first = fix(repo, "a")
    huge = repo.path / ".git" / "huge"
    huge.write_text("x" * (MAX_BYTES + 10))
    repo.git("commit", "-q", "--allow-empty", "-F", str(huge))
    last = fix(repo, "b")
    assert [past.commit for past in mined(repo.path)] == [last, first]


@pytest.mark.parametrize(
    ("amount", "found"), [("abs(price - tax)", 1), ("price - tax if tax else price", 1), ("cost - tax", 0)]
)
def test_a_symptom_without_a_test_must_add_a_guard(repo, amount, found):
    repo.commit("Add total", {"total.py": function()})
    repo.commit("The total should not be negative", {"total.py": function().replace("price - tax", amount)})
    assert len(mined(repo.path)) == found


def test_a_file_that_is_too_slow_to_parse_is_a_counted_skip(repo, monkeypatch):
    monkeypatch.setattr(parsing, "PARSE_SECONDS", 0)
    long_line = f"    {'x' * 9000} = 1\n"
    repo.commit("Add total", {"total.py": function() + long_line})
    repo.commit("Fix the tax", {"total.py": function(operator="+") + long_line})
    fix(repo, "other")
    index = update_index(repo.path)
    assert (index.skipped["too slow to parse"], index.languages) == (1, {"python": 1})


def test_what_is_no_precedent(repo):
    sweep = "\n".join(function(f"f{n}") for n in range(30))
    elsewhere = ["vendor/lib.py", "api_pb2.py", "tests/test_a.py"]
    stamped = "# Generated by a tool. DO NOT EDIT.\n" + function()
    long = function() + "    print(1)\n" * 400
    start = {"a.py": function(), "sweep.py": sweep, "made.py": stamped, "long.py": long, "blob.py": b"\0a"}
    repo.commit("Start", start | dict.fromkeys(elsewhere, function()))
    repo.commit(
        "Fix layout", {"a.py": function().replace("(amount, 2)", "(\n        amount,\n        2,\n    )")}
    )
    repo.commit("Fix a bug", {"a.py": function().replace("2)", "2)  # cents")})
    repo.commit("Fix it all", {"sweep.py": sweep.replace("-", "+")})
    repo.commit("Fix the sign", dict.fromkeys(elsewhere, function(operator="+")))
    repo.commit("Fix the sign", {"made.py": stamped.replace(" - ", " + ")})
    repo.commit("Fix the sign", {"long.py": long.replace("-", "+")})
    repo.commit("Fix the blob", {"blob.py": b"\0b"})
    repo.commit("fix typo", {"a.py": function(operator="+")})
    index = update_index(repo.path)
    assert index.precedents() == []
    assert index.skipped == {
        "same behaviour": 2,
        "too large a change": 1,
        "no function changed": 1,
        "generated file": 1,
        "function too long": 1,
        "binary or oversize file": 1,
        "not a fix": 1,
        "first commit": 1,
    }


@pytest.mark.parametrize(
    ("language", "before", "after", "changes"),
    [
        (
            "python",
            "def f(a):\n    b = a\n    return b",
            "def f(a: int) -> int:\n    b: int = a\n    return b",
            False,
        ),
        ("python", "def f(a):\n    b = a\n    return b", "def f(a):\n    c = a\n    return c", False),
        ("python", "def f(a):\n    return 'x'", 'def f(a):\n    """Doc."""\n    return "x"', False),
        ("python", "def f(a):\n    return min(a)", "def f(a):\n    return max(a)", True),
        (
            "python",
            "def f(a):\n    if a:\n        g()\n        h()",
            "def f(a):\n    if a:\n        g()\n    h()",
            True,
        ),
        ("java", "int f(int a) { return a; }", "@Override\npublic int f(final int a) { return a; }", False),
        ("java", "int f(int a, int b) { return a; }", "int f(int a, int b) { return b; }", True),
    ],
)
def test_changes_of_behaviour(language, before, after, changes):
    assert changes_behaviour(before, after, language) is changes


def test_a_file_renamed_and_fixed_is_paired(repo):
    code = "class %s {\n    int f(int a) { return a %s 1; }\n    int f(long a) { return 0; }\n}\n"
    repo.commit("Start", {"Old.java": code % ("Old", "-")})
    repo.commit("Fix the step", {"Old.java": None, "pkg/New.java": code % ("New", "+")})
    [past] = mined(repo.path)
    assert (past.buggy, past.fixed) == ("int f(int a) { return a - 1; }", "int f(int a) { return a + 1; }")


def test_files_saved_in_other_ways_give_the_same_functions(repo):
    for name, encoding, end in (("a", "utf-8-sig", "\r\n"), ("b", "utf-16", "\n"), ("c", "latin-1", "\n")):
        for message, operator in (("Start", "-"), ("Fix the sign", "+")):
            text = f"# café\n{function(name, operator)}".replace("\n", end)
            repo.commit(message, {f"{name}.py": text.encode(encoding)})
    assert [past.fixed for past in mined(repo.path)] == [function(name, "+").rstrip() for name in "cba"]


def pairs_of(pairing):
    return [(new.function.name, old.function.code, new.function.code) for old, new in pairing.changed]


@pytest.mark.parametrize("name", LANGUAGES)
def test_excerpts_give_what_whole_files_give(name):
    starters, path = starter_precedents(name), "a" + LANGUAGES[name].extensions.split()[0]
    frame = {"python": 'class A:\n    """One.\n\n    Two.\n    """\n\n%s\n', "ruby": "class A\n%s\nend\n"}

    def file(fixed):
        codes = [past.fixed if past in fixed else past.buggy for past in starters]
        indent = "    " if name in ("python", "ruby", "java", "csharp") else ""
        body = "\n\n".join(indent + indent_by(code, indent, name) for code in codes)
        return decode_source(((FRAMES | frame).get(name, "%s\n") % body).encode(), path)

    before, after = file([]), file(starters[1::3])
    found = pairs_of(pair_versions(before, after))
    assert found == pairs_of(pair_files([before], [after]))
    assert [fixed for _, _, fixed in found] == [past.fixed for past in starters[1::3]]


@pytest.mark.parametrize(
    "code",
    [
        'def f(a):\n    text = """\n\ndef g():\n    pass\n\n\nmore\n"""\n    return a - 1',
        "def f(a):\n    b = a - 1\n\n# left of its block\n    return b",
        "def f(a):\n    b = [\n\nx,\n\ny]\n    return a - 1",
    ],
)
def test_misleading_layout_does_not_cut_a_function(code):
    before, after = (decode_source(f"{text}\n".encode(), "a.py") for text in (code, code.replace("-", "+")))
    assert pairs_of(pair_versions(before, after)) == [("f", code, code.replace("-", "+"))]


def test_a_nested_fix_is_taken_once():
    code = "def outer():\n    def inner(a):\n        return a - 1\n    return inner\n"
    before, after = (decode_source(text.encode(), "a.py") for text in (code, code.replace("-", "+")))
    assert [name for name, _, _ in pairs_of(pair_versions(before, after))] == ["outer.inner"]


def test_the_user_sets_the_pattern_and_the_excluded_paths(repo):
    german = fix(repo, "a", "Vorzeichen BEHOBEN")
    english = fix(repo, "b")
    fix(repo, "c", "Vorzeichen behoben", "src/old/c.py")
    assert [past.commit for past in mined(repo.path)] == [english]
    assert [past.commit for past in mined(repo.path, fix_pattern="behoben", exclude=("old",))] == [german]
    with pytest.raises(BadInput, match="no regular expression"):
        MiningRules("(")


def test_exclusion_patterns():
    for pattern in (
        "old",
        "old/",
        "src/old",
        "src/*",
        "src/**",
        "**/old/*.py",
        "*.py",
        "c.py",
        "src/old/**/c.py",
    ):
        assert MiningRules(exclude=(pattern,)).excludes("src/old/c.py"), pattern
    for pattern in ("ol", "old/c.py", "/old", "*.java"):
        assert not MiningRules(exclude=(pattern,)).excludes("src/old/c.py"), pattern


def test_roles_of_paths():
    tests = "tests/a.py test_a.py a/b_test.go src/test/java/A.java a.spec.ts spec/a.rb A.Tests/B.cs ATest.php"
    vendored = "vendor/a.go node_modules/a/b.js .venv/lib/a.py a.min.js a_pb2.py build/lib/a.py a.pb.go"
    own = "src/click/testing.py latest.py contest/a.py src/build/a.py src/main/java/TestRunner.java"
    assert all(map(is_test_path, tests.split()))
    assert all(map(is_vendored_path, vendored.split()))
    assert not any(is_test_path(path) or is_vendored_path(path) for path in own.split())
