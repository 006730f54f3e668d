"""Only the runners and the fronts know a test tool's name."""

import ast
import re
from pathlib import Path

import fixvote

PACKAGE = Path(fixvote.__file__).parent
MAY_KNOW = ("runners/", "cli/", "integrations/", "study/")
# "go" and "node" are ordinary words, so only their tools' own spellings are looked for.
TOOL = re.compile(
    r"(?i)(?<![a-z])(pytest|unittest|django|jest|vitest|mocha|cargo|maven|mvn|gradle|junit|surefire)(?![a-z])"
    r"|go[ -](test|build)|node --test"
)


def words_of_code(path):
    """Names and strings. A text of several words is a message or a docstring."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        for _, value in ast.iter_fields(node):
            if isinstance(value, str) and not re.search(r"\w+,? [A-Za-z]+,? [A-Za-z]+ [A-Za-z]+", value):
                yield value


def test_no_other_code_names_a_tool():
    files = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    naming = {name for name, path in files.items() if any(map(TOOL.search, words_of_code(path)))}
    assert "runners/adapters/registry.py" in naming
    assert not [name for name in naming if not name.startswith(MAY_KNOW)]
