"""A project may use a later Python than the one that runs fixvote."""

import pytest

from fixvote.source.files import decode_source
from fixvote.source.functions import functions_in
from fixvote.source.keys import vote_key
from fixvote.source.languages import language_named
from fixvote.source.tokens import lex, parses

NEWER = [
    "def inner[T: (int, str), *Ts, **P](x: T): pass",
    "def inner[\n        T = dict[str, int],  # it's [a] default\n    ](x): pass",
    "class Box[T = int](list[T]): pass",
    "type Pair[T] = tuple[T, T]",
    "type Name = str",
    'a = f"{d["k"]!r:>{w}} {"#".join(b)} {c = } {e:#x}"',
    'a = "b" f"{f"{f"{c}"}"} {"\\n".join(d)} {{"',
    'a = f"{\n        b  # it\'s }\n    }"',
    'a = t"{b}" + rt"\\d{c}"',
    "try: pass\n    except OSError, errors.Mine: pass",
    "try: pass\n    except* OSError, KeyError: pass",
    "a = [*b for b in c], {**b for b in c}",
    "lazy from a import b",
]
BROKEN = [
    "def inner[T(x): pass",
    "type Name =",
    'a = f"{d["k"] +}"',
    'a = f"{b"',
    'a = f"{}"',
    'a = f"b}"',
    "try: pass\n    except OSError, KeyError as error: pass",
    'print "a"',
]


def function(statement, last="return 1"):
    return f"def outer():\n    {statement}\n    {last}"


@pytest.mark.parametrize("statement", NEWER)
def test_newer_syntax_is_sound_and_hides_no_error(tmp_path, statement):
    code, python = function(statement), language_named("python")
    assert parses(code, "python")
    assert python.first_error(function(statement, "return 1 +")) == code.count("\n") + 1
    assert "missing" in python.free_names(function(statement, "return missing"))
    assert code in [f.code for f in functions_in(decode_source(f"{code}\n".encode(), tmp_path / "a.py"))]


@pytest.mark.parametrize("statement", BROKEN)
def test_what_no_python_takes_is_broken(statement):
    assert not parses(function(statement), "python")


def test_an_f_string_with_its_own_quotes_inside_is_one_token():
    assert [token.text for token in lex('f"{"#".join(a)}" + b', "python")] == ['f"{"#".join(a)}"', "+", "b"]


@pytest.mark.parametrize(
    "pair", [('f"{", ".join(a)}"', 'f"{",".join(a)}"'), ("type A[T] = T", "A = T"), ('t"{a}"', 't"{b}"')]
)
def test_candidates_that_differ_only_in_newer_syntax_are_two(pair):
    assert len({vote_key(function(statement), "python", function("a = A = b")) for statement in pair}) == 2
