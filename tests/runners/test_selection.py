"""The tests that a change may reach. Each case names those that must run; the others must be spared."""

import pytest

from fixvote.runners.mapping.selector import Selector
from fixvote.runners.request import TO_THE_END, Entries
from fixvote.source.patch import Change
from fixvote.support.storage import cache_folder

SHOP = "RATE = 2\n\n\ndef fee(n):\n    return 5\n\n\ndef tax(n):\n    return n * RATE\n"
BASE = {
    "shop.py": SHOP,
    "test_tax.py": "import shop\ndef test_tax(): assert shop.tax(1) == 2\n",
    "test_apart.py": "def test_apart(): pass\n",
    ".gitignore": "__pycache__\n.pytest_cache\n",
}
USERS = "def test_one(quote): assert quote\ndef test_two(quote): assert quote\n"
CALLS = "from quotes import *\ndef test_one(): assert quote()\ndef test_two(): assert quote()\n"
LAZY = """import shop
class Prices:
    ten = None
    def quote(self):
        if self.ten is None:
            self.ten = shop.fee(10)
        return self.ten
"""
FEE = ("return 5", "return 6")


@pytest.fixture
def chosen(repo, start):
    def run(files, *, mapped, edit=FEE, between=None, command="python -m pytest"):
        repo.commit("Start", BASE | files)
        harness = start(command)
        seen = harness.bench.run(command, (), harness.pacing.whole_suite(), TO_THE_END, Entries())
        assert seen.passed, seen.text
        if mapped:
            harness.selector(command).learn((), seen.report)
        if between:
            repo.commit("More", between)
            harness = start(command)
        change = Change(repo.path / "shop.py", SHOP.encode(), SHOP.replace(*edit).encode())
        tests = Selector(harness.bench.scratch, command).selection([change], seen.report)
        ran = harness.bench.run(command, (), harness.pacing.whole_suite(), tests).passed_tests
        return " ".join(sorted(test.rpartition("test_")[2] for test in ran))

    return run


WITH_A_MAP = {
    "a call": ({"test_z.py": "import shop\ndef test_one(): shop.fee(1)\ndef test_two(): pass\n"}, "one"),
    "a shared fixture": (
        {
            "test_z.py": "import pytest, shop\n@pytest.fixture(scope='session')\n"
            "def quote(): return shop.fee(1)\n" + USERS
        },
        "one two",
    ),
    "a cache": (
        {
            "quotes.py": "import functools, shop\n@functools.cache\ndef quote(): return shop.fee(1)\n",
            "test_z.py": CALLS,
        },
        "one tax two",
    ),
    "a cache by hand": (
        {
            "quotes.py": "import shop\nseen = {}\ndef quote():\n"
            "    if not seen: seen[1] = shop.fee(1)\n    return seen\n",
            "test_z.py": CALLS,
        },
        "one tax two",
    ),
    "an object that lasts": (
        {"quotes.py": LAZY + "quote = Prices().quote\n", "test_z.py": CALLS},
        "one tax two",
    ),
    "an object for each test": (
        {"quotes.py": LAZY + "def quote(): return Prices().quote()\n", "test_z.py": CALLS},
        "one two",
    ),
    "a decorator's own cache": (
        {
            "quotes.py": "import shop\ndef keep(f):\n    seen = []\n    def inner():\n"
            "        if not seen: seen.append(f())\n        return seen\n    return inner\n"
            "@keep\ndef quote(): return shop.fee(1)\n",
            "test_z.py": CALLS,
        },
        "one tax two",
    ),
    "a call on import": (
        {"quotes.py": "import shop\nFEE = shop.fee(1)\ndef quote(): return FEE\n", "test_z.py": CALLS},
        "one tax two",
    ),
    "a thread": (
        {
            "test_z.py": "import shop, threading\ndef test_one():\n"
            "    t = threading.Thread(target=shop.fee, args=[1]); t.start(); t.join()\n"
        },
        "one",
    ),
    "a process": (
        {"test_z.py": "import os\ndef test_one(): os.system('true')\ndef test_two(): pass\n"},
        "one",
    ),
    "a thread that lives on": (
        {
            "test_z.py": "import shop\nfrom concurrent.futures import ThreadPoolExecutor\n"
            "POOL = ThreadPoolExecutor(1)\ndef test_one(): POOL.submit(int).result()\n"
            "def test_two(): POOL.submit(shop.fee, 1).result()\n"
        },
        "two",
    ),
    "the code as text": (
        {"test_z.py": "def test_one(): open('shop.py').close()\ndef test_two(): pass\n"},
        "one",
    ),
    "what another test left": (
        {
            "test_z.py": "import shop\nclass TestFlow:\n    order = {}\n"
            "    def test_one(self): self.order[1] = shop.fee(1)\n"
            "    def test_two(self): assert self.order\ndef test_three(): pass\n"
        },
        "one two",
    ),
}


