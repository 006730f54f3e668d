"""Small projects that have TypeScript installed."""

import json
import shutil
from pathlib import Path

import psutil

from tests.support.testing import needs

INSTALLED = Path(__file__).parent.parent / "tools/node_modules"
OPTIONS = {"strict": True, "noEmit": True, "types": [], "lib": ["es2020"], "skipLibCheck": True}
SETTINGS = {
    "tsconfig.json": json.dumps({"compilerOptions": OPTIONS, "include": ["src"]}),
    ".gitignore": "node_modules\n",
}
needs_typescript = needs("node", "tsc")


def install_typescript(repo, package="typescript"):
    """A link that leaves the project would have the sandbox copy all that lies around its target."""
    shutil.copytree(INSTALLED / package, repo.path / "node_modules/typescript")
    if package == "typescript7":  # its native program is a package of its own
        shutil.copytree(INSTALLED / "@typescript", repo.path / "node_modules/@typescript")


def services():
    """The processes of a language service that this test run has started."""
    children = psutil.Process().children(recursive=True)
    commands = ((child, child.as_dict(["cmdline"])["cmdline"] or ()) for child in children)
    return [child for child, words in commands if words[1:2] and words[1].endswith("service.cjs")]
