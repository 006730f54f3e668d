import math
import sys

import pytest

from fixvote import fix
from fixvote.models.protocol import Fillings
from fixvote.models.usage import Usage
from fixvote.proposals.model.known_names import KnownNames
from fixvote.proposals.model.lines import LineProposer
from fixvote.source.bug import Bug

CODE = '''def total(items, rate):
    """The sum."""
    result = 0  # so far
    for item in items:
        result += item.price
    return result'''
FILE = f"import os\nLIMIT = 3\n\ndef other(hidden):\n    return hidden.amount\n\n{CODE}\n"
BUG = Bug("python", CODE, test="assert total([]) == 1")
NAMES = KnownNames("python", FILE, 7, "assert cart.discount")


class Filler:
    """Has `texts` for each old line, and finds one in each step."""

    name = "scripted:filler"

    def __init__(self, texts):
        self.texts, self.gaps = texts, []

    def can_edit(self):
        return True

    can_fill = can_edit

    def sample_edits(self, request):
        return iter(())

    def fill(self, gap):
        self.gaps.append(gap)
        for cost, text in self.texts.get(gap.old.strip(), ()):
            yield Fillings(((cost, text + "\n"),), cost, Usage(0, 1))

    def surprise(self, before, code):
        return [9.0 * ("price" in line or "def " in line) for line in code.split("\n")]


def proposals(model, lines, is_new=lambda _: True, bug=BUG):
    proposer, found = LineProposer(model, bug, NAMES, lines, is_new, lambda _: None), []
    while proposer.next_cost < math.inf:
        found += proposer.propose(bug, range(len(found), len(found) + 2))
    assert [(sample.index, sample.origin) for sample in found] == [(n, "explored") for n in range(len(found))]
    return [sample.code for sample in found]


def test_texts_come_likeliest_first_across_the_ranked_lines():
    model = Filler(
        {
            "result = 0": [(1, "    result = 1"), (5, "    result = 2")],
            "return result": [(1, "    return -result")],
        }
    )
    assert proposals(model, [3, 6]) == [
        CODE.replace("= 0", "= 1"),
        CODE.replace("return ", "return -"),
        CODE.replace("= 0", "= 2"),
    ]


def test_lines_are_inserted_before_and_after_a_ranked_line():
    model = Filler({"": [(1, "    if not items:\n        return LIMIT")]})
    new = "    if not items:\n        return LIMIT"
    assert proposals(model, [6]) == [CODE.replace("    return", f"{new}\n    return"), f"{CODE}\n{new}"]


@pytest.mark.parametrize(
    "text",
    [
        "    result = (",
        "    result  =  0",
        "    result = hidden",
        "    result = 1  # new",
        "    result = 7",
        "  ",
    ],
)
def test_texts_that_break_repeat_or_invent_are_dropped(text):
    assert proposals(Filler({"result = 0": [(1, text)]}), [3], lambda code: "7" not in code) == []


def test_the_function_keeps_its_name():
    texts = [(1, "def other(items, rate):"), (2, "def total(items, rate=1):")]
    assert proposals(Filler({"def total(items, rate):": texts}), [1]) == [CODE.replace("rate", "rate=1")]


@pytest.mark.parametrize("lines", [(), (2, 99)])
def test_with_no_ranked_line_of_code_the_most_surprising_comes_first(lines):
    model = Filler({})
    proposals(model, lines)
    first = model.gaps[0]
    assert (first.old, first.after) == ("        result += item.price", "    return result\n")
    assert first.before.startswith(f"{BUG.test}\n\ndef total")
    assert first.before.endswith("        # Buggy line: result += item.price\n        # Fixed line:\n")
    assert not any("The sum" in gap.old for gap in model.gaps)


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("    result = len(items) + LIM", True),
        ("    result = item.amount + item.discount + os.getpid()\n", True),
        ("    result = f'no such {word", True),
        ("    if not items.pop() is None:\n", True),
        ("    result = hidden\n", False),
        ("    result = LIM + 1", False),
        ("    result = item.weigh", False),
    ],
)
def test_unknown_names_make_a_text_less_likely(text, known):
    assert (NAMES.penalty(text) == 0) == known


def test_new_local_names_exist():
    assert NAMES.all_exist(CODE.replace("in items", "in [each for each in items if (lambda z: z)(each)]"))


@pytest.mark.parametrize(
    ("options", "reason"), [({}, "guess"), ({"fill": 0}, "no_candidate"), ({"explore": 0}, "no_candidate")]
)
def test_a_search_fills_lines_when_nothing_else_works(repo, monkeypatch, options, reason):
    test = "from shop import total\nassert total([], 1) == 'never guessed'\n"
    repo.commit("Add the shop", {"shop.py": FILE, "check.py": test})
    model = Filler({"return result": [(1, "    return 5"), (2, "    return 'never ' + 'guessed'")]})
    monkeypatch.setattr("fixvote.search.resources.open_model", lambda *_: model)
    monkeypatch.chdir(repo.path)
    repair = fix(
        "shop.py::total", test=f"{sys.executable} check.py", replay=False, templates=False, **options
    )
    assert repair.reason == reason
    assert bool(model.gaps) == ("'never ' + 'guessed'" in (repair.patch or "")) == (reason == "guess")
