"""Search by value, with real runs."""

import pytest

from fixvote.sandbox.policy import Access
from fixvote.search.actions import finders
from fixvote.search.actions.trying import Try
from fixvote.search.budget import Budget
from fixvote.search.contenders import contenders
from fixvote.search.proposers.values import Values
from fixvote.search.queue import search
from fixvote.support.progress import SILENT
from tests.support.fixing import TEST
from tests.support.harness import quick_pytest

__all__ = ["quick_pytest"]

ITEM = """class Item:
    def __init__(self, name, alias=None, price=0):
        self.name, self.alias, self.price = name, alias, price
        self.title = name

    @property
    def shown(self):
        return self.alias or self.name

def tidy(text):
    return " ".join(text.split())

"""


def files(code, *assertions):
    tests = "".join(f"def test_{number}():\n    assert {each}\n" for number, each in enumerate(assertions))
    return {"shop.py": ITEM + code, "test_shop.py": f"from shop import *\n{tests}"}


@pytest.fixture
def at_f(repo, opened):
    def open_stage(project, command="pytest"):
        repo.write(project)
        return opened(command, targets=["shop.py::f"])

    return open_stage


@pytest.fixture
def proposed(at_f):
    """The code of each candidate, best first."""

    def propose(project, command="pytest"):
        state, opener = at_f(project, command)
        (offer,) = Values(opener.harness).offers(state.stage)
        return [candidate.part.group.code for candidate in offer.run()]

    return propose


@pytest.mark.parametrize(
    ("code", "assertions", "right"),
    [
        (
            "def f(item):\n    return f'é <{item.name}>'\n",
            ["f(Item('a')) == 'é <a>'", "f(Item('a', 'b')) == 'é <b>'"],
            "f'é <{item.shown}>'",
        ),
        (
            "def f(stock):\n    return sum(item.price for item in stock)\n",
            ["f({'a': Item('a', price=2), 'b': Item('b', price=5)}) == 7"],
            "for item in stock.values())",
        ),
        (
            "def f(text):\n    return Item(text)\n",
            ["f('a b').name == 'a b'", "f(' a   b').name == 'a b'"],
            "Item(tidy(text))",
        ),
        (
            "def f(price, fee, count):\n    return price * count\n",
            ["f(3, 0, 2) == 6", "f(3, 4, 5) == 35"],
            "return (price + fee) * count",
        ),
        (
            "def f(items, wanted):\n    return [1 for item in items if item.name == 'tea']\n",
            ["f([Item('tea'), Item('jam')], 'tea') == [1]", "f([Item('jam'), Item('oat')], 'jam') == [1]"],
            "if item.name == wanted]",
        ),
    ],
    ids=["property", "method", "helper", "operator", "variable outside a comprehension"],
)
def test_the_first_that_passes_is_the_authors(at_f, code, assertions, right):
    state, opener = at_f(files(code, *assertions))
    search(state, [Values(opener.harness), Try(opener.harness, lambda _: (), SILENT)], Budget(600))
    first = min(contenders(state.stage), key=lambda candidate: candidate.trial.passed_at)
    assert right in first.part.group.code and first.part.group.template == "values"


def test_what_changes_nothing_or_raises_is_left_out(proposed):
    code = "def f(item):\n    return item.name + '!'\n"
    codes = "\n".join(proposed(files(code, "f(Item('a')) == 'a!'", "f(Item('a', 'b')) == 'b!'")))
    assert "item.shown + " in codes
    assert "item.title + " not in codes and "item.alias + " not in codes and "item.price + " not in codes


def test_only_the_most_natural_of_those_that_act_alike_is_proposed(proposed):
    code = "def f(item, low, high):\n    return low\n"
    codes = [code.splitlines()[-1] for code in proposed(files(code, "f(Item('a', price=9), 1, 9) == 9"))]
    assert "    return high" in codes and "    return item.price" not in codes


def test_a_plain_script_is_enough(proposed):
    project = {
        "shop.py": ITEM + "def f(item):\n    return item.name\n",
        "test_calc.py": "from shop import *\nassert f(Item('a', 'b')) == 'b'\n",
    }
    assert any("return item.alias" in code for code in proposed(project, TEST))


UNRULY = """import time

class Box:
    def __init__(self):
        self.items, self.label, self.other_label = iter([1, 2]), "a", "b"

    @property
    def drained(self):
        return str(list(self.items))

    @property
    def endless(self):
        while True:
            pass

    @property
    def asleep(self):
        time.sleep(600)

    @property
    def written(self):
        open("note.txt", "w").close()
        return "b"

def f(box):
    if next(box.items) == 1:
        return box.label
"""


def test_evaluating_leaves_the_run_alone_and_outlasts_hangs(proposed):
    """The second line is reached only if evaluating at the first has left the iterator unread."""
    codes = "\n".join(proposed(files(UNRULY, "f(Box()) == 'b'")))
    assert "return box.other_label" in codes and "written" not in codes


def test_nothing_is_evaluated_once_access_is_granted(opened, monkeypatch, tmp_path):
    _, opener = opened("pytest", files("def f(item):\n    return item.name\n", "f(Item('a')) == 'b'"))
    assert Values.name in [getattr(action, "name", "") for action in finders(opener)]
    monkeypatch.setattr(opener.harness, "access", Access(write=[str(tmp_path)]))
    assert Values.name not in [getattr(action, "name", "") for action in finders(opener)]
