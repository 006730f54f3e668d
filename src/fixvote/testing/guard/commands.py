"""From a command that runs some tests to one that runs the others, and does not stop at a failure.

pytest is not here, because the probe changes its options from within.
"""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fixvote.support.text import read_text


@dataclass(frozen=True)
class _Runner:
    start: str  # matches the command up to the runner's own arguments
    choosing: str  # the options that choose tests or stop early; "=" marks one that takes a value
    valued: str  # other options that take a value
    more: str  # what the wider command adds; FILES stands for the changed files
    keeps_words: bool = False  # its other words are goals, and not names of tests


_RUNNERS = {
    "unittest": _Runner(
        r"-m unittest(?: discover)?",
        "-k= -p= --pattern= -f --failfast",
        "-s --start-directory -t --top-level-directory",
        "",
    ),
    "django": _Runner(
        r"(?:manage\.py|django-admin|-m django) test",
        "-k= -p= --pattern= --failfast",
        "--settings --tag --exclude-tag --parallel --testrunner --pythonpath -v --verbosity -t",
        "",
    ),
    "jest": _Runner(
        r"(?:jest(?:\.js)?|react-scripts test)",
        "-t= --testNamePattern= --testPathPattern= --testPathPatterns= --runTestsByPath --findRelatedTests "
        "-b --bail -f --onlyFailures -o --onlyChanged --coverage --shard=",
        "-c --config --env --rootDir --selectProjects --projects -w --maxWorkers --testTimeout --reporters",
        "--verbose --coverage=false --passWithNoTests --findRelatedTests FILES",
    ),
    "vitest": _Runner(
        r"vitest(?= |$)",
        "-t= --testNamePattern= --bail= --changed --coverage --run --shard= --reporter=",
        "-c --config --project --environment -r --root --dir --mode --pool",
        "related FILES --run --passWithNoTests --coverage.enabled=false --reporter=verbose",
    ),
    "mocha": _Runner(
        r"_?mocha(?:\.js)?",
        "-g= --grep= -f= --fgrep= -i --invert -b --bail -R= --reporter=",
        "-r --require --import --loader --config -t --timeout -u --ui --file --extension -n --ignore "
        "--exclude",
        "--no-bail --reporter spec",
    ),
    "cargo": _Runner(
        r"cargo(?: \+\S+)? (?:test|t)",
        "--test= --lib --bin= --bins --doc --tests --example= -q --quiet --no-fail-fast",
        "-p --package -F --features --manifest-path --target --target-dir --profile --exclude -j --config",
        "--no-fail-fast",
    ),
    "go": _Runner(
        r"go test", "-run= -failfast -v -json", "-tags -timeout -count -skip -ldflags -p -mod", "-v ./..."
    ),
    "maven": _Runner(
        r"mvn[wd]?", "-Dtest= -Dit.test= -ff --fail-fast", "", "--fail-at-end", keeps_words=True
    ),
    "gradle": _Runner(r"gradlew?", "--tests= --fail-fast", "", "--continue", keeps_words=True),
}
_SCRIPT = re.compile(r"(?<![\w./-])(?:npm|pnpm|yarn) (?:run )?(t|test[\w:-]*)(?= |$)")
# An argument list ends where the shell starts another command or a redirection.
_ARGUMENTS = r"""((?: +(?!\d?[<>])(?:[^\s'"&|;<>()]|'[^']*'|"[^"]*")+)*+)"""


@dataclass(frozen=True)
class Wider:
    command: str
    is_wider: bool  # False if the user's command already runs every test


