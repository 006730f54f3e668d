"""Fixes that one test needs several edits for: the same edit in like places, and two different slips."""

import pytest

import fixvote
from fixvote.proposals.replay.likeness import line_edits
from fixvote.search.actions.building import BuildOn
from fixvote.search.candidate import Trial
from fixvote.search.proposers.joining import Join
from fixvote.search.ranker import proposer_features
from fixvote.search.state import Step
from fixvote.source.edits import edited
from fixvote.voting.sample import Group
from tests.support.fixing import UNITTEST


@pytest.mark.parametrize(
    ("old", "new", "other", "carried"),
    [
        ('a = ["id %r" % x.id]', 'a = ["id %r" % (x.id,)]', 'f("at %r" % y)', 'f("at %r" % (y,))'),
        ("if of(n, C):", "if of(n, C) and n.v:", "if of(n.left, C):", "if of(n.left, C) and n.left.v:"),
        ("for a in self.scope.one():", "for a in scope.one():", "x in self.scope.two()", "x in scope.two()"),
        ("return a.low + 1", "return a.high + 1", "return b.c.low + 1", "return b.c.high + 1"),
        ("if not a.b:", "if a.b:", "if not c:", "if c:"),
        ("s.sub(A).sub(Q)", "s.sub(Q).sub(A)", "s.sub(A).sub(R)", "s.sub(R).sub(A)"),
        ("put(a, b)", "put(b, a)", "put(b, a)", None),
        ("n = len(a)", "n = len(a) - 1", "m = len(b) - 1", None),
        ("n = a + 1", "n = a + 2", "n = a + 3", None),
        ("n = 1 + a", "n = 1 + str(a)", "n = 1 + b[0]", None),
        ("if a < b:", "if a <= b:", "x = 'if a < b:'  # if a < b:", None),
    ],
)
def test_an_edit_takes_the_names_of_a_like_place(old, new, other, carried):
    [change] = line_edits(old, new, "python")
    best = max(change.places_in(other, "python"), key=lambda place: place.same, default=None)
    assert (edited(other, [best.edit]) if best and best.same else None) == carried


def project(files, *checks):
    imports = "".join(f"from {name.removesuffix('.py')} import *\n" for name in files)
    body = "".join(f"        self.assertEqual({check})\n" for check in checks)
    return {
        **files,
        "test_m.py": f"import unittest\n{imports}class T(unittest.TestCase):\n    def test(self):\n{body}",
    }


def mended(repo, files, *checks):
    repo.commit("Add", project(files, *checks))
    repair = fixvote.fix(cwd=repo.path, test=UNITTEST, model="none", replay=False)
    assert repair.passed
    repair.apply()
    return [(repo.path / name).read_text() for name in files]


def test_one_edit_is_made_at_each_place_that_raises_and_at_no_other(repo):
    code = (
        "def label(key, owner, place, unit):\n    parts = ['id ' + key]\n    parts.append('by ' + owner)\n"
        "    parts.append('at ' + place)\n    parts.append('in ' + unit)\n    return parts\n"
    )
    right = (
        code.replace("+ key", "+ str(key)")
        .replace("+ owner", "+ str(owner)")
        .replace("+ place", "+ str(place)")
    )
    assert mended(repo, {"m.py": code}, "label(1, 2, 3, 'm'), ['id 1', 'by 2', 'at 3', 'in m']") == [right]


def test_one_edit_is_made_in_two_files(repo):
    files = {"a.py": "def fits(width, limit):\n    return width < limit\n"}
    files["b.py"] = "def holds(load, most):\n    return load < most\n"
    check = "[(fits(n, 5), holds(n + 2, 7)) for n in (4, 5, 6)], [(True, True), (True, True), (False, False)]"
    assert mended(repo, files, check) == [code.replace("<", "<=") for code in files.values()]


def test_an_edit_that_shows_nothing_alone_is_still_made_in_its_close_copies(repo):
    code = (
        "def fits(box, limit):\n    if box[0] < limit:\n        if box[1] < limit:\n"
        "            return 'yes'\n    return 'no'\n"
    )
    checks = (
        "fits([5, 5], 5), 'yes'",
        "[fits(box, 5) for box in ([6, 1], [1, 6], [1, 1])], ['no', 'no', 'yes']",
    )
    assert mended(repo, {"m.py": code}, *checks) == [code.replace("<", "<=")]


SPAN = "def span(low, high):\n    size = high + low\n    return ['from', high, 'to', high, size]\n"
SPAN_CHECK = "span(3, 10), ['from', 3, 'to', 10, 7]"


def test_two_slips_that_one_assertion_meets_are_both_mended(repo):
    right = SPAN.replace("+", "-").replace("'from', high", "'from', low")
    assert mended(repo, {"m.py": SPAN}, SPAN_CHECK) == [right]


def after_trying(opened, files, checks, *codes):
    """A search that has tried these versions of its first suspect."""
    state, opener = opened(UNITTEST, project(files, *checks))
    stage = state.stage
    for code in codes:
        [each] = stage.propose(stage.suspects[0], Group(code), "templates", proposer_features("templates", 1))
        state.add(each, Step("templates"))
        each.trial = Trial(opener.harness.run(each.changes))
    return stage, opener


def test_a_pair_has_about_the_product_of_its_chances(opened):
    codes = SPAN.replace("'from', high", "'from', low"), SPAN.replace("+", "-")
    stage, _ = after_trying(opened, {"m.py": SPAN}, [SPAN_CHECK], *codes)
    one, other = map(stage.chance, stage.candidates.values())
    [offer] = Join().offers(stage)
    [pair] = offer.run()
    with_nearness, pair.features = stage.chance(pair), {**pair.features, "came nearer": 0}
    assert one * other / 2 < stage.chance(pair) < min(one, other) / 2 < with_nearness


def test_edits_that_only_bring_a_number_closer_are_not_joined(opened):
    code = "def cost(n):\n    fee = 1\n    return n * 2 + fee\n"
    codes = code.replace("1", "2"), code.replace("2", "3")
    stage, opener = after_trying(opened, {"m.py": code}, ["cost(4), 14"], *codes)
    assert [*Join().offers(stage), *BuildOn(opener, None).offers(stage)] == []


def test_an_edit_that_reaches_the_next_assertion_is_built_on_and_its_doubt_is_kept(opened):
    area = "def area(w, h):\n    return w + h\n"
    files = {"m.py": area + "def last(items):\n    return items[0]\n"}
    stage, opener = after_trying(opened, files, ["area(3, 4), 12", "last('ab'), 'b'"], area.replace("+", "*"))
    [offer] = BuildOn(opener, None).offers(stage)
    [later] = offer.run()
    assert later.suspects[0].name == "last"
    [whole] = later.propose(
        later.suspects[0], Group("def last(items):\n    return items[-1]"), "templates", {}
    )
    assert whole.features["built on a guess: chance"] < 0
    assert opener.harness.run(whole.changes).outcome == "passed"
