"""The section that `pytest --fixvote` adds to a failing run's summary."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from fixvote.errors import BadInput
from fixvote.integrations import wording
from fixvote.integrations.job import Job
from fixvote.support.text import escape_unprintable

# These wait for a person, or choose tests by what an earlier run left behind.
_NOT_FOR_TRIALS = {"--fixvote", "--pdb", "--trace", "--lf", "--last-failed", "--sw", "--stepwise"}
_MOST_TESTS_NAMED = 50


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
        if narrow != whole and result["reason"] in ("already_passing", "bad_input"):
            result = self._fix(terminalreporter, config, whole, whole)
        _show(terminalreporter, result)

    def _fix(self, reporter: Any, config: pytest.Config, test: str, check: str) -> dict[str, Any]:
        args = [f"--test={test}", *([f"--check={check}"] if check != test else [])]
        try:
            job = Job("fix", args, config.invocation_params.dir, self._environment)
        except BadInput as error:
            return {"status": "error", "reason": None, "detail": str(error)}
        with job:
            try:
                while job.wait(0.25) is None:
                    _show_progress(reporter, job.last_line())
            except KeyboardInterrupt:
                job.wait(2)  # a terminal sends Ctrl-C to the job as well
                job.cancel()
            _show_progress(reporter, "")
            return job.result()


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
    """pytest as it was started, because `python -m pytest` also imports from the current folder."""
    is_script = Path(sys.argv[0]).name in ("pytest", "py.test")
    program = Path(sys.argv[0] if is_script else sys.executable).absolute()
    name = program.name if shutil.which(program.name) == str(program) else str(program)
    return [name] if is_script else [name, "-m", "pytest"]


def _show_progress(reporter: Any, line: str) -> None:
    if sys.stdout.isatty():
        width = shutil.get_terminal_size().columns - 1
        reporter.write(f"\r{line[:width]:{width}}\r", flush=True)


def _show(reporter: Any, result: Mapping[str, Any]) -> None:
    def say(line: str, **style: bool) -> None:
        reporter.write_line(escape_unprintable(line.removesuffix("\r")), **style)

    for line, style in wording.summary(result):
        say(line, **dict.fromkeys(style.split(), True))
    if result.get("patch"):
        for line in f"\n{result['patch']}".split("\n"):
            say(line, green=line.startswith("+"), red=line.startswith("-"))
        say(wording.how_to_apply(anyway=result["status"] != "verified"), bold=True)
