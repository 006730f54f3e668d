"""What Python's test tools share."""

import os
import re
import shlex

from fixvote.runners.adapters.python import finding
from fixvote.runners.adapters.python.installation import plugin_folder
from fixvote.runners.adapters.runner import Runner, installs_the_copy
from fixvote.sandbox.footprint import Footprint
from fixvote.sandbox.scratch import Scratch

_INSTALLS = re.compile(r"\b(pip3? install|uv (sync|add)|(poetry|pdm|pipenv) install|setup\.py develop)\b")
_MAKES_ENVIRONMENT = re.compile(r"-m venv\b|\bvirtualenv\b|\buv venv\b|--target\b")
# If a test started fixvote, these describe that test.
_OF_THE_CALLER = re.compile(r"PYTEST_(CURRENT_TEST|XDIST_\w+)")


class PythonRunner(Runner):
    has_plugin = True
    settings = r"pyproject\.toml|setup\.cfg|\.?(pytest|tox)\.(ini|toml)|noxfile\.py|(site|user)customize\.py"
    find = staticmethod(finding.by_manifest)
    guess = staticmethod(finding.by_tests)

    @staticmethod
    def footprint() -> Footprint:
        return Footprint(
            saved_state=(".pytest_cache", ".hypothesis"), found_upwards=("pytest.ini", "conftest.py")
        )

    @staticmethod
    def prepare(scratch: Scratch, env: dict[str, str]) -> None:
        for name in list(filter(_OF_THE_CALLER.fullmatch, env)):
            del env[name]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, (plugin_folder(scratch), env.get("PYTHONPATH"))))
        if not env.get("PYTHONDONTWRITEBYTECODE"):  # Python would write into a linked virtual environment
            env["PYTHONPYCACHEPREFIX"] = str(scratch.bytecode)
        above = (scratch.cwd, *scratch.cwd.parents)
        if "UV_PROJECT_ENVIRONMENT" in env or any((folder / ".venv").exists() for folder in above):
            env["UV_NO_SYNC"] = "1"  # uv would install the copy into the user's environment

    @staticmethod
    def adapt(command: str, scratch: Scratch) -> str:
        if (found := _INSTALLS.search(command)) and not _MAKES_ENVIRONMENT.search(command):
            raise installs_the_copy(found[0])
        # A command's own PYTHONPATH would replace the one that loads the plugin.
        folder = shlex.quote(plugin_folder(scratch))
        return re.sub(r"(?<![^\s;&(])PYTHONPATH=", lambda start: f"{start[0]}{folder}:", command)
