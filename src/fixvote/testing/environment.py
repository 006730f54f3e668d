"""Pointing a command and its environment at the scratch copy."""

import os
import re
import shlex
import shutil
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.support.secrets import is_service_key
from fixvote.testing.scratch import Scratch

# Each would lead a tool back to the user's repository, or to build outputs shared with it.
_DROPPED = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY)|CARGO_(BUILD_)?TARGET_DIR|TOX_WORK_DIR"
    r"|PYTEST_(CURRENT_TEST|XDIST_\w+)|PYTHONDONTWRITEBYTECODE|FORCE_COLOR|OLDPWD"
)
_INSTALLS = re.compile(r"\b(pip3? install|uv (sync|add)|(poetry|pdm|pipenv) install|setup\.py develop)\b")
_MAKES_ENVIRONMENT = re.compile(r"-m venv\b|\bvirtualenv\b|\buv venv\b|--target\b")
_PATH_START, _PATH_END = r"(?<![\w./-])", r"(?![^/\s'\":;,)&|])"


def without_keys() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not is_service_key(name)}


def refuse_installs(command: str) -> None:
    if (found := _INSTALLS.search(command)) and not _MAKES_ENVIRONMENT.search(command):
        raise BadInput(
            f"`{found[0]}` would install the scratch copy into your environment; "
            "run it once yourself, and leave it out of the command"
        )


class Setup:
    def __init__(self, scratch: Scratch, cwd: Path) -> None:
        self._scratch = scratch
        self._user_cwd = cwd.resolve()
        if not self._user_cwd.is_relative_to(scratch.root):
            raise BadInput(f"{cwd} is outside {scratch.root}")
        inside = self._user_cwd.relative_to(scratch.root)
        self.cwd = scratch.copy / inside
        if self.cwd.resolve() != self.cwd or not self.cwd.is_dir():
            raise BadInput(f"{cwd} is not copied for the tests; run fixvote from the project's sources")
        self.probe = scratch.folder / "probe"
        self.records = scratch.folder / "records"
        # The shell may know the root by another name, through a symlink.
        self._roots = {str(scratch.root)} | {
            str(folder)
            for spelling in (cwd, Path(os.environ.get("PWD", cwd)))
            for folder in (spelling, *spelling.parents)
            if folder.is_absolute() and folder.resolve() == scratch.root
        }
        shutil.copytree(Path(__file__).with_name("probe"), self.probe, ignore=shutil.ignore_patterns("__*"))
        self.environment = self._environment()

    def command(self, text: str) -> str:
        text = re.sub(r"(?<![^\s='\"])\.\./[\w./@+-]*", self._outside_path, self._moved(text))
        # A command's own PYTHONPATH would replace the one that loads the probe.
        return re.sub(r"(?<![^\s;&(])PYTHONPATH=", lambda m: f"{m[0]}{shlex.quote(str(self.probe))}:", text)

    def prepare(self, *, trace: bool, keep_going: bool, give_up_at: int | None, dump: bool) -> None:
        """Tell the probe about the next run. It reads a file, because tox passes on few variables."""
        scratch = self._scratch
        settings = {
            "root": str(scratch.root),
            "copy": str(scratch.copy),
            "records": str(self.records),
            "sources": [
                os.path.normpath(top / name)
                for top in (self.cwd, scratch.copy)
                for name in ("src", "lib", ".")
            ],
            "trace": trace,
            "dump": dump,
            "keep_going": keep_going,
            "give_up_at": give_up_at,
        }
        self.records.unlink(missing_ok=True)
        _replace(self.probe / "settings.txt", ascii(settings))

    def probe_new_environments(self) -> None:
        """Load the probe in the environments that tox or nox made in the copy, whatever their PYTHONPATH."""
        for top in {self.cwd, self._scratch.copy}:
            for packages in top.glob(".[tn]ox/*/lib/*/site-packages"):
                if packages.resolve() == packages and not packages.parts[-4].startswith("."):
                    line = f"import sys; sys.path.append({str(self.probe)!a}); import fixvote_probe\n"
                    _replace(packages / "fixvote_probe.pth", line)

    def _environment(self) -> dict[str, str]:
        scratch = self._scratch
        env = {
            name: self._moved(value) for name, value in without_keys().items() if not _DROPPED.fullmatch(name)
        }
        env |= {
            "PWD": str(self.cwd),
            "NO_COLOR": "1",
            "GIT_CEILING_DIRECTORIES": str(scratch.folder),
            "PYTHONPATH": os.pathsep.join(filter(None, (str(self.probe), env.get("PYTHONPATH")))),
            # Otherwise Python would write into a linked virtual environment.
            "PYTHONPYCACHEPREFIX": str(scratch.bytecode),
        }
        env.setdefault("CI", "true")  # no watch mode, and no snapshot written to match a candidate
        env.setdefault("RUST_BACKTRACE", "1")
        env["GOFLAGS"] = f"-count=1 {env.get('GOFLAGS', '')}".strip()  # a cached pass confirms nothing
        # uv would install the copy into the user's environment.
        folders = [self.cwd, *(folder for folder in self.cwd.parents if folder.is_relative_to(scratch.copy))]
        if "UV_PROJECT_ENVIRONMENT" in env or any((folder / ".venv").exists() for folder in folders):
            env["UV_NO_SYNC"] = "1"
        return env

    def _moved(self, text: str) -> str:
        """Absolute paths into the user's tree, turned to the copy except for Python environments."""
        scratch = self._scratch
        roots = "|".join(map(re.escape, sorted(self._roots - {"/"}, key=len, reverse=True))) or "(?!)"
        linked = [name for name in scratch.inventory.dependencies if not name.endswith("node_modules")]
        environments = [*linked, ".tox", ".nox"]

        def moved(found: re.Match[str]) -> str:
            rest = text[found.end() + 1 :] if text.startswith("/", found.end()) else ""
            stays = any(re.match(re.escape(name) + _PATH_END, rest) for name in environments)
            return found[0] if stays else str(scratch.copy)

        return re.sub(f"{_PATH_START}(?:{roots}){_PATH_END}", moved, text)

    def _outside_path(self, found: re.Match[str]) -> str:
        path = Path(os.path.normpath(self._user_cwd / found[0]))
        outside = not path.is_relative_to(self._scratch.root) and path.exists()
        # After a `cd`, the path starts from some other folder.
        return str(path) if outside and not re.search(r"\bcd\s", found.string[: found.start()]) else found[0]


def _replace(path: Path, text: str) -> None:
    """Write without following a link that a test may have left."""
    if path.parent.resolve() != path.parent:
        raise BadInput(f"a test replaced {path.parent}, which fixvote needs")
    path.unlink(missing_ok=True)
    path.write_text(text)
