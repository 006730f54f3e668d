"""An old test that rejects a stated change is updated. A slip in a described feature is still a bug."""

import json
import subprocess
import sys

import pytest

import fixvote
from fixvote.locating.claims import Claim
from fixvote.locating.reverts import stated_work_lost
from fixvote.source.files import decode_source
from fixvote.source.patch import Change
from fixvote.source.swaps import swaps_between
from tests.support.fixing import PYTHON
from tests.support.testing import needs

CODE = """SEPARATOR = ","


def notice(text, level="plain"):
    if not text:
        return None
    if len(text) > 200:
        raise ValueError(text)
    text = text.strip()
    return f"[{level}] {text}"


def fee(days):
    return 30 + 5 * days


def dump(names):
    return SEPARATOR.join(names)


def load(text):
    return text.split(",")
"""
INFO = ('"plain"', '"info"')
IS_INFO = {"CHANGES.md": '- The default level is now "info".\n'}
PLAIN = "assert notice('hi') == '[plain] hi'"
LONG = "abcdefghij" * 9


def changed(repo, assertion, edit, files):
    test = f"import pytest\n\nfrom desk import *\n\n\ndef test_old():\n    {assertion}\n"
    repo.commit("Add", {"desk.py": CODE, "test_desk.py": test, "CHANGES.md": "", "README.md": "Costs 30.\n"})
    assert edit[0] in CODE
    repo.write({"desk.py": CODE.replace(*edit), **files})


def search(repo, **settings):
    usual = {"test": f"{PYTHON} -m pytest", "model": "none", "templates": False}
    return fixvote.fix(cwd=repo.path, **usual | settings)


def new_test(assertion):
    return {"test_more.py": f"from desk import *\n\n\ndef test_new():\n    {assertion}\n"}


@pytest.mark.parametrize(
    ("assertion", "edit", "files", "wanted"),
    [
        (PLAIN, INFO, IS_INFO, "== '[info] hi'"),
        (PLAIN, INFO, {"changes/7.rst": "Notices have the level info.\n"}, "== '[info] hi'"),
        (PLAIN, ('"plain"):', '"info"):\n    """The level is info."""'), {}, "== '[info] hi'"),
        (PLAIN, INFO, new_test("assert notice('hi') == '[info] hi'"), "== '[info] hi'"),
        ("assert 'plain' in notice('hi')", INFO, IS_INFO, "'info' in"),
        (f"assert notice('{LONG}') == '[plain] {LONG}'", INFO, IS_INFO, f"'[info] {LONG}'"),
        (
            "assert fee(0) == 30\n    assert fee(1) == 35",
            ("30", "40"),
            {"README.md": "The fee is 40.\n"},
            "== 45",
        ),
        (
            'assert dump("ab") == "a,b"',
            ('= ","', '= ";"'),
            {"CHANGES.md": "The separator is `;`.\n"},
            '"a;b"',
        ),
        (PLAIN, ("strip()", "strip().upper()"), {"CHANGES.md": "Notices are now uppercase.\n"}, "] HI'"),
        (
            "assert notice(' a') == '[plain] a'",
            (".strip()", ""),
            {"CHANGES.md": "`notice` no longer strips.\n"},
            "]  a'",
        ),
        ("assert fee(2) == 40", ("5 * days", "days**3"), {"README.md": "`fee(2)` gives 38.\n"}, "== 38"),
        ("assert fee(2) == 40", ("fee", "price"), {"CHANGES.md": "Renamed `fee` to `price`.\n"}, "price(2)"),
        (
            "with pytest.raises(ValueError):\n        notice('a' * 999)",
            ("ValueError", "OverflowError"),
            {"CHANGES.md": "A long notice now raises OverflowError.\n"},
            "raises(OverflowError)",
        ),
    ],
    ids=range(13),
)
def test_a_stated_change_stays_and_its_test_is_updated(repo, assertion, edit, files, wanted):
    changed(repo, assertion, edit, files)
    repair = search(repo)
    assert (repair.status, repair.reason) == ("unverified", "test_out_of_date")
    repair.apply()
    assert wanted in (repo.path / "test_desk.py").read_text()
    assert (repo.path / "desk.py").read_text() == CODE.replace(*edit)


def test_a_table_of_cases_is_updated(repo):
    changed(repo, PLAIN, INFO, IS_INFO)
    table = (
        "@pytest.mark.parametrize(('text', 'shown'), [('a', '[plain] a'), ('', None), ('b', '[plain] b')])"
    )
    test = f"import pytest\nfrom desk import *\n\n{table}\ndef test_all(text, shown):\n"
    repo.write({"test_desk.py": (test := test + "    assert notice(text) == shown\n")})
    repo.git("commit", "-qm", "Add a table", "test_desk.py")
    search(repo).apply()
    assert (repo.path / "test_desk.py").read_text() == test.replace("plain", "info")


def test_the_reason_is_given_even_if_no_update_is_known(repo):
    note = {"CHANGES.md": "`notice` raises KeyError instead of returning None.\n"}
    changed(repo, "assert notice('') is None", ("return None", "raise KeyError(level)"), note)
    repair = search(repo)
    assert (repair.reason, repair.patch) == ("test_out_of_date", None)
    assert "CHANGES.md:1 states" in repair.detail