def wider_command(command: str, cwd: Path, changed: Sequence[str]) -> Wider | None:
    """Options that the user gave stay, and so do filters by tag. `changed` are paths from `cwd`."""
    if (script := re.search(_SCRIPT.pattern + _ARGUMENTS, command)) and (own := _script(cwd, script[1])):
        return _through_script(command, script, own, changed)
    for name, runner in _RUNNERS.items():
        if found := _find(runner, command):
            kept, dropped = _sorted(runner, found[1])
            start = command[: found.start(1)]
            if name == "mocha" and (whole := _find(runner, _script(cwd, "test"))):
                start += whole[1]  # the package's script names the files of the whole suite
            if name == "unittest":
                start, kept = start.removesuffix(" discover") + " discover", _discovery(kept, dropped, cwd)
            is_wider = bool(set(dropped) - {"./...", "run", "--run", "-v", "-q", "--quiet", "--no-fail-fast"})
            return Wider(" ".join(filter(None, [start, shlex.join(kept), _more(runner, changed)])), is_wider)
    return None


def to_the_end(command: str) -> str:
    """The user's own wider command, made to go on after a failure."""
    for old, new in (
        (r"\bcargo(?: \+\S+)? test\b(?!.*--no-fail-fast)", r"\g<0> --no-fail-fast"),
        (r"\bgo test\b(?!.* -(?:v|json)\b)", r"\g<0> -v"),
        (r"(?<![\w.-])mvn[wd]? ", r"\g<0>--fail-at-end "),
        (r"(?<![\w.-])gradlew? ", r"\g<0>--continue "),
        (r" (?:--bail(?:[= ]\d+)?|-failfast|--fail-fast|--onlyFailures|--only-failures)(?= |$)", ""),
    ):
        command = re.sub(old, new, command)
    return command


def _through_script(command: str, script: re.Match[str], own: str, changed: Sequence[str]) -> Wider:
    """A package's test script is its whole suite, so only the user's own arguments to it are dropped."""
    start, given = command[: script.start(2)], script[2].replace(" -- ", " ", 1)
    name, runner = next(
        ((n, r) for n, r in _RUNNERS.items() if _find(r, own.rpartition("&&")[2])), ("", None)
    )
    if runner is None:
        return Wider(start, bool(given.strip()))
    kept, dropped = _sorted(runner, given)
    # `related` is a command of Vitest, and cannot follow the script's own arguments.
    more = _more(runner, changed) if name != "vitest" else runner.more.removeprefix("related FILES --run ")
    more = "--run " * (name == "vitest" and not re.search(r"\brun\b", own)) + more
    separator = "--" if script[0].startswith("npm") else ""
    return Wider(" ".join(filter(None, [start, separator, shlex.join(kept), more])), bool(dropped))


def _find(runner: _Runner, command: str) -> re.Match[str] | None:
    return re.search(rf"(?<![\w.-]){runner.start}(?![^\s;&|)]){_ARGUMENTS}", command)


def _more(runner: _Runner, changed: Sequence[str]) -> str:
    return runner.more.replace("FILES", shlex.join(changed))


def _sorted(runner: _Runner, arguments: str) -> tuple[list[str], list[str]]:
    """The arguments to keep, and those that choose tests."""
    choosing, valued = runner.choosing.split(), runner.valued.split()
    kept: list[str] = []
    dropped: list[str] = []
    words = iter(shlex.split(arguments))
    for word in words:
        option, has_value, _ = word.partition("=")
        if word == "--" and not runner.keeps_words:  # cargo passes the rest to each test program
            dropped += words
        elif option in choosing or f"{option}=" in choosing:
            dropped += [word, next(words, "")] if f"{option}=" in choosing and not has_value else [word]
        elif word in valued:
            kept += [word, next(words, "")]
        else:
            (kept if word.startswith("-") or runner.keeps_words else dropped).append(word)
    return kept, dropped


def _discovery(kept: list[str], dropped: Sequence[str], cwd: Path) -> list[str]:
    """unittest does not look in a folder that is no package, unless it starts there."""
    folder = next((re.split(r"[./]", word)[0] for word in dropped if not word.startswith("-")), "")
    is_plain_folder = folder and (cwd / folder).is_dir() and not (cwd / folder / "__init__.py").exists()
    return [*kept, "-s", folder] if is_plain_folder and not {"-s", "--start-directory"} & set(kept) else kept


def _script(cwd: Path, name: str) -> str:
    try:
        return str(json.loads(read_text(cwd / "package.json"))["scripts"]["test" if name == "t" else name])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return ""
