"""What is learned from a pool: the ranker, and the cache that holds it."""

import os
import pickle
import random
import re
import subprocess
import sys

import numpy as np
import pytest

import fixvote
from fixvote.cli import run
from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Pool
from fixvote.proposals.replay import cache
from fixvote.proposals.replay.proposer import is_convincing
from fixvote.proposals.replay.ranker import Case, chances, train_ranker
from fixvote.proposals.replay.replayer import Replayer
from fixvote.source.bug import Bug
from fixvote.support.storage import cache_folder

PAST = Precedent("past", "python", "def f(a):\n    return at(a)", "def f(a):\n    return at(a).strip()")
BUG = Bug("python", "def g(b):\n    return at(b)")


def calls(seed, doubled):
    """A function of five calls, and the same without one: a random one, or one that is made twice."""
    chance = random.Random(seed)
    lines = [f"    step{chance.randrange(10**6)}(x)" for _ in range(5)]
    place = chance.randrange(4)
    if doubled:
        lines[place + 1] = lines[place]
    return ["\n".join([f"def f{seed}(x):", *body]) for body in (lines, lines[:place] + lines[place + 1 :])]


def trained(doubled):
    pool = [Precedent(str(n), "python", *calls(n, doubled)) for n in range(420)]
    learner, bugs = Replayer(Pool(pool)), [calls(n, doubled) for n in range(1000, 1020)]
    return [(learner.propose(Bug("python", buggy), limit=1)[0], fixed) for buggy, fixed in bugs]


def test_the_ranker_learns_what_no_context_shows():
    # All calls have one shape and new names: only being a repetition marks the one to delete.
    answers = trained(doubled=True)
    assert all(best.code == fixed and is_convincing(best) for best, fixed in answers)


def test_the_ranker_is_not_sure_where_the_fixes_were_random():
    scores = [best.score for best, _ in trained(doubled=False)]
    assert 0.15 < np.mean(scores) < 0.45


def test_the_ranker_finds_a_rule_of_two_features_and_doubts_where_none_is_right():
    chance = np.random.default_rng(1)
    cases = []
    for _ in range(3000):
        features = np.column_stack([np.full(6, -2), chance.random((6, 7))]).astype(np.float32)
        good = np.flatnonzero((features[:, 1] > 0.6) & (features[:, 2] < 0.3))
        cases += [Case(features, int(good[0]) if len(good) else None)] if len(good) < 2 else []
    ranker = train_ranker(cases[60:])
    odds = [(case.right, chances(ranker.scores(case.features))) for case in cases[:60]]
    assert np.mean([right == p.argmax() for right, p in odds if right is not None]) > 0.9
    assert np.mean([p.sum() for right, p in odds if right is None]) < 0.3


def stored():
    """Learning again would replace a file, and so give it another inode."""
    return {file.name: file.stat().st_ino for file in cache_folder("replay").iterdir()}


def test_what_another_process_learned_is_read_from_the_cache():
    script = (
        "from fixvote.proposals.replay.replayer import *; from fixvote.precedents.search import Pool\n"
        "from fixvote.precedents.precedent import Precedent; from fixvote.source.bug import Bug\n"
        f"print(Replayer(Pool([{PAST!r}])).propose({BUG!r}))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "1"}
    printed = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    before = stored()
    samples = Replayer(Pool([PAST])).propose(BUG)
    assert samples[0].code.endswith("at(b).strip()")
    assert printed.stdout == f"{samples}\n"
    assert stored() == before != {}


def test_a_trained_ranker_comes_back_from_the_cache():
    expected = trained(doubled=True)
    before = stored()
    assert trained(doubled=True) == expected
    assert stored() == before != {}


class Trap:
    """Unpickling it creates a folder."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_in_the_cache_never_runs(tmp_path):
    expected, trap = Replayer(Pool([PAST])).propose(BUG), Trap(tmp_path / "ran")
    (file,) = cache_folder("replay").iterdir()
    arrays = dict(np.load(file))
    file.with_name(file.name.split(".")[0] + ".v2").write_bytes(pickle.dumps(trap))
    for plant in (
        file.unlink,
        lambda: file.write_bytes(pickle.dumps(trap)),
        lambda: np.savez(file, **arrays | {"json": np.array([trap])}),
    ):
        plant()
        assert Replayer(Pool([PAST])).propose(BUG) == expected
        assert cache.load(file.name) is not None
        assert not (tmp_path / "ran").exists()


DAMAGE = {
    "empty": lambda data: b"",
    "junk": lambda data: b"junk",
    "cut short": lambda data: data[: len(data) // 2],
    "changed text": lambda data: data.replace(b"strip", b"split"),
    "smaller shapes": lambda data: re.sub(rb"('shape': \()\d(\d{3},\))", rb"\1 \2", data),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_replaced(damage):
    expected = Replayer(Pool([PAST])).propose(BUG)
    (file,) = cache_folder("replay").iterdir()
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert cache.load(file.name) is None
    assert Replayer(Pool([PAST])).propose(BUG) == expected
    before = stored()
    assert Replayer(Pool([PAST])).propose(BUG) == expected
    assert stored() == before != {}


def test_a_changed_pool_is_learned_again_and_old_ones_are_dropped():
    with (old := cache_folder("replay") / "python-old.v2").open("wb") as file:
        file.truncate(400 << 20)  # a sparse file, which takes no space
    os.utime(old, (0, 0))
    for method in ("lower", "upper", "title"):
        past = Precedent("past", "python", PAST.buggy, PAST.fixed.replace("strip", method))
        assert Replayer(Pool([past])).propose(BUG)[0].code.endswith(f".{method}()")
    assert len(stored()) == 3 and not old.exists()


def test_an_unwritable_cache_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert Replayer(Pool([PAST])).propose(BUG)[0].code.endswith(".strip()")


def test_after_index_has_learned_fix_does_not_learn_again(project):
    project.commit("Add f", {"f.py": PAST.buggy})
    project.commit("Fix the spaces around f's result", {"f.py": PAST.fixed, "g.py": BUG.code})
    assert run(["index", "--learn"]) == 0
    before = stored()
    assert "+    return at(b).strip()" in fixvote.fix("g.py::g", model="none").patch
    assert stored() == before != {}
