"""A bare `fixvote fix` finds the project's test command."""

import os
import sys
from pathlib import Path

import pytest

import fixvote
from fixvote.errors import BadInput
from fixvote.runners.finding import find_command
from tests.support.fixing import CALC, RIGHT

NODE = '{"scripts": {"test": "jest"}}'
UNITTEST = "import unittest\n... def test_a\n"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        (root / name).chmod(0o755 if content[:2] == "#!" else 0o644)
    return root


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """The only programs on PATH. This `python` has no pytest."""
    folder = write(tmp_path / "bin", {"python": "#!/bin/sh\nexit 1", "pnpm": "#!/bin/sh"})
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"test_a.py": ""}, "python -m pytest"),
        ({"tests/unit/test_a.py": "", "Makefile": "test:\n"}, "python -m pytest"),
        ({"pyproject.toml": "[tool.pytest.ini_options]"}, "python -m pytest"),
        ({"tests.py": ""}, "python -m pytest tests.py"),
        ({"pytest.ini": "", ".venv/pyvenv.cfg": ""}, ".venv/bin/python -m pytest"),
        ({"test_a.py": UNITTEST}, "python -m unittest"),
        ({"test_a.py": "from harness import TestCase"}, "python -m unittest"),
        ({"test_a.py": "from test_b import Base", "test_b.py": UNITTEST}, "python -m unittest"),
        ({"tests/test_a.py": UNITTEST}, "python -m unittest discover -s tests"),
        ({"test.py": UNITTEST, "pyproject.toml": "[tool.pytest.ini_options]"}, "python -m unittest"),
        ({"test.py": "def test_a(): ..."}, "python -m pytest test.py"),
        ({"test.py": "print(1)", "Makefile": "test:\n"}, "make test"),
        ({"Rakefile": "Rake::TestTask.new(:test)", "Gemfile": ""}, "rake test"),
        ({"Rakefile": "Rake::TestTask.new", ".rspec": "", "Gemfile.lock": ""}, "bundle exec rspec"),
        ({"Rakefile": "task :docs", "go.mod": ""}, "go test ./..."),
        ({"phpunit.xml.dist": "", "vendor/bin/phpunit": ""}, "vendor/bin/phpunit"),
        ({"Shop.sln": '"Shop.csproj"'.encode("utf-8-sig")}, "dotnet test"),
        ({"manage.py": "import django", "app/tests.py": ""}, "python manage.py test"),
        ({"package.json": NODE}, "npm test"),
        ({"package.json": NODE.encode("utf-16")}, "npm test"),
        ({"package.json": NODE, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": NODE, "yarn.lock": ""}, "npm test"),
        ({"Cargo.toml": "", "package.json": "[1", "pyproject.toml": "[tool.ruff]"}, "cargo test"),
        ({"go.mod": ""}, "go test ./..."),
        ({"pom.xml": ""}, "mvn test"),
        ({"pom.xml": "", "mvnw": "#!"}, "./mvnw test"),
        ({"build.gradle.kts": "", "gradlew": ""}, "sh gradlew test"),
        ({"Makefile": "test := 1\r\ncheck: all\r\n"}, "make check"),
    ],
)
def test_the_files_name_the_command(tmp_path, tools, files, command):
    root = write(tmp_path / "project", files)
    assert find_command(root, root).text == command


def test_poetry_is_asked_for_its_environment(tmp_path, tools):
    write(tools, {"poetry": f"#!/bin/sh\necho {tools}/pnpm"})
    root = write(tmp_path / "project", {"pytest.ini": "", "poetry.lock": ""})
    assert find_command(root, root).text == f"{tools}/pnpm -m pytest"


def test_the_nearest_project_above_is_taken(tmp_path, tools):
    write(tmp_path, {"go.mod": "", "web/package.json": NODE, "web/src/a.js": ""})
    assert find_command(tmp_path / "web/src", tmp_path).folder == tmp_path / "web"


def test_a_folder_of_tests_is_not_a_project(tmp_path, tools):
    write(tmp_path, {"tests/test_a.py": "", "tests/conftest.py": ""})
    assert find_command(tmp_path / "tests", tmp_path).folder == tmp_path


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"go.mod": "", "package.json": NODE}, "pass --test 'npm test' or --test 'go test ./...'"),
        ({"package.json": NODE.replace("jest", "echo no test specified")}, "command with --test"),
        ({"api/go.mod": "", "web/package.json": NODE}, "run fixvote in api or web"),
    ],
)
def test_with_several_or_none_it_says_what_to_pass(tmp_path, tools, files, message):
    with pytest.raises(BadInput, match=message):
        find_command(write(tmp_path, files), tmp_path)


def test_fix_runs_the_command_that_it_found_and_not_one_from_the_settings_file(repo, answers, monkeypatch):
    mark = repo.path.parent / "ran"
    test = "from calc import mean\n\n\ndef test_mean():\n    assert mean([2, 4]) == 3\n"
    files = {"calc.py": CALC, "test_calc.py": test, "fixvote.toml": f"test = 'touch {mark}'", "docs/a": ""}
    repo.commit("Add calc", files)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    answers([f"Fix\n\n```\n{RIGHT}\n```"])
    repair = fixvote.fix(cwd=repo.path / "docs", samples=1)
    assert (repair.status, repair.passed) == ("verified", ("python -m pytest",))
    assert any("`python -m pytest`" in note for note in repair.notes)
    assert not mark.exists()
