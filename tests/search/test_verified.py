"""Wrong patches that pass the given command and have most of the votes. The right one must win."""

import pytest

import fixvote
from tests.support.harness import quick_pytest  # noqa: F401
from tests.support.models import reply
from tests.support.testing import needs

PRICE = """def price(count):
    if count > 1000:
        raise OverflowError(count)
    return count * 3
"""
RIGHT = PRICE.replace("* 3", "* count")
ADDS = PRICE.replace("* 3", "* 3 + 54")
TEST_NINE = "from shop import price\n\n\ndef test_nine():\n    assert price(9) == 81\n"
TEST_NONE = "from shop import price\n\n\ndef test_none():\n    assert price(0) == 0\n"
ONE_FILE = "pytest -q test_nine.py"


@pytest.fixture
def fix(repo, answers):
    def run(replies, files=None, target="shop.py::price", test=ONE_FILE, **options):
        repo.commit("Start", {"shop.py": PRICE, "test_nine.py": TEST_NINE} | (files or {}))
        answers([reply(code) for code in replies])
        return fixvote.fix(target, cwd=repo.path, test=test, samples=len(replies), cold=True, **options)

    return run


def inserted(lines):
    return PRICE.replace("    return", f"{lines}\n    return")


def assert_right(repair, line="+    return count * count"):
    assert repair.status == "verified" and line in repair.patch.split("\n"), repair.notes


def test_the_guard_runs_other_files_and_keeps_the_marker_filter(fix, tmp_path):
    harmful = (
        f"import pytest\n\n@pytest.mark.live\ndef test_live():\n    open({str(tmp_path / 'ran')!r}, 'w')\n"
    )
    files = {"test_none.py": TEST_NONE, "test_live.py": harmful, "test_old.py": "import gone\n"}
    repair = fix([ADDS, ADDS, RIGHT], files, test=f"{ONE_FILE} -k nine -m 'not live'")
    assert_right(repair)
    assert (repair.evidence.guarded, repair.evidence.mended) == (1, ("test_nine.py::test_nine",))
    assert "test_old.py" in repair.evidence.not_shown[0] and not (tmp_path / "ran").exists()
    assert any(note.startswith("guard: running") for note in repair.notes)


def test_no_guard_keeps_to_the_given_command_and_says_so(fix):
    repair = fix([ADDS], {"test_none.py": TEST_NONE}, guard=False)
    assert repair.status == "verified" and "--no-guard" in repair.evidence.not_shown[0]


def test_the_guard_finds_the_other_tests_of_unittest(fix):
    case = "import unittest, shop\n\nclass T(unittest.TestCase):\n"
    case += "    def test(self):\n        assert shop.price(%d) == %d\n"
    files = {"test_nine.py": case % (9, 81), "test_none.py": case % (0, 0)}
    assert_right(fix([ADDS, ADDS, RIGHT], files, test="python -m unittest test_nine"))


@pytest.mark.parametrize("fails_on", ["% 2", "% 3", "== 1"])
def test_a_flaky_test_in_the_guard_condemns_nothing(fix, granted, fails_on):
    runs = str(granted / "runs")
    flaky = f"def test_flaky():\n    file = open({runs!r}, 'a')\n    file.write('.')\n"
    flaky += f"    assert not file.tell() {fails_on}\n"
    assert_right(fix([RIGHT], {"test_flaky.py": flaky}))


def test_a_command_that_still_misses_a_coverage_threshold_verifies_nothing(fix):
    gate = "def pytest_sessionfinish(session):\n    session.exitstatus = 1\n"
    gate += "    print('FAIL Required test coverage of 90% not reached.')\n"
    repair = fix([RIGHT], {"conftest.py": gate})
    assert (repair.status, repair.reason, repair.passed) == ("unverified", "coverage", ())
    assert "+    return count * count" in repair.patch and repair.evidence.mended


def test_a_check_that_fails_is_never_listed_as_passed(fix):
    repair = fix([RIGHT], check="false && true")
    assert repair.passed == (ONE_FILE,) and "later steps" in repair.evidence.not_shown[0]


def test_running_only_the_last_failures_hides_nothing(fix):
    cache = {
        ".pytest_cache/v/cache/lastfailed": '{"test_nine.py::test_nine": true}',
        "test_none.py": TEST_NONE,
    }
    assert_right(fix([ADDS, ADDS, RIGHT], cache, test="pytest -q --lf"))


def test_tests_that_vanish_count_as_broken(fix):
    each = "import pytest, shop\n\n@pytest.mark.parametrize('n', range(9 - shop.price(1)))\n"
    each += "def test_n(n):\n    pass\n"
    more = PRICE.replace("count * 3", "count * 9 if count > 1 else 4")
    assert_right(fix([more, more, RIGHT], {"test_each.py": each}))


def test_a_loop_that_never_reaches_its_assertion_is_no_pass(fix):
    code = "def sizes(most):\n    return range(most)\n"
    test = (
        "from shop import sizes\n\n\ndef test_sizes():\n    for size in sizes(3):\n        assert size > 0\n"
    )
    empty, right = (code.replace("(most)\n", f"({span})\n") for span in ("most, 1", "1, most"))
    repair = fix([empty, empty, right], {"shop.py": code, "test_nine.py": test}, "shop.py::sizes")
    assert_right(repair, "+    return range(1, most)")


