"""`bun test`, through its JUnit XML."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from fixvote.runners.adapters.arguments import BARE, Arguments
from fixvote.runners.adapters.javascript.base import JavaScriptRunner, full_names
from fixvote.runners.adapters.junit import outcome_of, suites_in
from fixvote.runners.adapters.runner import Reach, groups_of
from fixvote.runners.reports import Result
from fixvote.sandbox.footprint import Footprint

_REPORT = "report.xml"
_FILES = f"{BARE} --shard --changed --files-from"
# Bun reports a file that does not load, and a hook that fails, as a test of this name.
_NOT_TESTS = ("(unhandled error)", "(unnamed)")


class Bun(JavaScriptRunner):
    program = "bun test"
    naming = "-t --test-name-pattern"
    valued = (
        f"{naming} -r --preload -c --config -d --define --conditions --env-file --tsconfig-override --shard "
        "--reporter --reporter-outfile --coverage-reporter --coverage-dir --path-ignore-patterns "
        "--files-from --environment"
    )
    choosing = f"{_FILES} {naming} --only"
    stopping = "--bail"
    settings = r"bunfig\.toml"

    @staticmethod
    def footprint() -> Footprint:
        return Footprint(user_caches=(r"\.?bun",))

    def reporting(self, arguments: Arguments, exchange: Path) -> Arguments | None:
        # It takes one reporter, and a later step may read what that writes.
        if any(argument.name.startswith("--reporter") for argument in arguments.own):
            return None
        return arguments.plus("--reporter=junit", f"--reporter-outfile={exchange / _REPORT}")

    def records(self, exchange: Path) -> Iterator[dict[str, Any]]:
        for file in suites_in(exchange / _REPORT).findall("testsuite"):
            yield from _records(file, file.attrib["name"], ())

    def select(self, arguments: Arguments, tests: Sequence[Result]) -> Arguments | None:
        # Without "./", a path is only a filter, which other files may match too.
        paths = (f"./{file}" for file in groups_of(tests))
        return arguments.without(_FILES).plus(*self.by_name(arguments, full_names(tests)), *paths)

    def widen(self, arguments: Arguments, reach: Reach) -> Arguments:
        return arguments.without(self.choosing) + reach.usual.only(BARE)


def _records(suite: Element, file: str, titles: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    """Of a file or a `describe` block, and then of all that it holds."""
    cases = [(case.attrib["name"], *outcome_of(case)) for case in suite.findall("testcase")]
    faults = [message for name, outcome, message in cases if name in _NOT_TESTS and outcome == "failed"]
    outcome = "failed" if faults else "passed"
    yield {"file": file, "titles": titles, "outcome": outcome, "message": "\n".join(faults), "around": True}
    for name, outcome, message in cases:
        if name not in _NOT_TESTS or outcome != "failed":
            yield {"file": file, "titles": (*titles, name), "outcome": outcome, "message": message}
    for inner in suite.findall("testsuite"):
        yield from _records(inner, file, (*titles, inner.attrib["name"]))
