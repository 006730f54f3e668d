"""Finding a Python project's interpreter, and which of the tools runs its tests."""

import os
import shlex
import shutil
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from fixvote.runners.adapters.place import Command, Place

_PYTEST_SETTINGS = {
    "pytest.ini": "",
    ".pytest.ini": "",
    "pytest.toml": "",
    "conftest.py": "",
    "pyproject.toml": "[tool.pytest",
    "setup.cfg": "[tool:pytest]",
    "tox.ini": "[pytest]",
}
_PYTHON_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
_FILES_READ = 20
_PYTHON_TESTS = ("test_*.py", "*_test.py", "tests.py", "test.py")
# These tools name an environment after the project's path, so in the scratch copy they would make a new one.
_ASK_FOR_PYTHON = {"poetry.lock": ("poetry", "env", "info", "--executable"), "Pipfile": ("pipenv", "--py")}


def by_manifest(place: Place) -> Iterable[Command]:
    for name, mark in _PYTEST_SETTINGS.items():
        is_there = place.first(name) and mark in place.text(name)
        if is_there and (name != "conftest.py" or place.folder == place.root):
            python = _python(place)
            # Settings for pytest do not mean that it is installed, and unittest may run the same tests.
            others = () if _has_pytest(python, place) else by_tests(place)
            plain = [command for command in others if "-m unittest" in command.text]
            return plain or [Command(f"{shlex.quote(python)} -m pytest", place.folder, name)]
    if "django" in place.text("manage.py"):
        return [Command(f"{shlex.quote(_python(place))} manage.py test", place.folder, "manage.py")]
    return by_tests(place) if place.first(*_PYTHON_PROJECT) else ()


def by_tests(place: Place) -> Iterable[Command]:
    folder = place.folder
    if {"test", "tests"} & set(folder.relative_to(place.root).parts):
        return ()  # the project is above
    starts = ("", "test*/**/", "*/tests/", "*/test/", "src/*/tests/")
    tests = (path for start in starts for name in _PYTHON_TESTS for path in place.glob(start + name))
    # A `test.py` is often only a script for trying things out.
    tests = (path for path in tests if path.name != "test.py" or "def test" in place.text(path))
    if not (test := next(tests, None)):
        return ()
    python, sign = _python(place), test.relative_to(folder)
    # One file may only derive its tests from a class of another.
    code = "".join(map(place.text, [test, *islice(tests, _FILES_READ)]))
    arguments = ["pytest"]
    is_unittest = ("unittest" in code or "TestCase" in code) and "pytest" not in code
    if is_unittest and not _has_pytest(python, place):
        is_found = len(sign.parts) == 1 or place.first(f"{sign.parts[0]}/__init__.py")
        arguments = ["unittest"] if is_found else ["unittest", "discover", "-s", sign.parts[0]]
    elif "_" not in test.name:  # pytest does not collect such a file by itself
        arguments.append(sign.as_posix())
    return [Command(shlex.join([python, "-m", *arguments]), folder, sign.as_posix())]


def _python(place: Place) -> str:
    """The project's own interpreter, or else the shell's. fixvote's own may lack the project's packages."""
    folder = place.folder
    for above in (each for each in (folder, *folder.parents) if each.is_relative_to(place.root)):
        for name in (".venv", "venv", "env", ".env"):
            if place.first(above / name / "pyvenv.cfg"):
                return os.path.relpath(above / name / "bin" / "python", folder)
    for name, question in _ASK_FOR_PYTHON.items():
        answer = place.ask(question, folder) if place.first(name) else None
        if answer and Path(answer).is_file():
            return answer
    return "python" if shutil.which("python") else "python3"


def _has_pytest(python: str, place: Place) -> bool:
    # Importing it would take several times as long.
    program = "import importlib.util as u; assert u.find_spec('pytest').origin"
    return place.ask((python, "-B", "-c", program), place.folder) is not None
