"""Pointing a command and its environment at the scratch copy.

Tests may read any variable, so the command gets the user's own, and one is added only where it is needed.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import psutil

from fixvote.errors import BadInput
from fixvote.sandbox.folders import read_start, remove
from fixvote.sandbox.scratch import Scratch
from fixvote.support.secrets import is_service_key

# Git sets the first group for a hook, and pytest the second for a test. Both describe fixvote's caller.
_DROPPED = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY)|PYTEST_(CURRENT_TEST|XDIST_\w+)"
)
_INSTALLS = re.compile(
    r"\b(pip3? install|uv (sync|add)|(poetry|pdm|pipenv) install|setup\.py develop|publishToMavenLocal)\b"
)
_MAKES_ENVIRONMENT = re.compile(r"-m venv\b|\bvirtualenv\b|\buv venv\b|--target\b")
_MAVEN_INSTALL = re.compile(r"\bmvn[wd]?\s(?:[^\n;&|]*\s)?install(?![^\s;&|)])")
_WATCHES_UNLESS_CI = re.compile(r"\b(react-scripts|craco|react-app-rewired) test\b(?!.*--watchAll=false)")
_JVM_FILES = (".java", ".kt", ".scala", ".groovy", ".clj")
_PROBE_DEFAULTS = {
    "trace": False,  # True for each test's lines, "entries" for its functions, "calls" or "values"
    "trace_cpu": None,  # tests that start after so many seconds of computing are not traced
    "watch": None,  # one test, and the names of the functions whose values are recorded in it
    "observe": None,  # the functions whose calls are recorded, and the failing tests
    "dump": False,  # record the stack if the run is stopped
    "keep_going": False,  # lift the options that stop at a failure, or run only the last failures
    "give_up_at": None,  # end the run once this many tests have failed
    "widen": False,  # run the tests that pytest collects by default
    "first": (),  # lists of words; the test files that hold a word of the first list run first, and so on
    "only": None,  # the names of the tests to run
    "without": (),  # and of those never to run
}


def without_keys() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not is_service_key(name)}


def refuse_installs(command: str) -> None:
    if (found := _INSTALLS.search(command)) and not _MAKES_ENVIRONMENT.search(command):
        raise BadInput(
            f"`{found[0]}` would install the scratch copy into your environment; "
            "run it once yourself, and leave it out of the command"
        )


class Setup:
    def __init__(self, scratch: Scratch, cwd: Path, earlier: Scratch | None = None) -> None:
        """`earlier` is another copy of the project, whose bytecode can be read."""
        self._scratch, self._earlier = scratch, earlier
        if not cwd.resolve().is_relative_to(scratch.root):
            raise BadInput(f"{cwd} is outside {scratch.root}")
        self.cwd = scratch.copy / cwd.resolve().relative_to(scratch.root)
        if self.cwd.resolve() != self.cwd or not self.cwd.is_dir():
            raise BadInput(f"{cwd} is not copied for the tests; run fixvote from the project's sources")
        self.probe = scratch.folder / "probe"
        self.records = scratch.exchange / "records"
        self.invitation = scratch.exchange / "warm.txt"  # it makes the command a warm server
        shutil.copytree(Path(__file__).with_name("probe"), self.probe, ignore=shutil.ignore_patterns("__*"))
        self.environment = self._environment()

    def command(self, text: str) -> str:
        text = self._scratch.mirror.moved(text)
        # Maven would leave a candidate in the user's local repository, for other projects to build with.
        text = _MAVEN_INSTALL.sub(r"\g<0> -Dmaven.install.skip=true", text)
        # A command's own PYTHONPATH would replace the one that loads the probe.
        return re.sub(r"(?<![^\s;&(])PYTHONPATH=", lambda m: f"{m[0]}{shlex.quote(str(self.probe))}:", text)

    def prepare(self, **wanted: object) -> None:
        """Tell the probe about the next run. It reads a file, because tox passes on few variables."""
        scratch = self._scratch
        settings = {
            "root": str(scratch.root),
            "copy": str(scratch.copy),
            "records": str(self.records),
            "invitation": str(self.invitation),
            "own": [f"{folder}/" for folder in scratch.policy.own],
            "earlier_copy": self._earlier and (str(self._earlier.bytecode), str(self._earlier.copy)),
            "sources": [
                os.path.normpath(top / name)
                for top in (self.cwd, scratch.copy)
                for name in ("src", "lib", ".")
            ],
            **_PROBE_DEFAULTS,
            **wanted,
        }
        remove(self.records)
        remove(scratch.policy.log)
        _replace(self.probe / "settings.txt", ascii(settings))

    def probe_new_environments(self) -> None:
        """Load the probe in the environments that tox or nox made in the copy, whatever their PYTHONPATH."""
        for top in {self.cwd, self._scratch.copy}:
            for packages in top.glob(".[tn]ox/*/lib/*/site-packages"):
                if packages.resolve() == packages and not packages.parts[-4].startswith("."):
                    line = f"import sys; sys.path.append({str(self.probe)!a}); import fixvote_probe\n"
                    _replace(packages / "fixvote_probe.pth", line)

    def _environment(self) -> dict[str, str]:
        scratch = self._scratch
        own = {name: value for name, value in without_keys().items() if not _DROPPED.fullmatch(name)}
        # Python sets this variable for itself when it starts in the C locale.
        if own.get("LC_CTYPE") in ("C.UTF-8", "UTF-8") and "LC_CTYPE" not in psutil.Process().environ():
            del own["LC_CTYPE"]
        env = {name: scratch.mirror.moved(value) for name, value in own.items()} | scratch.variables
        env["PWD"] = str(self.cwd)
        env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(self.probe), env.get("PYTHONPATH"))))
        if not env.get("PYTHONDONTWRITEBYTECODE"):  # Python would write into a linked virtual environment
            env["PYTHONPYCACHEPREFIX"] = str(scratch.bytecode)
        if any((folder / ".git").exists() for folder in scratch.folder.parents):
            env["GIT_CEILING_DIRECTORIES"] = str(scratch.folder)  # tests could commit to that repository
        if any(name.endswith(".go") for name in scratch.inventory.sources):
            env["GOFLAGS"] = f"-count=1 {env.get('GOFLAGS', '')}".strip()  # a cached pass confirms nothing
        if "HOME" in scratch.variables:
            if any(name.endswith("package.json") for name in scratch.inventory.sources):
                env.setdefault("npm_config_update_notifier", "false")  # npm would ask its registry for news
            if any(name.endswith(_JVM_FILES) for name in scratch.inventory.sources):
                # The JVM reads neither HOME nor TMPDIR.
                options = f'"-Duser.home={env["HOME"]}" "-Djava.io.tmpdir={env["TMPDIR"]}"'
                env["JAVA_TOOL_OPTIONS"] = f"{options} {env.get('JAVA_TOOL_OPTIONS', '')}".strip()
        if _WATCHES_UNLESS_CI.search(read_start(f"{self.cwd}/package.json")):
            env.setdefault("CI", "true")
        above = (self.cwd, *self.cwd.parents)
        if "UV_PROJECT_ENVIRONMENT" in env or any((folder / ".venv").exists() for folder in above):
            env["UV_NO_SYNC"] = "1"  # uv would install the copy into the user's environment
        return env


def _replace(path: Path, text: str) -> None:
    """Write without following a link that a test may have left."""
    if path.parent.resolve() != path.parent:
        raise BadInput(f"a test replaced {path.parent}, which fixvote needs")
    path.unlink(missing_ok=True)
    path.write_text(text)
