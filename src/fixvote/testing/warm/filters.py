"""The arguments that make a runner other than Python's run only some of its tests."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from fixvote.support.text import read_text

_MOST_TESTS = 50
# Arguments can be added only at the end of a command with no pipe, redirection, substitution or comment.
_NOT_PLAIN = re.compile(r"[|;<>`()#\n]|(?<!&)&(?!&)")
_QUOTED = re.compile(r"'[^']*'|\"[^\"`$]*\"")
_FAILED_FILE = re.compile(r"^ ?FAIL +(\S+\.[cm]?[jt]sx?)\b", re.MULTILINE)
_CARGO_TARGET = re.compile(r"to rerun pass `(?:-p \S+ )?(--lib|--(?:test|bin) [\w-]+)`")
_CARGO_SELECTS = re.compile(r"--(?:lib|tests?|bins?|doc|examples?|bench(?:es)?|all-targets)\b")
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn")


def narrowed(command: str, cwd: Path, failing: Sequence[str], output: str) -> str | None:
    """The command for the failing tests alone, if its last step is a known runner."""
    words = _last_step(command)
    if not words or not 0 < len(failing) <= _MOST_TESTS:
        return None
    programs = [Path(word).name for word in words]
    if "cargo" in programs and "test" in words:
        return _cargo(command, words, failing, output)
    if "go" in programs and "test" in words and "-args" not in words:
        added = ["-run", f"^({_any_of([test.partition('/')[0] for test in failing])})$"]
    elif {"mvn", "mvnw", "mvnd"} & set(programs) and not any(word.startswith("-Dtest=") for word in words):
        # A class's tests may depend on each other, so they stay together.
        added = [f"-Dtest={','.join(_classes(failing))}", "-Dsurefire.failIfNoSpecifiedTests=false"]
    elif script := _script(words, cwd):
        added = _javascript(script, failing, output)
        added = ["--", *added] if added and "npm" in programs and "--" not in words else added
    else:
        added = _javascript(words, failing, output)
    return f"{command.rstrip()} {shlex.join(added)}" if added else None


def _last_step(command: str) -> list[str]:
    try:
        words = [] if _NOT_PLAIN.search(_QUOTED.sub("", command)) else shlex.split(command)
    except ValueError:
        return []
    return words[max((place + 1 for place, word in enumerate(words) if word == "&&"), default=0) :]


def _script(words: Sequence[str], cwd: Path) -> list[str]:
    """The last step of the package.json script that these words run, with their further arguments."""
    names = [word for word in words[1:] if not word.startswith("-") and word != "run"]
    try:
        script = json.loads(read_text(cwd / "package.json"))["scripts"][names[0]]
    except (OSError, ValueError, LookupError, TypeError):
        return []
    return [*_last_step(str(script)), *words[2:]] if Path(words[0]).name in _SCRIPT_RUNNERS else []


def _javascript(words: Sequence[str], failing: Sequence[str], output: str) -> list[str]:
    programs = {Path(word).name.partition(".")[0] for word in words}
    has_filter = any(re.match(r"-[tgfi]$|--(?:testNamePattern|f?grep|invert)\b", word) for word in words)
    if programs & {"mocha", "_mocha"}:
        return [] if has_filter else [f"--grep=^({_any_of(failing)})$"]
    if not programs & {"jest", "vitest"}:
        return []
    # Jest joins titles with an angle quotation mark. Vitest uses ">", and puts the file first.
    titles = [re.split(" > | \u203a ", test)[1 if "vitest" in programs else 0 :] for test in failing]
    names = [] if has_filter else [f"--testNamePattern=({_any_of([' '.join(each) for each in titles])})$"]
    return [*names, *dict.fromkeys(_FAILED_FILE.findall(output))]


def _cargo(command: str, words: Sequence[str], failing: Sequence[str], output: str) -> str | None:
    """Naming the failing target saves building and linking the others."""
    targets = [] if _CARGO_SELECTS.search(command) else list(dict.fromkeys(_CARGO_TARGET.findall(output)))
    if any(" " in test for test in failing):  # a doctest
        return None
    names = shlex.join(["--exact", *failing])
    if "--" in words:
        return None if "--exact" in words else f"{command.rstrip()} {names}"
    return " ".join([command.rstrip(), *targets, "--", names])


def _classes(failing: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(re.split(r"[(\[]", test)[0].rpartition(".")[0] for test in failing))


def _any_of(names: Sequence[str]) -> str:
    """A pattern that JavaScript and Go both read. `re.escape` also escapes spaces, which Go refuses."""
    return "|".join(dict.fromkeys(re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", name) for name in names))
