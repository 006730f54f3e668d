"""Slips made in a standard library, each with the failure that the library's own tests give."""

import json
import os
import random
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput
from fixvote.sandbox.policy import Access, Policy, Way
from fixvote.sandbox.process import Limits, Supervisor
from fixvote.sandbox.ways import working_way
from fixvote.source.files import read_source
from fixvote.source.functions import functions_in
from lab.teaching.stdlib.choosing import choose_slips
from lab.teaching.stdlib.libraries import Library, Row, libraries_of, row_of, write_rows
from lab.teaching.stdlib.telling import tell

# Only modules that compute belong here: none that deletes, spawns or sends.
_PLAIN = """textwrap fractions statistics difflib calendar ipaddress argparse configparser enum dataclasses
typing inspect pprint plistlib ast tokenize shlex csv optparse getopt gettext string reprlib base64 quopri
colorsys heapq graphlib random copy functools contextlib traceback dis symtable mimetypes netrc locale cmd
weakref operator fnmatch codeop"""
# The whole of `test_decimal` gives no slips, so its tests of the pure Python code are named.
_DECIMAL = """ExplicitConstructionTest ImplicitConstructionTest FormatTest ArithmeticOperatorsTest
UsabilityTest ContextFlags ContextInputValidation ContextSubclassing Coverage Whitebox PythonAPItests
ContextAPItests"""
# For each pattern of files, the parts of the `test` package that test them.
MODULES = {f"{name}.py": f"test_{name}" for name in _PLAIN.split()} | {
    "json/[_des]*.py": "test_json",
    "email/**/*.py": "test_email",
    "urllib/parse.py": "test_urlparse",
    "html/*.py": "test_html test_htmlparser",
    "tomllib/*.py": "test_tomllib",
    "_pydatetime.py": "test_datetime",
    "_pydecimal.py": " ".join(f"test_decimal.Py{name}" for name in _DECIMAL.split()),
    "_strptime.py": "test_strptime",
    "collections/*.py": "test_collections test_ordered_dict test_userdict test_userlist test_userstring",
    "_collections_abc.py": "test_collections",
    "_weakrefset.py": "test_weakset",
    "http/cookies.py": "test_http_cookies",
    "http/cookiejar.py": "test_http_cookiejar",
    "re/*.py": "test_re",
    "unittest/mock.py": "test_unittest.testmock",
    "xml/dom/*.py": "test_minidom test_pulldom",
}
_LIMITS = Limits(total=900, stall=900, silence=900, memory=2**31, poll=1)
_MOST_OF_A_MODULE, _PER_FUNCTION = 300, 1.25


def write_slips(
    pythons: Iterable[Path], out: Path, seed: int = 0, modules: Mapping[str, str] = MODULES
) -> int:
    """Write slips in the newest library that has its tests, as JSON Lines. Returns their number."""
    tested = [
        library
        for library in libraries_of(pythons)
        if library.version >= (3, 12) and (library.folder / "test/test_textwrap.py").exists()
    ]
    if not tested:
        raise BadInput("making slips needs Python 3.12 or later, with the whole of its `test` package")
    return write_rows(slips_in(tested[-1], modules, seed), out)


def slips_in(library: Library, modules: Mapping[str, str], seed: int) -> Iterator[Row]:
    with Supervisor(os.environ) as supervisor:
        way = working_way(supervisor, Access())
        for pattern, tests in modules.items():
            yield from _rows(library, pattern, tests, f"{seed} {pattern}", supervisor, way)


def _rows(
    library: Library, pattern: str, tests: str, seed: str, supervisor: Supervisor, way: Way
) -> Iterator[Row]:
    sources = sorted(library.folder.glob(pattern))
    found = [(path, function) for path in sources for function in functions_in(read_source(path))]
    slips, jobs = choose_slips([function for _, function in found], random.Random(seed)), []
    for slip in slips:
        path, function = found[slip.function]
        start, owner = function.start_line, function.owner.rpartition(".")[2]
        place = {"path": str(path), "start": start, "line": start + slip.line - 1, "owner": owner}
        jobs.append(place | {"buggy": slip.buggy, "fixed": slip.fixed})
    job = {"tests": [f"test.{name}" for name in tests.split()], "slips": jobs, "seed": seed}
    job |= {"most": _MOST_OF_A_MODULE, "per_function": _PER_FUNCTION}
    rows = {}
    for failure in _failures(library, job, supervisor, way):
        slip = slips[failure["slip"]]
        path = found[slip.function][0]
        frames = list(map(tuple, failure["frames"]))
        if told := tell(frames, failure["message"], slip.buggy, path, sources, library.folder):
            module = ".".join(path.relative_to(library.folder).with_suffix("").parts)
            rows[slip.buggy] = row_of("slip", module, slip.buggy, slip.fixed, kind=slip.kind, **told)
    yield from rows.values()


def _failures(
    library: Library, job: dict[str, Any], supervisor: Supervisor, way: Way
) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory(prefix="fixvote-") as name:
        folder = Path(name).resolve()
        (folder / "job.json").write_text(json.dumps(job))
        argv = [str(library.python), "-BPS", "-Wignore", "-Xutf8", "-Xfrozen_modules=off"]
        argv += [str(Path(__file__).with_name("inside.py")), "job.json", "failures.json"]
        env = {"HOME": str(folder), "TMPDIR": str(folder), "TZ": "UTC", "PYTHONHASHSEED": "0"}
        done = supervisor.run(argv, folder, env, _LIMITS, Policy(way, [str(folder)]))
        if done.status or done.stopped:
            cause = f"over the limit on {done.stopped}" if done.stopped else done.output[-500:].strip()
            raise BadInput(f"cannot run {' '.join(job['tests'])} with {library.python}: {cause}")
        return json.loads((folder / "failures.json").read_text().replace(str(folder), "."))
