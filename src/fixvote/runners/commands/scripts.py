"""The package.json scripts that a step runs, through npm, pnpm, yarn or bun."""

import re
import shlex
import shutil
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from fixvote.runners.adapters.arguments import unquoted
from fixvote.runners.adapters.javascript.base import package_scripts
from fixvote.runners.commands.steps import Step
from fixvote.runners.commands.workspaces import packages_named

_PREFIX = re.compile(r"\w+=.*|env|cross-env|time|timeout|nice|npx|corepack|[\d.]+[smh]?")
_SKIPPED = "run run-script -s --silent --if-present"
_IN_TURN = ("run-s", "npm-run-all", "npm-run-all2")
# npm hands its `-c` down in a variable, and every `npx` below it would then refuse to run.
_UNSET = "unset npm_config_call; "


@dataclass(frozen=True)
class _Options:
    """The words by which a manager is told where to run a script."""

    folder: str = ""
    package: str = ""
    every_package: str = ""
    idle: str = ""


_MANAGERS = {
    "npm": _Options("--prefix -C", "-w --workspace", "-ws --ws --workspaces"),
    "pnpm": _Options("-C --dir", "-F --filter", "-r --recursive", "--stream --parallel --no-bail"),
    "yarn": _Options("--cwd", "workspace", "workspaces", "foreach -A --all -t --topological -p --parallel"),
    "bun": _Options(),
}


@dataclass(frozen=True)
class Script:
    name: str  # empty for one that is written out in the step
    text: str
    folder: Path  # of its package
    given: tuple[str, ...]  # the step's further arguments, which go after the text
    head: tuple[str, ...]  # the step's words before them
    prefix: tuple[str, ...]  # and those before the manager's name
    separator: tuple[str, ...] = ()  # npm would take options for its own

    def hook(self, when: str) -> str:
        """The name of its "pre" or "post" script, if it has one."""
        return when + self.name if self.name and when + self.name in package_scripts(self.folder) else ""

    def running(self, text: str) -> str | None:
        """A step that runs this text instead. Unless it only adds arguments, it is written out."""
        if self.name and f"{text} ".startswith(f"{self.text} "):
            more = text.removeprefix(self.text).strip()
            return " ".join([*self.head, *self.separator, more] if more else self.head)
        # With Plug'n'Play, only yarn can find the packages.
        is_plugged = any((above / ".pnp.cjs").exists() for above in (self.folder, *self.folder.parents))
        if is_plugged or not shutil.which("npm"):
            return None
        before, after = (name and f"npm run {name}" for name in map(self.hook, ("pre", "post")))
        whole = " && ".join(filter(None, (before, text.removeprefix(_UNSET), after)))
        return " ".join([*self.prefix, "npm", "exec", "-c", shlex.quote(_UNSET + whole)])


def script_of(step: Step) -> Script | None:
    """The one script that the step's own arguments reach. None too if it is another package's."""
    scripts = scripts_of(step)
    is_own = len(scripts) == 1 and scripts[0].folder == step.folder
    return scripts[0] if is_own and (scripts[0].head or not scripts[0].name) else None


def scripts_of(step: Step) -> list[Script]:
    """All that it runs, in order. Empty if any of its words is not understood."""
    start = next((n for n, word in enumerate(step.words) if not _PREFIX.fullmatch(word)), 0)
    prefix, words = step.words[:start], [unquoted(word) for word in step.words]
    if (program := Path(words[start]).name) in _IN_TURN:
        return _in_turn(words[start + 1 :], step.folder, prefix)
    if program not in _MANAGERS:
        return []
    if program == "bun" and words[start + 1 : start + 2] != ["run"]:  # `bun test` is its own tool
        return []
    if words[start:-1] == ["npm", "exec", "-c"]:
        return [Script("", words[-1], step.folder, (), (), prefix)]
    options, name, end = _MANAGERS[program], "", start + 1
    folder, packages, is_for_all = step.folder, list[str](), False
    # Only npm reads options after the script's name.
    while end < len(words) and (not name or (program == "npm" and re.match(r"-(?!-$)", words[end]))):
        word, has_value, value = words[end].partition("=")
        end += 1
        if word in f"{options.folder} {options.package}".split():
            if not has_value:
                value, end = "".join(words[end : end + 1]), end + 1
            if word in options.folder.split():
                folder /= value
            else:
                packages.append(value)
        elif word in options.every_package.split():
            is_for_all = True
        elif word in f"{_SKIPPED} {options.idle}".split():
            continue
        elif word.startswith("-"):
            return []
        else:
            name = "test" if word == "t" else word
    given = step.words[end:]
    if given[:1] == ("--",) and program != "pnpm":
        given = given[1:]
    elif program == "npm" and any(word.startswith("-") for word in words[end:]):
        return []
    folders = packages_named(packages or ["*"], folder) if packages or is_for_all else [folder]
    separator = ("--",) if program == "npm" else ()
    texts = ((each, package_scripts(each).get(name)) for each in folders)
    return [
        Script(name, text, each, given, step.words[:end], prefix, separator)
        for each, text in texts
        if text is not None
    ]


def _in_turn(patterns: list[str], folder: Path, prefix: tuple[str, ...]) -> list[Script]:
    """As in `run-s lint test:*`, where one star stops at a colon."""
    scripts, found = package_scripts(folder), list[Script]()
    for pattern in (each for each in patterns if each not in ("-s", "--silent")):
        names = [name for name in scripts if fnmatchcase(name, pattern)]
        if not (
            names := [name for name in names if "**" in pattern or name.count(":") == pattern.count(":")]
        ):
            return []
        found += [Script(name, scripts[name], folder, (), (), prefix) for name in names]
    return found
