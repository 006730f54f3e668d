"""Finding a project's test command from its own files.

The files only choose among the tools' usual commands. None of them can supply a command of its own.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.runners.environment import without_keys
from fixvote.sandbox.policy import Access
from fixvote.sandbox.ways import output_of
from fixvote.support.text import read_text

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
_PYTHON_TESTS = ("test_*.py", "*_test.py", "tests.py", "test.py")
# These tools name an environment after the project's path, so in the scratch copy they would make a new one.
_ASK_FOR_PYTHON = {"poetry.lock": ("poetry", "env", "info", "--executable"), "Pipfile": ("pipenv", "--py")}
_NODE_TOOLS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")


@dataclass(frozen=True)
class Command:
    text: str
    folder: Path  # where it runs
    sign: str  # the file that it was found from


@dataclass(frozen=True)
class _Project:
    root: Path
    access: Access

    def ask(self, argv: tuple[str, ...], folder: Path) -> str | None:
        return output_of(argv, folder, without_keys(), self.access)


def find_command(cwd: Path, root: Path, *, contained: bool = True) -> Command:
    """The command of the nearest project at or above `cwd`. Raises BadInput if it has several, or none."""
    project = _Project(root, Access(contained))
    folders = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(root)]
    # A Makefile usually wraps the language's own tool, so it comes last.
    for finders in (_MANIFESTS, (_python_tests,), (_make,)):
        for folder in folders:
            found = [command for finder in finders if (command := finder(folder, project))]
            if len(found) > 1:
                choices = " or ".join(f"--test {shlex.quote(command.text)}" for command in found)
                where = "" if folder == cwd else f", from {folder}"
                raise BadInput(f"this project has several test commands; pass {choices}{where}")
            if found:
                return found[0]
    below = [
        folder.name
        for folder in sorted(cwd.glob("[!.]*/"))
        if any(finder(folder, project) for finder in _MANIFESTS)
    ]
    inside = f"run fixvote in {' or '.join(below[:5])}, " if below else ""
    raise BadInput(
        f"found no test command in {cwd}; {inside}give a failing command with --test, "
        "or name a function (path::name or path:LINE)"
    )


def _python_project(folder: Path, project: _Project) -> Command | None:
    for name, mark in _PYTEST_SETTINGS.items():
        is_there = mark in _text(folder / name) if mark else os.path.isfile(folder / name)  # noqa: PTH113
        if is_there and (name != "conftest.py" or folder == project.root):
            python = _python(folder, project)
            # Settings for pytest do not mean that it is installed, and unittest may run the same tests.
            plain = None if _has_pytest(python, folder, project) else _python_tests(folder, project)
            if plain and "-m unittest" in plain.text:
                return plain
            return Command(f"{shlex.quote(python)} -m pytest", folder, name)
    if "django" in _text(folder / "manage.py"):
        return Command(f"{shlex.quote(_python(folder, project))} manage.py test", folder, "manage.py")
    return _python_tests(folder, project) if _first(folder, *_PYTHON_PROJECT) else None


def _python_tests(folder: Path, project: _Project) -> Command | None:
    if folder != project.root and {"test", "tests"} & set(folder.relative_to(project.root).parts):
        return None  # the project is above
    places = ("", "test*/**/", "*/tests/", "*/test/", "src/*/tests/")
    tests = (path for place in places for name in _PYTHON_TESTS for path in sorted(folder.glob(place + name)))
    # A `test.py` is often only a script for trying things out.
    tests = (path for path in tests if path.name != "test.py" or "def test" in _text(path))
    if not (test := next(tests, None)):
        return None
    python, sign = _python(folder, project), test.relative_to(folder)
    arguments = ["pytest"]
    code = _text(test)
    is_unittest = ("unittest" in code or "TestCase" in code) and "pytest" not in code
    if is_unittest and not _has_pytest(python, folder, project):
        top = folder / sign.parts[0]
        is_found = len(sign.parts) == 1 or (top / "__init__.py").exists()
        arguments = ["unittest"] if is_found else ["unittest", "discover", "-s", top.name]
    elif "_" not in test.name:  # pytest does not collect such a file by itself
        arguments.append(sign.as_posix())
    return Command(shlex.join([python, "-m", *arguments]), folder, sign.as_posix())


def _python(folder: Path, project: _Project) -> str:
    """The project's own interpreter, or else the shell's. fixvote's own may lack the project's packages."""
    for above in (each for each in (folder, *folder.parents) if each.is_relative_to(project.root)):
        for name in (".venv", "venv", "env", ".env"):
            if (above / name / "pyvenv.cfg").is_file():
                return os.path.relpath(above / name / "bin" / "python", folder)
    for name, question in _ASK_FOR_PYTHON.items():
        answer = project.ask(question, folder) if _first(folder, name) else None
        if answer and Path(answer).is_file():
            return answer
    return "python" if shutil.which("python") else "python3"


def _has_pytest(python: str, folder: Path, project: _Project) -> bool:
    # Importing it would take several times as long.
    program = "import importlib.util as u; assert u.find_spec('pytest').origin"
    return project.ask((python, "-B", "-c", program), folder) is not None


def _node(folder: Path, project: _Project) -> Command | None:
    try:
        script = json.loads(_text(folder / "package.json"))["scripts"]["test"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    if not isinstance(script, str) or not script.strip() or "no test specified" in script:
        return None
    lock = _first(folder, *_NODE_TOOLS) or _first(project.root, *_NODE_TOOLS)
    tool = _NODE_TOOLS[lock] if lock and shutil.which(_NODE_TOOLS[lock]) else "npm"
    return Command("bun run test" if tool == "bun" else f"{tool} test", folder, "package.json")


def _cargo(folder: Path, _: _Project) -> Command | None:
    return Command("cargo test", folder, sign) if (sign := _first(folder, "Cargo.toml")) else None


def _go(folder: Path, _: _Project) -> Command | None:
    return Command("go test ./...", folder, sign) if (sign := _first(folder, "go.mod")) else None


def _maven(folder: Path, project: _Project) -> Command | None:
    # A module's neighbours are only built from the top.
    if not _first(folder, "pom.xml") or (
        folder != project.root and "<module>" in _text(folder.parent / "pom.xml")
    ):
        return None
    return Command(f"{_wrapper(folder, 'mvnw') or 'mvn'} test", folder, "pom.xml")


def _gradle(folder: Path, project: _Project) -> Command | None:
    is_module = folder != project.root and _first(folder.parent, *_GRADLE_FILES)
    if is_module or not (sign := _first(folder, *_GRADLE_FILES)):
        return None
    return Command(f"{_wrapper(folder, 'gradlew') or 'gradle'} test", folder, sign)


def _ruby(folder: Path, _: _Project) -> Command | None:
    bundle = "bundle exec " if _first(folder, "Gemfile.lock") else ""
    if sign := _first(folder, ".rspec", "spec/spec_helper.rb"):
        return Command(f"{bundle}rspec", folder, sign)
    has_task = re.search(r"TestTask|task[ (]+:?test\b|load_tasks", _text(folder / "Rakefile"))
    return Command(f"{bundle}rake test", folder, "Rakefile") if has_task else None


def _php(folder: Path, _: _Project) -> Command | None:
    if not (sign := _first(folder, "phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")):
        return None
    return Command(_first(folder, "vendor/bin/pest", "vendor/bin/phpunit") or "phpunit", folder, sign)


def _dotnet(folder: Path, _: _Project) -> Command | None:
    solutions = sorted((*folder.glob("*.sln"), *folder.glob("*.slnx")))
    # Visual Studio's solutions for C++ have the same name.
    sign = next((path.name for path in solutions if ".csproj" in _text(path)), None)
    return Command("dotnet test", folder, sign) if sign else None


def _make(folder: Path, _: _Project) -> Command | None:
    sign = _first(folder, "GNUmakefile", "makefile", "Makefile")
    for goal in ("test", "tests", "check"):
        if sign and re.search(rf"^{goal}[ \t]*:(?!:?=)", _text(folder / sign), re.MULTILINE):
            return Command(f"make {goal}", folder, sign)
    return None


_MANIFESTS: tuple[Callable[[Path, _Project], Command | None], ...] = (
    _python_project,
    _node,
    _cargo,
    _go,
    _maven,
    _gradle,
    _ruby,
    _php,
    _dotnet,
)


def _wrapper(folder: Path, name: str) -> str | None:
    if not _first(folder, name):
        return None
    return f"./{name}" if os.access(folder / name, os.X_OK) else f"sh {name}"


def _first(folder: Path, *names: str) -> str | None:
    return next((name for name in names if os.path.isfile(folder / name)), None)  # noqa: PTH113


def _text(path: Path) -> str:
    try:
        return read_text(path) if path.is_file() else ""
    except OSError:
        return ""


def is_only_a_runner(command: str) -> bool:
    """Whether the command is pytest or unittest, with no other step."""
    return bool(
        re.fullmatch(r"(?:\w+=\S* )*(?:\S*python[\d.]* -m (?:pytest|unittest)|\S*pytest)\b[^;&|\n]*", command)
    )
