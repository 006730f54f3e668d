"""The first remedy for an error is the code that was meant."""

import pytest

from fixvote.proposals.remedies import Site, remedies
from fixvote.runners.diagnostics import Diagnostic
from fixvote.source.files import decode_source
from fixvote.source.patch import changes_of
from fixvote.source.snapshot import Snapshot
from tests.support.testing import slip_versions

PYTHON = "def f(a, b):\n    if a == b:\n        return max(a, b) + 1\n    print('no', [a, b])\n    return 0\n"
SCRIPT = "function f(a) {\n  if (a > 0) {\n    a = g(a, 1);\n  }\n  return a;\n}\n"
CART = "class Cart:\n    def total(self, rate):\n        net = 1\n        return net * rate\n"
USER = "def f(cart):\n    return cart.total(rate=2)\n"


def first_remedy(root, files, error, earlier=()):
    for name, text in files.items():
        (root / name).write_bytes(text.encode())
    project = Snapshot(root.resolve(), list(files))
    old = {name: decode_source(text.encode(), project.root / name) for name, text in dict(earlier).items()}
    remedy = next(r for r in remedies(Site(error, project.read(error.path), project, old)) if r.edits)
    return files | {change.path.name: change.after.decode() for change in changes_of(remedy.edits)}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("code", "old", "new", "line"),
    [
        (PYTHON, "b:", "b", 2),
        (PYTHON, "b:", "b;", 2),
        (PYTHON, "==", "=", 2),
        (PYTHON, "f(a, b)", "f(a b)", 1),
        (PYTHON, "b):", "b:", 1),
        (PYTHON, "b])", "b]))", 4),
        (PYTHON, "b])", "b)", 4),
        (PYTHON, "'no'", "'no", 4),
        (PYTHON, "return 0", "retrun 0", 5),
        (PYTHON, "    return 0", "     return 0", 5),
        (PYTHON, "        return max", "    return max", 3),
        (SCRIPT, "  }\n", "", 5),
        (SCRIPT, "1);", "1;", 3),
        (SCRIPT, "0) {", "0)", 5),
    ],
)
def test_syntax(tmp_path, newline, code, old, new, line):
    name, error = "a.py" if code is PYTHON else "a.js", "SyntaxError"
    broken = code.replace(old, new).replace("\n", newline)
    found = first_remedy(tmp_path, {name: broken}, Diagnostic(name, line, error, kind="syntax"))
    assert found[name] == code.replace("\n", newline)


@pytest.mark.parametrize(
    ("old", "new", "path", "line", "message"),
    [
        ("total", "amount", "user.py", 2, "no attribute"),
        ("rate", "factor", "user.py", 2, "unexpected keyword argument"),
    ],
)
def test_a_rename_reaches_the_callers(tmp_path, old, new, path, line, message):
    files = {"cart.py": CART.replace(old, new), "user.py": USER}
    error = Diagnostic(path, line, message, kind="name", name=old)
    assert first_remedy(tmp_path, files, error, {"cart.py": CART})["user.py"] == USER.replace(old, new)


@pytest.mark.parametrize(
    ("old", "new", "unknown", "wanted"),
    [
        ("net =", "gross =", "net", "gross"),
        ("net *", "gross *", "gross", "gross"),
        ("net *", "nte *", "nte", "net"),
    ],
)
def test_a_local_rename_is_finished_and_a_misspelling_is_not(tmp_path, old, new, unknown, wanted):
    error = Diagnostic("cart.py", 4, "", kind="name", name=unknown)
    found = first_remedy(tmp_path, {"cart.py": CART.replace(old, new)}, error, {"cart.py": CART})
    assert found["cart.py"] == CART.replace("net", wanted)


@pytest.mark.parametrize(
    ("files", "name", "statement"),
    [
        ({"a.py": "x = Counter()\n"}, "Counter", "from collections import Counter"),
        ({"a.py": "x = np.pi\n", "b.py": "import numpy as np\n"}, "np", "import numpy as np"),
        ({"a.py": "x = Cart()\n", "cart.py": CART}, "Cart", "from cart import Cart"),
        ({"a.ts": "sum(1);\n", "b.ts": "export function sum() {}\n"}, "sum", 'import { sum } from "./b";'),
        ({"a.go": "package a\n\nvar x = strings.Title\n"}, "strings", 'import "strings"'),
    ],
)
def test_imports(tmp_path, files, name, statement):
    path = next(iter(files))
    assert statement in first_remedy(tmp_path, files, Diagnostic(path, 1, "", kind="name", name=name))[path]


@pytest.mark.parametrize(
    "imports",
    [
        'import { add«→, sum» } from "./b";',
        "import { «→sum, »times } from './b.js'",
        "import { times, add«→, sum» } from './b';",
        'import {\n  add,\n«→  sum,\n»  times,\n} from "./b";',
        'import {\r\n  add,\r\n«→  sum,\r\n»} from "./b";',
        'import b«→, { sum }» from "./b";',
        'import type { T } from "./b";«→\nimport { sum } from "./b";»',
        'import * as b from "./b";«→\nimport { sum } from "./b";»',
        'import { add } from "./a/b";«→\nimport { sum } from "./b";»',
    ],
)
def test_an_import_joins_the_line_that_has_its_module(tmp_path, imports):
    wrong, right = slip_versions(f"{imports}\n\nsum(1);\n")
    files = {"a.ts": wrong, "b.ts": "export function sum() {}\n"}
    assert first_remedy(tmp_path, files, Diagnostic("a.ts", 3, "", kind="name", name="sum"))["a.ts"] == right


def test_a_require_joins_the_line_that_has_its_module(tmp_path):
    wrong, right = slip_versions("const { add«→, sum» } = require('./b');\n\nsum(1);\n")
    files = {"a.js": wrong, "c.js": "const { sum } = require('./b');\n"}
    assert first_remedy(tmp_path, files, Diagnostic("a.js", 3, "", kind="name", name="sum"))["a.js"] == right


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("return a.b«→?».c;", "'a.b' is possibly 'undefined'."),
        ("return a[0]«→?».c;", "Object is possibly 'null'."),
    ],
)
def test_what_is_possibly_missing_needs_no_compiler(tmp_path, code, message):
    wrong, right = slip_versions(f"function f(a: T) {{\n  {code}\n}}\n")
    assert first_remedy(tmp_path, {"a.ts": wrong}, Diagnostic("a.ts", 2, message, 10))["a.ts"] == right
