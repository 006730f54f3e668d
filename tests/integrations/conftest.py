"""fixvote as a user gets it: built into a wheel, and installed in an environment of its own."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.fixing import CALC, RIGHT
from tests.support.models import reply
from tests.support.services import FakeService

ROOT = Path(__file__).parents[2]
TESTS = """import calc

def test_mean():
    assert calc.mean([2, 4, 6]) == 4

def test_spread():
    assert calc.spread([2, 4]) == 2
"""


def python(program, *args, cwd=ROOT):
    done = subprocess.run([program, "-m", *args], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def build(source, folder):
    python(sys.executable, "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=source)
    return next(folder.glob("*.whl"))


def install(folder):
    wheel = build(ROOT, folder)
    venv.create(folder, symlinks=True)
    # The dependencies are borrowed. A folder named in a .pth file has its own .pth files ignored,
    # so an editable install of fixvote there stays out of reach.
    borrowed = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (packages / "borrowed.pth").write_text("\n".join(borrowed))
    flags = ("--isolated", "--no-index", "--no-deps", "--ignore-installed", "--disable-pip-version-check")
    python(folder / "bin/python", "pip", "install", *flags, wheel)
    script = folder / "bin/pytest"
    script.write_text(f"#!{folder}/bin/python\nimport pytest\nraise SystemExit(pytest.main())\n")
    script.chmod(0o755)
    found = subprocess.check_output([folder / "bin/python", "-Ic", "import fixvote; print(fixvote.__file__)"])
    assert Path(os.fsdecode(found)).is_relative_to(packages)


@pytest.fixture(scope="session")
def wheel_bin(tmp_path_factory, worker_id):
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "wheel"
    with FileLock(f"{folder}.lock"):
        if not (folder / "ready").exists():
            install(folder)
            (folder / "ready").touch()
    return folder / "bin"


@pytest.fixture(scope="session")
def plugin_files(tmp_path_factory):
    """What installing pytest-fixvote adds to an environment."""
    folder = tmp_path_factory.mktemp("plugin")
    shutil.unpack_archive(build(ROOT / "pytest-fixvote", folder), folder / "files", "zip")
    return folder / "files"


@pytest.fixture(scope="session")
def plugin_python(tmp_path_factory, plugin_files):
    """The Python of an environment that has only pytest and pytest-fixvote."""
    folder = tmp_path_factory.mktemp("light")
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    shutil.copytree(plugin_files, packages, dirs_exist_ok=True)
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        for top in {file.parts[0] for file in distribution(name).files} - {"..", "__pycache__"}:
            (packages / top).symlink_to(distribution(name).locate_file(top))
    return folder / "bin/python"


@pytest.fixture
def service():
    with FakeService([reply(RIGHT, "Divide by the count")]) as service:
        yield service


@pytest.fixture
def project(repo, wheel_bin, service, monkeypatch):
    """A project with one failing test, for a user who has the wheel on PATH and a model on the loopback."""
    repo.commit("Add calc", {"calc.py": CALC, "test_calc.py": TESTS, ".gitignore": "__pycache__\n"})
    repo.git("config", "user.name", "User")
    repo.git("config", "user.email", "user@example.invalid")
    monkeypatch.chdir(repo.path)
    monkeypatch.setenv("PATH", f"{wheel_bin}{os.pathsep}{os.environ['PATH']}")
    for name in [name for name in os.environ if name.startswith(("PYTEST_", "PYTHONPATH", "GITHUB_"))]:
        monkeypatch.delenv(name)
    settings = {"MODEL": "openai:fake", "BASE_URL": service.url(), "SAMPLES": "2"}
    for name, value in (settings | {"REPLAY": "false", "TEMPLATES": "false"}).items():
        monkeypatch.setenv(f"FIXVOTE_{name}", value)
    return repo


@pytest.fixture
def shell(project):
    def run(*args, stdin=None, **variables):
        env = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
        return subprocess.run(args, input=stdin, env=env | variables, capture_output=True, text=True)

    return run
