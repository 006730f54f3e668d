"""The parts that a prompt is made of."""

from dataclasses import dataclass
from enum import IntEnum, auto

from fixvote.precedents.precedent import Hit
from fixvote.source.targets import Target


class Priority(IntEnum):
    """The order in which sections are given room. It is not the order in which they are shown."""

    ALWAYS = auto()
    FEEDBACK = auto()
    TEST = auto()
    SUSPECT = auto()
    VALUES = auto()
    RECENT_EDIT = auto()
    PRECEDENT = auto()
    CONTEXT = auto()


@dataclass(frozen=True)
class Section:
    """Some words, and any code below them. It is left out if its code is empty."""

    priority: Priority
    words: str
    code: str | None = None
    language: str = ""
    shorter: "Section | None" = None  # takes its place if it does not fit
    share: float = 1  # how much it may take of the room that is left
    whole: Target | None = None  # the definition, if all of its code is here; only then may a reply change it
    precedent: Hit | None = None
