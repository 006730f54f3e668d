"""What a step of a package's script is there for, as far as its words tell."""

import re
from pathlib import Path
from typing import Literal

from fixvote.runners.adapters.arguments import unquoted
from fixvote.runners.commands.calls import find_calls
from fixvote.runners.commands.steps import steps_of
from fixvote.sandbox.folders import read_start

Purpose = Literal["shell", "test", "lint", "types", "build", "unknown"]

_SHELL = re.compile(r"(?:cd|export|unset|set|source|\.|nvm|umask|ulimit)(?: .*)?|\w+=\S*")
_LAUNCHERS = re.compile(r"(?:(?:\w+=\S*|env|cross-env|npx|pnpm|yarn|bunx|exec|-\S+) )*(?:\S*/)?")
_LINTER = re.compile(
    r"(?:eslint|eslint_d|tslint|oxlint|xo|standard|semistandard|ts-standard|jshint|stylelint|prettier|biome"
    r"|dprint|oxfmt|markdownlint(?:-cli2?)?|cspell|knip|publint|attw|size-limit|next lint)(?: .*)?"
)
_TYPE_CHECKER = re.compile(r"(?:tsd|tstyche|flow|svelte-check)(?: .*)?")
_COMPILER = re.compile(r"(?:tsc|tsgo|vue-tsc)(?: .*)?")
_PYTHON_CHECKER = re.compile(r"(?:mypy|(?:based)?pyright|pyrefly|ty|ruff|flake8|pylint|black)(?: .*)?")
_MOVES_FILES = re.compile(r"rm|rimraf|del|del-cli|premove|mkdir|mkdirp|cp|cpy|copyfiles|shx|chmod|echo")
# A build that is up to date writes nothing, so a run cannot be relied on to show it.
_BUILDS = re.compile(
    r"build|compile|bundle|generate|codegen|prepare"
    r"|\b(?:make|turbo|nx|lerna|wireit|gulp|grunt|babel|swc|rollup|webpack|tsup|tsdown|tshy|rescript)\b"
)


def purpose_of(text: str, folder: Path, script: str) -> Purpose:
    """`script` is the name of the one that holds the step."""
    if find_calls(text, folder):
        return "test"
    if len(steps := steps_of(text, folder)) == 1:
        words = " ".join(map(unquoted, steps[0].words))
        program = _LAUNCHERS.sub("", words, count=1)
        if _SHELL.fullmatch(words):
            return "shell"
        if _LINTER.fullmatch(program):
            return "lint"
        if _TYPE_CHECKER.fullmatch(program):
            return "types"
        if _COMPILER.fullmatch(program):
            return "build" if _may_emit(program, folder) else "types"
    return "build" if _BUILDS.search(f"{script} {text}") else "unknown"


def tsc_arguments(text: str) -> list[str] | None:
    """None unless the step is TypeScript's own compiler, with arguments that the shell leaves as they are."""
    words = _program(text)
    return words[1:] if words[:1] == ["tsc"] and not re.search(r"[$`*]", " ".join(words)) else None


def checker_in(text: str) -> str:
    """The name of the type checker or linter that a step runs, if any."""
    words = re.sub(r"^(?:python[\d.]* -m|(?:uv|poetry|pdm|hatch) run) ", "", " ".join(_program(text)))
    kinds = (_LINTER, _TYPE_CHECKER, _COMPILER, _PYTHON_CHECKER)
    return words.partition(" ")[0] if any(kind.fullmatch(words) for kind in kinds) else ""


def only_moves_files(text: str) -> bool:
    return bool(_MOVES_FILES.fullmatch("".join(_program(text)[:1])))


def _program(text: str) -> list[str]:
    steps = steps_of(text, Path())
    words = " ".join(steps[0].words) if len(steps) == 1 else ""
    return [
        unquoted(word) for step in steps_of(_LAUNCHERS.sub("", words, count=1), Path()) for word in step.words
    ]


def _may_emit(program: str, folder: Path) -> bool:
    if re.search(r" --noEmit\b(?! false)", program):
        return False
    if re.search(r" (?:-b|--build|--noEmit)\b", program):
        return True
    path = folder / (named[1] if (named := re.search(r" (?:-p|--project) (\S+)", program)) else "")
    settings = read_start(str(path / "tsconfig.json" if path.is_dir() else path))
    return not re.search(r'"noEmit"\s*:\s*true', re.sub(r"(?m)^\s*(?://|/\*).*", "", settings))
