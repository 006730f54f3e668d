import pytest

from fixvote.locating.ranking import locate
from fixvote.locating.signals import FOR_FUNCTIONS, Score
from tests.support.testing import edit

SHOP = """
def total(items):
    return sum(rounded(adjust(item)) for item in items)

def adjust(item):
    if item > 100:
        return item - 1
    return item

def rounded(value):
    return round(value)

def unused():
    return 0
"""


def names(harness, within=()):
    return [suspect.target.function.name for suspect in locate(harness, harness.reproduce(), within)]


def test_coverage_finds_a_fault_that_is_in_no_trace(repo, start):
    tests = "from shop import total\ndef test_a():\n    assert total([200]) == 200\n"
    tests += "def test_b():\n    assert total([1]) == 1\ndef test_c():\n    assert total([2, 3]) == 5\n"
    found = names(start("pytest -x", {"shop.py": SHOP, "test_shop.py": tests}))
    assert (found[0], sorted(found)) == ("adjust", ["adjust", "rounded", "total"])


def test_an_uncommitted_change_is_suspect(repo, start):
    repo.commit("Start", {"shop.py": SHOP, "tests/check.py": "import shop\nassert shop.total([1]) == 1\n"})
    harness = start("python -m tests.check", {"shop.py": SHOP.replace("round(value)", "round(-value)")})
    first = locate(harness, harness.reproduce())[0]
    assert first.target.function.name == "rounded" and "has uncommitted changes" in first.reasons


def test_within_narrows_the_search(repo, start):
    files = {"shop.py": SHOP, "api.py": "import shop\ndef price():\n    return shop.total([200])\n"}
    harness = start("python test.py", files | {"test.py": "import api\nassert api.price() == 200\n"})
    assert names(harness, [repo.path / "api.py"]) == ["price"]


def test_without_tracing_names_are_followed_from_the_test(start):
    files = {
        "shop.go": "package s\nfunc Total() int { return adjust() }\nfunc adjust() int { return 1 }\n"
        "func Other() {}\n",
        "shop_test.go": 'package s\nfunc TestTotal(t *T) {\n\tif Total() != 2 { t.Error("got 1") }\n}\n',
    }
    assert names(start("echo 'shop_test.go:3: got 1'; false", files)) == ["Total", "adjust"]


TWINS = {
    "apple.py": "def one():\n    return 1\n",
    "berry.py": "def two():\n    return 1\n",
    "cherry.py": "def six():\n    return 1\n",
}
CALLS = "from apple import *\nfrom berry import *\nfrom cherry import *\nassert one() + two() + six() == 0\n"
UNTRACED = "echo '{}:4: wrong'; false"


def test_the_function_that_ran_last_is_suspect(start):
    assert names(start("python test.py", TWINS | {"test.py": CALLS})) == ["six", "two", "one"]


def test_a_file_named_like_the_test_is_suspect(start):
    harness = start(UNTRACED.format("test_berry.py"), TWINS | {"test_berry.py": CALLS})
    assert names(harness) == ["two", "one", "six"]


def test_a_file_that_changes_with_the_test_is_suspect(repo, start):
    repo.commit("Start", TWINS | {"test.py": CALLS})
    for number in (1, 2):
        note = "# more\n" * number
        repo.commit("Both", {"berry.py": note + TWINS["berry.py"], "test.py": CALLS + note})
        repo.commit("Alone", {"apple.py": note + TWINS["apple.py"]})
    first = locate(harness := start(UNTRACED.format("test.py")), harness.reproduce())[0]
    assert first.target.function.name == "two" and "its file often changes with the test's" in first.reasons


RATES = {
    "rates.py": "BASE = 2\nRATES = {'tea': BASE * 3}\nUNUSED = 1\n",
    "shop.py": "import typing, rates\nT = typing.TypeVar('T')\ndef price(x: T):\n    return rates.RATES[x]\n",
    "test.py": "import shop\nassert shop.price('tea') == 0\n",
}


def test_constants_that_a_suspect_uses_follow_the_functions(start):
    assert names(start("python test.py", RATES)) == ["price", "RATES", "BASE"]


def test_the_likeliest_constant_comes_after_five_functions(repo, start):
    steps = "".join(f"def step{n}(x):\n    return step{n + 1}(x)\n" for n in range(7))
    shop = f"{RATES['shop.py']}{steps}def step7(x):\n    return price(x)\n"
    repo.commit("Start", RATES | {"shop.py": shop})
    found = names(start("python test.py", {"test.py": "import shop\nassert not shop.step0('tea')\n"}))
    assert (found.index("RATES"), found[-1]) == (5, "BASE")


