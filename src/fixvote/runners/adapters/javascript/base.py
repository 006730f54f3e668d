"""What the JavaScript tools share: the package's test script, how a test is named, and their reporters."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fixvote.runners.adapters.arguments import Arguments
from fixvote.runners.adapters.javascript.formatters import formatting
from fixvote.runners.adapters.place import Command, Place
from fixvote.runners.adapters.report_files import json_records
from fixvote.runners.adapters.runner import Ended, Runner, any_of, escaped
from fixvote.runners.reports import Result
from fixvote.sandbox.folders import read_start
from fixvote.sandbox.scratch import Scratch
from fixvote.support.overlay import ON_DISK, Overlay

REPORT = "report.json"
PACKAGES = "node_modules"  # Vite loads no other file from outside the project, and Jest compiles none in it
_MANAGERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_WATCHES_UNLESS_CI = re.compile(r"\b(react-scripts|craco|react-app-rewired) test\b(?!.*--watchAll=false)")


class JavaScriptRunner(Runner):
    naming = ""  # the options that choose tests by name, if it reports the others as skipped
    watching = "--watch"
    installed_as = ""  # its plain command, if it is a package's program
    formatting = staticmethod(formatting)

    @staticmethod
    def find(place: Place) -> Iterable[Command]:
        script = package_scripts(place.folder, place.files).get("test")
        if script and "no test specified" not in script:
            lock = Path(place.first(*_MANAGERS, *(place.root / name for name in _MANAGERS)) or "").name
            manager = _MANAGERS[lock] if lock and shutil.which(_MANAGERS[lock]) else "npm"
            yield Command(
                "bun run test" if manager == "bun" else f"{manager} test", place.folder, "package.json"
            )

    @staticmethod
    def prepare(scratch: Scratch, env: dict[str, str]) -> None:
        if "HOME" in scratch.variables and scratch.has_source("package.json"):
            env.setdefault("npm_config_update_notifier", "false")  # npm would ask its registry for news
        installs = (scratch.root / folder / ".modules.yaml" for folder in scratch.inventory.dependencies)
        if scratch.has_source("pnpm-lock.yaml") or any(map(Path.exists, installs)):
            # pnpm would find that the packages were installed for another path, and install them again.
            env["pnpm_config_verify_deps_before_run"] = "false"
        if _WATCHES_UNLESS_CI.search(read_start(f"{scratch.cwd}/package.json")):
            env.setdefault("CI", "true")

    def command_in(self, folder: Path) -> str:
        program = self.installed_as.partition(" ")[0]
        is_installed = program and any((each / program).exists() for each in program_folders(folder))
        return self.installed_as if is_installed else ""

    def records(self, exchange: Path) -> Iterable[Mapping[str, Any]]:
        """Each has a `file`, `titles` and an `outcome`, and may have `message`, `project` and `around`.

        `around` marks a file, suite or hook.
        """
        return json_records(exchange / REPORT)

    def read(self, ended: Ended) -> Iterable[Result]:
        is_filtered, records = ended.arguments.has(self.naming), self.records(ended.exchange)
        for record in sorted(records, key=lambda record: (record["file"], record.get("project") or "")):
            if is_filtered and record["outcome"] == "skipped":
                continue
            file = os.path.relpath(ended.folder / record["file"], ended.folder.resolve())
            project, titles = record.get("project"), tuple(record["titles"])
            test = f"|{project}| " * bool(project) + " > ".join((file, *titles))
            message = str(record.get("message") or "")
            yield Result(test, record["outcome"], message, not record.get("around"), file, titles)

    def by_name(self, arguments: Arguments, pattern: str) -> list[str]:
        """The option for a pattern of names. The user's own filter stays, so it gets no second one."""
        return [] if arguments.has(self.naming) else [f"{self.naming.split()[-1]}={pattern}"]


def manifest_part(folder: Path, key: str, files: Overlay = ON_DISK) -> object:
    """What the folder's package.json holds under this key, if anything."""
    try:
        return json.loads(files.text(path))[key] if files.has(path := folder / "package.json") else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def manifest_text(folder: Path, key: str) -> str:
    return text if isinstance(text := manifest_part(folder, key), str) else ""


def package_scripts(folder: Path, files: Overlay = ON_DISK) -> dict[str, str]:
    scripts = manifest_part(folder, "scripts", files)
    pairs = scripts.items() if isinstance(scripts, dict) else ()
    return {name: text.strip() for name, text in pairs if isinstance(text, str)}


def reporter(name: str, exchange: Path) -> Path:
    """A reporter writes beside itself, so that it needs no option or variable that a test could see."""
    return Path(shutil.copyfile(Path(__file__).with_name("reporters") / name, exchange / name))


def server(name: str, exchange: Path) -> Path:
    """A server finds its pipes from its own path."""
    return Path(shutil.copytree(Path(__file__).with_name("servers"), exchange / PACKAGES / "warm"), name)


def without_coverage(arguments: Arguments) -> Arguments:
    names = (each.name for each in arguments.own if re.match(r"--(collect-?)?coverage", each.name, re.I))
    return arguments.without(" ".join(names), scripted_too=True)


def full_names(tests: Sequence[Result]) -> str:
    """A pattern for these tests. Titles are joined by a space, or in Vitest 5 by " > "."""
    return any_of("( >)? ".join(map(escaped, test.titles)) for test in tests) + "$"


def program_folders(folder: Path) -> list[Path]:
    """Where a script in this folder finds its packages' programs, the nearest first."""
    bins = (above / PACKAGES / ".bin" for above in (folder, *folder.parents))
    return [each for each in bins if each.is_dir()]
