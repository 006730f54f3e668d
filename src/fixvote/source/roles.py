"""What a file is for, judged by its path from the project's root."""

import re
from pathlib import PurePath

_TEST_FOLDER = re.compile(
    r"(^|/)((?i:tests?|specs?|__tests__|__mocks__|testdata|test[-_]?suite|e2e|t|[^/]+[-_.]tests?|unittests?)"
    r"|src/(it|testFixtures|[a-z]+Test)|[^/]+\.\w+Tests)/"
)
_TEST_FILE = re.compile(
    r"(tests?|conftest|test[-_].*|.*[-_.](tests?|unittest)|.*\.(spec|cy))\.\w+"
    r"|.*_spec\.rb"
    r"|(Test[A-Z].*|.*(Tests?|TestCase|[a-z]IT))\.(java|cs|php|cpp|cc)"
)
_VENDORED_FOLDER = re.compile(
    r"(^|/)(_?vendor(ed)?|(third|3rd)[-_]?party|node_modules|bower_components|(site|dist)-packages"
    r"|\.?venv|\.tox|\.nox|\.eggs|\.yarn|\.cargo/registry|pkg/mod|_*generated_*|generated-sources|dist)/"
    # Deeper down, these are ordinary names for a package.
    r"|^(build|target|out|obj|deps|extern(al)?)/",
    re.IGNORECASE,
)
_GENERATED_FILE = re.compile(
    r"([-.]min\.[cm]?js|\.bundle\.js|_pb2(_grpc)?\.py|_pb\.(js|ts|rb)|\.pb(\.gw)?\.\w+|\.tab\.[ch]|\.yy\.c"
    r"|[._](generated|gen)\.\w+|\.(g|designer)\.cs)$|^zz_generated",
    re.IGNORECASE,
)


def is_test_path(path: str | PurePath) -> bool:
    text = _with_slashes(path)
    # Maven and Gradle keep tests elsewhere, whatever a class here is called.
    if "/src/main/" in f"/{text}":
        return False
    return bool(_TEST_FOLDER.search(text) or _TEST_FILE.fullmatch(text.rpartition("/")[2]))


def is_vendored_path(path: str | PurePath) -> bool:
    """Whether a file is not the project's own work: vendored, generated or installed."""
    text = _with_slashes(path)
    return bool(_VENDORED_FOLDER.search(text) or _GENERATED_FILE.search(text.rpartition("/")[2]))


def _with_slashes(path: str | PurePath) -> str:
    return PurePath(path).as_posix()
