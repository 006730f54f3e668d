"""Every setting, declared once, and the order in which its sources are read."""

import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from fixvote.errors import BadInput
from fixvote.models.spec import parse_spec
from fixvote.support import values
from fixvote.support.git import project_root
from fixvote.support.overlay import ON_DISK, Overlay
from fixvote.support.progress import Progress
from fixvote.support.storage import config_folder
from fixvote.voting.method import FIXVOTE, Method

Group = Literal["testing", "choosing", "model", "retrieval", "mining", "verifying"]


@dataclass(frozen=True)
class Rule:
    """How a setting is checked, who may set it, and how it shows as a flag."""

    read: Callable[[Any], Any]  # raises ValueError
    group: Group  # each command takes the flags of some groups
    metavar: str  # empty for a switch
    help: str
    repeatable: bool = False
    # A repository may be a stranger's. So it cannot set what sends code somewhere, runs a command,
    # or lifts a guard.
    user_only: bool = False
    costly: bool = False  # it can raise a service's bill, so a repository sets it only with a note


def _setting(
    default: Any, read: Callable[[Any], Any], group: Group, metavar: str, text: str, **marks: bool
) -> Any:
    return field(default=default, metadata={"rule": Rule(read, group, metavar, text, **marks)})


def _model(value: Any) -> str:
    parse_spec(values.text(value))
    return str(value)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is also a flag, a FIXVOTE_* variable, a key in a file and a keyword of `fix`.

    None leaves the choice to fixvote.
    """

    # fmt: off
    test: str | None = _setting(
        None, values.text, "testing", "CMD", user_only=True,
        text="A shell command that fails because of the bug.  [default: with no TARGET, the project's tests]")
    test_timeout: float | None = _setting(
        None, values.number(float, 0.1, 604_800), "testing", "SECONDS",
        text="The time limit of one run.  [default: from the first run]")
    test_memory: int | None = _setting(
        None, values.number(int, 16, 10_000_000), "testing", "MB", user_only=True,
        text="The memory cap of one run.")
    sandbox: bool = _setting(
        True, values.switch, "testing", "", user_only=True,
        text="Whether runs are contained, so that they can change nothing of yours.")
    allow_write: tuple[str, ...] = _setting(
        (), values.texts, "testing", "PATH", repeatable=True, user_only=True,
        text="Let runs write to this folder or file for real.")
    allow_net: tuple[str, ...] = _setting(
        (), values.endpoints, "testing", "ADDRESS", repeatable=True, user_only=True,
        text="Let runs reach HOST:PORT, any port of HOST, or a socket file.")
    do_without: tuple[str, ...] = _setting(
        (), values.listed, "testing", "TARGET", repeatable=True, user_only=True,
        text="An address or path that the sandbox refuses, and that the tests do not need.")
    cold: bool = _setting(
        False, values.switch, "testing", "",
        text="Start the whole test command afresh for every trial.")
    since: str | None = _setting(
        None, values.text, "testing", "REF",
        text="The last revision known to work.  [default: found by running older ones]")
    look_back: bool = _setting(
        True, values.switch, "testing", "",
        text="Whether to find the last version that worked, and suspect what changed.")
    max_time: float = _setting(
        600, values.number(float, 1, 604_800), "testing", "SECONDS",
        text="The time limit of the whole run.")

    check: str | None = _setting(
        None, values.text, "choosing", "CMD", user_only=True,
        text="A wider suite that the patch must not make worse.")
    guard: bool = _setting(
        True, values.switch, "choosing", "", user_only=True,
        text="Whether the project's other tests must still pass too.")
    siblings: bool = _setting(
        False, values.switch, "choosing", "",
        text="Make the same edit in the other places that it fits.")
    all_samples: bool = _setting(
        False, values.switch, "choosing", "", costly=True,
        text="Draw every sample, even when the leader is clear.")
    sampler: Literal["fast", "exact"] = _setting(
        "fast", values.choice("fast", "exact"), "choosing", "fast|exact",
        text="Whether the embedded model decodes only its edits.")
    explore: int = _setting(
        100, values.number(int, 0, 10_000), "choosing", "N",
        text="The most fixes to ask of the embedded model that differ from those tried.")
    fill: int = _setting(
        600, values.number(int, 0, 10_000), "choosing", "N",
        text="The most single lines to ask of the embedded model.")
    replay: bool = _setting(
        True, values.switch, "choosing", "",
        text="Whether past edits are applied directly too.")
    templates: bool = _setting(
        True, values.switch, "choosing", "",
        text="Whether common small edits are tried against the failing test.")
    rewrite_messages: bool = _setting(
        False, values.switch, "choosing", "", costly=True,
        text='Have the model rewrite past messages that only say "fix bug".')

    strict: bool = _setting(
        False, values.switch, "verifying", "",
        text="Also refuse a change for a doubt, a line that no test runs, or an edit that no test notices.")
    mutation_time: float | None = _setting(
        None, values.number(float, 0, 604_800), "verifying", "SECONDS",
        text="The time for measuring how well the new code is tested.  [default: up to 10; 120 if strict]")

    model: str | None = _setting(
        None, _model, "model", "SPEC",
        text="local:HUB_ID_OR_FOLDER, openai:NAME, anthropic:NAME, ollama:NAME or none.")
    base_url: str | None = _setting(
        None, values.address, "model", "URL", user_only=True,
        text="The address of the model's service.")
    samples: int = _setting(
        30, values.number(int, 1, 1_000), "model", "N", costly=True,
        text="The most votes to draw.")
    temperature: float = _setting(
        0.7, values.number(float, 0, 2), "model", "T",
        text="Higher gives more varied samples.")
    seed: int = _setting(
        0, values.number(int, 0, 2**32 - 1), "model", "N",
        text="Another seed gives other samples.")
    offline: bool = _setting(
        False, values.switch, "model", "", user_only=True,
        text="Download nothing, and contact no other machine.")
    device: Literal["auto", "cpu", "cpu-bf16", "cuda", "mps"] = _setting(
        "auto", values.choice("auto", "cpu", "cpu-bf16", "cuda", "mps"), "model",
        "auto|cpu|cpu-bf16|cuda|mps", text="Where the embedded model runs.")
    prompt_budget: int | None = _setting(
        None, values.number(int, 1, 2_000_000), "model", "TOKENS", costly=True,
        text="The size of a prompt; what is least useful is dropped until it fits.")
    max_tokens: int | None = _setting(
        None, values.number(int, 1, 200_000), "model", "TOKENS", costly=True,
        text="The length limit of one reply.")
    token_budget: int | None = _setting(
        None, values.number(int, 1, 10**12), "model", "TOKENS", user_only=True,
        text="Stop asking once the model has read and written this many.")
    price: tuple[float, ...] = _setting(
        (), values.prices, "model", "IN,OUT[,CACHED]", user_only=True,
        text="Prices of a million tokens, to report the cost.")
    max_cost: float | None = _setting(
        None, values.number(float, 0, 1_000_000), "model", "MONEY", user_only=True,
        text="Stop asking before the cost, by --price, would pass this.")
    fresh: bool = _setting(
        False, values.switch, "model", "", costly=True,
        text="Ask the service again, although samples are cached.")
    cache_limit: int = _setting(
        200, values.number(int, 0, 1_000_000), "model", "MB", user_only=True,
        text="The size of the sample cache.")

    precedents: tuple[Path, ...] = _setting(
        (), values.texts, "retrieval", "PATH", repeatable=True,
        text="More past fixes: a repository or a dataset file.")
    shots: int = _setting(
        8, values.number(int, 0, 100), "retrieval", "N", costly=True,
        text="The most past fixes to show the model.")
    fix_pattern: str | None = _setting(
        None, values.pattern, "mining", "REGEX",
        text="What the message of a bug-fix commit matches, in place of the built-in rules.")
    exclude: tuple[str, ...] = _setting(
        (), values.texts, "mining", "GLOB", repeatable=True,
        text="Paths not to mine.")
    # fmt: on


RULES: dict[str, Rule] = {setting.name: setting.metadata["rule"] for setting in fields(Settings)}


def product_method(settings: Settings) -> Method:
    """What `fix` does under these settings."""
    return replace(
        FIXVOTE,
        rewrites_messages=settings.rewrite_messages,
        sampler=settings.sampler,
        stop_early=not settings.all_samples,
        replay=settings.replay,
    )


def load_settings(
    cwd: Path,
    overrides: Mapping[str, object],
    progress: Progress,
    *,
    project: Path | None = None,
    files: Overlay | None = ON_DISK,
) -> Settings:
    """Arguments win over FIXVOTE_* variables, those over the repository's file, and that over the user's.

    The repository's file is read from `files`, or with None is left out.
    """
    user_file = config_folder() / "fixvote.toml"
    found = _read(_table(user_file, ON_DISK), user_file.parent, lambda name: f"{name} in {user_file}")
    theirs = dict(_repository_settings(project_root(project or cwd), files, progress)) if files else {}
    found |= theirs
    variables = {name: os.environ.get(f"FIXVOTE_{name.upper()}") or None for name in RULES}
    given = _read(variables, cwd, lambda name: f"FIXVOTE_{name.upper()}")
    given |= _read(overrides, cwd, lambda name: f"--{name.replace('_', '-')}")
    settings = Settings(**found | given)
    costly = [
        f"{name} = {value}" for name, value in theirs.items() if RULES[name].costly and name not in given
    ]
    if costly and settings.model and parse_spec(settings.model).is_service:
        progress.note(f"the repository sets {', '.join(costly)}; --token-budget caps the cost")
    return settings


def _repository_settings(root: Path, files: Overlay, progress: Progress) -> Iterator[tuple[str, Any]]:
    file = root / "fixvote.toml"
    if files.has(file):
        table = _table(file, files)
    else:
        file = root / "pyproject.toml"
        table = _pyproject_table(file, files, progress)
    if not isinstance(table, dict):
        raise BadInput(f"tool.fixvote in {file} must be a table")
    for name, value in _read(table, root, lambda name: f"{name} in {file}").items():
        if (
            RULES[name].user_only
            or (name == "model" and parse_spec(value).is_service)
            or (name == "precedents" and not all(path.resolve().is_relative_to(root) for path in value))
        ):
            progress.note(
                f"ignored {name} in {file.name}: a repository cannot choose that; "
                f"pass --{name.replace('_', '-')} yourself"
            )
        else:
            yield name, value


def _pyproject_table(file: Path, files: Overlay, progress: Progress) -> Any:
    try:
        tools = _table(file, files).get("tool")
    except BadInput as error:
        # The file belongs to other tools, and mending it may be the very task at hand.
        if files.has(file) and "tool.fixvote" in files.text(file):
            raise
        progress.note(f"{error}; any settings in it are ignored")
        return {}
    return tools.get("fixvote", {}) if isinstance(tools, dict) else {}


def _table(file: Path, files: Overlay) -> dict[str, Any]:
    try:
        return tomllib.loads(files.text(file))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"cannot read {file} as TOML: {error}") from None


def _read(raw: Mapping[str, object], folder: Path, where: Callable[[str], str]) -> dict[str, Any]:
    found = {}
    for key, value in raw.items():
        name = key.replace("-", "_")
        if name not in RULES:
            near = "".join(f"; did you mean {match}?" for match in get_close_matches(name, RULES, n=1))
            raise BadInput(f"unknown setting {where(key)}{near}")
        if value is None:
            continue
        try:
            found[name] = RULES[name].read(value)
        except ValueError as error:
            raise BadInput(f"{where(key)} {error}") from None

    def placed(path: str) -> Path:
        return folder / os.path.expanduser(path)  # noqa: PTH111

    if "precedents" in found:
        found["precedents"] = tuple(map(placed, found["precedents"]))
    if "allow_write" in found:
        found["allow_write"] = tuple(os.path.realpath(placed(path)) for path in found["allow_write"])
    if "allow_net" in found:
        found["allow_net"] = tuple(
            os.path.realpath(placed(each)) if each.startswith(("/", ".", "~")) else each
            for each in found["allow_net"]
        )
    return found
