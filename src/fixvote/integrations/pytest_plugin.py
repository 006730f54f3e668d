"""`pytest --fixvote`: hand a failing run to `fixvote fix`, and show what it finds.

This file is also the whole of the package pytest-fixvote. So it imports nothing of fixvote, runs on
Python 3.8, and relies only on the documented command line, whose version may differ from its own.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import pytest

# These wait for a person, or choose tests by what an earlier run left behind.
_NOT_FOR_TRIALS = {"--fixvote", "--pdb", "--trace", "--lf", "--last-failed", "--sw", "--stepwise"}
_MOST_TESTS_NAMED = 50
_SECONDS_TO_NOTICE, _SECONDS_TO_END = 2, 10
_NOT_FOUND = (
    "No search was made, because fixvote is neither in this environment nor on PATH.\n"
    "Install it with `pipx install PATH_TO_ITS_CLONE`, or set FIXVOTE_PROGRAM to its path."
)


def pytest_addoption(parser: pytest.Parser) -> None:
    text = "After a failing run, look for a patch and print it. No file is changed."
    parser.getgroup("fixvote").addoption("--fixvote", action="store_true", help=text)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.fixvote:
        # The environment is taken now, because a conftest may change it, and would do so again in each trial.
        early_config.pluginmanager.register(Summary(dict(os.environ)))


class Summary:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._was_interrupted = False

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest also comes here after an error in collection, and xdist after -x, with a subclass.
        self._was_interrupted = excinfo.type in (KeyboardInterrupt, pytest.exit.Exception)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        reports = [report for kind in ("failed", "error") for report in terminalreporter.stats.get(kind, ())]
        if not reports or self._was_interrupted or hasattr(config, "workerinput") or _is_trial(config):
            return
        terminalreporter.section("fixvote")
        whole = _command(config)
        narrow = _command(config, sorted({_argument(config, report.nodeid) for report in reports}))
        result = self._fix(terminalreporter, config, narrow, whole)
        # A test may fail only after others, or have an id that cannot be given as an argument.
        if narrow != whole and result.get("reason") in ("already_passing", "bad_input"):
            terminalreporter.write_line("\nTrying again with your whole command.", bold=True)
            result = self._fix(terminalreporter, config, whole, whole)
        if result.get("patch"):
            _show_patch(terminalreporter, result["patch"])

    def _fix(self, reporter: Any, config: pytest.Config, test: str, check: str) -> dict[str, Any]:
        """What `fixvote fix --json` printed. If there is nothing, the user is told why."""
        if not (program := _fixvote(self._environment)):
            reporter.write_line(_NOT_FOUND, yellow=True)
            return {}
        # Naming the failing tests keeps most runs short. The guard and the check still run all the others.
        argv = [*program, "fix", "--json", f"--test={test}", *([f"--check={check}"] if check != test else [])]
        reporter.flush()
        try:
            return _run(argv, config.invocation_params.dir, self._environment)
        except (OSError, ValueError) as error:
            reporter.write_line(f"`{shlex.join(program)}` gave no result: {error}", yellow=True)
            return {}


def _fixvote(environment: Mapping[str, str]) -> list[str]:
    """The command that starts fixvote, or nothing."""
    if named := environment.get("FIXVOTE_PROGRAM"):
        return [named]
    if any(distributions(name="fixvote")):
        # With -P, a module of the project cannot take the place of one that fixvote imports.
        return [sys.executable, "-P", "-m", "fixvote"]
    found = shutil.which("fixvote", path=environment.get("PATH"))
    return [found] if found else []


def _run(argv: Sequence[str], cwd: Path, environment: Mapping[str, str]) -> dict[str, Any]:
    with tempfile.TemporaryFile() as output:
        # fixvote words its progress and verdict on standard error, which here joins pytest's own output.
        process = subprocess.Popen(
            argv, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=1
        )
        try:
            process.wait()
        except KeyboardInterrupt:
            # A terminal sends Ctrl-C to fixvote as well. After that or SIGTERM, it gives the best so far.
            for seconds, end in ((_SECONDS_TO_NOTICE, process.terminate), (_SECONDS_TO_END, process.kill)):
                with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                    process.wait(seconds)
                end()
        output.seek(0)
        try:
            return dict(json.load(output))
        except (ValueError, TypeError):
            raise ValueError(f"it ended with status {process.wait()}") from None


def _is_trial(config: pytest.Config) -> bool:
    """No variable marks a trial, since tests could see it. The plugin does, and it lies above the copy."""
    plugins = (folder / "plugin/fixvote_plugin.py" for folder in config.invocation_params.dir.parents)
    return "fixvote_plugin" in sys.modules or any(plugin.is_file() for plugin in plugins)


def _argument(config: pytest.Config, test: str) -> str:
    """A test's id starts at pytest's root, and an argument at the current folder. Empty if it has no file."""
    path, separator, name = test.partition("::")
    return path and os.path.relpath(config.rootpath / path, config.invocation_params.dir) + separator + name


def _command(config: pytest.Config, tests: Sequence[str] = ()) -> str:
    """The user's command; with `tests`, for those alone if that can be done."""
    args = [str(arg) for arg in config.invocation_params.args if arg not in _NOT_FOR_TRIALS]
    places = config.getoption("file_or_dir") or []
    # A path that comes twice is also an option's value, as in `--cov src src`.
    is_clear = all(args.count(place) == 1 for place in places) and "--" not in args
    if tests and all(tests) and len(tests) <= _MOST_TESTS_NAMED and is_clear:
        args = [arg for arg in args if arg not in places]
        args += ["-n0"] if config.getoption("numprocesses", None) else []  # workers would slow each trial
        args += ["--no-cov"] if config.getoption("cov_source", None) else []
        args += tests
    return shlex.join([*_pytest(), *args])


def _pytest() -> list[str]:
    """pytest as it was started, because `python -m pytest` also imports from the current folder.

    The path is whole, since what starts fixvote, such as pyenv's shim, may put another Python first on PATH.
    """
    script = Path(sys.argv[0]).absolute()
    return [str(script)] if script.name in ("pytest", "py.test") else [sys.executable, "-m", "pytest"]


def _show_patch(reporter: Any, patch: str) -> None:
    for line in f"\n{patch}".replace("\r\n", "\n").split("\n"):
        # A model may have written characters that drive a terminal or disguise the code.
        shown = "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in line)
        reporter.write_line(shown, green=line.startswith("+"), red=line.startswith("-"))
