"""`go test`, through the events that `-json` prints."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fixvote.runners.adapters.arguments import BARE, Arguments
from fixvote.runners.adapters.place import Command, Place
from fixvote.runners.adapters.report_files import json_lines, report_bytes
from fixvote.runners.adapters.runner import Ended, Reach, Runner, any_of, escaped, groups_of
from fixvote.runners.reports import Result
from fixvote.sandbox.footprint import Footprint
from fixvote.sandbox.scratch import Scratch

_EVENTS = "events.json"
_NAMES = "-run --run -test.run"
_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_PROGRESS = re.compile(r"=== (?:RUN|PAUSE|CONT|NAME) ")
# Before Go 1.24, this line is not an event.
_NOT_BUILT = re.compile(r"^FAIL\t(\S+) \[(?:build|setup) failed\]", re.MULTILINE)


class Go(Runner):
    program = "go test"
    valued = (
        f"{_NAMES} -C -asmflags -bench -benchtime -blockprofile -buildmode -compiler -count -covermode "
        "-coverpkg -coverprofile -cpu -cpuprofile -exec -fuzz -fuzztime -gcflags -ldflags -list -memprofile "
        "-mod -modfile -mutexprofile -o -outputdir -overlay -p -parallel -pgo -pkgdir -shuffle -skip -tags "
        "-timeout -toolexec -trace -vet"
    )
    choosing = f"{BARE} {_NAMES} -bench -fuzz"
    stopping = "-failfast"
    builds = True
    telltales = r'testing \. Testing|Lookup \( "test\.\w+"'

    @staticmethod
    def find(place: Place) -> Iterable[Command]:
        if sign := place.first("go.mod"):
            yield Command("go test ./...", place.folder, sign)

    @staticmethod
    def footprint() -> Footprint:
        return Footprint(
            user_caches=("go", "go-build"),
            folder_variables=("GOPATH",),
            refilled=("go-build", "GOCACHE"),
            found_upwards=("go.work.sum",),
            workspaces=("go.work",),
        )

    @staticmethod
    def prepare(scratch: Scratch, env: dict[str, str]) -> None:
        if scratch.has_source(".go"):
            env["GOFLAGS"] = f"-count=1 {env.get('GOFLAGS', '')}".strip()  # a cached pass confirms nothing

    def reporting(self, arguments: Arguments, exchange: Path) -> Arguments | None:
        return arguments.without("-json").plus("-json")

    def launcher(self, exchange: Path) -> Sequence[str]:
        # Only the ends of a long output are kept, but output is also what shows that a run makes progress.
        return "bash", "-c", 'set -o pipefail; "$@" | tee "$0"', str(exchange / _EVENTS)

    def printed(self, output: str) -> str:
        plain = [line + "\n" for line in output.split("\n") if not line.startswith('{"')]
        texts, outcomes = _read(output)
        return "".join(
            [*plain, *(texts[key] for key in texts if not key[1] or outcomes.get(key) != "passed")]
        )

    def read(self, ended: Ended) -> Iterable[Result]:
        events = report_bytes(ended.exchange / _EVENTS).decode(errors="replace")
        return sorted(_results(events, ended.output), key=lambda result: result.group)

    def select(self, arguments: Arguments, tests: Sequence[Result]) -> Arguments | None:
        if not arguments.has(_NAMES):
            arguments = arguments.plus(f"-run=^{any_of(escaped(test.titles[0]) for test in tests)}$")
        names_files = any(word.endswith(".go") for word in arguments.values(BARE))
        return arguments if names_files else _in_packages(arguments, groups_of(tests))

    def widen(self, arguments: Arguments, reach: Reach) -> Arguments:
        return _in_packages(arguments.without(self.choosing), [_whole_module(arguments, reach.folder)])

    def is_narrow(self, arguments: Arguments, reach: Reach) -> bool:
        is_whole = arguments.values(BARE) == [_whole_module(arguments, reach.folder)]
        return not is_whole or super().is_narrow(arguments.without(BARE), reach)


def _in_packages(arguments: Arguments, packages: Sequence[str]) -> Arguments:
    """`-C` must come first, and the packages before any flag that only the tests know."""
    return arguments.only("-C").plus(*packages) + arguments.without(f"{BARE} -C")


def _whole_module(arguments: Arguments, folder: Path) -> str:
    folder = folder.joinpath(*arguments.values("-C")).resolve()
    top = next((above for above in (folder, *folder.parents) if (above / "go.mod").is_file()), folder)
    return f"{os.path.relpath(top, folder)}/..."


def _read(events: str) -> tuple[dict[tuple[str, str], str], dict[tuple[str, str], str]]:
    """The output and the outcome of each package and test. A package's own have "" for the test."""
    lines: dict[tuple[str, str], list[str]] = defaultdict(list)
    outcomes: dict[tuple[str, str], str] = {}
    for event in json_lines(events):
        key = str(event.get("Package", "")), str(event.get("Test", ""))
        text = str(event.get("Output", ""))
        lines[key].append("" if _PROGRESS.match(text) else text)
        # With -count, a test runs several times.
        if (outcome := _OUTCOMES.get(str(event.get("Action")))) and outcomes.get(key) != "failed":
            outcomes[key] = outcome
    return {key: "".join(its) for key, its in lines.items()}, outcomes


def _results(events: str, output: str) -> Iterator[Result]:
    texts, outcomes = _read(events)
    outcomes |= {(package, ""): "failed" for package in _NOT_BUILT.findall(events)}
    # A test that ends its process gets no outcome of its own.
    outcomes |= {
        key: "failed" for key in texts if key not in outcomes and outcomes.get((key[0], "")) == "failed"
    }
    explained = {package for (package, test), outcome in outcomes.items() if test and outcome == "failed"}
    for (package, test), outcome in outcomes.items():
        if test:
            text = texts[package, test]
            # A panic in a subtest is printed under the outermost test.
            if "panic: " in (outer := texts.get((package, test.partition("/")[0]), "")) and outer != text:
                text += outer
            yield Result(f"{package}::{test}", outcome, text, group=package, titles=tuple(test.split("/")))
        elif outcome == "failed" and package not in explained:
            yield Result(package, "failed", output, is_test=False, group=package)
        elif outcome != "skipped":  # it has no tests
            yield Result(package, "passed", is_test=False, group=package)
