"""Reading refusals from what a run printed, for the ways of containment that have no record of them."""

import os
import re

from fixvote.sandbox.folders import is_inside
from fixvote.sandbox.policy import Policy, Refusal

# bubblewrap's mounts give the first of these errors, and Seatbelt the second.
_WRITE = re.compile(r"read-only file system|operation not permitted|\bE(?:ROFS|PERM)\b", re.IGNORECASE)
_NET = re.compile(
    r"[Nn]etwork is unreachable|failure in name resolution|nodename nor servname|[Cc]onnection refused"
    r"|Could(?: not|n't) resolve host|\b(?:ENETUNREACH|ECONNREFUSED|EAI_AGAIN|UnknownHostException)\b"
)
_PATH = re.compile(r"(?<![\w./-])/[\w.@+/-]+")
_ENDPOINT = re.compile(r"\b(?:localhost|\d{1,3}(?:\.\d{1,3}){3}):\d{1,5}\b")
_LONGEST_LINE = 300


def refusals_in(text: str, policy: Policy) -> set[Refusal]:
    found = set()
    for line in (line.strip()[:_LONGEST_LINE] for line in text.split("\n")):
        is_write, endpoint = _WRITE.search(line), _ENDPOINT.search(line)
        paths = [os.path.realpath(path) for path in _PATH.findall(line)]
        outside = [path for path in paths if not any(is_inside(path, own) for own in policy.writable)]
        if endpoint and (is_write or _NET.search(line)):
            found.add(Refusal("net", endpoint[0], f"reach {endpoint[0]}"))
        elif is_write and outside:
            found.add(Refusal("write", os.path.dirname(outside[-1]), f"change {outside[-1]}"))
        elif is_write or _NET.search(line):
            found.add(Refusal("other", "", f'do something that ended in "{line}"'))
    return found
