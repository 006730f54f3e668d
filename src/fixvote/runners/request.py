"""What a run is asked for: which tests, and what to record besides their results."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Selection:
    """A tool follows as much of this as it can, so the report is what tells which tests ran."""

    only: Sequence[str] = ()  # as earlier reports name them; with none, all that the command runs
    to_the_end: bool = False  # lift the options that stop at a failure, or that run only the last failures
    give_up_at: int | None = None  # end the run once this many tests have failed
    wider: bool = False  # also the tests that the tool collects by default: see `rewriting.widening`
    first: Sequence[Sequence[str]] = ()  # test files that hold a word of the first list run first, and so on
    # Only the plugin follows the rest. Files are named from the project's root.
    early: Sequence[str] = ()  # these tests run before all others
    files: Collection[str] = ()  # only the tests in these
    functions: Sequence[
        str
    ] = ()  # only the tests with these names in their files, such as `TestCart.test_adds`
    without: Collection[str] = ()
    without_files: Collection[str] = ()
    unscoped: bool = False  # all the tests of a slow command, whose other runs are kept to a few
    stop_after: Literal["a test", "a failure"] | None = None  # `Limits.grace` counts from the first of these


AS_GIVEN, TO_THE_END = Selection(), Selection(to_the_end=True)


@dataclass(frozen=True)
class Lines:
    """The lines that each test runs, and which functions call which."""


@dataclass(frozen=True)
class Entries:
    """Only the functions that each test enters, which slows a suite far less.

    Line 0 of a file means that the test read it as text. `UNSEEN` means that it may have run anything.
    """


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


@dataclass(frozen=True)
class Alternatives:
    """What other expressions would give, wherever edited code calls `fixvote_alternatives.visit`."""

    sites: Sequence[Sequence[Mapping[str, object]]]  # the places of each, with the fields of a `Place`
    passing: Sequence[str]
    words: Sequence[str]  # of the file, which tell the members that are worth a look


Record = Lines | Entries | Values | Variations | Alternatives
