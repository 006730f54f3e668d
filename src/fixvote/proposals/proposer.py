"""What every source of samples must do."""

from collections.abc import Iterable
from typing import Protocol

from fixvote.models.usage import Usage
from fixvote.source.bug import Bug
from fixvote.voting.sample import Sample


class Proposer(Protocol):
    @property
    def served(self) -> bool:
        """Whether a service does the work, which leaves this machine free to run tests."""

    def usage(self, bug: Bug) -> Usage:
        """About how many tokens one sample costs."""

    def propose(self, bug: Bug, indices: range) -> Iterable[Sample]:
        """A sample for each index, as they finish, or fewer if it has no more."""
