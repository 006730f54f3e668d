"""A tool's arguments, with each option's values kept beside it.

Sets of options are written as one string, such as "-t --testNamePattern".
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

BARE = "BARE"  # in place of an option's name: a path, a test's name or a goal
_PASSED_ON = ("--", "-args")  # the words after these are not the tool's own
_PLAINLY_A_VALUE = re.compile(r"[\d.]*\d(?:m?s|%)?|true|false")


@dataclass(frozen=True)
class Argument:
    name: str
    words: tuple[str, ...]  # as written
    is_scripted: bool = False  # a package.json script gives it, so it is part of what the whole suite means

    @property
    def value(self) -> str:
        word = unquoted(self.words[-1])
        return word if self.name == BARE or len(self.words) > 1 else word.partition("=")[2]


@dataclass(frozen=True)
class Arguments:
    own: tuple[Argument, ...] = ()
    passed_on: tuple[str, ...] = ()  # from "--" on

    @classmethod
    def read(cls, words: Sequence[str], valued: str, listing: str = "", scripted: int = 0) -> Self:
        """`valued` options take one value, and `listing` ones many. A script gives the first `scripted`."""
        own: list[Argument] = []
        for place, word in enumerate(words):
            if (text := unquoted(word)) in _PASSED_ON:
                return cls(tuple(own), tuple(words[place:]))
            last = own[-1] if own and own[-1].name != BARE and not text.startswith("-") else None
            is_open = last and last.words == (last.name,)
            if last and (
                (is_open and (last.name in valued.split() or _PLAINLY_A_VALUE.fullmatch(text)))
                or last.name in listing.split()
            ):
                own[-1] = replace(last, words=(*last.words, word))
            else:
                name = text.partition("=")[0] if text.startswith("-") else BARE
                own.append(Argument(name, (word,), place < scripted))
        return cls(tuple(own))

    @property
    def words(self) -> tuple[str, ...]:
        return (*(word for argument in self.own for word in argument.words), *self.passed_on)

    def values(self, names: str) -> list[str]:
        return [argument.value for argument in self.own if argument.name in names.split()]

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def only(self, names: str) -> Self:
        return type(self)(tuple(each for each in self.own if each.name in names.split()))

    def without(self, names: str, *, scripted_too: bool = False) -> Self:
        dropped = [each for each in self.only(names).own if scripted_too or not each.is_scripted]
        return replace(self, own=tuple(each for each in self.own if each not in dropped))

    def plus(self, *texts: str) -> Self:
        return self + self.read([shlex.quote(text) for text in texts], "")

    def __add__(self, other: Self) -> Self:
        return type(self)(self.own + other.own, self.passed_on + other.passed_on)


def unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word
