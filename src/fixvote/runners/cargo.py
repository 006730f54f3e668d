"""`cargo test`, through the lines that libtest prints. Stable Rust has no structured report."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fixvote.runners.arguments import BARE, Arguments
from fixvote.runners.results import Result
from fixvote.runners.runner import Ended, Reach, Runner, groups_of

_TARGETS = "--test --tests --lib --bin --bins --doc --example --examples --bench --benches"
_QUIET = "-q --quiet"
_LIBTEST_VALUED = "--skip --test-threads --color --format --logfile -Z"
_LIBTEST_CHOOSING = f"{BARE} --exact --ignored"
_TARGET = re.compile(
    r"^ {3,5}(?:Running (?P<unit>unittests )?(?P<path>\S+\.rs) \(.*/(?P<crate>\w+)-\w+\)"
    r"|Doc-tests (?P<doc>\S+))$",
    re.MULTILINE,
)
_TEST = re.compile(r"^test (\S.*?)(?: - should panic| - compile(?: fail)?)? \.\.\. (.*)", re.MULTILINE)
_FAILURES = re.compile(r"^failures:\n((?:    .+\n)++)", re.MULTILINE)
_CAPTURED = re.compile(r"^---- (.+) stdout ----$|^failures:$", re.MULTILINE)
_LINE = re.compile(r" \(line (\d+)\)$")


class Cargo(Runner):
    program = r"cargo( [+-]\S+)* (test|t)"
    valued = (
        "--test --bin --example --bench -p --package -F --features --manifest-path --target --target-dir "
        "--profile --exclude -j --jobs --config --color --message-format -Z"
    )
    choosing = f"{BARE} {_TARGETS}"
    going_on = "--no-fail-fast"

    def reporting(self, arguments: Arguments, exchange: Path) -> Arguments | None:
        return _with_libtest(arguments.without(_QUIET), _libtest(arguments).without(_QUIET))

    def read(self, ended: Ended) -> Iterable[Result]:
        targets = list(_TARGET.finditer(ended.output))
        ends = [*(target.start() for target in targets[1:]), len(ended.output)]
        for target, end in zip(targets, ends, strict=False):
            yield from _results(target, ended.output[target.end() : end])

    def select(self, arguments: Arguments, tests: Sequence[Result]) -> Arguments | None:
        if "--doc" in (targets := groups_of(tests)):
            return None
        # Naming the targets saves building and linking the others.
        chosen = arguments.without(f"{self.choosing} --all-targets").plus(*shlex.split(" ".join(targets)))
        names = (test.titles[0] for test in tests)
        return _with_libtest(chosen, _libtest(arguments).without(f"{BARE} --exact").plus("--exact", *names))

    def widen(self, arguments: Arguments, reach: Reach) -> Arguments:
        return _with_libtest(arguments.without(self.choosing), _libtest(arguments).without(_LIBTEST_CHOOSING))

    def is_narrow(self, arguments: Arguments, reach: Reach) -> bool:
        return super().is_narrow(arguments, reach) or _libtest(arguments).has(_LIBTEST_CHOOSING)


def _libtest(arguments: Arguments) -> Arguments:
    """What cargo passes on to each test program."""
    return Arguments.read(arguments.passed_on[1:], _LIBTEST_VALUED)


def _with_libtest(arguments: Arguments, libtest: Arguments) -> Arguments:
    return replace(arguments, passed_on=("--", *libtest.words) if libtest.words else ())


def _results(target: re.Match[str], text: str) -> Iterator[Result]:
    crate, group = target["crate"] or target["doc"], _option(target)
    failed = {name.strip() for names in _FAILURES.findall(text) for name in names.splitlines()}
    pieces = _CAPTURED.split(text)
    captured = dict(zip(pieces[1::2], pieces[2::2], strict=True))
    has_ended = "\ntest result: " in text
    tests = _TEST.findall(text)
    if has_ended and not tests and "\nrunning 0 tests" not in text:  # another --format
        return
    # Tests end in any order, and a doctest's line moves with the code above it.
    for name, said in sorted(tests, key=lambda test: _order(test[0])):
        # With --nocapture, what a test prints comes before its outcome.
        if name in failed or said == "FAILED" or not (has_ended or said.startswith(("ok", "ignored"))):
            outcome = "failed"
        else:
            outcome = "skipped" if said.startswith("ignored") else "passed"
        message = captured.get(name, "").strip() or text
        yield Result(f"{crate}::{_LINE.sub('', name)}", outcome, message, group=group, titles=(name,))
    has_crashed = not has_ended and "process didn't exit successfully" in text
    name = f"{crate} ({target['path'] or 'doctests'})"
    yield Result(name, "failed" if has_crashed else "passed", text, is_test=False, group=group)


def _option(target: re.Match[str]) -> str:
    """The option that chooses a target."""
    if target["doc"]:
        return "--doc"
    if target["unit"]:
        return "--lib" if target["path"].endswith("lib.rs") else "--bins"
    path = Path(target["path"])
    return shlex.join(["--test", path.parent.name if path.stem == "main" else path.stem])


def _order(name: str) -> tuple[str, int]:
    return _LINE.sub("", name), int(line[1]) if (line := _LINE.search(name)) else 0
