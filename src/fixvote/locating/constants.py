"""The constants and fields that a fault may lie in. No trace shows their use, so it is found by name."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from fixvote.locating.signals import Evidence, Project, weigh_history, weigh_words
from fixvote.source.statements import statements_in
from fixvote.source.targets import Target
from fixvote.source.tokens import code_tokens
from fixvote.testing.failures import Failure

_FILES_SEARCHED = 30  # for each user
# A value has a literal in it, and is not there for a type checker or a log.
_LITERAL = re.compile(r"""["'`{/]|\b(?:\d|(?i:true|false)\b)|=\s*[\[(]""")
_NO_VALUE = re.compile(r"TypeVar|ParamSpec|TypeAlias|(?:Union|Callable|Optional)\[|[gG]etLogger|^__\w+__")
_INDIRECT = 0.3


@dataclass(frozen=True)
class _User:
    name: str
    code: str
    target: Target | None  # None for the test
    score: float


def used_constants(
    project: Project, failure: Failure, suspects: Sequence[tuple[Target, float]]
) -> list[tuple[Evidence, str]]:
    """Those that the failing test or these scored suspects use, best first, each with its chief user."""
    finder = _Finder(project)
    uses: dict[Evidence, list[_User]] = defaultdict(list)

    def follow(users: Sequence[_User]) -> None:
        for user in users:
            for constant in finder.used_by(user):
                uses[constant].append(user)

    def chief(constant: Evidence) -> _User:
        return max(uses[constant], key=lambda user: user.score)

    follow([_User("the failing test", failure.test_source, None, 1.0), *_users(project, suspects)])
    # A pattern is often built from others.
    follow([_user(constant.target, _INDIRECT * chief(constant).score) for constant in uses])
    weigh_words(list(uses), failure)
    weigh_history(project, list(uses), failure.test_path)

    def weight(constant: Evidence) -> float:
        size = len(code_tokens(constant.target.function.code, constant.target.file.language))
        likeness = 2 * constant.words + 0.5 * constant.name + constant.file + math.log(1 + constant.together)
        return (
            0.5 * math.log(chief(constant).score) + 0.5 * math.log(size) + likeness + 99 * (constant.age == 0)
        )

    return [(constant, chief(constant).name) for constant in sorted(uses, key=weight, reverse=True)]


def _user(target: Target, score: float) -> _User:
    return _User(target.function.name, target.function.code, target, score)


def _users(project: Project, suspects: Sequence[tuple[Target, float]]) -> Iterator[_User]:
    classes = set()
    for target, score in suspects:
        yield _user(target, score)
        path, owner = project.path_of(target), target.function.owner
        if owner and (path, owner) not in classes:
            classes.add((path, owner))
            # Another method may have put the constant into the object, before the failing test began.
            methods = (e.target for e in project.functions(path) if e.target.function.owner == owner)
            yield from (_user(method, _INDIRECT * score) for method in methods)


class _Finder:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._constants = cache(self._read)
        self._assigned_in: dict[str, list[str]] = defaultdict(list)
        for path, text in project.texts.items():
            for name in dict.fromkeys(re.findall(r"\b(_*[A-Z]\w*)(?=[^=\n(),.]{0,60}=[^=])", text)):
                self._assigned_in[name].append(path)

    def used_by(self, user: _User) -> Iterator[Evidence]:
        """A name is looked for in the user's file; failing that, and if it has a capital, in the others."""
        home = self._constants(self._project.path_of(user.target)) if user.target else {}
        names = dict.fromkeys(re.findall(r"[A-Za-z_]\w*", user.code))
        away = dict.fromkeys(p for name in names if name not in home for p in self._assigned_in.get(name, ()))
        others = [self._constants(path) for path in list(away)[:_FILES_SEARCHED]]
        for name in names:
            elsewhere = [c for table in others if not name.islower() for c in table.get(name, ())]
            for constant in home.get(name) or elsewhere:
                owner = constant.target.function.owner.rpartition(".")[2]
                is_own = user.target and owner in user.target.function.owner.split(".")
                if constant.target != user.target and (not owner or is_own or owner in names):
                    yield constant

    def _read(self, path: str) -> dict[str, list[Evidence]]:
        by_name = defaultdict(list)
        file = self._project.file(path)
        for statement in statements_in(file) if file else ():
            if file and _LITERAL.search(statement.code) and not _NO_VALUE.search(statement.code):
                constant = Evidence(Target(file, statement))
                for name in statement.defines:
                    by_name[name].append(constant)
        return by_name
