"""What a run is asked for: which tests, and what to record besides their results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Selection:
    """A tool follows as much of this as it can, so the report is what tells which tests ran."""

    only: Sequence[str] = ()  # as earlier reports name them; with none, all that the command runs
    to_the_end: bool = False  # lift the options that stop at a failure, or that run only the last failures
    give_up_at: int | None = None  # end the run once this many tests have failed
    wider: bool = False  # also the tests that the tool collects by default: see `rewriting.widening`
    first: Sequence[Sequence[str]] = ()  # test files that hold a word of the first list run first, and so on


AS_GIVEN, TO_THE_END = Selection(), Selection(to_the_end=True)


@dataclass(frozen=True)
class Lines:
    """The lines that each test runs, and which functions call which."""


@dataclass(frozen=True)
class Entries:
    """Only the functions that each test enters, which slows a suite far less."""

    cpu_seconds: float  # tests that start after so much computing are not recorded


@dataclass(frozen=True)
class Values:
    """The functions that one test runs, and what those with these bare names are given, hold and return."""

    test: str
    names: Sequence[str]


@dataclass(frozen=True)
class Variations:
    """What some functions return for the tests' calls, and for calls near those."""

    # By bare name: the path, the whole name, and the first and last line.
    functions: Mapping[str, Sequence[tuple[str, str, int, int]]]
    failing: Sequence[str]


Record = Lines | Entries | Values | Variations