TIDY = "\n\n\ndef tidy(text):\n    return text[1:]"
LOUD = ('"plain"):', '"plain", loud=False):\n    if not loud:\n        text = text.upper()')


@pytest.mark.parametrize(
    ("assertion", "edit", "files"),
    [
        (PLAIN, INFO, {"CHANGES.md": "- Notices are now quicker.\n- Add an info page.\n"}),
        (PLAIN, LOUD, {"CHANGES.md": "`notice` now takes `loud`, and then gives HI instead of hi.\n"}),
        ("assert fee(2) == 40", ("5 *", "2 *"), {"CHANGES.md": "- 2.1: the fee is now shown (#2).\n"}),
        (PLAIN, INFO, IS_INFO | new_test("assert notice('') == ''")),
        (
            "assert notice('a') == '[plain] a'",
            ("    if not text:", "    if text:\n        raise KeyError(text)\n    if not text:"),
            {"CHANGES.md": "`notice` now raises KeyError for an empty text.\n"},
        ),
        (
            PLAIN,
            (
                'text.strip()\n    return f"[{level}] {text}"',
                'tidy(text)\n    return f"[{level}] {text}"' + TIDY,
            ),
            {"CHANGES.md": "`notice` now uses `tidy`.\n"},
        ),
    ],
    ids=range(6),
)
def test_a_bug_in_described_work_does_not_make_a_test_out_of_date(repo, assertion, edit, files):
    changed(repo, assertion, edit, files)
    repair = search(repo)
    assert repair.reason != "test_out_of_date"
    assert "out of date" not in " ".join([repair.detail or "", *repair.notes])


def test_code_that_has_not_followed_a_stated_change_is_mended_and_the_change_stays(repo):
    note = {"CHANGES.md": "The separator is now `;`.\n"}
    changed(repo, "assert load(dump('ab')) == ['a', 'b']", ('= ","', '= ";"'), note)
    repair = search(repo)
    assert repair.reason == "revert" and "the change that CHANGES.md:1 states" in repair.detail


def test_an_update_that_breaks_the_file_of_tests_is_not_offered(repo):
    note = {"CHANGES.md": "The default level is now `it's`.\n"}
    changed(repo, "assert 'plain' in notice('hi')", ('"plain"', '"it\'s"'), note)
    repair = search(repo)
    assert (repair.reason, repair.patch) == ("test_out_of_date", None)


def test_a_changelog_that_was_saved_as_utf_16_is_read(repo):
    changed(repo, PLAIN, INFO, {})
    (repo.path / "CHANGES.md").write_text(IS_INFO["CHANGES.md"], encoding="utf-16")
    assert search(repo).reason == "test_out_of_date"


@pytest.mark.parametrize(
    ("edit", "own", "other"),
    [
        (("30", "200"), ("200 +", "30 +"), ("> 200", "> 300")),
        ((".strip()", ""), ('{text}"', '{text}".strip()'), ("text.split", "text.strip().split")),
    ],
)
def test_a_stated_change_is_lost_only_in_its_own_function(tmp_path, edit, own, other):
    old, now = (decode_source(code.encode(), tmp_path / "desk.py") for code in (CODE, CODE.replace(*edit)))
    stated = [(swap, Claim("CHANGES.md", 1, "", "", False)) for swap in swaps_between(old, now)]
    lost, kept = (
        stated_work_lost([Change(now.path, now.data, now.text.replace(*patch).encode())], stated)
        for patch in (own, other)
    )
    assert "CHANGES.md:1 states" in lost and kept is None


def test_only_the_apply_command_writes_the_update(repo):
    changed(repo, PLAIN, INFO, IS_INFO)
    command, test = [sys.executable, "-m", "fixvote"], repo.path / "test_desk.py"
    fixing = ["fix", "--model", "none", "--apply", "--json", "--test", f"{PYTHON} -m pytest"]
    run = subprocess.run([*command, *fixing], cwd=repo.path, capture_output=True, text=True, check=False)
    assert (run.returncode, json.loads(run.stdout)["reason"]) == (1, "test_out_of_date")
    assert "test_old is out of date" in run.stderr and PLAIN in test.read_text()
    subprocess.run([*command, "apply"], cwd=repo.path, check=True)
    assert "[info] hi" in test.read_text()


@needs("node")
def test_a_test_in_another_language_is_updated(repo):
    code = "exports.notice = function (text, level = 'plain') {\n  return level + ': ' + text;\n};\n"
    test = (
        "const assert = require('assert');\nconst { notice } = require('./desk');\n"
        "require('node:test')('notice', () => {\n  assert.strictEqual(notice('hi'), 'plain: hi');\n});\n"
    )
    repo.commit("Add", {"desk.js": code, "desk.test.js": test})
    repo.write({"desk.js": code.replace("plain", "info"), **IS_INFO})
    repair = search(repo, test="node --test")
    assert repair.reason == "test_out_of_date" and "'info: hi');" in repair.patch
