from dataclasses import replace

import pytest

import fixvote
from fixvote.models.protocol import Reply
from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Pool
from fixvote.proposals.prompt.messages import is_uninformative, with_better_message
from fixvote.repair import Job
from fixvote.settings import Settings
from fixvote.support.progress import SILENT, NoteKeeper
from tests.study.helpers import BUGS, POOL, answering, study, text_of
from tests.support.models import ScriptedModel
from tests.support.services import FakeService

VAGUE = replace(POOL[0], message="fix bug")
BETTER = "Multiply b where a was multiplied"


def is_rewrite(request):
    return "```diff" in request.messages[-1].content


def script(request, index):
    return f"{BETTER}\n\nMore words." if is_rewrite(request) else answering(["a + b"])(request, index)


def test_which_messages_say_nothing():
    empty = ("", "fix bug", "Bugfix #12", "fixed all the bugs", "Minor fixes.", "Bug menu fix", "修复")
    telling = ("Fix off-by-one in mean", "fixed infinite loop error", "Handle None", "修复空列表的崩溃")
    assert all(map(is_uninformative, empty)) and not any(map(is_uninformative, telling))


def test_only_empty_messages_are_rewritten_once_and_marked(tmp_path):
    model = ScriptedModel(script)
    results = study(tmp_path, model, "sc-bm25", "sc-bm25-rewritten", pool=[VAGUE, *POOL[1:3]])
    (rewrite,) = filter(is_rewrite, model.requests)
    assert "-    return a * 0\n+    return b * 0" in text_of(rewrite) and rewrite.temperature == 0
    plain, rewritten = map(text_of, model.requests[-2:])
    assert "fix bug\n" in plain and rewritten == plain.replace("fix bug\n", f"{BETTER}\n")
    assert (tmp_path / "run/report.html").read_text(encoding="utf-8").count("model-written, by scripted") == 4
    assert [score.usage.completion_tokens for score in results.methods] == [200, 210]


def test_each_model_has_its_own_cache():
    first, second = ScriptedModel([BETTER]), ScriptedModel(["Use the second operand"])
    second.name = "scripted:other"
    written = [with_better_message(VAGUE, model)[0] for model in (first, second, first)]
    assert [past.message_by for past in written] == [first.name, second.name, first.name]
    assert len(first.requests) == 1 and written[1].message == "Use the second operand"


@pytest.fixture
def vague_history(project, monkeypatch):
    project.write({"calc.py": BUGS[0].buggy + "\n"})
    monkeypatch.setattr("fixvote.search.resources.open_pool", lambda *_: Pool([VAGUE]))
    return project


def test_servers_that_give_their_models_one_name_do_not_share_messages(vague_history):
    with FakeService([BETTER]) as first, FakeService(["Use the second operand"]) as second:

        def shown(service, **options):
            options |= {"model": "openai:m", "base_url": service.url("openai"), "replay": False}
            repair = fixvote.fix("calc.py:1", rewrite_messages=True, shots=1, samples=1, **options)
            return [past.message for past in repair.precedents if past.id == VAGUE.id]

        assert [shown(first), shown(second)] == [[BETTER], ["Use the second operand"]]
        # One call rewrites the message, and one draws the sample.
        assert shown(first) == [BETTER] and len(first.calls) == 2
        assert shown(first, fresh=True) == [BETTER] and len(first.calls) == 4


@pytest.mark.parametrize(
    "answer", ["", "Fixed a bug", "```python\nreturn b\n```", Reply(0, "Multiply the second", "length")]
)
def test_a_useless_rewrite_leaves_the_message(answer):
    assert with_better_message(VAGUE, ScriptedModel([answer]))[0] == VAGUE


def test_a_one_line_function_is_shown_by_statements():
    model = ScriptedModel([BETTER])
    with_better_message(
        Precedent("x", "java", "void f ( ) { a ( ) ; b ( ) ; }", "void f ( ) { b ( ) ; }"), model
    )
    assert " void f ( ) {\n-a ( ) ;\n b ( ) ;" in model.requests[0].messages[-1].content


@pytest.mark.parametrize("wanted", [False, True])
def test_fix_rewrites_when_asked_but_never_in_a_dry_run(vague_history, answers, wanted):
    model, settings = answers(script), Settings(rewrite_messages=wanted, shots=1, replay=False)

    def cited(**options):
        run = Job(settings, vague_history.path, ["calc.py:1"], "", NoteKeeper(SILENT))
        return run.repair(**options).precedents[0]

    assert cited(dry_run=True).message == VAGUE.message and not model.requests
    assert cited().message_by == (model.name if wanted else None)
    assert (BETTER in text_of(model.requests[-1])) == wanted
