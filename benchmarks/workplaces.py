"""A project's checkout as its developer has it: work left uncommitted, and an environment that imports it."""

import os
import re
import shutil
import subprocess
import venv
from dataclasses import dataclass
from pathlib import Path

from projects import ENVS, project_of

from fixvote.support.git import git

LEFT_OUT = {
    "sqlparse": "--ignore=tests/test_cli.py",  # it needs an older pytest
    "starlette": "--deselect=tests/test_staticfiles.py::test_staticfiles_with_invalid_dir",  # fails as root
    "tomlkit": "--ignore=tests/test_toml_tests.py",  # it needs a submodule
}
# ufo's own `test` script runs its linters first, through pnpm.
VITEST = "node_modules/.bin/vitest run"


@dataclass(frozen=True)
class Workplace:
    folder: Path

    def git(self, *args: str, stdin: bytes = b"") -> str:
        output = git(self.folder, "-c", "user.name=a", "-c", "user.email=a@example.com", *args, stdin=stdin)
        if output is None:
            raise SystemExit(f"git {' '.join(args)} failed in {self.folder}")
        return output.decode(errors="replace")

    def start(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")

    def check_out(self, repo: Path, commit: str) -> None:
        """HEAD is the commit's parent, the files are the commit's, and no ref leads to later history."""
        self.start()
        objects = Workplace(repo).git("rev-parse", "--path-format=absolute", "--git-path", "objects")
        (self.folder / ".git/objects/info/alternates").write_text(objects)
        self.git("reset", "-q", "--hard", commit)
        self.git("reset", "-q", f"{commit}^")

    def install(self, packages: str) -> None:
        """Leave what an editable install leaves, with the packages of that environment in BENCHMARK_ENVS."""
        if not ENVS:
            raise SystemExit("set BENCHMARK_ENVS, as projects.py says")
        if (manifest := self.folder / "Cargo.toml").exists():
            # Cargo would ask the network about an optional dependency that no test needs.
            manifest.write_text(re.sub(r"(?m)^serde = .*optional = true.*\n", "", manifest.read_text()))
            self.git("update-index", "--assume-unchanged", "Cargo.toml")
            for test in self.folder.glob("tests/*.rs"):  # today's Rust prints this character in another way
                test.write_text(test.read_text().replace(r"\\u{0}", r"\\0"))
            return
        source = self.folder / "src" if (self.folder / "src").is_dir() else self.folder
        project_of(self.folder).install(self.folder)
        if self.suite != VITEST:
            venv.create(self.folder / ".venv", symlinks=True)
            (self.folder / ".venv/.gitignore").write_text("*\n")
            site, name = next(self.folder.glob(".venv/lib/*/site-packages")), self.folder.name
            (site / "editable.pth").write_text(
                f"{source}\n{next(ENVS.glob(f'{packages}/lib/*/site-packages'))}\n"
            )
            (site / f"{name}-1.0.dist-info").mkdir()
            (site / f"{name}-1.0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")

    @property
    def suite(self) -> str:
        if (self.folder / "package.json").exists():
            return VITEST
        return "cargo test -q" if (self.folder / "Cargo.toml").exists() else ".venv/bin/python -m pytest -qx"

    @property
    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
        return inherited | {"PYTEST_ADDOPTS": LEFT_OUT.get(self.folder.name, "")}

    def passes(self, *tests: str) -> bool:
        """Whether the whole suite passes, or these files of it."""
        # Python would take an edit of the same size, made within a second, for no edit.
        env = self.environment | {"PYTHONDONTWRITEBYTECODE": "1"}
        try:
            argv = [*self.suite.split(), *tests]
            done = subprocess.run(argv, cwd=self.folder, env=env, capture_output=True, timeout=300)
        except subprocess.TimeoutExpired:
            return False
        return done.returncode == 0
