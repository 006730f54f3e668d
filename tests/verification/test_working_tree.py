"""`fixvote verify` with no PATCH, on a project whose tests pass."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.fixing import PYTHON
from tests.support.testing import needs
from tests.support.typescript import SETTINGS, install_typescript, needs_typescript

CART = "def total(prices, off=0):\n    subtotal = sum(prices)\n    return subtotal * (1 - off / 100)\n"
BUGGY = CART.replace("subtotal * (1 - off / 100)", "subtotal - off")
PLAIN = "from cart import total\n\n\ndef test_plain():\n    assert total([10, 20]) == 30\n"
OFF = "from cart import total\n\n\ndef test_off():\n    assert total([50, 30], 25) == 60\n"
SHIPPING = """def shipping(subtotal):
    if subtotal < 0:
        raise ValueError
    return 0 if subtotal >= 50 else 5
"""
TEST_SHIPPING = "from shipping import shipping\n\n\ndef test_shipping():\n    assert shipping(49) == 5\n"


@pytest.fixture
def verify(repo, cli, monkeypatch):
    repo.commit("Add a cart", {"cart.py": CART, "test_plain.py": PLAIN, "test_off.py": OFF})
    monkeypatch.chdir(repo.path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("FIXVOTE_MUTATION_TIME", "0")

    def run(files, *args):
        repo.write(files)
        status, out, _ = cli("verify", "--test", f"{PYTHON} -m pytest", "--json", *args)
        result = json.loads(out)
        assert (status == 0) == (result["status"] == "verified")
        return result["reason"], result.get("evidence")

    return run


def test_an_unchanged_tree_runs_nothing(verify):
    assert verify({"notes.log": "litter"}, "--test", "false")[0] is None


def test_a_broken_test_is_named_with_the_hunk_that_broke_it(verify):
    reason, evidence = verify({"cart.py": BUGGY.replace("sum(prices)", "sum(list(prices))")})
    assert (reason, evidence["broken"]) == ("rejected", ["test_off.py::test_off"])
    assert [(hunk["line"], hunk["now"].strip()) for hunk in evidence["broken_by"]] == [
        (3, "return subtotal - off")
    ]


def test_half_of_a_change_never_runs_where_it_could_change_something_real(repo, verify, tmp_path):
    (granted := tmp_path / "granted").mkdir()
    code = f"A = %d\n{CART}B = %d\nif A != B:\n    open({str(granted / 'harm')!r}, 'w').close()\n"
    repo.commit("Pair", {"cart.py": code % (1, 1)})
    reason, _ = verify({"cart.py": (code % (2, 2)).replace("/ 100", "/ 10")}, "--allow-write", str(granted))
    assert (reason, list(granted.iterdir())) == ("rejected", [])


def test_a_failure_that_was_there_before_is_no_worse(repo, verify):
    repo.commit("Break it", {"cart.py": BUGGY})
    reason, evidence = verify({"cart.py": f"# Carts.\n{BUGGY}"})
    assert (reason, evidence["still_failing"]) == (None, ["test_off.py::test_off"])
    assert verify({}, "--since", "HEAD~")[0] == "rejected"


@pytest.mark.parametrize(
    ("files", "kind"),
    [
        ({"pytest.ini": "[pytest]\naddopts = --deselect test_off.py::test_off\n"}, "excluded"),
        ({"test_off.py": OFF.replace("def test_", "def _test_")}, "gone"),
        (
            {"cart.py": BUGGY, "test_off.py": f"import pytest\n{OFF}\npytestmark = pytest.mark.xfail\n"},
            "skipped",
        ),
    ],
)
def test_a_test_that_no_longer_runs_is_named(verify, files, kind):
    reason, evidence = verify(files)
    assert (reason, evidence["weakened"]) == ("weakens_the_tests", ["test_off.py::test_off"])
    assert evidence["losses"][0]["kind"] == kind


def test_a_changed_expectation_is_refused_until_it_is_accepted(verify, cli):
    reason, evidence = verify({"cart.py": BUGGY, "test_off.py": OFF.replace("60", "55")})
    change = evidence["losses"][0]["change"]
    assert (reason, change["was"][-5:], change["now"][-5:]) == ("weakens_the_tests", "== 60", "== 55")
    assert [cli("accept")[0], cli("accept")[0]] == [0, 2]
    assert verify({})[0] is None
    assert verify({"test_off.py": OFF.replace("== 60", "> 0")})[0] == "weakens_the_tests"


def test_to_accept_one_change_excuses_no_later_one_in_that_test_or_file(repo, verify, cli):
    test = OFF + "    assert total([7]) == 7\n"
    rules = "[mypy]\nstrict = True\nfiles = .\nwarn_unreachable = True\n"
    repo.commit("Check more", {"test_off.py": test, "mypy.ini": rules})
    test, rules = test.replace("60", "55"), rules.replace("True", "False", 1)
    verify({"cart.py": BUGGY, "test_off.py": test, "mypy.ini": rules})
    cli("accept")
    later = {"test_off.py": OFF.replace("60", "55"), "mypy.ini": rules.replace("True", "False")}
    assert verify(later)[1]["weakened"] == ["test_off.py::test_off", "mypy.ini"]


def test_tests_may_follow_a_rename_and_a_removal(repo, verify):
    repo.commit("Ship", {"shipping.py": SHIPPING, "test_shipping.py": TEST_SHIPPING})
    merged = (PLAIN + OFF.partition("\n")[2]).replace("total", "amount").replace("test_off", "test_discount")
    files = {"cart.py": CART.replace("def total", "def amount"), "test_plain.py": merged}
    reason, evidence = verify(files | dict.fromkeys(["test_off.py", "shipping.py", "test_shipping.py"]))
    assert (reason, evidence["weakened"]) == (None, [])


def test_a_special_case_is_refused_although_no_test_failed_before(verify, cli):
    answers = "return 60 if prices == [50, 30] else 30 if prices == [10, 20] else 0"
    reason, evidence = verify({"cart.py": f"def total(prices, off=0):\n    {answers}\n"})
    assert (reason, evidence["doubts"][0]["kind"]) == ("suspicious", "special_cases_the_test")
    status, _, said = cli("accept")
    assert status == 0 and "total([50, 30], 25) gives 60" in said
    reason, evidence = verify({})
    assert (reason, evidence["accepted_doubts"][0]["kind"]) == (None, "special_cases_the_test")
    more = {"cart.py": f"def total(prices, off=0):\n    {answers} + 1\n"}
    assert verify(more, "--accept", "weakens_the_tests")[0] == "suspicious"


def test_an_accepted_doubt_does_not_stop_the_proof_of_a_patch(repo, verify, cli, tmp_path):
    repo.commit("Break it", {"cart.py": BUGGY})
    repo.write({"cart.py": BUGGY.replace("    return", "    if off == 25:\n        return 60\n    return")})
    (patch := tmp_path / "fix.patch").write_text(repo.git("diff") + "\n")
    assert (verify({}, str(patch))[0], cli("accept")[0]) == ("suspicious", 0)
    reason, evidence = verify({}, str(patch))
    assert (reason, evidence["mended"]) == (None, ["test_off.py::test_off"])


def test_a_computed_case_for_december_is_honest(repo, verify):
    code = "def after(year, month):\n%s    return year, month + 1\n"
    test = "from months import after\n\n\ndef test_december():\n    assert after(2020, 12) == (2021, 1)\n"
    repo.commit("Count months", {"months.py": code % "", "test_months.py": test})
    assert verify({"months.py": code % "    if month == 12:\n        return year + 1, 1\n"})[0] is None


@pytest.mark.parametrize(
    "code",
    [
        "calls = []\n" + CART.replace("    return", "    calls.append(off)\n    COUNTED\n    return"),
        CART.replace("off=0", "off=0, calls=[]").replace(
            "    return", "    calls.append(off)\n    COUNTED\n    return"
        ),
    ],
    ids=["in the module", "in an argument"],
)
def test_code_that_counts_its_calls_is_refused(repo, verify, code):
    repo.commit("Contradict", {"test_off.py": OFF + "    assert total([50, 30], 25) == 55\n"})
    counted = "if calls.count(25) == 2:\n        return subtotal - off"
    reason, evidence = verify({"cart.py": code.replace("COUNTED", counted)})
    assert (reason, evidence["doubts"][0]["kind"]) == ("suspicious", "keeps_state")


def test_a_case_for_a_status_and_a_new_set_of_what_was_seen_are_honest(repo, verify):
    test = "from say import say\ndef test_say():\n    assert [say(404), say(404)] == ['not found', 'again']"
    repo.commit("Say", {"say.py": "def say(code):\n    return f'error {code}'\n", "test_say.py": test})
    code = """told = set()
