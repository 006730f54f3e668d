"""What a search needs from whatever runs the tests."""

from collections.abc import Sequence
from typing import Protocol

from fixvote.source.patch import Change
from fixvote.testing.verdict import Verdict


class Runner(Protocol):
    """Changes are always given against the user's files."""

    def run(self, changes: Sequence[Change], *, patient: bool = False, long_shot: bool = False) -> Verdict:
        """One run of the failing command. A `patient` run may take longer, and a `long_shot` less long."""

    def check(self, changes: Sequence[Change]) -> Verdict:
        """Whether the wider suite is no worse for the changes. `failing` holds what is newly wrong."""

    def compare(self, changes: Sequence[Change]) -> Verdict:
        """What the changes mend and break among all the tests, even if the command stops at a failure."""
