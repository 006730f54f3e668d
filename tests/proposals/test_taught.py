"""A taught model's prompt and edits, in `fix` and in a study."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixvote import fix
from fixvote.errors import BadInput
from fixvote.precedents.precedent import Precedent
from fixvote.proposals.prompt.edits import edit_between, with_edit
from fixvote.proposals.prompt.taught import answer, read_edit, taught_prompt
from fixvote.source.bug import Bug
from tests.proposals.test_line_proposer import CODE, Filler, proposals
from tests.study.helpers import BUGS, answering, lines, study
from tests.support.models import ScriptedModel

SUBTRACTS = "def add(a, b):\n    return a - b"
MENDED = " Add, do not subtract\n```diff\n-    return a - b\n+    return a + b\n```\n\n"
few_lines = st.lists(st.sampled_from(["a", "  a", "b", "}", "", "- c", "```"]), min_size=1, max_size=8)


class TaughtModel(ScriptedModel):
    is_taught = True


@given(few_lines, few_lines)
def test_an_edit_gives_the_fixed_code_however_lines_repeat(old, new):
    buggy, fixed = "\n".join(old), "\n".join(new)
    assert read_edit(answer(Precedent("", "python", buggy, fixed)), Bug("python", buggy))[1] == fixed


def test_an_edit_quotes_an_unchanged_line_only_to_tell_its_place():
    code = "if a:\n    stop()\nif b:\n    stop()"
    assert edit_between(code, code.replace("if b", "if c")) == ["-if b:", "+if c:"]
    assert edit_between(code, code.removesuffix("stop()") + "go()") == [" if b:", "-    stop()", "+    go()"]
    assert edit_between(code, code.replace("if b", "wait()\nif b")) == ["     stop()", "+wait()"]


@pytest.mark.parametrize("edit", [["-missing"], ["-b", "-a"], ["a"], [""]])
def test_an_edit_that_does_not_fit_gives_no_code(edit):
    assert with_edit("a\nb", edit) is None


def test_a_function_on_one_line_is_edited_a_statement_at_a_time():
    buggy = 'void f() { for (int i = 0; i < n; i++) { g("a; b"); } h(); }'
    past = Precedent("", "java", buggy, buggy.replace("h()", "k()"))
    assert answer(past) == "```diff\n- h();\n+ k();\n```"
    assert read_edit(f" Call k\n{answer(past)}", Bug("java", buggy)) == ("Call k", past.fixed)


def test_the_prompt_has_the_nearest_example_last_and_a_hint_as_its_message():
    near, far = (Precedent("", "python", f"x = {n}", "x = 0", f"Zero the {n}") for n in (1, 2))
    bug = Bug("python", SUBTRACTS, hint="it should\nadd", test="assert add(1, 1) == 2", failure="0 != 2")
    assert taught_prompt(bug, [near, far], with_messages=True).text == (
        "```python\nx = 2\n```\nMessage: Zero the 2\n```diff\n-x = 2\n+x = 0\n```\n\n"
        "```python\nx = 1\n```\nMessage: Zero the 1\n```diff\n-x = 1\n+x = 0\n```\n\n"
        f"Test:\nassert add(1, 1) == 2\nFailure:\n0 != 2\n```python\n{SUBTRACTS}\n```\n"
        "Message: it should add\n"
    )


def test_a_taught_model_is_asked_for_a_line_within_an_edit():
    model = Filler({"result = 0": [(1, "    result = 1")]})
    model.is_taught = True
    assert proposals(model, [3]) == [CODE.replace("result = 0", "result = 1")]
    replacing, before, after = (gap.before.partition("```diff\n") for gap in model.gaps)
    assert replacing[0] == before[0] == after[0] and CODE in after[0]
    assert (replacing[2], before[2]) == ("-    result = 0  # so far\n", '     """The sum."""\n')
    assert after[2] == "     result = 0  # so far\n"


def test_its_votes_mend_a_failing_test_and_give_the_message(repo, monkeypatch):
    check = "from shop import add\nassert add(2, 3) == 5\nassert add(1, 1) == 2\n"
    repo.commit("Add the shop", {"shop.py": SUBTRACTS + "\n", "check.py": check})
    model = TaughtModel([MENDED, MENDED, " Lost\n```diff\n-no such line\n```"])
    monkeypatch.setattr("fixvote.search.resources.open_model", lambda *_: model)
    monkeypatch.chdir(repo.path)
    repair = fix("shop.py::add", test=f"{sys.executable} check.py", replay=False, templates=False)
    assert "+    return a + b" in repair.patch and repair.message.startswith("Add, do not subtract")
    assert model.requests[0].rough and "AssertionError" in model.requests[0].completion.text


def test_a_study_asks_it_for_edits_unless_the_published_form_is_wanted(tmp_path):
    model = TaughtModel(lambda request, _: MENDED if "Message:" in request.completion.text else MENDED[22:])
    study(tmp_path, model, "sc-bm25", "greedy")
    assert [row["right"] for row in lines(tmp_path / "run/predictions.jsonl")] == [True] * 2 * len(BUGS)
    assert json.loads((tmp_path / "run/run.json").read_text())["prompt"] == 3
    assert not any(request.rough for request in model.requests)

    whole = TaughtModel(answering(["a + b"]))
    with pytest.raises(BadInput, match="holds another run"):
        study(tmp_path, whole, "sc-bm25", sampler="exact")
    study(tmp_path, whole, "sc-bm25", sampler="exact", out="whole")
    assert all(row["right"] for row in lines(tmp_path / "whole/predictions.jsonl"))
    assert whole.requests[0].completion.text.endswith("Commit message:")
