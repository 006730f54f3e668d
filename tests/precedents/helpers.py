import subprocess

from fixvote.precedents.rules import MiningRules
from fixvote.precedents.store import update_index
from fixvote.support.progress import Progress


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)


def function(name="total", operator="-"):
    return f"def {name}(price, tax):\n    amount = price {operator} tax\n    return round(amount, 2)\n"


def fix(repo, name="total", message="Fix the sign of the tax", path=None):
    """Commit a buggy function, then its fix."""
    path = path or f"{name}.py"
    repo.commit(f"Add {name}", {path: function(name)})
    return repo.commit(message, {path: function(name, "+")})


def mined(path, **rules):
    return update_index(path, MiningRules(**rules)).precedents()


def import_fixes(repo, count):
    """A long history, quickly: one commit with `count` buggy files, then a fix for each."""

    def commit(number, message, files):
        head = f"commit refs/heads/main\ncommitter T <t@example.invalid> {10**9 + number} +0000\n"
        body = "".join(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
        return f"{head}data {len(message)}\n{message}\n{body}"

    stream = commit(0, "Start", {f"m{n}.py": function(f"f{n}") for n in range(count)})
    stream += "".join(commit(n + 1, f"Fix f{n}", {f"m{n}.py": function(f"f{n}", "+")}) for n in range(count))
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.path, input=stream.encode(), check=True)
