"""Only `source/languages/` knows a language's name. Other code asks a trait of `Language`."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fixvote
from fixvote.source.languages import LANGUAGES

PACKAGE = Path(fixvote.__file__).parent
# These name programs and folders, and a program such as `go` shares its name with a language.
NAMES_PROGRAMS = ("runners/", "sandbox/")


def names_in(source, *, may_name_programs=False):
    """The lines that hold a language's name. Where programs are named, only those that compare a language."""
    places = [tree := ast.parse(source)]
    if may_name_programs:
        comparisons = (node for node in ast.walk(tree) if isinstance(node, ast.Compare))
        places = [node for node in comparisons if "language" in ast.unparse(node)]
    constants = (node for place in places for node in ast.walk(place) if isinstance(node, ast.Constant))
    return sorted({node.lineno for node in constants if node.value in LANGUAGES})


def test_no_code_outside_the_languages_folder_names_a_language():
    found = []
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).as_posix()
        if not name.startswith("source/languages/"):
            lines = names_in(path.read_text("utf-8"), may_name_programs=name.startswith(NAMES_PROGRAMS))
            found += [f"{name}:{line}" for line in lines]
    assert not found, "ask a trait of Language there"


def test_the_check_sees_comparisons_and_tables():
    source = 'a = file.language in ("c", "cpp")\nb = {"ruby": 1}\nc = which("python")\nd = "pythonic"\n'
    assert names_in(source) == [1, 2, 3]
    assert names_in(source, may_name_programs=True) == [1]


def test_every_file_in_the_languages_folder_is_registered():
    files = {path.stem for path in (PACKAGE / "source/languages").glob("*.py")}
    assert files - {"__init__", "common", "language"} == set(LANGUAGES)


TOY = """
from dataclasses import replace

from fixvote.source.languages import python

LANGUAGE = replace(python.LANGUAGE, name="toy", extensions=".toy", aliases="", is_traced=False)
"""


def test_a_new_language_is_one_file_and_one_line(repo, tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "copy/fixvote")
    (copy / "source/languages/toy.py").write_text(TOY)
    table = copy / "source/languages/__init__.py"
    table.write_text(table.read_text().replace("_FILES = (", '_FILES = ("toy", '))
    check = "from runpy import run_path\n\nfew = run_path('calc.toy')['few']\nassert few(2) and not few(3)\n"
    repo.commit("Add few", {"calc.toy": "def few(n):\n    return n <= 3\n", "test_calc.py": check})
    command = ["fix", "--json", "--model", "none", "--test", f"{sys.executable} test_calc.py"]
    done = subprocess.run(
        [sys.executable, "-m", "fixvote", *command],
        cwd=repo.path,
        env=os.environ | {"PYTHONPATH": str(copy.parent)},
        capture_output=True,
        check=False,
    )
    repair = json.loads(done.stdout)
    assert repair["status"] == "verified", done.stderr
    assert "+++ b/calc.toy" in repair["patch"]
