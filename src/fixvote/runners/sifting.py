"""What a search needs in order to try its candidates."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from fixvote.runners.verdict import Verdict
from fixvote.source.patch import Change


@dataclass(frozen=True)
class Entry:
    """One version of the code to try."""

    changes: Sequence[Change]
    long_shot: bool = False  # it is unlikely to pass, so it may be given less time
    is_likely: bool = False  # it will probably pass, so it does not wait for a server to start


class Trials(Protocol):
    """Changes are always given against the user's files."""

    @property
    def trial_seconds(self) -> float:
        """What one entry of `sift` has lately cost. It drops once trials run warm."""

    def sift(self, entries: Iterable[Entry], *, confirm: bool = True) -> Generator[Verdict, None, None]:
        """A verdict for each entry, in order, by the quickest way that agrees with `run`.

        It reads a few entries ahead, to use every core. A trial may end at its first failure, and then
        `missing` names the tests that did not run. A warm pass, or failure of a new kind, `is_unconfirmed`,
        unless `confirm` is false: that suits the blunt edits of locating, which are never offered as patches.
        """

    def confirm(self, changes: Sequence[Change]) -> Verdict:
        """The cold verdict on changes whose quick one `is_unconfirmed`."""

    def run(self, changes: Sequence[Change], *, patient: bool = False, long_shot: bool = False) -> Verdict:
        """One cold run of the user's command. A `patient` run may take longer, and a `long_shot` less."""
