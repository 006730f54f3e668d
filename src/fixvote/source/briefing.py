"""A briefing: what a service is told about a failing test, beyond one suspect's own code."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fixvote.source.context import uses_in
from fixvote.source.definitions import Class, Definitions, is_among
from fixvote.source.languages import language_named
from fixvote.source.targets import Target

_MOST_NAMESAKES = 2
_TEST_HELPER_DEPTH = 3
_MEMBER = (".", "->", "?->", "&.", "::", "?.")
_OWN = ("self", "this", "cls", "$this", "Self")
_SET_UP = re.compile(r"(?i)set_?up\w*|before_?(?:each|all)?")


@dataclass(frozen=True)
class Call:
    """A function that ran in a failing test."""

    path: str
    name: str  # without its class
    line: int
    values: tuple[str, ...] = ()  # for some of its calls: what it was given, held and returned


@dataclass(frozen=True, eq=False)
class Briefing:
    definitions: Definitions
    target: Target  # the suspect that the prompt asks about
    suspects: Sequence[Target]  # best first
    failure: str
    tests: Sequence[Target]  # the failing ones
    calls: Callable[[], Sequence[Call]]  # costs a test run the first time
    kept: str = ""  # the diff of a partial fix that was in place when the tests ran
    mended: Sequence[Target] = ()  # what that diff changes
    places: Sequence[Path] = ()  # if any, the only files and folders that may change

    def may_change(self, target: Target) -> bool:
        is_within = not self.places or any(map(target.file.path.is_relative_to, self.places))
        is_asked_for = is_within or target in self.suspects
        return is_asked_for and not self.definitions.is_test(target)

    def ran(self) -> dict[Target, Call]:
        """A partial fix may have moved the lines, so each call goes to the nearest function of its name."""
        found = {}
        for call in self.calls():
            namesakes = [t for t in self.definitions.in_file(call.path) if t.function.bare_name == call.name]
            if namesakes:
                found[min(namesakes, key=lambda t: abs(t.function.start_line - call.line))] = call
        return found

    def test_helpers(self, test: Target) -> list[Target]:
        """The fixtures, set-up methods, helpers and data that a test uses, and those that they use."""
        holder = self.definitions.holder(test)
        members = self.definitions.members(holder) if holder else []
        found = dict.fromkeys([test, *(t for t in members if _SET_UP.fullmatch(t.function.bare_name))])
        for _ in range(_TEST_HELPER_DEPTH):
            found |= dict.fromkeys(filter(self.definitions.is_test, self.used_by(list(found))))
        return list(found)[1:]

    def used_by(self, users: Iterable[Target]) -> list[Target]:
        """The definitions that this code names, in the order of use."""
        ran = self.ran()
        found: list[Target] = []
        for user in users:
            uses = uses_in(user.function.code, user.file.language)
            names = ((name.lstrip("$@"), owner if joint in _MEMBER else None) for name, owner, joint in uses)
            for name, owner in dict.fromkeys(names):
                found += [t for t in self._meant(name, owner, user, ran) if not is_among(t, [user])]
        return list(dict.fromkeys(found))

    def requested(self, name: str) -> list[Target]:
        """The definitions that `path::Class.method`, or the end of such a name, stands for."""
        written, _, dotted = name.partition("::") if re.match(r"[^:]+\.\w+::", name) else ("", "", name)
        parts = re.split(r"::|[.#]", dotted)
        path = self.definitions.find_path(written) if written else None
        if written and not path:
            return []
        found = (
            self.definitions.in_file(path) if path else self.definitions.named(parts[-1], self.target.file)
        )
        # The name may begin with its module, which is no part of a definition's name.
        for start in range(len(parts)):
            ending = "." + ".".join(parts[start:])
            if matches := [t for t in found if f".{t.function.name}".endswith(ending)]:
                return matches[: 2 * _MOST_NAMESAKES]
        return []

    def _meant(self, name: str, owner: str | None, user: Target, ran: dict[Target, Call]) -> list[Target]:
        """Of the definitions that share a name, those that the user most likely means."""
        definitions = self.definitions
        is_test = definitions.is_test(user)

        def is_visible(target: Target) -> bool:
            is_explicit = language_named(target.file.language).explicit_scopes
            if definitions.is_test(target) and not is_test:
                return False
            holder = definitions.holder(target) if target.function.owner else None
            if holder and not isinstance(holder.function, Class):
                return holder.overlaps(user)
            if owner is None and target.function.owner and is_explicit:
                return is_test and target.file.path == user.file.path  # a fixture in the test's class
            if target.file.path == user.file.path or target in ran:
                return True
            is_beside = target.file.path.parent == user.file.path.parent and not is_explicit
            is_fixture = is_test and target.file.path.name == "conftest.py"
            # A package may pass a class on from a module that the user does not name.
            is_distinct = name[:1].isupper() or (owner in _OWN and bool(target.function.owner))
            return is_beside or is_fixture or is_distinct or definitions.is_imported(target, user.file)

        def nearness(target: Target) -> tuple[bool, ...]:
            is_local = target.file.path == user.file.path
            scope = user.function.owner if owner is None or owner in _OWN else owner
            return is_local and target.function.owner == scope, target in ran, is_local

        found = list(filter(is_visible, definitions.named(name, user.file)))
        best = [target for target in found if nearness(target) == max(map(nearness, found))]
        return best if len(best) <= _MOST_NAMESAKES or nearness(best[0])[0] else []
