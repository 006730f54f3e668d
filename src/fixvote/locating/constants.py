"""The constants and fields that a fault may lie in. No trace shows their use, so it is found by name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from fixvote.locating.project import Project
from fixvote.runners.failures import Failure
from fixvote.source.targets import Target
from fixvote.source.tokens import lex

_FILES_SEARCHED = 30  # for each use
# A constant worth fixing holds a literal, and is no type alias or logger.
_LITERAL = re.compile(r"""["'`{/]|\b(?:\d|(?i:true|false)\b)|=\s*[\[(]""")
_NO_VALUE = re.compile(r"TypeVar|ParamSpec|TypeAlias|(?:Union|Callable|Optional)\[|[gG]etLogger|^__\w+__")
_ASSIGNED_NAME = re.compile(r"\b(_*+[A-Z]\w*+)(?=[^=\n(),.]{0,60}=[^=])")
_INDIRECT = 0.3  # the share of a suspect's score that a use at one remove gets
QUOTED = "the failure shows its text"
_PHRASE = re.compile(r"\w[\w ,.:-]{4,} [\w ,.:-]{3,}\w")


@dataclass(frozen=True)
class Referrer:
    """Code that may use a constant."""

    name: str
    code: str
    target: Target | None  # None for the test
    score: float


def used_constants(project: Project, test: str, suspects: Mapping[Target, float]) -> dict[Target, Referrer]:
    """The constants that the test's source or the scored suspects use, each with its best-scored referrer."""
    finder = _Finder(project)
    used: dict[Target, Referrer] = {}

    def follow(referrers: Iterable[Referrer]) -> None:
        for referrer in referrers:
            for constant in finder.used_by(referrer):
                if constant not in used or referrer.score > used[constant].score:
                    used[constant] = referrer

    follow([Referrer("the failing test", test, None, 1.0), *_with_other_methods(project, suspects)])
    # A constant is often built from others, as regular expressions are.
    follow([_referrer(constant, _INDIRECT * referrer.score) for constant, referrer in used.items()])
    return used


def _referrer(target: Target, score: float) -> Referrer:
    return Referrer(target.function.name, target.function.code, target, score)


def _with_other_methods(project: Project, suspects: Mapping[Target, float]) -> Iterator[Referrer]:
    """Another method may have stored the constant in the object before the failing test began."""
    classes = set()
    for target, score in suspects.items():
        yield _referrer(target, score)
        path, owner = project.path_of(target), target.function.owner
        if owner and (path, owner) not in classes:
            classes.add((path, owner))
            methods = (method for method in project.functions(path) if method.function.owner == owner)
            yield from (_referrer(method, _INDIRECT * score) for method in methods)


class _Finder:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._constants = cache(self._read)
        self._assigned_in: dict[str, list[str]] = defaultdict(list)
        for path, text in project.texts.items():
            for name in dict.fromkeys(_ASSIGNED_NAME.findall(text)):
                self._assigned_in[name].append(path)

    def used_by(self, referrer: Referrer) -> Iterator[Target]:
        """A name is looked up in the referrer's file first, and in other files only if it has a capital."""
        target = referrer.target
        own = self._constants(self._project.path_of(target)) if target else {}
        names = dict.fromkeys(re.findall(r"[A-Za-z_]\w*", referrer.code))
        paths = dict.fromkeys(p for name in names if name not in own for p in self._assigned_in.get(name, ()))
        others = [self._constants(path) for path in list(paths)[:_FILES_SEARCHED]]
        for name in names:
            elsewhere = [c for table in others if not name.islower() for c in table.get(name, ())]
            for constant in own.get(name) or elsewhere:
                owner = constant.function.owner.rpartition(".")[2]
                is_own_field = target and owner in target.function.owner.split(".")
                if constant != target and (not owner or is_own_field or owner in names):
                    yield constant

    def _read(self, path: str) -> dict[str, list[Target]]:
        by_name = defaultdict(list)
        for statement in self._project.statements(path):
            if _LITERAL.search(statement.function.code) and not _NO_VALUE.search(statement.function.code):
                for name in statement.function.defines:
                    by_name[name].append(statement)
        return by_name


def is_quoted(target: Target, failure: Failure) -> bool:
    """Text that the test itself holds is what it expects, so the code has that part right."""
    strings = (
        token.text for token in lex(target.function.code, target.file.language) if token.kind == "string"
    )
    phrases = (phrase for text in strings for phrase in _PHRASE.findall(text[:400]))
    return any(phrase in failure.details and phrase not in failure.test_source for phrase in phrases)
