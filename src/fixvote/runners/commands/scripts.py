"""The package.json script that a step runs, through npm, pnpm, yarn or bun."""

import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from fixvote.runners.adapters.arguments import unquoted
from fixvote.runners.adapters.javascript.base import package_scripts
from fixvote.runners.commands.steps import Step

_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_SKIPPED = ("run", "run-script", "-s", "--silent")
_PREFIX = re.compile(r"\w+=.*|env|cross-env|time|timeout|nice|npx|corepack|[\d.]+[smh]?")


@dataclass(frozen=True)
class Script:
    name: str  # empty for one that is written out in the step
    text: str
    given: tuple[str, ...]  # the step's further arguments, which go after the text
    head: tuple[str, ...]  # the step's words before them
    prefix: tuple[str, ...]  # and those before the manager's name
    separator: tuple[str, ...] = ()  # npm would take options for its own
    hooks: tuple[str, str] = ("", "")  # what its `pre` and `post` scripts add before and after the text
    can_be_written_out: bool = True

    def running(self, text: str) -> str | None:
        """A step that runs this text instead. Unless it only adds arguments, it is written out."""
        if self.name and f"{text} ".startswith(f"{self.text} "):
            more = text.removeprefix(self.text).strip()
            return " ".join([*self.head, *self.separator, more] if more else self.head)
        written_out = ["npm", "exec", "-c", shlex.quote(text.join(self.hooks))]
        return " ".join([*self.prefix, *written_out]) if self.can_be_written_out else None


def script_of(step: Step) -> Script | None:
    """None too for a step with the manager's own options, which may name another package."""
    start = next((n for n, word in enumerate(step.words) if not _PREFIX.fullmatch(word)), 0)
    prefix, words = step.words[:start], [unquoted(word) for word in step.words]
    if (manager := Path(words[start]).name) not in _MANAGERS:
        return None
    if manager == "bun" and words[start + 1 : start + 2] != ["run"]:  # `bun test` is its own tool
        return None
    if words[start:-1] == ["npm", "exec", "-c"]:
        return Script("", words[-1], (), (), prefix)
    end = next((n for n in range(start + 1, len(words)) if words[n] not in _SKIPPED), start) + 1
    name, scripts = "test" if words[end - 1] == "t" else words[end - 1], package_scripts(step.folder)
    while manager == "npm" and words[end : end + 1] in (["-s"], ["--silent"]):
        end += 1
    given = step.words[end:]
    if given[:1] == ("--",) and manager != "pnpm":
        given = given[1:]
    elif manager == "npm" and any(word.startswith("-") for word in words[end:]):
        return None
    if name not in scripts:
        return None
    before = f"npm run pre{name} && " if f"pre{name}" in scripts else ""
    after = f" && npm run post{name}" if f"post{name}" in scripts else ""
    # With Plug'n'Play, only yarn can find the packages.
    is_plugged = any((above / ".pnp.cjs").exists() for above in (step.folder, *step.folder.parents))
    has_npm = shutil.which("npm") and not is_plugged
    separator = ("--",) if manager == "npm" else ()
    return Script(
        name, scripts[name], given, step.words[:end], prefix, separator, (before, after), bool(has_npm)
    )
