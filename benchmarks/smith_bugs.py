"""SWE-smith's model-written bugs, each in a new repository of one commit, so that no history holds the fix.

Branches are taken in the order of the random suffix of their names. A bug must be one that a model wrote
into one function (`func_basic`), and fail the suite, which must pass without it. Comments that the bug added
are stripped, since some say what is wrong.
"""

import io
import subprocess
import tarfile
import tokenize
from pathlib import Path

from workplaces import Workplace


def branches(repo: Path) -> list[str]:
    names = Workplace(repo).git("for-each-ref", "--format=%(refname:short)").split()
    return sorted(name for name in names if ".func_basic__" in name)


def plant(repo: Path, branch: str, place: Workplace) -> dict[str, str]:
    """Returns the right text of each file that holds the bug."""
    source = Workplace(repo)
    place.start()
    archive = subprocess.run(["git", "archive", f"{branch}^"], cwd=repo, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(place.folder, filter="data")
    paths = source.git("diff", "--name-only", f"{branch}^^", f"{branch}^").splitlines()
    right = {path: source.git("show", f"{branch}^^:{path}") for path in paths}
    for path, text in right.items():
        (place.folder / path).write_text(without_new_comments((place.folder / path).read_text(), text))
    place.git("add", "-A")
    place.git("commit", "-q", "-m", "Start")
    place.install("smith")
    return right


def without_new_comments(buggy: str, right: str) -> str:
    lines = buggy.splitlines(keepends=True)
    for token in tokenize.generate_tokens(io.StringIO(buggy).readline):
        if token.type == tokenize.COMMENT and token.string not in right:
            row, column = token.start
            code = lines[row - 1][:column].rstrip()
            lines[row - 1] = code and code + "\n"
    return "".join(lines)