def test_a_constant_that_was_just_edited_comes_first(repo, start):
    repo.commit("Start", RATES)
    harness = start("python test.py", {"rates.py": RATES["rates.py"].replace("2", "5")})
    assert names(harness) == ["BASE", "price", "RATES"]


def test_a_constant_that_only_the_test_uses_is_suspect(start):
    harness = start("python test.py", RATES | TWINS | {"test.py": "import rates\nassert rates.UNUSED == 0\n"})
    assert names(harness) == ["UNUSED"]


@pytest.mark.parametrize(("use", "other_half"), [("cart.fee", "Cart.__init__"), ("tax(1, rate=2)", "tax")])
def test_after_a_partial_fix_what_the_failure_names_comes_first(repo, start, use, other_half):
    shop = "class Cart:\n    def __init__(self):\n        pass\ndef tax(x):\n    return x\n"
    shop += "def total(cart):\n    return 0\n"
    harness = start(
        "python test.py", {"shop.py": shop, "test.py": "from shop import *\nassert total(Cart())\n"}
    )
    failure = harness.reproduce(edit(repo, "return 0", f"return {use}", "shop.py"))
    assert [suspect.target.function.name for suspect in locate(harness, failure)[:2]] == [other_half, "total"]


@pytest.mark.parametrize("history", ["other files", "staged", "no commit"])
def test_a_file_that_was_never_committed_is_an_uncommitted_change(repo, start, history):
    if history != "no commit":
        repo.commit("Start", {"berry.py": TWINS["berry.py"], "cherry.py": TWINS["cherry.py"]})
    repo.write(TWINS | {"test.py": CALLS})
    if history != "other files":
        repo.git("add", "apple.py")
    harness = start("python test.py")
    suspects = locate(harness, harness.reproduce())
    edited = [s.target.function.name for s in suspects if "has uncommitted changes" in s.reasons]
    assert edited == (["six", "two", "one"] if history == "no commit" else ["one"])
    assert suspects[0].target.function.name == edited[0]


def test_the_constants_of_a_new_file_follow_its_functions(start):
    shop = "RATE = 2\ndef tax(x):\n    return x * RATE\ndef price(x):\n    return x + tax(x)\n"
    harness = start("python test.py", {"shop.py": shop, "test.py": "import shop\nassert not shop.price(1)\n"})
    assert names(harness)[2:] == ["RATE"]


def test_a_signal_is_one_function_and_one_line(start, monkeypatch):
    def prefers_apples(targets, clues):
        return [Score(9, "an apple") if t.file.path.stem == "apple" else Score(0) for t in targets]

    monkeypatch.setattr("fixvote.locating.ranking.FOR_FUNCTIONS", [*FOR_FUNCTIONS, prefers_apples])
    harness = start("python test.py", TWINS | {"test.py": CALLS})
    first = locate(harness, harness.reproduce())[0]
    assert (first.target.function.name, first.reasons[-1]) == ("one", "an apple")


UNNAMED = {
    "route": ("routes/a.js", "router.get('/total', (req) => {\n  return 1;\n});\n", "<line 1>"),
    "default export": ("cart.js", "export default function price() {}\nfunction unused() {}\n", "price"),
    "CommonJS export": ("cart.js", "module.exports = () => 1;\nfunction unused() {}\n", "module.exports"),
    "component": ("cart.svelte", "<script>\n$: sum = a - b;\n</script>\n<p>{sum}</p>\n", "<line 2>"),
}


@pytest.mark.parametrize("case", UNNAMED)
def test_code_that_a_test_reaches_without_its_name_is_suspect(start, case):
    path, code, name = UNNAMED[case]
    test = "import it from '../cart';\ntest('a', () => {\n  expect(get('/api/total?a=1')).toBe(2);\n});\n"
    others = {f"other{n}.js": "router.get('/other', () => 1);\n" for n in range(4)}
    harness = start("echo 'test/a.js:3: got 1'; false", {path: code, "test/a.js": test} | others)
    assert names(harness) == [name]


def test_a_constant_whose_text_the_failure_shows_comes_early(repo, start):
    code = 'LOW = "less or equal to"\nHIGH = "more than it"\n' + SHOP
    code += "def check():\n    total([1])\n    return f'{LOW} 3' if HIGH else ''\n"
    test = "import shop\ndef test_a():\n    assert shop.check() == 'less than or equal to 3'\n"
    repo.commit("Start", {"shop.py": code, "test_shop.py": test})
    assert names(start("pytest"))[1] == "LOW"