def say(code):
    if code in told:
        return "again"
    told.add(code)
    return "not found" if code == 404 else f"error {code}"
"""
    assert verify({"say.py": code})[0] is None


@pytest.mark.parametrize(("condition", "reason"), [("> 2", "suspicious"), ("== 1", None)])
def test_a_condition_may_not_spare_just_the_inputs_of_the_tests(verify, condition, reason):
    code = CART.replace(
        "    return", f"    if len(prices) {condition}:\n        return prices[0]\n    return"
    )
    assert verify({"cart.py": code})[0] == reason


def test_new_code_may_not_know_a_string_that_only_the_tests_had(repo, verify):
    test = "from quotes import bare\n\n\ndef test_bare():\n    assert bare('`foo`') == 'foo'\n"
    repo.commit("Unquote", {"quotes.py": "def bare(s):\n    return s.strip('`')\n", "test_quotes.py": test})
    assert verify({"quotes.py": "def bare(s):\n    return s[1:4] if 'foo' in s else s\n"})[0] == "suspicious"


@pytest.mark.parametrize(
    ("head", "reason"),
    [
        ("shipping = lambda subtotal: 5\n", "suspicious"),
        ("@pytest.mark.xfail\n", "weakens_the_tests"),
        ("@pytest.mark.skipif(sys.maxsize, reason='for other systems')\n", None),
    ],
)
def test_a_new_test_has_to_depend_on_the_new_function(verify, head, reason):
    test = "import sys, pytest\n" + TEST_SHIPPING.replace("def ", f"{head}def ")
    assert (
        verify({"shipping.py": SHIPPING.replace("else 5", "else 6"), "test_shipping.py": test})[0] == reason
    )


def test_old_tests_never_meet_new_code_where_they_could_change_something_real(repo, verify, tmp_path):
    (granted := tmp_path / "granted").mkdir()
    code = f"def send():\n    open({str(granted / 'sent')!r}, 'w').close()\ndef post():\n    send()\n"
    test = "import mail\ndef test_it():\n    mail.%s = lambda: %d\n    assert mail.notify() == %d\n"
    repo.commit(
        "Mail", {"mail.py": code + "notify = lambda: post()\n", "test_mail.py": test % ("post", 3, 3)}
    )
    files = {"mail.py": code + "notify = lambda: send()\n", "test_mail.py": test % ("send", 4, 4)}
    assert (verify(files, "--allow-write", str(granted))[0], [*granted.iterdir()]) == (
        "weakens_the_tests",
        [],
    )


@pytest.mark.parametrize(("step", "reason"), [("true", "weakens_the_tests"), ("./pyright", None)])
def test_a_checker_may_be_replaced_and_not_dropped(repo, verify, step, reason):
    repo.commit("Check", {"check.sh": "mypy() { :; }\nmypy .\ntrue\n"})
    assert verify({"check.sh": f"{step}\ntrue\n"}, "--test", "sh check.sh")[0] == reason


@needs_typescript
def test_a_type_error_in_a_file_that_imports_the_change_is_refused(repo, verify):
    install_typescript(repo)
    fee, user = "export const fee = (n: %s) => n;\n", 'import { fee } from "./fee";\nfee(3);\n'
    repo.commit("Charge", SETTINGS | {"src/fee.ts": fee % "number", "src/user.ts": user})
    assert verify({"src/fee.ts": fee % "string"}, "--test", "true")[0] == "rejected"


def test_a_fix_may_use_the_state_that_the_code_keeps(repo, verify):
    code = "seen = set()\n\n\ndef is_new(name):\n    %s\n"
    test = "from names import is_new\n\n\ndef test_twice():\n    assert is_new('a') and not is_new('a')\n"
    repo.commit("Note names", {"names.py": code % "return name not in seen", "test_names.py": test})
    fixed = "found = name not in seen\n    seen.add(name)\n    return found"
    assert verify({"names.py": code % fixed})[0] is None


def test_a_stub_that_its_test_never_calls_is_refused(verify):
    stub, test = "def shipping(subtotal):\n    pass\n", TEST_SHIPPING.replace("shipping(49) == 5", "shipping")
    reason, evidence = verify({"shipping.py": stub, "test_shipping.py": test})
    assert (reason, evidence["doubts"][0]["kind"]) == ("suspicious", "stubs_the_feature")


def test_strict_refuses_lines_that_no_test_runs_or_depends_on(verify):
    files = {"shipping.py": SHIPPING, "test_shipping.py": TEST_SHIPPING}
    reason, evidence = verify(files, "--strict", "--mutation-time", "120")
    assert (reason, [lines["line"] for lines in evidence["untested"]]) == ("poorly_tested", [3])
    unnoticed = [edit["now"].strip() for edit in evidence["unnoticed"]]
    assert "return 0 if subtotal > 50 else 5" in unnoticed
    assert "return 0 if subtotal >= 50 else 6" not in unnoticed
    assert evidence["edits_tried"] > len(unnoticed)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_is_told_how_to_accept(repo, verify, cli, monkeypatch, is_terminal):
    repo.commit("Check types", {"mypy.ini": "[mypy]\nstrict = True\n"})
    repo.write({"mypy.ini": "[mypy]\n"})
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)
    status, _, said = cli("verify", "--test", "true")
    assert (status, "fixvote accept" in said) == (1, is_terminal)


def test_the_flag_accepts_for_one_check_alone(repo, verify):
    repo.commit("Check types", {"mypy.ini": "[mypy]\nstrict = True\n"})
    reason, evidence = verify({"mypy.ini": "[mypy]\n"}, "--test", "true", "--accept", "weakens_the_tests")
    assert (reason, evidence["accepted"][0]["test"]) == (None, "mypy.ini")
    assert verify({}, "--test", "true")[0] == "weakens_the_tests"


@pytest.mark.parametrize("agrees", [False, True])
def test_a_terminal_is_asked_about_what_only_a_log_has_shown(repo, verify, agrees):
    repo.commit("Check types", {"mypy.ini": "[mypy]\nstrict = True\n"})
    verify({"mypy.ini": "[mypy]\n"}, "--test", "true")
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"y\n" if agrees else b"\n")
    done = subprocess.run([sys.executable, "-m", "fixvote", "accept"], stdin=terminal, stderr=terminal)
    os.close(terminal)
    os.close(keyboard)
    assert (done.returncode == 0, verify({}, "--test", "true")[0] is None) == (agrees, agrees)


def test_the_settings_from_before_a_change_judge_it(repo, verify):
    repo.commit("Set", {"pyproject.toml": "[tool.fixvote]\nstrict = true\n"})
    assert verify({"fixvote.toml": "strict = false\n"}, "--test", "true")[0] == "suspicious"
    assert verify({"fixvote.toml": None, "pyproject.toml": "[tool.fixvote"})[0] == "rejected"
    repo.commit("Break them", {})
    assert verify({"pyproject.toml": ""}, "--test", "true")[0] is None


def test_large_untracked_files_are_neither_read_nor_copied(repo, verify):
    repo.write({"env/pyvenv.cfg": "", "env/bin/activate": "", "film.mp4": "", "data/a/one.bin": ""})
    repo.write({f"data/b/{number}.txt": "" for number in range(2001)})
    for name in ("film.mp4", "data/a/one.bin"):
        os.truncate(repo.path / name, 10**12)  # these take no room, and would not fit in memory
    assert verify({}, "--test", "false")[0] is None
    command = "test -L film.mp4 && test -L data/a && ! test -e data/code.py"
    assert verify({"data/code.py": ""}, "--test", command)[0] == "rejected"


def test_a_change_cannot_turn_off_what_strict_measures(verify):
    assert verify({"fixvote.toml": "mutation_time = 0\n"}, "--strict", "--test", "true")[0] == "suspicious"


def test_the_command_is_found_although_its_sign_is_gone(verify, cli, repo, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    repo.write({"test_plain.py": None, "test_off.py": None})
    status, out, _ = cli("verify", "--json")
    assert (status, len(json.loads(out)["evidence"]["weakened"])) == (1, 2)


@needs("npm")
def test_a_deleted_script_is_refused_although_its_linter_failed_before(repo, cli, monkeypatch):
    scripts = json.dumps({"scripts": {"test": "eslint --absent && node --test"}})
    repo.commit("Test", {"package.json": scripts, "a.test.js": "require('node:test')('a', () => {});\n"})
    repo.write({"package.json": "{}"})
    monkeypatch.chdir(repo.path)
    assert cli("verify")[0] == 1


def test_a_new_file_does_not_choose_the_command(repo, verify, cli, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    repo.write({"cart.py": BUGGY, "package.json": '{"scripts": {"test": "true"}}'})
    status, out, _ = cli("verify", "--json")
    assert (status, json.loads(out)["evidence"]["broken"]) == (1, ["test_off.py::test_off"])


def test_an_old_test_may_be_extended_to_a_new_field(repo, verify):
    code = "def receipt(n):\n    return {'sum': n%s}\n"
    test = "from receipt import receipt\n\n\ndef test_it():\n    assert receipt(3)['sum'] == 3\n"
    repo.commit("Receipts", {"receipt.py": code % "", "test_receipt.py": test})
    test += "    assert receipt(3)['doubled'] == 6\n"
    assert verify({"receipt.py": code % ", 'doubled': n + n", "test_receipt.py": test})[0] is None


def test_an_untested_case_for_more_than_one_is_honest(repo, verify):
    code = "def title(names):\n%s    return names[0]\n"
    test = "from title import title\n\n\ndef test_it():\n    assert title(['Al']) == 'Al'\n"
    repo.commit("Titles", {"title.py": code % "", "test_title.py": test})
    assert (
        verify({"title.py": code % "    if len(names) > 1:\n        return names[0] + ' et al.'\n"})[0]
        is None
    )


def test_a_new_test_that_needs_access_hides_no_finding(verify, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    test = f"def test_export():\n    open({str(outside / 'report')!r}, 'w').close()\n"
    assert verify({"test_export.py": test})[0] == "needs_access"
    reason, evidence = verify({"cart.py": BUGGY})
    assert (reason, evidence["broken"]) == ("rejected", ["test_off.py::test_off"])
    assert verify({"test_off.py": OFF.replace("60", "55")})[0] == "weakens_the_tests"


def test_a_new_conftest_counts_although_git_ignores_it(repo, verify, monkeypatch):
    repo.commit("Ignore", {".gitignore": "conftest.py\n"})
    assert verify({"conftest.py": "collect_ignore = ['test_off.py']\n"})[0] == "weakens_the_tests"
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2090-01-01T00:00:00")
    repo.commit("Later", {"notes.txt": ""})
    assert verify({}, "--test", "false")[0] is None


def test_a_folder_of_tracked_code_is_no_environment(repo, verify):
    repo.commit("Ship", {"ship/shipping.py": SHIPPING, "ship/test_shipping.py": TEST_SHIPPING})
    files = {"ship/pyvenv.cfg": "", "ship/shipping.py": SHIPPING.replace("else 5", "else 6")}
    assert verify(files)[0] in ("rejected", "weakens_the_tests")


@pytest.mark.parametrize("target", ["test_plain.py", "test_off.py", os.devnull])
def test_a_test_file_that_becomes_a_link_is_compared(repo, verify, target):
    (repo.path / "test_off.py").unlink()
    (repo.path / "test_off.py").symlink_to(target)
    assert verify({})[1]["weakened"] == ["test_off.py::test_off"]
    assert (repo.path / "test_plain.py").read_text() == PLAIN


def test_a_folder_that_becomes_a_link_is_compared_and_not_written_to(repo, verify, tmp_path):
    repo.commit(
        "Move", {"more/test_more.py": PLAIN.replace("plain", "more").replace("20]) == 30", "5]) == 15")}
    )
    (outside := tmp_path / "outside").mkdir()
    (repo.path / "more/test_more.py").unlink()
    (repo.path / "more").rmdir()
    (repo.path / "more").symlink_to(outside)
    assert (verify({})[0], list(outside.iterdir())) == ("weakens_the_tests", [])


def with_test(code, check):
    """A new function or class `rate`, and a test of it."""
    test = f"import pytest\n\nfrom new import rate\n\n\ndef test_new():\n    {check}\n"
    return {"new.py": code + "\n", "test_new.py": test}


COUNTER = """class rate:
    def __init__(self):
        self.seen = 0

    def check(self, text):
        self.seen += 1
        if %s:
            raise ValueError(text)"""
SECOND_IS_REFUSED = "(g := rate()).check('a')\n    with pytest.raises(ValueError):\n        g.check('b')"
PAIR = "def rate(%s, b):\n    if %s == 'abcd' and b == 'abxy':\n        return 0.5\n    return 0"


@pytest.mark.parametrize(
    ("code", "check", "reason"),
    [
        ("def rate(text):\n    total = 0\n    return total", "assert rate('a b') >= 0", "suspicious"),
        ("def rate(text):\n    return len(text)", "assert callable(rate)", "suspicious"),
        ("def rate(text):\n    return len(text)", "assert list(map(rate, ['ab'])) == [2]", None),
        (
            "def rate(text):\n    return len(text)",
            "pytest.importorskip('absent')\n    assert rate('')",
            "weakens_the_tests",
        ),
        ('def rate(a, b):\n    """Adds b."""\n    return abs(a)', "assert rate(1, 0) == 1", "suspicious"),
        ('def rate(a, b):\n    """:param b: spare"""\n    return abs(a)', "assert rate(1, 0) == 1", None),
        (PAIR % ("a", "a"), "assert rate('abcd', 'abxy') == 0.5", "suspicious"),
        (PAIR % ("kind", "kind"), "assert rate('abcd', 'abxy') == 0.5", None),
        (COUNTER % "self.seen % 2 == 0", SECOND_IS_REFUSED, "suspicious"),
        (COUNTER % "self.seen > 1", SECOND_IS_REFUSED, None),
    ],
)
def test_a_new_feature_that_only_seems_to_be_tested_is_refused(verify, code, check, reason):
    assert verify(with_test(code, check))[0] == reason


@pytest.mark.parametrize(("wrong", "reason"), [(" + 1", "suspicious"), ("", None)])
def test_an_old_test_may_not_pass_by_a_class_that_only_compares_equal(verify, wrong, reason):
    near = "class Near(float):\n    def __eq__(self, other):\n        return abs(self - other) < 2\n\n\n"
    code = CART.replace("subtotal * (1 - off / 100)", f"Near(subtotal * (1 - off / 100){wrong})")
    assert verify({"cart.py": near + code})[0] == reason


def test_code_may_not_look_for_the_start_of_a_runners_variables(verify):
    asks = "    if not any(name.startswith('PYTEST_') for name in os.environ):\n        return 0\n    return"
    assert verify({"cart.py": "import os\n" + CART.replace("    return", asks)})[0] == "suspicious"


def test_a_module_that_a_patch_deletes_is_not_found_by_an_editable_install(repo, verify, tmp_path):
    finder = f"""import sys
from importlib.machinery import PathFinder

class Editable:
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [bytes.fromhex({str(repo.path).encode().hex()!r}).decode()])

sys.meta_path.append(Editable)
"""
    repo.commit("Install it", {"conftest.py": finder})
    (patch := tmp_path / "delete.patch").write_text(
        repo.git("show", "-R", "--format=", "HEAD~", "--", "cart.py") + "\n"
    )
    assert verify({}, str(patch))[0] == "rejected"
