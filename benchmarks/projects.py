"""The projects whose fix commits are the benchmarks' bugs, and how each one's tests run.

BENCHMARK_ENVS names a folder that holds what the tests need. To make it, on Debian 12:

    python -m venv python
    python/bin/pip install 'pytest<9' pytz simplejson wcwidth freezegun pretend pyyaml tomli_w coverage
    npm install --prefix js vitest@3
    apt-get install junit5 libeasymock-java libhamcrest-java

Without it, Python's tests run in this interpreter. Java is built by the compiler alone, and Rust from a
manifest without dependencies, so that no registry is needed.
"""

import os
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

ENVS = Path(os.environ["BENCHMARK_ENVS"]).resolve() if os.environ.get("BENCHMARK_ENVS") else None
_JARS = ("junit-jupiter*", "junit-platform*", "opentest4j*", "open-test*", "apiguardian*", "picocli*")
_TEST_JARS = ("univocity*", "easymock*", "objenesis*", "byte-buddy*", "asm*", "hamcrest*")
_NOT_IN_DEBIAN = re.compile(r"import (?:static )?org\.(?:junitpioneer|mockito|openjdk|apache.commons.text)")


@dataclass(frozen=True)
class Toolchain:
    language: str
    suffix: str
    test_file: str  # matches the path of a file that the runner takes
    command: Callable[[Path, Sequence[str]], str]  # runs these test files of a checkout
    suite: Callable[[Path, Path], str]  # runs all of a checkout's tests, and writes reports in a folder


def _pytest(folder: Path, arguments: Sequence[str]) -> str:
    python = str(ENVS / "python/bin/python") if ENVS else sys.executable
    layout = "PYTHONPATH=src " if (folder / "src").is_dir() else ""
    return layout + shlex.join([python, "-m", "pytest", *arguments])


def _pytest_suite(folder: Path, reports: Path) -> str:
    return _pytest(
        folder, ["-q", "--maxfail=0", "--continue-on-collection-errors", f"--junitxml={reports}/all.xml"]
    )


def _vitest(_: Path, arguments: Sequence[str]) -> str:
    return shlex.join(["node_modules/.bin/vitest", "run", "--globals", *arguments])


def _vitest_suite(folder: Path, reports: Path) -> str:
    return _vitest(folder, ["--reporter=junit", f"--outputFile={reports}/all.xml"])


def _junit(_: Path, files: Sequence[str], options: str = "") -> str:
    jars = sorted({str(j.resolve()) for n in _JARS + _TEST_JARS for j in Path("/usr/share/java").glob(n)})
    classes = (path.removeprefix("src/test/java/").removesuffix(".java").replace("/", ".") for path in files)
    opens = (f"--add-opens java.base/java.{name}=ALL-UNNAMED" for name in ("lang", "lang.reflect", "util"))
    return (
        f"export CLASSPATH={':'.join(jars)} && javac -J-XX:TieredStopAtLevel=1 -nowarn -proc:none "
        f"-encoding UTF-8 -d target/classes -sourcepath src/main/java:src/test/java {shlex.join(files)} && "
        f"java -cp $CLASSPATH:target/classes:src/test/resources {' '.join(opens)} "
        f"org.junit.platform.console.ConsoleLauncher --disable-banner --details=summary {options}"
        + "".join(f" -c {name}" for name in classes)
    )


def _junit_suite(folder: Path, reports: Path) -> str:
    """The tests that need a library which Debian lacks are left out, with those that use their classes."""
    texts = {path: path.read_text(errors="replace") for path in (folder / "src/test/java").rglob("*.java")}
    lacking = {path for path, text in texts.items() if _NOT_IN_DEBIAN.search(text)}
    more = lacking
    while more:
        names = re.compile(rf"\b(?:{'|'.join(path.stem for path in more)})\b")
        more = {path for path, text in texts.items() if path not in lacking and names.search(text)}
        lacking = lacking | more
    files = [str(p.relative_to(folder)) for p in sorted(texts.keys() - lacking) if p.stem.endswith("Test")]
    return _junit(folder, files, f"--reports-dir {reports}")


