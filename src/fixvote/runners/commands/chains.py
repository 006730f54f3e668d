"""A command as a chain of steps, followed through the scripts that it runs, so that some can be left out."""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from fixvote.runners.adapters.javascript.base import manifest_text, package_scripts, program_folders
from fixvote.runners.commands.purposes import Purpose, purpose_of
from fixvote.runners.commands.scripts import Script, scripts_of
from fixvote.runners.commands.steps import Step, steps_of

_MOST_NESTED_SCRIPTS = 6


@dataclass(frozen=True, eq=False)
class Link:
    """A step that starts no script. Two with the same text are still two."""

    text: str
    folder: Path
    script: str  # the name of the one that holds it, if any
    purpose: Purpose


@dataclass(frozen=True)
class Chain:
    """Parts that run in turn, each only if those before it pass."""

    parts: tuple["Link | Chain", ...]
    text: str = ""  # the step that runs them all, if one does
    setup: str = ""  # gives them the folder and variables that their script would have

    @property
    def links(self) -> list[Link]:
        return [link for part in self.parts for link in ([part] if isinstance(part, Link) else part.links)]

    def before(self, link: Link, *purposes: Purpose) -> list[Link]:
        return [each for each in self.links[: self.links.index(link)] if each.purpose in purposes]

    def with_link(self, old: Link, new: Link) -> "Chain":
        parts = (part.with_link(old, new) if isinstance(part, Chain) else part for part in self.parts)
        return replace(self, parts=tuple(new if part is old else part for part in parts))

    def command(self, kept: Collection[Link]) -> str:
        """It runs only these links. A test tool is started directly, so that it can be given arguments."""
        if not any(link in kept for link in self.links):
            return ""
        if self.text and all(link in kept and link.purpose != "test" for link in self.links):
            return self.text
        texts, waiting = list[str](), list[str]()
        for part in self.parts:
            if isinstance(part, Link) and part.purpose == "shell":
                waiting.append(part.text)
            elif text := part.command(kept) if isinstance(part, Chain) else part.text * (part in kept):
                texts, waiting = [*texts, *waiting, text], []
        return f"({' && '.join([self.setup, *texts])})" if self.setup else " && ".join(texts)


def chain_of(command: str, folder: Path) -> Chain:
    return Chain(tuple(_parts(command, folder, "", 0)))


def all_links(command: str, folder: Path, nesting: int = 0) -> Iterator[Link]:
    """Unlike a chain, this looks inside parentheses and past every operator."""
    if nesting > _MOST_NESTED_SCRIPTS or not (steps := steps_of(command, folder)):
        yield Link(command, folder, "", "unknown")
        return
    for step in steps:
        for link in chain_of(command[step.start : step.end], step.folder).links:
            is_compound = link.script and len(steps_of(link.text, link.folder)) != 1
            yield from all_links(link.text, link.folder, nesting + 1) if is_compound else [link]


def only_the_tests(command: str, folder: Path) -> str:
    """Without its other steps, as far as they can be told apart."""
    for step in reversed(steps_of(command, folder)):
        chain = chain_of(command[step.start : step.end], step.folder)
        if any(link.purpose not in ("shell", "test") for link in chain.links):
            kept = chain.command([link for link in chain.links if link.purpose == "test"])
            command = command[: step.start] + (kept or "true") + command[step.end :]
    return command


def _parts(text: str, folder: Path, script: str, nesting: int) -> Iterator[Link | Chain]:
    if not (steps := _joined_by_and(text, folder)):
        yield Link(f"({text}\n)", folder, script, purpose_of(text, folder, script))
    for step in steps:
        own = text[step.start : step.end]
        if scripts := scripts_of(step) if nesting < _MOST_NESTED_SCRIPTS else []:
            yield Chain(tuple(part for each in scripts for part in _with_hooks(each, step, nesting)), own)
        else:
            yield Link(own, step.folder, script, purpose_of(own, step.folder, script))


def _joined_by_and(text: str, folder: Path) -> Sequence[Step]:
    """Empty if it has any other operator, since a step then means something else on its own."""
    steps = steps_of(text, folder)
    is_bare = steps and not (text[: steps[0].start] + text[steps[-1].end :]).strip()
    gaps = (text[one.end : other.start].strip(" \t\n\\") for one, other in pairwise(steps))
    return steps if is_bare and all(gap == "&&" for gap in gaps) else []


def _with_hooks(script: Script, step: Step, nesting: int) -> Iterator[Chain]:
    texts = package_scripts(script.folder) | {script.name: " ".join([script.text, *script.given])}
    for name in (*filter(None, [script.hook("pre")]), script.name, *filter(None, [script.hook("post")])):
        parts = tuple(_parts(texts[name], script.folder, name, nesting + 1))
        yield Chain(parts, setup=_setup(script, name, step.folder))


def program_path(folder: Path) -> str:
    """The assignment that lets a shell in this folder find the programs of its packages."""
    folder = folder.resolve()
    path = "".join(f"$PWD/{os.path.relpath(each, folder)}:" for each in program_folders(folder))
    return f'PATH="{path}$PATH"'


def _setup(script: Script, name: str, start: Path) -> str:
    """What a package manager does for a script. Starting one would add a good part of a trial's time."""
    folder = script.folder.resolve()
    variables = {f"npm_package_{key}": manifest_text(folder, key) for key in ("name", "version")}
    variables["npm_lifecycle_event"] = name
    words = [word for word in script.prefix if re.match(r"\w+=", word)]
    words += [program_path(folder), *(f"{key}={shlex.quote(its)}" for key, its in variables.items() if its)]
    way = os.path.relpath(folder, start.resolve())
    return f"cd {shlex.quote(f'./{way}')} && " * (way != ".") + f"export {' '.join(words)}"
