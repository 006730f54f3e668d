"""What every adapter must do, against its real tool and inside the sandbox."""

import json

import pytest

from fixvote.proof.guard.suites import Suites
from fixvote.proof.repeats import Repeater
from fixvote.runners.adapters.registry import RUNNERS
from fixvote.runners.commands.rewriting import widening
from fixvote.runners.request import AS_GIVEN, Selection
from fixvote.sandbox.policy import NeedsAccess
from fixvote.support.progress import SILENT
from tests.runners.projects import GO, MAVEN, MOCHA, NEEDS_MAVEN, NODE, PROJECTS, VITEST
from tests.support.testing import edit, needs


def runs_of(harness):
    def run(command, changes=(), tests=AS_GIVEN):
        return harness.bench.run(command, changes, harness.pacing.unlimited(), tests)

    return run


def test_every_adapter_has_a_project():
    assert {type(runner).__name__.lower() for runner in RUNNERS} - {"shell"} == {case.id for case in PROJECTS}


@pytest.mark.parametrize("case", PROJECTS)
def test_the_contract(repo, start, case):
    harness = start(case.narrow, case.files, seconds=900)
    run = runs_of(harness)

    narrow = run(case.narrow)
    harness.bench.scratch.keep_builds()
    assert narrow.failing == (case.failing,) and narrow.exit.status, narrow.exit.output
    assert case.failing in narrow.report.outcomes and case.elsewhere not in narrow.outcomes
    failure = harness.describer.failure(narrow)
    assert "42" in failure.output and "(20, 21)" in failure.test_source

    # Widening goes on past the failure, into other files, packages and the modules that depend on this one.
    wider = widening(case.narrow, repo.path, [repo.path / case.source], narrow.report.narrowed)
    whole = run(wider.command, (), Selection(to_the_end=True, wider=True))
    assert wider.is_wider and not whole.passed and whole.failing == (case.failing,), whole.exit.output
    assert whole.passed_tests == {case.beside, case.elsewhere} and whole.skipped == (case.skipped,)

    assert harness.bench.can_select(case.whole, whole)
    selected = run(case.whole, (), Selection(whole.failing))
    assert selected.failing == (case.failing,) and case.beside not in selected.outcomes, selected.exit.output

    # The second run has nothing to build, and must still run the test.
    for _ in range(2):
        mended = run(case.whole, edit(repo, "+ 1", "+ 0", case.source), Selection(whole.failing))
        assert mended.passed and case.failing in mended.passed_tests, mended.exit.output

    unloaded = run(case.narrow, edit(repo, "+ 1", "+ )", case.source))
    assert not unloaded.passed and unloaded.fails_outside_tests and not unloaded.passed_tests
    assert case.source in unloaded.exit.output
    assert all(test in unloaded.report.modules for test in unloaded.report.named("failed"))


@pytest.mark.parametrize(
    ("case", "old", "new"),
    [
        pytest.param(GO, "0\n\t}\n\treturn a + b + 1", "1\n\t}\n\treturn a + b", marks=needs("go"), id="go"),
        pytest.param(MAVEN, "0 : a + b + 1", "1 : a + b", marks=NEEDS_MAVEN, id="maven"),
    ],
)
def test_a_patch_cannot_break_a_test_of_the_same_name_in_another_module(repo, start, case, old, new):
    harness = start(case.narrow, case.files, seconds=900)
    wrong = edit(repo, old, new, case.source)
    assert (run := harness.run_to_end(wrong)).passed
    assert Suites(harness, SILENT, guard=True).test(wrong, run).broken == (case.elsewhere,)


@needs("go")
def test_a_go_test_that_ends_its_process_has_failed(repo, start):
    harness = start("go test -vet off ./a", GO.files)
    run = runs_of(harness)(harness.command, edit(repo, "a + b + 1", "a / (b - 21)", GO.source))
    assert run.failing == (GO.failing,) and harness.describer.failure(run).traces[0][0].path == GO.source


@needs("npm", "vitest")
def test_vitests_projects_are_named_and_selected(repo, start):
    projects = [{"test": {"name": name}} for name in ("one", "two")]
    config = f"export default {json.dumps({'test': {'projects': projects}})};\n"
    run = runs_of(start("vitest run", VITEST.files | {"vitest.config.mjs": config}))
    whole = run("vitest run test/a")
    assert whole.failing == (f"|one| {VITEST.failing}", f"|two| {VITEST.failing}")
    selected = run("vitest run", (), Selection(whole.failing))
    assert selected.failing == whole.failing and not selected.passed_tests


@pytest.mark.parametrize(
    ("command", "hook"),
    [
        pytest.param("mocha", "before", marks=needs("mocha")),
        pytest.param("bun test", "beforeAll", marks=needs("bun")),
    ],
)
def test_a_failed_hook_need_not_be_seen_to_pass(repo, start, command, hook):
    test = hook + "(() => require('assert').equal(require('../calc').add(1, 2), 3));\nit('runs', () => {});\n"
    harness = start(command, {"calc.js": MOCHA.files["calc.js"], "test/a.test.js": test})
    assert harness.run(edit(repo, "+ 1", "+ process.exit()", "calc.js")).outcome == "failed"
    assert harness.run(edit(repo, "+ 1", "+ 0", "calc.js")).outcome == "passed"


@needs("mocha")
def test_a_selection_that_runs_no_test_proves_nothing(repo, start):
    test = (
        "const sum = require('../calc').add(1, 2);\nit('waits', (done) => setTimeout(done, 1100));\n"
        "it(`gives ${sum}`, () => require('assert').equal(sum, 3));\n"
    )
    harness = start("mocha", {"calc.js": MOCHA.files["calc.js"], "test/a.js": test})
    harness.reproduce()
    assert Repeater(harness).run_failing(edit(repo, "+ 1", "+ 2", "calc.js")).failing == (
        "test/a.js > gives 5",
    )


@needs("node")
def test_a_file_cannot_pass_by_ending_its_process(repo, start):
    test = "require('assert').equal(require('./calc').add(1, 2), 3);\n"
    harness = start("node --test", {"calc.js": NODE.files["calc.js"], "a.test.js": test})
    assert "ends the process" in harness.run(edit(repo, "+ 1", "+ process.exit()", "calc.js")).output
    assert harness.run(edit(repo, "+ 1", "+ 0", "calc.js")).outcome == "passed"


@needs("mocha")
def test_a_failure_that_the_sandbox_caused_is_no_bug(start, tmp_path):
    test = f"it('writes', () => require('fs').writeFileSync({json.dumps(str(tmp_path / 'outside'))}, ''));\n"
    with pytest.raises(NeedsAccess):
        start("mocha", {"test/a.js": test}).reproduce()