def _cargo(_: Path, files: Sequence[str]) -> str:
    chosen = (f" --test {Path(path).stem}" for path in files)
    return "cargo test --offline --manifest-path offline/Cargo.toml" + "".join(chosen)


def _cargo_suite(folder: Path, reports: Path) -> str:
    return f"{_cargo(folder, [])} --no-fail-fast > {reports}/cargo.txt"


def passed_in(reports: Path) -> set[str]:
    """The tests that passed, from JUnit's XML or from what cargo printed."""
    passed = {
        f"{case.get('classname')}::{case.get('name')}"
        for report in reports.glob("*.xml")
        for case in ElementTree.parse(report).iter("testcase")
        if all(part.tag not in ("failure", "error", "skipped") for part in case)
    }
    for report in reports.glob("cargo.txt"):
        passed |= set(re.findall(r"(?m)^test (\S+) \.\.\. ok$", report.read_text()))
    return passed


CARGO = Toolchain("rust", ".rs", r"^tests/test_\w+\.rs$", _cargo, _cargo_suite)
PYTEST = Toolchain("python", ".py", r"(^|/)test_\w+\.py$", _pytest, _pytest_suite)
VITEST = Toolchain("typescript", ".ts", r"\.test\.ts$", _vitest, _vitest_suite)
JUNIT = Toolchain("java", ".java", r"Test\.java$", _junit, _junit_suite)


@dataclass(frozen=True)
class Project:
    address: str = ""  # on GitHub
    split: str = ""
    tools: Toolchain = PYTEST
    installed: Mapping[str, str] = field(default_factory=dict)  # files that installing it would write
    any_message: bool = False  # for a project in which no commit with a test calls itself a fix

    def install(self, folder: Path) -> None:
        for path, text in self.installed.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        if self.tools is VITEST and ENVS:
            (folder / "node_modules").symlink_to(ENVS / "js/node_modules")
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/exclude").write_text("\n".join([*self.installed, "node_modules", "target/", ""]))


def _metadata(name: str, folder: str = "") -> dict[str, str]:
    return {f"{folder}{name}.egg-info/PKG-INFO": f"Metadata-Version: 2.1\nName: {name}\nVersion: 99.0\n"}


_HUMANIZE = _metadata("humanize", "src/") | {"src/humanize/_version.py": '__version__ = "99.0"\n'}
# Its conftest.py lists these folders of a submodule, which a clone lacks.
_TOMLKIT = {f"tests/toml-test/tests/{name}/none.multi": "" for name in ("valid", "invalid")}
_SEMVER = {
    "offline/Cargo.toml": '[package]\nname = "semver"\nversion = "1.0.0"\nedition = "2018"\n'
    '[lib]\npath = "../src/lib.rs"\n[features]\ndefault = ["std"]\nstd = []\nserde = []\n'
    + "".join(
        f'[[test]]\nname = "{name}"\npath = "../tests/{name}.rs"\n'
        for name in ("test_identifier", "test_version", "test_version_req")
    ),
    "offline/Cargo.lock": "",
}
PROJECTS = {
    project.address.partition("/")[2]: project
    for project in (
        Project("pallets/click", "tuning", installed=_metadata("click", "src/")),
        Project("marshmallow-code/marshmallow", "tuning", installed=_metadata("marshmallow", "src/")),
        Project("lepture/mistune", "tuning"),
        Project("PyCQA/pyflakes", "tuning"),
        Project("astanin/python-tabulate", "tuning", installed=_metadata("tabulate")),
        Project("unjs/ufo", "tuning", VITEST),
        Project("andialbrecht/sqlparse", "reporting"),
        Project("python-poetry/tomlkit", "reporting", installed=_TOMLKIT),
        Project("python-humanize/humanize", "reporting", installed=_HUMANIZE),
        Project("more-itertools/more-itertools", "reporting"),
        Project("pypa/packaging", "reporting"),
        Project("apache/commons-lang", "reporting", JUNIT),
        Project("dtolnay/semver", "reporting", CARGO, _SEMVER, any_message=True),
    )
}


def project_of(repo: Path) -> Project:
    """By the name of the clone's folder. Any other clone is taken for a project that pytest tests."""
    return PROJECTS.get(repo.name, Project())
