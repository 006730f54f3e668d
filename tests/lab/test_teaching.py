"""What the embedded model is taught, and what is kept from it."""

from dataclasses import replace

from fixvote.precedents.datasets import write_dataset
from fixvote.precedents.precedent import Precedent
from fixvote.proposals.prompt.edits import edit_between
from lab.teaching import corpus
from lab.teaching.corpus import Fix
from lab.teaching.lessons import near_its_change, packs


def method(name, body, message=""):
    buggy = f"int {name} ( ) {{ {body} return 0 ; }}"
    return Precedent(name, "java", buggy, buggy.replace("return 0", "return 1"), message)


def test_no_scored_bug_is_taught_nor_a_near_copy_nor_its_commit(tmp_path):
    bug = method("size", "a . b ( c , d ) ; e . f ( g ) ;", "Count the header in the size")
    pool = [
        replace(bug, id="same", message=""),
        method("copy", "a . b ( c , d ) ; e . f ( h ) ;"),
        method("commit", "while ( x > y ) x -- ;", bug.message),
        method("other", "if ( p == q ) throw new R ( s + t ) ;"),
    ]
    write_dataset(tmp_path / "medium.bugs.jsonl", [bug])
    write_dataset(tmp_path / "small.pool.jsonl", pool)
    (fix,) = corpus.modit(tmp_path)["small.pool"]
    assert fix.past.buggy == "int other() { if (p == q) throw new R(s + t); return 0; }"


def test_a_pack_is_of_neighbours_that_do_not_give_each_other_away():
    rows = [
        method("a", "open ( door ) ;", "Lock the front door"),
        method("b", "x = y * z ;"),
        method("c", "open ( door ) ;", "Lock the front door"),
        method("d", "open ( gate ) ;"),
    ]
    found = packs([Fix(past, past.id) for past in rows], 2)
    assert [[fix.past.id for fix in pack] for pack in found] == [["d", "a"], ["c", "b"]]


def test_a_long_function_is_cut_so_that_the_change_may_be_anywhere():
    code, places = "\n".join(["def f():", *(f"    x{n} = 0" for n in range(60))]), set()
    for n in range(60):
        whole = Precedent(str(n), "python", code, code.replace(f"x{n} = 0", f"x{n} = 1"))
        past = near_its_change(Fix(whole, "")).past
        assert edit_between(past.buggy, past.fixed) == [f"-    x{n} = 0", f"+    x{n} = 1"]
        assert past.buggy.startswith("def f():") and past.buggy.count("\n") == 18
        places.add(past.buggy.split("\n").index(f"    x{n} = 0"))
    assert len(places) > 12
