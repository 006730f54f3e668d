"""Files as people save them: read, patched with `git apply`, and written back."""

import os

import pytest

from fixvote.errors import BadInput
from fixvote.source import files, parsing
from fixvote.source.files import decode_source, read_source
from fixvote.source.functions import functions_in
from fixvote.source.patch import Change, apply_changes, changes_of, unified_diff
from fixvote.source.splice import splice
from fixvote.source.targets import resolve_target

SOURCE = "# café\nx = 1\n\x0c\ndef add(a, b):\n    s = 'é'\n    return a - b\n"
FIXED = "def add(a, b):\n    s = 'é'\n    return a + b"
SAVED = {
    "plain": SOURCE.encode(),
    "crlf": SOURCE.replace("\n", "\r\n").encode(),
    "mixed": SOURCE.replace("\n", "\r\n", 4).encode(),
    "bare cr": SOURCE.replace("\n", "\r").encode(),
    "no final newline": SOURCE.rstrip().encode(),
    "utf-8 bom": SOURCE.encode("utf-8-sig"),
    "latin-1": ("# -*- coding: latin-1 -*-\n" + SOURCE).encode("latin-1"),
    "mac roman": ("#!/bin/python\n# coding: mac-roman\n" + SOURCE).encode("mac-roman"),
    "undeclared": SOURCE.encode("cp1252"),
    "utf-16-le": ("\ufeff" + SOURCE.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": ("\ufeff" + SOURCE).encode("utf-16-be"),
    "utf-32": SOURCE.encode("utf-32"),
}


def fix(folder, name="calc.py"):
    return changes_of(splice(resolve_target(f"{name}::add", folder), FIXED))


@pytest.mark.parametrize("utf8", [False, True])
@pytest.mark.parametrize("way", SAVED)
def test_only_the_fixed_byte_changes_and_git_takes_the_patch(repo, way, utf8):
    repo.write({"calc.py": SAVED[way]})
    assert resolve_target("calc.py::add", repo.path).function.code == FIXED.replace("+", "-")
    (change,) = fix(repo.path)
    assert [pair for pair in zip(SAVED[way], change.after, strict=True) if len(set(pair)) > 1] == [
        tuple(b"-+")
    ]
    patch = unified_diff([change], repo.path, utf8=utf8)
    assert b"return a + b" in (patch.decode().encode() if utf8 else patch)
    repo.git("apply", stdin=patch)
    assert change.path.read_bytes() == change.after
    repo.git("apply", "--reverse", stdin=patch)
    assert change.path.read_bytes() == SAVED[way]


@pytest.mark.parametrize("name", ["my dir/a b.py", "dépôt/é.py", 'say "hi".py'])
def test_odd_paths(repo, name):
    repo.write({name: SOURCE})
    repo.git("apply", stdin=unified_diff(fix(repo.path, name), repo.path))
    assert "a + b" in (repo.path / name).read_text("utf-8")


@pytest.mark.parametrize("by_git", [False, True])
def test_link_and_mode_are_kept(repo, by_git):
    repo.write({"real/tool.py": SOURCE})
    real, link = repo.path / "real/tool.py", repo.path / "calc.py"
    real.chmod(0o755)
    link.symlink_to("real/tool.py")
    if by_git:
        repo.git("apply", stdin=unified_diff(fix(repo.path), repo.path))
    else:
        apply_changes(fix(repo.path))
    assert link.is_symlink()
    assert os.access(real, os.X_OK)
    assert b"a + b" in real.read_bytes()


def test_a_file_outside_the_root_has_no_patch(repo):
    repo.write({"calc.py": SOURCE})
    with pytest.raises(BadInput, match="is outside"):
        unified_diff(fix(repo.path), repo.path / "other")


def test_new_lines_take_the_files_line_ends(repo):
    repo.write({"calc.py": b"import os\r\n\r\ndef f():\r\n    return 1"})
    edits = splice(
        resolve_target("calc.py::f", repo.path), "def f():\n  sys.exit()\n  return 1", ["import sys"]
    )
    assert (
        changes_of(edits)[0].after
        == b"import os\r\nimport sys\r\n\r\ndef f():\r\n    sys.exit()\r\n    return 1"
    )


def test_edits_of_several_functions_and_files_combine(repo):
    filler = "pass\n" * 20
    two = f"import os\ndef f():\n    return 1\n{filler}def g():\n    return 2\n"
    repo.write({"two.py": two, "calc.py": SOURCE})
    edits = [
        *splice(resolve_target("two.py::g", repo.path), "def g():\n    return re.M", ["import re"]),
        *splice(resolve_target("calc.py::add", repo.path), FIXED),
        *splice(resolve_target("two.py::f", repo.path), "def f():\n    return re.I", ["import re"]),
    ]
    repo.git("apply", stdin=unified_diff(changes_of(edits), repo.path))
    wanted = two.replace("os\n", "os\nimport re\n").replace("1", "re.I").replace("2", "re.M")
    assert (repo.path / "two.py").read_text() == wanted
    assert b"a + b" in (repo.path / "calc.py").read_bytes()


def test_overlapping_edits_are_refused(repo):
    repo.write({"calc.py": SOURCE})
    target = resolve_target("calc.py::add", repo.path)
    with pytest.raises(BadInput, match="overlap"):
        changes_of([*splice(target, FIXED), *splice(target, FIXED.replace("+", "*"))])


def test_nothing_is_written_if_one_file_was_edited_meanwhile(repo):
    repo.write({"calc.py": SOURCE, "other.py": "edited"})
    with pytest.raises(BadInput, match=r"other\.py has changed"):
        apply_changes([*fix(repo.path), Change(repo.path / "other.py", b"old", b"new")])
    assert (repo.path / "calc.py").read_bytes() == SOURCE.encode()


def test_a_character_that_the_encoding_lacks_is_named(repo):
    repo.write({"calc.py": SAVED["latin-1"]})
    with pytest.raises(BadInput, match="cannot hold '→'"):
        changes_of(splice(resolve_target("calc.py::add", repo.path), FIXED.replace("é", "→")))


def test_such_a_character_in_a_comment_is_only_dropped(repo):
    repo.write({"calc.py": SAVED["latin-1"]})
    code = FIXED.replace("    return", "    assert a  # → b\n    return")
    (change,) = changes_of(splice(resolve_target("calc.py::add", repo.path), code))
    assert change.after.endswith(b"    assert a\n    return a + b\n")


REFUSED = {
    "unsupported language": ("a.cob", b""),
    "binary file": ("a.py", b"\x7fELF\0"),
    "not valid utf-8": ("a.py", b"# coding: utf-8\n\xe9"),
    "limit of 10 MB": ("a.py", b"\n" * (files.MAX_BYTES + 1)),
    "line 2 is longer": ("a.js", b"\n" + b"a" * (files.MAX_LINE + 1)),
    "brackets are nested deeper": ("a.c", b"(" * (files.MAX_DEPTH + 1)),
    "angle brackets": ("A.java", b"a<" * 1000),
    "blocks are nested deeper": ("a.py", b"".join(b" " * depth + b"if a:\n" for depth in range(600))),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(cause):
    name, data = REFUSED[cause]
    with pytest.raises(BadInput, match=cause):
        decode_source(data, name)


def test_code_just_within_the_limits_is_read():
    depth = files.MAX_DEPTH - 1
    text = f'int f() {{ g("{"(" * 999}"); return {"(" * depth}{"1 + " * 5000}1{")" * depth}; }}'
    assert [function.name for function in functions_in(decode_source(text.encode(), "a.c"))] == ["f"]


def test_parsing_has_a_time_limit_and_recovers_from_it(monkeypatch):
    file = decode_source(b"def f():\n    pass\n" * 1000, "a.py")
    with monkeypatch.context() as patched:
        patched.setattr(parsing, "PARSE_SECONDS", 0)
        with pytest.raises(BadInput, match=r"a\.py: it takes too long to parse"):
            functions_in(file)
    assert len(functions_in(file)) == 1000


@pytest.mark.parametrize(("name", "cause"), [("missing.py", "no such file"), (".", "is a folder")])
def test_unreadable_paths(tmp_path, name, cause):
    with pytest.raises(BadInput, match=cause):
        read_source(tmp_path / name)
