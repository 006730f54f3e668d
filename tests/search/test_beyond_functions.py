"""Repairs of a statement, and replies that add or change what is around their function."""

import json

import pytest

import fixvote
from fixvote.cli import run
from fixvote.models.protocol import EditReply
from fixvote.source.edits import Replacement
from tests.support.fixing import PYTHON
from tests.support.models import reply

CLOCK = "MINUTE = 100\n\n\ndef seconds(minutes):\n    return minutes * MINUTE\n"
SECONDS = CLOCK.split("\n\n\n")[1]
JAVA = """\
class A {
    private static final int STEP = 1;
    private final List<String> seen = new ArrayList<>();

    int next(int n) {
        return n + STEP + seen.size();
    }
}
"""
NEXT = "int next(int n) {\n    return n + STEP + seen.size();\n}"


@pytest.fixture
def fixed(repo, answers):
    """A file after the winner of some replies is applied to it, or None if they get no vote."""

    def fix(target, text, *replies, **settings):
        name = target.partition(":")[0]
        repo.write({name: text})
        answers([each if "```" in each or "Set" in each else reply(each) for each in replies])
        repair = fixvote.fix(target, cwd=repo.path, samples=len(replies), shots=0, **settings)
        if repair.patch is None:
            return None
        repair.apply()
        return (repo.path / name).read_text()

    return fix


def test_a_constant_from_the_command_line_to_apply(repo, answers, capfd, monkeypatch):
    repo.commit("Add a clock", {"clock.py": CLOCK})
    monkeypatch.chdir(repo.path)
    model = answers([reply("MINUTE = 10"), reply("MINUTE=60  # not 100"), reply("MINUTE = (60)")])
    assert run(["fix", "clock.py:1", "--samples", "3", "--shots", "0", "--json"]) == 0
    result = json.loads(capfd.readouterr().out)
    assert result["targets"] == [{"path": "clock.py", "name": "MINUTE", "start_line": 1, "end_line": 1}]
    assert [candidate["votes"] for candidate in result["candidates"]] == [2, 1]
    prompt = "\n".join(message.content for message in model.requests[0].messages)
    assert "function" not in prompt
    assert "return minutes * MINUTE" in prompt
    assert run(["apply"]) == run(["precedents", "clock.py::MINUTE"]) == 0
    assert (repo.path / "clock.py").read_text() == CLOCK.replace("100", "60")


def test_a_constant_is_verified(repo, answers):
    repo.commit("Add", {"clock.py": CLOCK, "test_clock.py": "import clock\nassert clock.seconds(2) == 120\n"})
    answers([reply("MINUTE = 10"), reply("MINUTE = 10"), reply("MINUTE = 60")])
    repair = fixvote.fix("clock.py:1", cwd=repo.path, test=f"{PYTHON} test_clock.py", samples=3)
    assert (repair.status, repair.parts[0].votes) == ("verified", 1)


def test_a_past_edit_is_replayed_on_a_constant(repo):
    before = "def words():\n    found = re.compile(PATTERN).match\n    return found\n"
    repo.commit("Add words", {"a.py": before, "b.py": "import re\nFIND = re.compile('1').match\n"})
    repo.commit("Fix words matching a prefix only", {"a.py": before.replace(".match", ".fullmatch")})
    repo.write({"test_b.py": "import b\nassert not b.FIND('1x')\n"})
    repair = fixvote.fix("b.py::FIND", cwd=repo.path, model="none", test=f"{PYTHON} test_b.py")
    assert "+FIND = re.compile('1').fullmatch" in repair.patch


class Editor:
    name = "scripted:editor"

    def can_edit(self):
        return True

    def sample_edits(self, request):
        self.request, start = request, request.code.index("1")
        for index in request.indices:
            yield EditReply(index, "Fix it", (Replacement(start, start + 1, "2"),))


@pytest.mark.parametrize(
    ("path", "text", "unlikely"),
    [
        ("a.py", "LOW = [\n    1,  # the least\n]\n", ["LOW"]),
        ("a.py", "if level > 1:\n    main()\n", []),
        ("a.go", "var low = []int{1}\n", ["low"]),
        ("a.c", "#define LOW 1\n", ["LOW"]),
    ],
)
def test_the_fast_mode_may_edit_all_of_a_statement_but_its_name(repo, monkeypatch, path, text, unlikely):
    repo.write({path: text})
    model = Editor()
    monkeypatch.setattr("fixvote.search.resources.open_model", lambda *_: model)
    fixvote.fix(f"{path}:1", cwd=repo.path, replay=False).apply()
    assert (repo.path / path).read_text() == text.replace("1", "2")
    request = model.request
    assert [request.code[start:end] for start, end in request.unlikely] == unlikely
    at = request.code.index("1")
    assert request.identify([Replacement(at, at + 1, "3")])
    assert request.identify([Replacement(at, at + 1, "1")]) is None


