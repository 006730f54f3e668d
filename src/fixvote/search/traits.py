"""What the text and the place of a passing patch say about it, whoever proposed it."""

import math
from collections import Counter
from collections.abc import Sequence

from fixvote.locating.leads import Leads
from fixvote.search.ranker import Features
from fixvote.source.patch import Change
from fixvote.source.revision import revisions_of
from fixvote.source.tokens import Token

_CONDITIONS = ("if", "elif", "and", "or", "&&", "||", "?", "??", "unless")
_OPERANDS = ("name", "string", "number")
_SELVES = ("self", "this")
_JUMPS = ("break", "continue", "next")
_ARITHMETIC = ("+", "-", "*", "/", "//", "%")


def traits_of(changes: Sequence[Change], leads: Leads) -> Features:
    revisions, project, recent = revisions_of(changes), leads.project, leads.recent
    old = _counted([token for revision in revisions for _, token in revision.removed])
    new = _counted([token for revision in revisions for _, token in revision.added])
    gone, come = old - new, new - old
    # New lines stand between two old ones, and count as being at both.
    places = {
        (project.path_of(revision.before), line)
        for revision in revisions
        for hunk in revision.hunks
        for line in hunk.old or (hunk.old.start - 1, hunk.old.start)
    }
    edits = [edit for hunk in recent.hunks for edit in hunk] if recent and recent.is_relevant else []
    is_yours = not places.isdisjoint(recent.places(edits) if recent else ())
    drops = any(kind in _OPERANDS and text not in _SELVES for kind, text in gone)
    return {
        "on a line that you wrote": is_yours,
        "only drops what you wrote": is_yours and drops and not come,
        "failing tests": math.log(max(1, len(leads.failure.failing))),
        "tokens added": math.log1p(max(0, come.total() - gone.total())),
        "tokens removed": math.log1p(max(0, gone.total() - come.total())),
        "adds a condition": any(text in _CONDITIONS for _, text in come),
        "adds a jump": any(text in _JUMPS for _, text in come),
        "adds arithmetic": any(text in _ARITHMETIC for _, text in come)
        and not any(text in _ARITHMETIC for _, text in gone),
    }


def _counted(tokens: Sequence[Token]) -> Counter[tuple[str, str]]:
    return Counter((t.kind, t.text) for t in tokens if t.kind != "comment" and t.text not in "(),;:")
