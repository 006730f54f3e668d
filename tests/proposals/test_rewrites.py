"""A service's reply to a briefing, from its text to the changed files."""

import pytest

from fixvote.models.protocol import Reply
from fixvote.proposals.prompt import build_prompt, prompt_tokens
from fixvote.proposals.replies import read_reply
from fixvote.search.candidate import Candidate
from fixvote.search.suspect import Suspect
from fixvote.source.briefing import Briefing
from fixvote.source.bug import Attempt, Bug
from fixvote.source.definitions import Definitions
from fixvote.source.targets import resolve_target
from fixvote.voting.method import FIXVOTE

SHOP = """import os

from rates import rate


class Box:
    unit = "cm"

    def __init__(self, size):
        self.size = size


class Cart:
    def __init__(self, items):
        self.items = items

    def total(self):
        return sum(self.items) * rate(Box(1))
"""
RATES = "LIMIT = 5\n\n\ndef rate(box):\n    return min(box.size, LIMIT)\n\n\ndef unused():\n    return 1\n"
TEST = """from shop import *


def wanted():
    return 3


def test_total():
    assert Cart([1]).total() == wanted() + discount()
"""
FILES = {"shop.py": SHOP, "rates.py": RATES, "test_shop.py": TEST}
TOTAL = "def total(self):\n    return sum(self.items) + rate(Box(1))"
WITH_TOTAL = SHOP.replace(") * rate", ") + rate")
RATE = "def rate(box):\n    return max(box.size, LIMIT)"


def block(code, label=""):
    return f"{label}\n```\n{code}\n```\n"


@pytest.fixture
def briefed(tmp_path):
    def make(files=FILES, target="shop.py::Cart.total", places=(), **known):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        asked = resolve_target(target, tmp_path)
        tests = [resolve_target("test_shop.py::test_total", tmp_path)] if "test_shop.py" in files else []
        definitions, places = Definitions(tmp_path, files), [tmp_path / place for place in places]
        briefing = Briefing(definitions, asked, [asked], "It failed", tests, list, places=places)
        function = asked.function
        return Bug(asked.file.language, function.code, owner=function.owner, briefing=briefing, **known)

    return make


@pytest.fixture
def read(briefed):
    """Gives the sample, and the text of each file that it changes."""

    def read(text, **options):
        bug = briefed(**options)
        shown = build_prompt(bug, ()).shown
        sample = read_reply(Reply(0, f"Fix it.\n\n{text}"), bug, filters=True, shown=shown)
        suspect = Suspect.at(sample.target or bug.briefing.target, FIXVOTE, "")
        suspect.tally.add(sample)
        changes = [
            c for group in suspect.tally.groups() for c in Candidate().with_code(suspect, group).changes
        ]
        return sample, {change.path.name: change.after.decode() for change in changes}

    return read


@pytest.mark.parametrize(
    "text",
    [
        block(f"{RATE}\n\n\n{TOTAL}"),
        block(TOTAL, "shop.py::Cart.total") + block(RATE, "**`rates.py::rate`**"),
        block(f"# rates.py\n{RATE}\n\n# shop.py\n{TOTAL}"),
        block(WITH_TOTAL, "In shop.py:") + block(RATES.replace("min", "max"), "And in rates.py:"),
        block(RATE) + block(TOTAL) + block(RATE.replace("max", "min"), "It was:"),
    ],
)
def test_one_reply_changes_two_files(read, text):
    assert read(text)[1] == {"shop.py": WITH_TOTAL, "rates.py": RATES.replace("min", "max")}


@pytest.mark.parametrize("label", ["shop.py::Cart.total", "**shop.py**", "In shop.py:"])
def test_a_label_is_no_part_of_the_message(read, label):
    assert read(block(TOTAL, label))[0].message == "Fix it."
    assert read(block(RATE, "rates.py::rate") + block(TOTAL, label))[0].message == "Fix it."


def test_a_new_method_that_the_fix_calls_goes_to_the_class_of_its_label(read):
    total, method = TOTAL.replace("Box(1)", "Box(1).twin()"), "def twin(self):\n    return self"
    _, files = read(block(method, "shop.py::Box.twin") + block(total, "shop.py::Cart.total"))
    wanted = WITH_TOTAL.replace("= size\n", "= size\n\n    def twin(self):\n        return self\n")
    assert files == {"shop.py": wanted.replace("Box(1)", "Box(1).twin()")}


def test_a_reply_may_leave_the_suspect_alone(read):
    sample, files = read(block("LIMIT = 6", "rates.py::LIMIT") + block(RATE))
    assert files == {"rates.py": RATES.replace("min", "max").replace("5", "6")}
    assert sample.target.file.path.name == "rates.py"


@pytest.mark.parametrize(
    "text",
    [
        block("class Box:\n    def __init__(self, size):\n        self.size = abs(size)"),
        block("def __init__(self, size):\n    self.size = abs(size)", "shop.py::Box.__init__"),
        block("def __init__(self, size):\n    self.size = abs(size)"),
    ],
)
def test_a_method_goes_to_its_own_class_and_not_to_its_namesake(read, text):
    files = FILES | {"shop.py": SHOP.replace("= items", "= items or [Box(0)]")}
    _, changed = read(text, files=files, target="shop.py::Cart.__init__")
    assert changed == {"shop.py": files["shop.py"].replace("= size", "= abs(size)")}


