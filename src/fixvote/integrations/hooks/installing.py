"""Adding the hooks to a project's settings for agents, and taking them out. All else stays as it was."""

import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput
from fixvote.integrations.hooks.agents import AGENTS, Agent
from fixvote.support import jsonc
from fixvote.support.storage import write_atomically
from fixvote.support.text import Format, decode

_START_SECONDS = 30
# A missing fixvote ends with status 127, and one without this command with 2. Either would block some agent.
_NEVER_BLOCKS = " || exit 1"
# A user's own command that runs fixvote among other things is not ours to change.
_WORD = r"""(?:[^\s'"&|;]|'[^']*'|"[^"]*")"""
_OURS = re.compile(
    rf"(?:{_WORD}+ -P -m |{_WORD}*/)?fixvote hook (?:start|stop)(?: {_WORD}+)*(?:{re.escape(_NEVER_BLOCKS)})?"
)

Hooks = Mapping[str, dict[str, Any]]  # by event


def agents_in(root: Path) -> list[Agent]:
    """Claude Code, and the others that the project has a folder for."""
    return [each for name, each in AGENTS.items() if name == "claude" or (root / each.file).parent.is_dir()]


def install(root: Path, agents: Sequence[Agent], flags: Sequence[str], seconds: float) -> list[Agent]:
    """Returns the agents whose file changed. `seconds` is how long they are to wait for `hook stop`."""

    def hook(agent: Agent, words: Sequence[str], limit: float) -> dict[str, Any]:
        command = shlex.join([*program(), "hook", *words]) + _NEVER_BLOCKS
        return {
            "type": "command",
            agent.command_key: command,
            agent.timeout_key: math.ceil(limit) * agent.ticks,
        }

    def hooks(agent: Agent) -> Hooks:
        mark = [f"--from={agent.file}"] * agent.reads_others
        start, stop = hook(agent, ["start"], _START_SECONDS), hook(agent, ["stop", *flags, *mark], seconds)
        return {agent.start: start, agent.stop: stop}

    return _set_hooks(root, {agent: hooks(agent) for agent in agents})


def uninstall(root: Path, agents: Sequence[Agent]) -> list[Agent]:
    """Returns the agents whose file changed."""
    return _set_hooks(root, {agent: {} for agent in agents if (root / agent.file).exists()})


def program() -> list[str]:
    """The bare name suits a shared file, but is found only if it needs no active environment."""
    found = shutil.which("fixvote")
    if found and not (Path(found).parents[1] / "pyvenv.cfg").exists():
        return ["fixvote"]
    return [sys.executable, "-P", "-m", "fixvote"]


def _set_hooks(root: Path, wanted: Mapping[Agent, Hooks]) -> list[Agent]:
    """No file is written unless all of them can be read."""
    edits = {}
    for agent, hooks in wanted.items():
        text, saved = _read(root, agent)
        if (new := _with_hooks(text, agent, hooks)) != text:
            edits[agent] = saved.encode(new) if new else None
    for agent, data in edits.items():
        path = root / agent.file
        if data or path.is_symlink():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, data or b"{}\n")
        else:
            path.unlink()
            with suppress(OSError):  # the folder holds more
                for folder in Path(agent.file).parents[:-1]:
                    (root / folder).rmdir()
    return list(edits)


def _read(root: Path, agent: Agent) -> tuple[str, Format]:
    path = root / agent.file
    try:
        # A stranger's repository could hold a link to the user's own settings.
        if not (real := Path(os.path.realpath(path))).is_relative_to(root):
            raise ValueError(f"it leads out of the project, to {real}")
        text, saved = decode(path.read_bytes()) if os.path.lexists(path) else ("", Format())
        settings = jsonc.parsed(text) if text.strip() else {}
        events = settings.get("hooks", {}) if isinstance(settings, dict) else None
        if not isinstance(events, dict):
            raise ValueError('it, and its "hooks", must be objects')
        if wrong := [
            name for name in (agent.start, agent.stop) if not isinstance(events.get(name, []), list)
        ]:
            raise ValueError(f'its "{wrong[0]}" must be a list')
        if path.exists() and not os.access(path, os.W_OK):
            raise ValueError("it is read-only")
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BadInput(f"cannot use {path}: {cause}; no file was changed") from None
    return text, saved


def _with_hooks(text: str, agent: Agent, hooks: Hooks) -> str:
    """Empty if the file held nothing but fixvote's hooks, and they are gone."""
    if [(keys[1], hook) for keys, hook in _ours(text, agent)] == list(hooks.items()):
        return text
    blank = "{}\n" if agent.is_grouped else '{\n  "version": 1\n}\n'
    text = text if text.strip() else blank
    while found := next(_ours(text, agent), None):
        text = _without(text, found[0])
    for event, hook in hooks.items():
        if not agent.is_grouped and "version" not in jsonc.parsed(text):
            text = jsonc.appended(text, [], 1, "version")
        entry, settings = {"hooks": [hook]} if agent.is_grouped else hook, jsonc.parsed(text)
        if "hooks" not in settings:
            text = jsonc.appended(text, [], {event: [entry]}, "hooks")
        elif event not in settings["hooks"]:
            text = jsonc.appended(text, ["hooks"], [entry], event)
        else:
            text = jsonc.appended(text, ["hooks", event], entry)
    return "" if "".join(text.split()) == "".join(blank.split()) else text


def _ours(text: str, agent: Agent) -> Iterator[tuple[jsonc.Keys, dict[str, Any]]]:
    def among(keys: jsonc.Keys, entries: object) -> Iterator[tuple[jsonc.Keys, dict[str, Any]]]:
        for place, entry in enumerate(entries if isinstance(entries, list) else ()):
            if isinstance(entry, dict):
                if _OURS.fullmatch(str(entry.get(agent.command_key))):
                    yield [*keys, place], entry
                yield from among([*keys, place, "hooks"], entry.get("hooks"))

    events = jsonc.parsed(text).get("hooks", {}) if text.strip() else {}
    for event in (agent.start, agent.stop):
        yield from among(["hooks", event], events.get(event))


def _without(text: str, keys: jsonc.Keys) -> str:
    """What held only this value goes too."""
    new = jsonc.removed(text, keys)
    if len(keys) > 1 and jsonc.is_empty(new, keys[:-1]):
        return _without(new, keys[:-1])
    # A group that holds more, such as a matcher, is not valid without its list of hooks.
    return text if len(keys) > 1 and keys[-1] == "hooks" else new
