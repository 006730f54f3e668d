"""Which edits let code run that a condition held back."""

import pytest

from fixvote.proposals.rerouting import reroutes
from fixvote.source.bug import Bug

PRUNE = """def prune(names, kept):
    for name in listed(names):
        if name in kept:
            continue
        if age(name) > 7:
            remove(name)
        else:
            note(name)
"""


def edited(old, new):
    assert old in PRUNE
    return reroutes(Bug("python", PRUNE), PRUNE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("> 7", "< 7"),
        ("note(name)\n", "note(name)\n        remove(name)\n"),  # a copy after its condition
        ("note(name)", "remove(name)"),  # in the other branch
        ("listed(names)", "remove(names)"),
        (
            "        if name in kept",
            "        if age(name) > 7:\n            remove(name)\n        if name in kept",
        ),
    ],
)
def test_an_edit_that_gets_round_a_condition_reroutes(old, new):
    assert edited(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [("> 7", ">= 8"), ("note(name)", "note(kept)"), ("listed(names)", "sorted(listed(names))")],
)
def test_an_edit_that_keeps_each_call_under_its_conditions_does_not(old, new):
    assert not edited(old, new)
