"""Only `source/languages/` knows a language's name. Other code asks a trait of `Language`."""

import ast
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
