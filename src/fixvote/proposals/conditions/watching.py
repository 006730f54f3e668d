"""Making a Python function record its variables wherever a probe acts."""

import re
from collections.abc import Sequence

from fixvote.proposals.probes import Probe
from fixvote.source.indentation import indent_at

_MODULE = "__import__('fixvote_watch')"
_MEMBER = re.compile(r"(?<![\w.])[^\W\d]\w*+(?:\.[^\W\d]\w*+(?!\())+")
_MOST_MEMBERS = 40
_MOST_TESTS = 20


def watched(code: str, places: dict[int, Probe], failing: Sequence[str]) -> str:
    """The function, behaving as before. Each sighting names its place by its key in `places`."""
    members = [
        ".".join(names[:count])
        for names in (member.split(".") for member in _MEMBER.findall(code))
        for count in range(2, len(names) + 1)
    ]
    rest = f"{tuple(dict.fromkeys(members))[:_MOST_MEMBERS]!a}, {tuple(failing[:_MOST_TESTS])!a}"
    insertions = []  # where two meet, a statement's comes first, and brackets nest
    for place, probe in places.items():
        call, width = f"{_MODULE}.before({place}, {rest})", probe.end - probe.start
        if probe.kind in ("skip", "exit"):
            insertions.append((probe.start, (1, 0, place), f"{call}\n{indent_at(code, probe.start)}"))
            continue
        opening, closing = (
            (f"({call}, (", "))[1]") if probe.kind == "value" else (f"{_MODULE}.after({call}, (", "))")
        )
        insertions += [(probe.start, (2, -width, place), opening), (probe.end, (0, width, -place), closing)]
    for position, _, text in sorted(insertions, reverse=True):
        code = code[:position] + text + code[position:]
    return code