def test_a_new_method_brings_its_import_into_the_right_group(read):
    method = "    def __len__(self):\n        return math.ceil(self.size)\n"
    _, files = read(block(f"import math\n\nclass Box:\n    ...\n\n{method}"))
    assert files == {"shop.py": "import math\n" + SHOP.replace("= size\n", f"= size\n\n{method}")}


def test_a_bare_new_method_joins_the_suspects_class(read):
    _, files = read(block("def __len__(self):\n    return 1"))
    assert files == {"shop.py": SHOP + "\n    def __len__(self):\n        return 1\n"}


def test_a_new_field_and_a_function_that_only_the_test_names(read):
    _, files = read(block("class Box:\n    empty = False\n\n\ndef discount():\n    return 2"))
    wanted = SHOP.replace('"cm"\n', '"cm"\n    empty = False\n') + "\n\ndef discount():\n    return 2\n"
    assert files == {"shop.py": wanted}


def test_a_helper_goes_to_the_file_that_the_reply_names(read):
    total, helper = TOTAL.replace("rate(", "band("), "def band(box):\n    return 2"
    _, files = read(block(helper, "rates.py::band") + block(f"from rates import band\n\n{total}", "shop.py"))
    assert files["rates.py"] == f"{RATES}\n\n{helper}\n"
    assert "from rates import band\n" in files["shop.py"] and "def band" not in files["shop.py"]


def test_a_helper_that_two_changes_use_is_added_once(read):
    init = "def __init__(self, items):\n    self.items = tidy(items)"
    total = TOTAL.replace("self.items", "tidy(self.items)")
    _, files = read(block(f"def tidy(items):\n    return list(items)\n\n{init}\n\n{total}"))
    assert (files["shop.py"].count("def tidy"), files["shop.py"].count("tidy(")) == (1, 3)


@pytest.mark.parametrize(
    "extra",
    [
        block("def wanted():\n    return 1"),
        block("def test_total():\n    pass", "test_shop.py::test_total"),
        block("def discount():\n    return 1", "test_shop.py"),
        block("def test_more():\n    assert Cart([]).total()"),
        block(RATE, "../rates.py::rate"),
        block(RATE, "/elsewhere/rates.py::rate"),
        block("cart = Cart([1])\n\n\ndef demo():\n    print(cart.total())", "For example:"),
    ],
)
def test_tests_examples_and_other_projects_are_left_alone(read, extra):
    assert read(block(TOTAL) + extra)[1] == {"shop.py": WITH_TOTAL}
    assert read(extra)[1] == {}


def test_a_link_out_of_the_project_is_not_read(briefed, tmp_path, tmp_path_factory):
    (outside := tmp_path_factory.mktemp("outside") / "rates.py").touch()
    (tmp_path / "rates.py").symlink_to(outside)
    bug = briefed(requests=("rates.py::rate", "rate"))
    assert "LIMIT" not in build_prompt(bug, ()).messages[-1].content


def test_only_the_named_files_change(read):
    assert read(block(f"{RATE}\n\n{TOTAL}"), places=["shop.py"])[1] == {"shop.py": WITH_TOTAL}


def test_a_guess_at_unseen_code_becomes_a_request_to_see_it(read):
    text = block("def unused():\n    return 2", "rates.py::unused")
    sample, files = read(text)
    assert (sample.rejection, sample.requests, files) == ("asked_to_see", ("rates.py::unused",), {})
    assert read(text, requests=sample.requests)[1] == {"rates.py": RATES.replace("return 1", "return 2")}


def test_one_abridged_function_spoils_the_reply(read):
    sample, _ = read(block(TOTAL) + block("def rate(box):\n    # ... rest unchanged\n    ..."))
    assert sample.rejection == "elided"


def test_a_java_reply_changes_two_classes_and_adds_a_method(read):
    files = {
        "Cart.java": "class Cart {\n    int total() {\n        return Rates.rate(1);\n    }\n}\n",
        "Rates.java": "class Rates {\n    static int rate(int n) {\n        return n;\n    }\n}\n",
    }
    text = block("int total() {\n    return Rates.rate(2);\n}", "Cart.java::Cart.total")
    text += block("static int rate(int n) {\n    return -n;\n}", "Rates.java::Rates.rate")
    text += block("@Override\npublic int hashCode() {\n    return 7;\n}")
    _, changed = read(text, files=files, target="Cart.java::total")
    assert changed["Rates.java"] == files["Rates.java"].replace("return n", "return -n")
    added = "    }\n\n    @Override\n    public int hashCode() {\n        return 7;\n    }\n"
    assert changed["Cart.java"] == files["Cart.java"].replace("(1)", "(2)").replace("    }\n", added)


def test_later_rounds_only_add_to_the_end_of_the_prompt(briefed):
    attempt = Attempt(TOTAL, "assert 1 == 2", mended=("test_a",), broken=("test_b",))
    bugs = briefed(), briefed(attempts=(attempt,), requests=("unused", "gone"))
    first, later = (build_prompt(bug, ()).messages[-1].content for bug in bugs)
    assert later.startswith(first)
    for text in ("def unused():", "gone is not in the project", "mended: test_a", "before: test_b"):
        assert text in later[len(first) :]


def test_a_small_budget_keeps_the_test_and_drops_what_the_suspect_uses(briefed):
    bug = briefed()
    prompt = build_prompt(bug, (), budget=280)
    text = prompt.messages[-1].content
    assert "def wanted" in text and "def rate" not in text and bug.code in text
    assert prompt_tokens(prompt.messages) <= 280
