"""The test map: the functions that each test entered when it last passed, and the code that it passed on."""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from pathlib import Path

from fixvote.runners.adapters.python.outline import Outline
from fixvote.runners.mapping.code import WATCHED, Code
from fixvote.runners.reports import OUTSIDE_TESTS, UNSEEN, Report, function_name
from fixvote.runners.traces import Frame
from fixvote.source.roles import is_test_path
from fixvote.support.storage import write_atomically

_VERSION = 1
_SETTINGS = (".toml", ".ini", ".cfg", ".env")

Place = tuple[str, str]  # a file, and a function in it; no function stands for the whole file


@dataclass
class Map:
    """A set of places is kept as a number, with a bit for each."""

    checksums: dict[str, str] = field(default_factory=dict)
    outlines: dict[str, Outline | None] = field(default_factory=dict)
    bits: dict[Place, int] = field(default_factory=dict)
    tests: dict[str, tuple[str, int]] = field(default_factory=dict)  # each with its file and its places
    shared: int = 0  # they ran on import, or their results may be kept
    packages: dict[str, int] = field(default_factory=dict)  # when each folder of packages last changed
    slow: list[str] = field(default_factory=list)  # commands

    @staticmethod
    def read(file: Path) -> "Map":
        """A map can be made again, so one that is damaged or of another version is empty."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            if (stored := json.loads(file.read_bytes()))["version"] == _VERSION:
                if stored["packages"] != _stamps(stored["packages"]):
                    return Map(slow=list(stored["slow"]))
                return Map(
                    dict(stored["checksums"]),
                    {name: Outline(**each) if each else None for name, each in stored["outlines"].items()},
                    {(name, function): 1 << n for n, (name, function) in enumerate(stored["places"])},
                    {test: (name, int(places, 16)) for test, (name, places) in stored["tests"].items()},
                    int(stored["shared"], 16),
                    stored["packages"],
                    list(stored["slow"]),
                )
        return Map()

    def write(self, file: Path) -> None:
        stored = {
            "version": _VERSION,
            "checksums": self.checksums,
            "outlines": {name: each and vars(each) for name, each in self.outlines.items()},
            "places": list(self.bits),
            "tests": {test: (name, f"{places:x}") for test, (name, places) in self.tests.items()},
            "shared": f"{self.shared:x}",
            "packages": self.packages,
            "slow": self.slow,
        }
        with suppress(OSError):
            write_atomically(file, json.dumps(stored).encode())

    def unaffected(self, code: Code) -> set[str]:
        """The tests that would run just what they ran when they passed."""
        changed = {name for name, _ in self.checksums.items() ^ code.checksums.items()}
        if not self.tests or any(self._may_affect_all(name, code) for name in changed):
            return set()
        places, on_import = self.bits.get((UNSEEN.path, ""), 0), set()
        added: set[str] = set()  # a new method may take the place of a test that was inherited
        for name in changed:
            old, new = self.outlines.get(name), code.outline(name)
            added.update(map(function_name, new.bodies.keys() - old.bodies.keys()) if old and new else ())
            edited = [f for f, body in old.bodies.items() if body != new.bodies.get(f)] if old and new else []
            own = self._known((name, function) for function in ("", *edited))
            places |= own
            if name.endswith(".py") and (own & self.shared or not (old and new and new.loads_like(old))):
                on_import.add(name)
            elif own & self.shared:
                return set()
        importers = code.importers.of(on_import) if on_import else set()
        places |= self._known(place for place in self.bits if place[0] in importers)
        # A doctest need not enter the function whose text holds it.
        touched = importers | {name for name in changed if not (is_test_path(name) and name.endswith(".py"))}
        return {
            test
            for test, (name, own) in self.tests.items()
            if not (own & places or name in touched or function_name(test) in added)
        }

    def learn(self, code: Code, report: Report) -> None:
        """From a run of some or all of the tests on this code, with `Entries`."""
        self.tests = {test: self.tests[test] for test in self.unaffected(code) - report.outcomes.keys()}
        if not self.tests:
            self.bits, self.shared = {}, 0
        self.outlines = {
            name: outline if self.checksums[name] == code.checksums[name] else code.outline(name)
            for name, outline in self.outlines.items()
            if name in self.checksums and name in code.checksums
        }
        self.checksums, self.packages = code.checksums, _stamps({*self.packages, *report.packages})
        frames = {frame for lines in report.lines.values() for frame in lines}
        bits = {
            frame: self.bits.setdefault(self._place(frame, code), 1 << len(self.bits)) for frame in frames
        }

        def places(test: str) -> int:
            return sum({bits[frame] for frame in report.lines.get(test, ())})

        self.shared |= places(OUTSIDE_TESTS)
        # A test may check what another has left in their class or fixture, so such tests run together.
        together: dict[tuple[str, str], int] = defaultdict(int)
        entered = {test: places(test) for test in report.files}
        for test, own in entered.items():
            for group in _groups(test, report):
                together[group] |= own
        for test in report.named("passed"):
            if report.files.get(test) and (own := entered[test]):
                self.tests[test] = (
                    report.files[test],
                    reduce(or_, map(together.__getitem__, _groups(test, report)), own),
                )

    def _place(self, frame: Frame, code: Code) -> Place:
        if frame.line and frame.path not in self.outlines:
            self.outlines[frame.path] = code.outline(frame.path)
        if not (frame.line and (outline := self.outlines[frame.path])):
            return frame.path, ""
        # A lambda outside all functions changes only with the outline, which this name stands for.
        return frame.path, outline.function_at(frame.line) or "<module>"

    def _known(self, places: Iterable[Place]) -> int:
        return sum(self.bits.get(place, 0) for place in set(places))

    def _may_affect_all(self, name: str, code: Code) -> bool:
        if name.endswith(WATCHED):
            return name not in code.checksums
        # A file that is new, such as a log, matters only where a test or a tool would look for it.
        return name in self.checksums or is_test_path(name) or name.endswith(_SETTINGS)


def _groups(test: str, report: Report) -> list[tuple[str, str]]:
    name = test.partition("[")[0]
    owner = name.rpartition("::" if "::" in name else ".")[0]
    classes = [] if owner.endswith(".py") else [owner]
    return [(report.files[test], each) for each in (*classes, *report.fixtures.get(test, ()))]


def _stamps(folders: Iterable[str]) -> dict[str, int]:
    return {folder: Path(folder).stat().st_mtime_ns for folder in folders if Path(folder).is_dir()}
