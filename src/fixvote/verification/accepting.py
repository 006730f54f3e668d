"""The findings that the user has accepted in a project, and those for which its last check refused."""

import hashlib
import json
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Any

from fixvote.proof.doubts.doubt import Doubt
from fixvote.result import ChangedLines, Loss, Repair
from fixvote.source.patch import Change
from fixvote.support.secrets import mask_secrets
from fixvote.support.storage import state_folder, write_atomically
from fixvote.support.text import decode

_FORMAT = 1
_MOST_KEPT = 10_000
_CHARACTERS_SHOWN = 200


class Shown(IntEnum):
    """Where a finding has been shown, in order of how sure it is that the user saw it."""

    TO_AN_AGENT = 0  # by a hook, or the MCP server
    IN_A_LOG = 1
    ON_A_TERMINAL = 2


class Acceptance:
    """Tells, during one check, which of its findings the user has accepted."""

    def __init__(self, root: Path, patch: Sequence[Change], reasons: Collection[str]) -> None:
        """All that would be refused for one of the `reasons` is accepted too."""
        self._root, self._reasons = root, reasons
        self._files = {change.path: change.after for change in patch}
        self._accepted = set(Record.of(root).accepted)
        self._doubts: dict[Doubt, None] = {}

    def stands(self, finding: Loss | Doubt) -> bool:
        if isinstance(finding, Loss):
            return not self._is_accepted(finding, "weakens_the_tests")
        if finding.kind == "edits_a_test" or not self._is_accepted(finding, "suspicious"):
            return True
        self._doubts[finding] = None
        return False

    def named_in(self, repair: Repair) -> Repair:
        """The repair with the doubts that did not stand."""
        evidence = repair.evidence and replace(repair.evidence, accepted_doubts=tuple(self._doubts))
        return replace(repair, evidence=evidence)

    def note(self, repair: Repair, shown: Shown) -> None:
        """Keep what the check refused, for `accept`."""
        findings: list[Loss | Doubt] = [*repair.evidence.losses] if repair.evidence else []
        if repair.evidence and repair.reason == "suspicious":
            doubts = [doubt for doubt in repair.evidence.doubts if doubt.kind != "edits_a_test"]
            findings += [doubt for doubt in doubts if doubt.is_gaming] or doubts
        record, refused = Record.of(self._root), {}
        for finding in findings:
            before = record.refused.get(key := self._key(finding), {}).get("shown", shown)
            refused[key] = self._described(finding) | {"shown": max(shown, before)}
        if refused != record.refused:
            with suppress(OSError):  # the verdict is worth more than the chance to accept it
                replace(record, refused=refused).save()

    def _is_accepted(self, finding: Loss | Doubt, reason: str) -> bool:
        return reason in self._reasons or self._key(finding) in self._accepted

    def _key(self, finding: Loss | Doubt) -> str:
        """Another change to the same test is another loss. A doubt rests on all the code in its file."""
        if isinstance(finding, Loss):
            parts = [finding.test, finding.kind, finding.change and finding.change._digest]
        else:
            parts = [finding.path, finding.kind, str(finding.line), "\n".join(self._lines(finding.path))]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]

    def _described(self, finding: Loss | Doubt) -> dict[str, Any]:
        """In the shape that a loss has in JSON."""
        if isinstance(finding, Loss):
            name, lines = finding.test, finding.change
        else:
            code = "".join(self._lines(finding.path)[finding.line - 1 : finding.line])
            now = mask_secrets(code)[:_CHARACTERS_SHOWN]
            name, lines = "Doubt:", ChangedLines(path=finding.path, line=finding.line, was="", now=now)
        change = lines and {"path": lines.path, "line": lines.line, "was": lines.was, "now": lines.now}
        return {"test": name, "detail": finding.detail, "change": change}

    def _lines(self, name: str) -> list[str]:
        return decode(self._files.get(self._root / name, b""))[0].replace("\r\n", "\n").split("\n")


@dataclass(frozen=True)
class Record:
    """What is kept of one project. Each finding goes by a hash."""

    file: Path
    accepted: list[str]
    refused: dict[str, dict[str, Any]]

    @staticmethod
    def of(root: Path) -> "Record":
        """With a record that cannot be read, nothing is accepted, which is the safe side."""
        file = state_folder("accepted") / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:24]}.json"
        with suppress(OSError, ValueError, LookupError, TypeError):
            if (stored := json.loads(file.read_bytes()))["format"] == _FORMAT:
                return Record(file, list(stored["accepted"]), dict(stored["refused"]))
        return Record(file, [], {})

    def was_shown(self, where: Shown) -> bool:
        return all(finding["shown"] >= where for finding in self.refused.values())

    def shown(self, where: Shown) -> "Record":
        return replace(self, refused={key: each | {"shown": where} for key, each in self.refused.items()})

    def with_all_accepted(self) -> "Record":
        return replace(self, accepted=[*self.accepted, *self.refused][-_MOST_KEPT:], refused={})

    def save(self) -> None:
        stored = {"format": _FORMAT, "accepted": self.accepted, "refused": self.refused}
        write_atomically(self.file, json.dumps(stored).encode())
