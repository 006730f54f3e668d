"""A bug, as every proposer sees it."""

from dataclasses import dataclass

from fixvote.source.briefing import Briefing


@dataclass(frozen=True)
class Attempt:
    """A fix that was run and failed, shown to the model as feedback."""

    code: str
    failure: str
    mended: tuple[str, ...] = ()  # names of tests
    broken: tuple[str, ...] = ()
    diff: str = ""  # shown in place of the code, if there is one


@dataclass(frozen=True)
class Bug:
    """A function or a statement to fix, with what is known about it."""

    language: str
    code: str  # the whole function at column 0, with "\n" line ends and no final one
    hint: str = ""
    test: str = ""  # the failing test's source
    failure: str = ""
    context: tuple[str, ...] = ()  # imports and definitions that the function uses, most useful first
    attempts: tuple[Attempt, ...] = ()
    briefing: Briefing | None = None  # only for a service, and only when a test fails
    requests: tuple[str, ...] = ()  # the names of the definitions that the model has asked to see
    owner: str = ""  # the class or other scope that holds the function, as in `Function.owner`
    before: str = ""  # the function in the last version that worked, if it has changed since
