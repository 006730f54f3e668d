"""Telling tests and vendored code from the project's own code. Paths are from the project's root."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from fixvote.source.files import SourceFile
from fixvote.source.functions import Function
from fixvote.source.languages import language_named
from fixvote.support.git import git
from fixvote.support.text import read_text

_TEST_FOLDER = re.compile(
    r"(^|/)((?i:(unit)?tests?|specs?|__tests__|__mocks__|testdata|test[-_]?suite|e2e|t|[^/]+[-_.]tests?)"
    r"|benches|src/(it|testFixtures|[a-z]+Test)|[^/]+\.\w+Tests)/"
)
_TEST_FILE = re.compile(
    r"(tests?|conftest|test[-_].*|.*[-_.](unit)?tests?|.*\.(spec|cy|bench))\.\w+"
    r"|.*_spec\.rb"
    r"|(Test[A-Z].*|.*(Tests?|TestCase|[a-z]IT))\.(java|cs|php|cpp|cc)"
)
_EXPECTED_OUTPUT = re.compile(
    r"(?i)(?<![a-z])(snap(shot)?s?|goldens?|expected|approved|baselines?|fixtures?)(?![a-z])|\.ambr$"
)
_VENDORED_FOLDER = re.compile(
    r"(^|/)(_?vendor(ed)?|(third|3rd)[-_]?party|node_modules|bower_components|(site|dist)-packages"
    r"|\.?venv|\.tox|\.nox|\.eggs|\.yarn|\.\w+/registry|pkg/mod|_*generated_*|generated-sources|dist)/"
    # Deeper down, these are ordinary names for a package.
    r"|^(build|target|out|obj|deps|extern(al)?)/",
    re.IGNORECASE,
)
_GENERATED_FILE = re.compile(
    r"([-.]min\.[cm]?js|\.bundle\.js|_pb2(_grpc)?\.py|_pb\.(js|ts|rb)|\.pb(\.gw)?\.\w+|\.tab\.[ch]|\.yy\.c"
    r"|[._](generated|gen)\.\w+|\.(g|designer)\.cs)$|^zz_generated",
    re.IGNORECASE,
)
# Tools treat these as tests whatever they hold, or else the name says that the file serves tests.
_ALWAYS_TEST = re.compile(
    r"_test\.go$|\.(test|spec|cy)\.|conftest|help|util|support|fixture|common|base|setup|mock|fake",
    re.IGNORECASE,
)
_TEST_CODE = re.compile(
    r"assert|\b(?:expect|describe|it|test|TEST\w*)[ .(]['\"(\w]|\b(?:def|fn|function) test"
    r"|@Test|\[(?:test|Test|Fact)|TestCase"
    # Test libraries have names that end alike.
    r"|(?m:^[ \t]*(?:import\b.*|from|require)\W+(?:[a-z]+test|[a-z]unit)\b)",
)
# What a test tool would collect from a Python file, or run as it loads it.
_PYTHON_TEST = re.compile(
    r"(?m)^[ \t]*(?:(?:async )?def test|class \w+\(.*Test|def load_tests)|^assert\b|\bTestCase\b"
    # A class may inherit its tests, so it counts unless its body says otherwise.
    r"|^class Test(?!(?:.*\n(?=\s))+?[ \t]+__test__ = False)"
)
_TEST_FUNCTION = re.compile(r"(?:[#@].*\n\s*+)*?(?:#\[(?:\w+::)?test\b|@Test\b)|def test_\w*\((?:self)?\)")


def is_test_path(path: str | PurePath) -> bool:
    """Judged by the name alone, as for a file in an old commit."""
    text = PurePath(path).as_posix()
    # Maven and Gradle keep tests elsewhere, whatever a class here is called.
    if "/src/main/" in f"/{text}":
        return False
    return bool(_TEST_FOLDER.search(text) or _TEST_FILE.fullmatch(text.rpartition("/")[2]))


def is_expected_output(path: str) -> bool:
    """Whether a file that is not code is named like a snapshot or a golden file."""
    return bool(_EXPECTED_OUTPUT.search(path))


def is_test_file(root: Path, path: str) -> bool:
    """A file that is only named like a test, such as `ab_test.py`, holds no test and is imported."""
    if not is_test_path(path):
        return False
    file = root / path
    if _TEST_FOLDER.search(path) or _ALWAYS_TEST.search(file.name):
        return True
    try:
        if _is_offered_by_its_package(file):
            return False
        if file.stem.lower() in ("test", "tests") or not file.is_file() or _TEST_CODE.search(read_text(file)):
            return True
    except OSError:
        return True
    mentions = git(root, "grep", "--no-index", "--exclude-standard", "-hIwF", "-e", file.stem) or b""
    return not re.search(rb"\b(?:import|require|require_relative|include|use|mod|new)\b", mentions)


def _is_offered_by_its_package(file: Path) -> bool:
    """A library's tools for its users' tests, such as `werkzeug/test.py`, speak of tests but define none."""
    front = file.with_name("__init__.py")
    if file.suffix != ".py" or not (file.is_file() and front.is_file()):
        return False
    package, module = rf"(?:\.|(?:\w+\.)*{re.escape(file.parent.name)}\.?)", re.escape(file.stem)
    # After `import *`, as in an old `tests` package, the file may only gather tests from others.
    offers = rf"(?m)^from {package}(?:{module} import [\w(]| import {module}\b)"
    return bool(re.search(offers, read_text(front))) and not _PYTHON_TEST.search(read_text(file))


def without_tests(functions: Iterable[Function], file: SourceFile) -> list[Function]:
    """Leaves out the tests that stand among a source file's functions, as Rust's do."""
    pattern = language_named(file.language).test_modules
    modules = set(re.findall(pattern, file.text) if pattern else ())
    return [
        function
        for function in functions
        if modules.isdisjoint(function.owner.split(".")) and not _TEST_FUNCTION.match(function.code)
    ]


def has_new_tests(old: SourceFile, new: SourceFile) -> bool:
    """Whether more tests stand among a source file's functions than did."""
    pattern = language_named(new.language).inline_tests
    return bool(pattern) and len(re.findall(pattern, new.text)) > len(re.findall(pattern, old.text))


def is_vendored_path(path: str | PurePath) -> bool:
    """Whether a file is not the project's own work: vendored, generated or installed."""
    text = PurePath(path).as_posix()
    return bool(_VENDORED_FOLDER.search(text) or _GENERATED_FILE.search(text.rpartition("/")[2]))
