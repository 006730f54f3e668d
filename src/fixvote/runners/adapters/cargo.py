"""`cargo test`, through the lines that libtest prints. Stable Rust has no structured report."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fixvote.runners.adapters.arguments import BARE, Arguments
from fixvote.runners.adapters.place import Command, Place
from fixvote.runners.adapters.runner import Ended, Reach, Runner, groups_of
from fixvote.runners.reports import Result
from fixvote.sandbox.folders import read_start
from fixvote.sandbox.footprint import Footprint
from fixvote.sandbox.scratch import Scratch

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
    builds = True
    settings = r"Cargo\.toml"
    telltales = r"cfg (?:! )?\( (?:not \( )?test \)(?! \] (?:pub )?(?:mod|use) )"

    @staticmethod
    def find(place: Place) -> Iterable[Command]:
        if sign := place.first("Cargo.toml"):
            yield Command("cargo test", place.folder, sign)

    @staticmethod
    def footprint() -> Footprint:
        return Footprint(
            user_caches=(r"\.cargo",),
            folder_variables=("CARGO_HOME",),
            found_upwards=(".cargo/config", ".cargo/config.toml", "Cargo.lock"),
            workspaces=("Cargo.toml",),
            build_files=(r"\.cargo/[\w.-]+",),
            settings_folders=(".cargo",),
            homes=(("cargo-cache-home", str(_home())),),
            outputs=tuple(_shared_outputs().values()),
        )

    @staticmethod
    def prepare(scratch: Scratch, env: dict[str, str]) -> None:
        """Cargo ranks a file above the project higher than the user-wide one, and below the project's own."""
        lines = [
            f"build.{key} = {json.dumps(scratch.mirror.top + os.path.realpath(path), ensure_ascii=False)}"
            for key, path in _shared_outputs().items()
        ]
        if lines:
            (scratch.folder / ".cargo").mkdir()
            (scratch.folder / ".cargo/config.toml").write_bytes(os.fsencode("\n".join(lines)))

    @staticmethod
    def for_callers(path: str) -> str:
        is_off = os.environ.get("RUST_BACKTRACE", "0") == "0"
        return "RUST_BACKTRACE=1" if is_off and path.endswith(".rs") else ""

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


def _home() -> Path:
    return Path(os.path.realpath(os.environ.get("CARGO_HOME") or Path.home() / ".cargo"))


def _shared_outputs() -> dict[str, str]:
    """The output folders that the user-wide configuration sets, by the name of the setting."""
    home, found = _home(), {}
    # The other files count because the main one may include them.
    files = sorted(home.glob("*.toml"), key=lambda path: path.name == "config.toml")
    for path in (*(path for path in files if path.name != "credentials.toml"), home / "config"):
        try:
            build = tomllib.loads(read_start(str(path)).removeprefix("\ufeff")).get("build", {})
        except tomllib.TOMLDecodeError:
            continue  # Cargo reports this itself
        for key in {"target-dir", "build-dir"} & set(build if isinstance(build, dict) else ()):
            if not (value := str(build[key])).startswith("{workspace-root}"):
                found[key] = str(home.parent / value.replace("{cargo-cache-home}", str(home)))
    return found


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