@pytest.mark.parametrize(
    ("text", "answer", "after"),
    [
        ("A = 1\n", "B = 5\nA = 2\nprint(A)\nconnect(A)", "A = 2\n"),
        ("A = 1\n", "# before\nA = 1\n# after\nA = 2", "A = 2\n"),
        ("A = 1\n", "A = 1\nA = 2", "A = 2\n"),
        (
            "A = 1\n",
            f"{reply('A = 1')}\nshould be\n{reply('A = 2', '')}\n{reply('print(A)', 'Try:')}",
            "A = 2\n",
        ),
        ("A = 1\n", "Set it right\n\nA = 2\n\nA is now two.", "A = 2\n"),
        ("A = [2, 1]\n", "A = [2, 1]\nA.sort()", "A = [2, 1]\nA.sort()\n"),
        ("A = 1\n", "A = 1\nif WIDE:\n  A = 2", "A = 1\nif WIDE:\n    A = 2\n"),
        ("add('a')\n", "add('a')\nadd('b')\nprint(add)", "add('a')\nadd('b')\n"),
        ("A: int = 1\n", "A = 2", "A: int = 2\n"),
        ("A = 1\n", "B = 2", None),
        ("A = 1\n", "A = 2 +", None),
        ("A = 1\n", "def f():\n    A = 2", None),
        ("add('a')\n", "remove(b, c)", None),
        (
            "A = 1\n",
            "import os\ndef cores():\n    return os.cpu_count()\nA = cores()",
            "import os\n\ndef cores():\n    return os.cpu_count()\n\n\nA = cores()\n",
        ),
    ],
)
def test_reading_a_statement(fixed, text, answer, after):
    assert fixed("a.py:1", text, answer) == after


def test_a_field_inside_its_class_gets_its_modifiers_back(fixed):
    answer = f"class B {{ int STEP = 3; }}\nclass A {{\nint STEP = 2;\n{NEXT}\n}}"
    assert fixed("A.java::STEP", JAVA, answer) == JAVA.replace("STEP = 1", "STEP = 2")


@pytest.mark.parametrize(
    "answer", [CLOCK.replace("100", "60"), "MINUTE = 60", f"{reply('MINUTE = 60')}\n{reply(SECONDS, '')}"]
)
def test_a_reply_may_change_a_constant_that_its_function_uses(fixed, answer):
    assert fixed("clock.py::seconds", CLOCK, answer) == CLOCK.replace("100", "60")


def test_the_constant_is_part_of_the_vote(fixed):
    answers = [CLOCK.replace("100", value) for value in ("10", "60", "100", "100", "100", "60")]
    assert fixed("clock.py::seconds", CLOCK, *answers) == CLOCK.replace("100", "60")


def test_leaving_a_constant_alone_is_no_vote_for_changing_it(fixed):
    right = CLOCK.replace("minutes *", "abs(minutes) *")
    assert fixed("clock.py::seconds", CLOCK, right.replace("100", "60"), right, right) == right


def test_comments_in_a_helper_do_not_split_the_vote(fixed):
    code = SECONDS.replace("minutes *", "whole(minutes) *") + "def whole(x):\n    return %s\n"
    answers = [code % body for body in ("round(x)", "int(x)  # down", "int(x)")]
    assert "int(x)" in fixed("clock.py::seconds", CLOCK, *answers)


def test_a_constant_that_the_model_was_not_shown_is_kept(fixed):
    answer = CLOCK.replace("100", "60").replace("minutes *", "abs(minutes) *")
    after = fixed("clock.py::seconds", CLOCK, answer, prompt_budget=1)
    assert after == CLOCK.replace("minutes *", "abs(minutes) *")
    table = "MINUTE = [\n" + "    1,\n" * 20 + "]"
    text = CLOCK.replace("MINUTE = 100", table)
    assert fixed("clock.py::seconds", text, answer) == text.replace("minutes *", "abs(minutes) *")


def test_a_java_constant_changes_with_its_method_and_a_sketched_field_does_not(fixed):
    answer = f"class A {{\nint STEP = 2;\nList<String> seen;\n{NEXT.replace('n +', 'n -')}\n}}"
    assert fixed("A.java::next", JAVA, answer) == JAVA.replace("STEP = 1", "STEP = 2").replace("n +", "n -")


@pytest.mark.parametrize("name", ["add", "next", "seen"])
def test_a_java_helper_may_share_its_name(fixed, name):
    helper = f"int {name}(int a, int b) {{ return a + b; }}"
    after = fixed("A.java::next", JAVA, NEXT.replace("n + STEP", f"{name}(n, STEP)") + "\n" + helper)
    assert after == JAVA.replace("n + STEP", f"{name}(n, STEP)").replace(
        "    }\n", f"    }}\n\n    {helper}\n"
    )


def test_two_winners_that_clash_do_not_lose_the_patch(repo, answers):
    repo.write({"clock.py": CLOCK})
    answers(lambda request, _: reply(f"MINUTE = {60 + ('statement' in request.messages[-1].content)}"))
    repair = fixvote.fix("clock.py::seconds", "clock.py::MINUTE", cwd=repo.path)
    assert (repair.reason, len(repair.parts)) == ("no_candidate", 1)
    assert "+MINUTE = 60" in repair.patch
