"""A function with a slip, for tests of containment."""

import textwrap

RIGHT = "def total(price, count):\n    return price * count\n"
SLIP = RIGHT.replace("*", "+")
CHECK = "assert total(3, 4) == 12 and total(5, 0) == 0"
WATCHED_WAYS = ["landlock", "bubblewrap"]
WAYS = [*WATCHED_WAYS, "plain bubblewrap"]


def suite(top="", **bodies):
    """A file with a test for each body."""
    imports = "import os, socket, pytest\nfrom pathlib import Path\nfrom shop import *\n"
    tests = (
        f"def test_{name}(tmp_path):\n{textwrap.indent(body.strip(), '    ')}\n"
        for name, body in bodies.items()
    )
    return "\n\n".join([imports + top, *tests])


def slipped(repo, tests, files=None):
    repo.commit("Start", {"shop.py": RIGHT, "test_shop.py": tests, **(files or {})})
    repo.write({"shop.py": SLIP})


def is_mended(result):
    return result["status"] == "verified" and "+    return price * count\n" in result["patch"]
