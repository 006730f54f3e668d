"""A result's JSON in a few lines, for pytest's summary, a job's summary or a review."""

import re
from collections.abc import Mapping
from typing import Any

from fixvote.support.secrets import mask_secrets
from fixvote.support.text import escape_unprintable, some_of

_TESTS_NAMED = 10
_LONGEST_BLOCK = 25_000  # two of these fit GitHub's limit of 65,536 characters for a review


def verdict(result: Mapping[str, Any]) -> str:
    status, detail = result["status"], result.get("detail")
    if status == "verified":
        return "Verified: the failing tests pass with this patch."
    if status == "error":
        return f"fixvote: {detail}"
    return f"{'Unverified' if status == 'unverified' else 'No fix'}: {detail or 'no pass was confirmed'}."


def evidence(result: Mapping[str, Any]) -> list[str]:
    """What was run and what it showed, then the notes."""
    found = (result.get("evidence") or {}) if result.get("patch") else {}
    lines = [f"Passed: {command}" for command in result.get("passed") or ()]
    for label, key in (("Mended", "mended"), ("Still failing", "still_failing"), ("Broken", "broken")):
        if found.get(key):
            lines.append(f"{label}: {some_of(found[key], _TESTS_NAMED)}")
    if found.get("guarded"):
        lines.append(f"Other tests that passed before and after: {found['guarded']}")
    if found.get("repeats"):
        lines.append(f"Runs of the failing tests, in turn with the patch and without: {found['repeats']}")
    if found.get("rivals"):
        lines.append(f"Other patches that also pass, and behave differently: {found['rivals']}")
    lines += [
        f"Doubt: {doubt['path']}:{doubt['line']}: {doubt['detail']}" for doubt in found.get("doubts", ())
    ]
    lines += [f"Not shown: {sentence}" for sentence in found.get("not_shown", ())]
    if result.get("message"):
        lines.append(f"Message: {' '.join(result['message'].split())}")
    return lines + [f"Note: {note}" for note in result.get("notes") or ()]


def markdown(result: Mapping[str, Any]) -> str:
    """All that a model or a test may have written is in fenced blocks, where it stays text."""
    blocks = {
        "text": mask_secrets("\n".join([verdict(result), *evidence(result)])),
        "diff": result.get("patch"),
    }
    page = f"### fixvote: {result['status'].replace('_', ' ')}\n"
    for kind, text in blocks.items():
        if text:
            shown = escape_unprintable(text.replace("\r\n", "\n")).removesuffix("\n")
            cut = "\n[the rest is in the artifact]" if len(shown) > _LONGEST_BLOCK else ""
            page += "\n" + fenced(f"{shown[:_LONGEST_BLOCK]}{cut}\n", kind)
    return page


def fenced(text: str, kind: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}{kind}\n{text}{fence}\n"
