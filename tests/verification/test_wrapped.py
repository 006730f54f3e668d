"""`fixvote verify` where another program starts the test tool, and names no test that passes."""

import json
import shutil

import pytest

from fixvote.runners.commands.checkers import steps_that_test
from tests.support.node import CALC, install, package
from tests.support.testing import needs

TEST = "it('adds', () => {\n  require('assert').equal(require('../calc').add(1, 2), 3);\n});\n"
HIDDEN = {"calc.js": CALC, ".mocharc.json": '{"grep": "adds", "invert": true}'}


@needs("npm")
@needs("mocha")
@pytest.mark.parametrize(("needs_kit", "kinds"), [(False, ["excluded"]), (True, ["loosened_rule"])])
def test_a_regression_that_settings_hide_is_refused(repo, cli, monkeypatch, needs_kit, kinds):
    install(repo, "mocha", f'exec {shutil.which("mocha")} "$@"')
    install(repo, "kit", "KIT=1 mocha --reporter dot")
    other = f"it('starts', () => require('assert').ok({'process.env.KIT' if needs_kit else 1}));\n"
    files = {
        "package.json": package("kit"),
        "calc.js": CALC.replace(" + 1", ""),
        "test/calc.js": TEST + other,
    }
    repo.commit("Add calc", files)
    monkeypatch.chdir(repo.path)
    repo.write(HIDDEN)
    result = json.loads(cli("verify", "--json")[1])
    evidence = result["evidence"]
    assert result["reason"] == "weakens_the_tests"
    assert [loss["kind"] for loss in evidence["losses"] if loss["kind"] in kinds] == kinds
    assert any("one by one" in sentence for sentence in evidence["not_shown"]) == needs_kit


@pytest.mark.parametrize(
    ("script", "decides"),
    [
        ("kit && size", True),
        ("kit || exit 1; size", True),
        ("kit; status=$?; size; exit $status", True),
        ("set -e; kit; size", True),
        ("kit && (size || true)", True),
        ("kit; size", False),
        ("kit && size || true", False),
        ("(kit && size) || exit 0", False),
        ("kit | tee log", False),
    ],
)
def test_a_script_may_swallow_a_failure(tmp_path, script, decides):
    (tmp_path / "package.json").write_text(package("npm run inner", {"inner": script}))
    assert steps_that_test("npm test", tmp_path)["kit"] == decides
