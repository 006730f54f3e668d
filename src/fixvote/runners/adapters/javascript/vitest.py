"""Vitest, through a reporter. Its own JSON names no project, and lacks the diff of a failure."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fixvote.runners.adapters.arguments import BARE, Arguments
from fixvote.runners.adapters.javascript.base import (
    PACKAGES,
    JavaScriptRunner,
    full_names,
    reporter,
    server,
    without_coverage,
)
from fixvote.runners.adapters.runner import Reach, groups_of
from fixvote.runners.reports import Result
from fixvote.sandbox.folders import read_start
from fixvote.sandbox.footprint import Footprint


class Vitest(JavaScriptRunner):
    """It refuses an option that is given twice, so none is added that the command or its script has."""

    program = r"vitest(\.mjs)?"
    naming = "-t --testNamePattern"
    installed_as = "vitest run --passWithNoTests"  # or else a file of shared cases fails for having none
    valued = (
        f"{naming} -c --config --project --environment -r --root --dir --mode --pool --shard --changed "
        "--reporter --outputFile --exclude --workspace --configLoader --browser --browser.name --diff "
        "--coverage.provider --coverage.reporter --coverage.include --coverage.exclude --maxWorkers "
        "--coverage.reportsDirectory --typecheck.tsconfig --typecheck.checker --outputFile.json "
        "--outputFile.junit --sequence.hooks"
    )
    choosing = f"{BARE} {naming} --changed --shard"
    stopping = "--bail"
    going_on = "--bail=0"
    watching = "-w --watch"
    can_serve = True
    settings = r"vite(st)?[.-](config|workspace|setup)\..*"
    telltales = r"\S*(?i:vitest)\S*"

    @staticmethod
    def footprint() -> Footprint:
        return Footprint(
            package_caches=(".vite", ".vite-temp", ".vitest"), copied_packages=(_setup_packages,)
        )

    def runs_tests(self, arguments: Arguments) -> bool:
        return _verb(arguments) not in ("bench", "list", "init")

    def once(self, arguments: Arguments) -> Arguments:
        """An old version watches unless it is told not to, even with no terminal."""
        own = list(arguments.own)
        if _verb(arguments) in ("watch", "dev"):
            own.remove(arguments.only(BARE).own[0])
        return _once(super().once(replace(arguments, own=tuple(own))))

    def reporting(self, arguments: Arguments, exchange: Path) -> Arguments | None:
        printing = [] if arguments.has("--reporter") else ["--reporter=default"]
        (exchange / PACKAGES).mkdir()
        return arguments.plus(*printing, f"--reporter={reporter('vitest.mjs', exchange / PACKAGES)}")

    def serving(self, arguments: Arguments, exchange: Path) -> Arguments | None:
        reporters = server("vitest.mjs", exchange), reporter("vitest.mjs", exchange / PACKAGES)
        quiet = without_coverage(arguments).without("--reporter", scripted_too=True)
        return _once(quiet).plus("--coverage.enabled=false", *(f"--reporter={path}" for path in reporters))

    def recording(self, arguments: Arguments) -> Arguments | None:
        plain = without_coverage(arguments).without("--typecheck --typecheck.enabled", scripted_too=True)
        return plain.plus("--coverage.enabled=false")

    def records(self, exchange: Path) -> Iterable[Mapping[str, Any]]:
        return super().records(exchange / PACKAGES)

    def select(self, arguments: Arguments, tests: Sequence[Result]) -> Arguments | None:
        names = self.by_name(arguments, full_names(tests))
        return _once(arguments.without(BARE)).plus(*names, *groups_of(tests))

    def widen(self, arguments: Arguments, reach: Reach) -> Arguments:
        wider = _once(arguments.without(f"{self.choosing} --coverage"))
        if not any(argument.name.startswith("--coverage") for argument in wider.own):
            wider = wider.plus("--coverage.enabled=false")
        # `related` is a command of Vitest, and cannot follow a script's own arguments.
        if any(argument.is_scripted for argument in wider.own):
            return wider
        related = Arguments().plus("related", *reach.files)
        return related + wider.without("--passWithNoTests").plus("--passWithNoTests")

    def is_narrow(self, arguments: Arguments, reach: Reach) -> bool:
        own = tuple(each for each in arguments.own if each.words not in (("run",), ("watch",), ("dev",)))
        return super().is_narrow(replace(arguments, own=own), reach)


def _verb(arguments: Arguments) -> str:
    return next(iter(arguments.values(BARE)), "")


def _once(arguments: Arguments) -> Arguments:
    return arguments if _verb(arguments) == "run" or arguments.has("--run") else arguments.plus("--run")


def _setup_packages(modules: str) -> list[str]:
    """The packages that hold Vitest's set-up files. Vite loads those only from below the project's root."""
    project = Path(modules).parent
    settings = "".join(read_start(str(path)) for path in project.glob("vite*.*"))
    values = " ".join(re.findall(r"setupFiles\W*?:\s*(\[[^\]]*|.*)", settings))
    names = re.findall(r"""["'`](?:\./)?(?:node_modules/)?((?:@[\w.-]+/)?\w[\w.-]*)""", values)
    return [f"{modules}/{name}" for name in names if Path(modules, name).is_dir()]
