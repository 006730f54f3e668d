from fixvote.locating.ranking import locate, locate_lines
from fixvote.source.targets import resolve_target

SHOP = '''
import math

def price(count, member):
    """The price of a basket."""
    # Each item costs ten.
    total = count * 10

    if member:
        total = max(
            total + 5,
            0,
        )
    else:
        total += 1
    return total
'''
TESTS = """
from shop import price
def test_a():
    assert price(1, True) == 5
def test_b():
    assert price(1, False) == 11
"""


def first_lines(harness):
    return locate(harness, harness.reproduce())[0].lines


def test_a_line_that_only_the_failing_test_runs_comes_first_and_those_that_it_skips_last(start):
    lines = first_lines(start("pytest", {"shop.py": SHOP, "test_shop.py": TESTS}))
    numbers = [line.number for line in lines]
    assert numbers[0] == 7 and "few passing tests run it (Ochiai 1.00)" in lines[0].reasons
    assert numbers[-1] == 12 and lines[-1].reasons == ("no failing test runs it",)
    assert sorted(numbers) == [1, 4, 6, 7, 8, 9, 12, 13]  # no docstring, comment, blank line or bare bracket


def test_the_line_in_a_stack_trace_comes_first_in_any_language(start):
    files = {
        "shop.go": "package s\nfunc Total(a []int) int {\n\tb := a[0]\n\tc := a[1]\n\treturn b + c\n}\n",
        "shop_test.go": "package s\nfunc TestTotal(t *T) {\n\tTotal(nil)\n}\n",
    }
    first = first_lines(start("echo 'panic'; echo 'shop.go:4'; echo 'shop_test.go:3'; false", files))[0]
    assert (first.number, first.reasons, first.ran) == (3, ("in the stack trace",), None)


def test_a_line_that_shares_words_with_the_failure_comes_first(start):
    code = "def sizes():\n    a = dict(width=1)\n    b = dict(height=1)\n"
    code += "    c = dict(depth=1)\n    return a | b | c\n"
    files = {"box.py": code, "test.py": "from box import sizes\nassert sizes()['height'] == 2\n"}
    assert first_lines(start("python test.py", files))[0].number == 3


def test_a_named_target_has_its_lines_ranked(repo, start):
    harness = start("pytest", {"shop.py": SHOP, "test_shop.py": TESTS})
    [suspect] = locate_lines(harness, harness.reproduce(), [resolve_target("shop.py::price", repo.path)])
    assert suspect.lines[0].number in (7, 8) and suspect.lines[-1].number == 12


def test_rust_is_asked_for_the_callers_of_a_panic_in_one_run_alone(start, monkeypatch):
    monkeypatch.delenv("RUST_BACKTRACE", raising=False)
    files = {
        "src/lib.rs": "fn inner() {\n    panic!();\n}\nfn outer() {\n    let a = 1;\n    run(a);\n}\n",
        "run.sh": 'echo "panicked at src/lib.rs:2:5:"\n'
        '[ "$RUST_BACKTRACE" ] && echo "at ./src/lib.rs:6:5"\nexit 1\n',
    }
    harness = start("sh run.sh", files)
    suspects = {suspect.target.function.name: suspect for suspect in locate(harness, harness.reproduce())}
    assert "in the stack trace" in suspects["outer"].reasons and suspects["outer"].lines[0].number == 3
    assert "lib.rs:6" not in harness.run([]).output