@pytest.mark.parametrize(("files", "expected"), WITH_A_MAP.values(), ids=WITH_A_MAP)
def test_with_a_map(chosen, files, expected):
    assert chosen(files, mapped=True) == expected


def test_an_edit_outside_functions_selects_every_importer(chosen):
    idle = {"test_z.py": "import shop\ndef test_one(): pass\n"}
    assert chosen(idle, mapped=True, edit=("RATE = 2", "RATE = 3")) == "one tax"


def test_unittest_is_mapped_too(chosen):
    test = "import unittest, shop\nclass A(unittest.TestCase):\n    def test_one(self): shop.fee(1)\n"
    test += "class B(unittest.TestCase):\n    def test_two(self): shop.tax(1)\n"
    assert chosen({"test_z.py": test}, mapped=True, command="python -m unittest") == "one"


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        ({"quotes.py": "import shop\ndef quote(): return shop.fee(1)\n"}, "one two"),
        ({"rates.json": "2"}, "one tax two"),
        ({"README.md": "New words"}, ""),
    ],
)
def test_what_changed_since_the_map_was_made_counts_too(chosen, between, expected):
    files = {"quotes.py": "import shop\ndef quote(): return 1\n", "test_z.py": CALLS}
    assert chosen(files | {"rates.json": "1", "README.md": ""}, mapped=True, between=between) == expected


CLASSES = """import shop
class TestBase:
    def test_one(self): pass
class TestHeir(TestBase):
    pass
class TestOther:
    def test_two(self): pass
"""


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("class TestOther:\n", "class TestOther:\n    def test_new(self): pass\n"), "new"),
        (("two(self): pass", "two(self): assert 1"), "two"),
        (("(TestBase):\n", "(TestBase):\n    def test_one(self): assert 1\n"), "one one"),
        (("class TestOther:\n", "class TestOther:\n    def setup_method(self): pass\n"), "one one two"),
    ],
)
def test_an_edit_to_one_test_spares_the_rest_of_its_file(chosen, edit, expected):
    assert (
        chosen({"test_z.py": CLASSES}, mapped=True, between={"test_z.py": CLASSES.replace(*edit)}) == expected
    )


def test_nothing_is_learned_of_files_that_were_edited_during_the_run(repo, start):
    repo.commit("Start", BASE)
    harness = start("pytest")
    seen = harness.bench.run("pytest", (), harness.pacing.whole_suite(), TO_THE_END, Entries())
    repo.write({"shop.py": SHOP.replace("n * RATE", "0")})
    harness.selector("pytest").learn((), seen.report)
    assert not harness.selector("pytest").selection((), seen.report).without


def test_a_damaged_map_spares_nothing(chosen, repo, start):
    assert chosen({}, mapped=True) == ""
    [stored] = cache_folder("maps").iterdir()
    stored.write_bytes(stored.read_bytes()[:100])
    assert chosen({}, mapped=False) == "tax"


BY_IMPORTS = {
    "through a module": (
        {"quotes.py": "def quote():\n    from shop import fee\n    return 1\n", "test_z.py": CALLS},
        "one tax two",
    ),
    "relative": (
        {
            "lib/__init__.py": "from .inner import quote",
            "lib/inner.py": "import shop\nquote = id\n",
            "test_z.py": "import lib\ndef test_one(): pass\n",
        },
        "one tax",
    ),
    "conftest": (
        {
            "sub/conftest.py": "import pytest, shop\n@pytest.fixture\ndef quote(): return 1\n",
            "sub/test_z.py": USERS,
        },
        "one tax two",
    ),
    "by name": (
        {"test_z.py": "import importlib\ndef test_one(): importlib.import_module('sh' + 'op')\n"},
        "one tax",
    ),
    "a process": ({"test_z.py": "import subprocess\ndef test_one(): subprocess.run('true')\n"}, "one tax"),
    "a registry": (
        {
            "book.py": "RULES = {}\n",
            "rules.py": "import book, shop\nbook.RULES[1] = shop.fee\n",
            "test_y.py": "import rules\n",
            "test_z.py": "import book\ndef test_one(): book.RULES\n",
        },
        "one tax",
    ),
    "a plugin": (
        {
            "pytest.ini": "[pytest]\naddopts = -p shared\n",
            "shared.py": "import pytest, shop\n@pytest.fixture\ndef quote(): return 1\n",
            "test_z.py": USERS,
        },
        "apart one tax two",
    ),
    "a doctest": ({"test_one.txt": ">>> import shop\n"}, "one.txt tax"),
}


@pytest.mark.parametrize(("files", "expected"), BY_IMPORTS.values(), ids=BY_IMPORTS)
def test_with_no_map(chosen, files, expected):
    assert chosen(files, mapped=False) == expected