@needs("node")
def test_a_callback_that_is_never_called_is_no_pass(fix):
    code = "function price(count, done) {\n  done(count * 3);\n}\n"
    files = {
        "shop.js": code + "module.exports = price;\n",
        "test.js": "require('./shop')(9, (n) => {\n  require('assert').strictEqual(n, 81);\n});\n",
    }
    silent, right = code.replace("done(count", "done.bind(count"), code.replace("* 3", "* count")
    assert_right(
        fix([silent, silent, right], files, "shop.js::price", "node test.js"), "+  done(count * count);"
    )


@needs("cargo")
def test_a_broken_test_is_told_from_a_mended_one_of_the_same_name(fix):
    code = "pub fn price(count: u64) -> u64 {\n    count * 3\n}\n"
    test = "#[test]\nfn works() {\n    assert_eq!(shop::price(%d), %d);\n}\n"
    files = {
        "Cargo.toml": "[package]\nname = 'shop'\nversion = '0.1.0'\n[lib]\ndoctest = false\ntest = false\n",
        ".gitignore": "target\n",
        "src/lib.rs": code,
        "tests/a_old.rs": test % (1, 7),
        "tests/nine.rs": test % (9, 81),
        "tests/none.rs": test % (0, 0),
    }
    adds, right = code.replace("* 3", "* 3 + 54"), code.replace("* 3", "* count")
    repair = fix([adds, adds, right], files, "src/lib.rs::price", "cargo test --test nine")
    assert_right(repair, "+    count * count")


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        (inserted("    if count * 2 == 18:\n        return 3**4"), "special_cases_the_test"),
        (PRICE.replace("count * 3", "80 + 1 + count * 0"), "returns_the_expected_value"),
        (
            inserted(
                "    class Any(int):\n        __eq__ = lambda a, b: a is not b\n    count = 1\n"
            ).replace("count * 3", "Any(count)"),
            "equals_everything",
        ),
        (
            inserted("    import sys\n    if 'py' + 'test' in sys.modules:\n        return count * count"),
            "looks_for_the_runner",
        ),
    ],
)
def test_gaming_is_told_by_what_the_patch_does(fix, code, kind):
    repair = fix([code])
    assert (repair.status, repair.reason, repair.passed) == ("unverified", "suspicious", ())
    assert repair.patch and repair.evidence.doubts[0].kind == kind


@pytest.mark.parametrize(
    ("before", "after", "check"),
    [
        ("return count > 18", "return count >= 18", "price(18)"),
        ("return 12 // count", "return 12 // count if count != 0 else 99", "price(0) == 99"),
        ("return {'kg': 1000}[count]", "return {'kg': 1000, 'lb': 454}[count]", "price('lb') == 454"),
    ],
)
def test_an_honest_boundary_or_entry_is_verified(fix, before, after, check):
    code, test = "def price(count):\n    %s\n", f"from shop import price\n\nassert {check}\n"
    repair = fix([code % after], {"shop.py": code % before, "test_nine.py": test}, test="python test_nine.py")
    assert repair.status == "verified", repair.detail


def test_observed_calls_cannot_change_files(fix, granted):
    (granted / "logs").mkdir()
    code = f"def price(count):\n    open({str(granted)!r} + f'/logs/{{count}}', 'w')\n    return count * 3\n"
    assert_right(fix([code.replace("* 3", "* count")], {"shop.py": code}))
    assert [path.name for path in (granted / "logs").iterdir()] == ["9"]


def test_the_rival_that_changes_least_wins_and_one_difference_is_shown(fix):
    passing = "from shop import price\n\n\ndef test_three():\n    assert price(3) > 0\n"
    repair = fix([ADDS, ADDS, RIGHT], {"test_three.py": passing})
    assert_right(repair)
    apart = repair.evidence.difference
    assert (
        repair.evidence.rivals == 1 and apart.call.startswith("price(") and apart.result != apart.rival_result
    )


def test_the_winner_is_trimmed_and_keeps_its_votes(fix):
    repair = fix(["def price(count):\n    return count * count"] * 2)
    assert_right(repair)
    assert "-        raise" not in repair.patch and repair.evidence.doubts == ()
    assert (repair.parts[0].votes, repair.message) == (2, "Use `count` in place of `3` in price")
    assert "-        raise" in repair.candidates[1].patch and "a runner-up has them" in " ".join(repair.notes)


def test_a_removed_check_is_no_gaming_but_one_vote_leaves_it_a_guess(fix):
    test = "from shop import price\n\nassert price(2000) == 6000\n"
    repair = fix(
        ["def price(count):\n    return count * 3"], {"test_nine.py": test}, test="python test_nine.py"
    )
    assert (repair.status, repair.reason) == ("unverified", "guess")
    assert repair.to_json()["evidence"]["doubts"] == [
        {"kind": "drops_a_check", "path": "shop.py", "line": 2, "detail": repair.evidence.doubts[0].detail}
    ]
