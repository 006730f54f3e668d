"""Every setting, its limits, and the order in which its sources are read."""

import math
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, TypedDict
from urllib.parse import urlsplit

from fixvote.errors import BadInput
from fixvote.models.spec import parse_spec
from fixvote.support.git import project_root
from fixvote.support.progress import Progress
from fixvote.support.storage import config_folder
from fixvote.voting.method import FIXVOTE, Method


def _number(kind: type[int] | type[float], low: float, high: float) -> Callable[[Any], float]:
    def read(value: Any) -> float:
        try:
            number = kind(str(value))
        except ValueError:
            number = math.nan
        if not low <= number <= high:
            noun = "a whole number" if kind is int else "a number"
            raise ValueError(f"must be {noun} from {low:,} to {high:,}, not {value}")
        return number

    return read


def _switch(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError(f"must be true or false, not {value}")
    return word in ("true", "1", "yes", "on")


def _text(value: Any) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise ValueError(f"must be some text, not {value!r}")
    return text


def _list(item: Callable[[Any], Any], separator: str) -> Callable[[Any], tuple[Any, ...]]:
    def read(value: Any) -> tuple[Any, ...]:
        items = value.split(separator) if isinstance(value, str) else value
        return tuple(map(item, items if isinstance(items, list | tuple) else [items]))

    return read


def _model(value: Any) -> str:
    parse_spec(_text(value))
    return str(value)


def _address(value: Any) -> str:
    parts = urlsplit(_text(value))
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must start with http:// or https:// and name a host")
    return str(value)


def _sampler(value: Any) -> str:
    if value not in ("fast", "exact"):
        raise ValueError(f"must be fast or exact, not {value}")
    return str(value)


def _price(value: Any) -> tuple[float, ...]:
    prices = _list(_number(float, 0, 100_000), ",")(value)
    if len(prices) not in (0, 2, 3, 4):
        raise ValueError("must be IN,OUT[,CACHED[,CACHE_WRITE]], for a million tokens each")
    return prices


def _pattern(value: Any) -> str:
    try:
        return re.compile(_text(value)).pattern
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None


def _setting(
    default: Any, read: Callable[[Any], Any], *, user_only: bool = False, costly: bool = False
) -> Any:
    """A repository may be a stranger's. It cannot set what is `user_only`, since that sends code somewhere,
    runs a command or lifts a guard, and it sets what is `costly` only with a note."""
    return field(default=default, metadata={"read": read, "user_only": user_only, "costly": costly})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/settings.md says what each means. None leaves the choice to fixvote."""

    model: str | None = _setting(None, _model)
    base_url: str | None = _setting(None, _address, user_only=True)
    offline: bool = _setting(False, _switch, user_only=True)
    samples: int = _setting(30, _number(int, 1, 1_000), costly=True)
    all_samples: bool = _setting(False, _switch, costly=True)
    sampler: Literal["fast", "exact"] = _setting("fast", _sampler)
    temperature: float = _setting(0.7, _number(float, 0, 2))
    seed: int = _setting(0, _number(int, 0, 2**32 - 1))
    shots: int = _setting(8, _number(int, 0, 100), costly=True)
    prompt_budget: int | None = _setting(None, _number(int, 1, 2_000_000), costly=True)
    max_tokens: int | None = _setting(None, _number(int, 1, 200_000), costly=True)
    token_budget: int | None = _setting(None, _number(int, 1, 10**12), user_only=True)
    price: tuple[float, ...] = _setting((), _price, user_only=True)
    fresh: bool = _setting(False, _switch, costly=True)
    cache_limit: int = _setting(200, _number(int, 0, 1_000_000), user_only=True)
    precedents: tuple[Path, ...] = _setting((), _list(_text, os.pathsep))
    fix_pattern: str | None = _setting(None, _pattern)
    exclude: tuple[str, ...] = _setting((), _list(_text, os.pathsep))
    replay: bool = _setting(True, _switch)
    rewrite_messages: bool = _setting(False, _switch, costly=True)
    siblings: bool = _setting(False, _switch)
    test: str | None = _setting(None, _text, user_only=True)
    check: str | None = _setting(None, _text, user_only=True)
    test_timeout: float | None = _setting(None, _number(float, 0.1, 604_800))
    test_memory: int | None = _setting(None, _number(int, 16, 10_000_000), user_only=True)
    sandbox: bool = _setting(False, _switch, user_only=True)
    explore: int = _setting(100, _number(int, 0, 10_000))
    max_time: float = _setting(600, _number(float, 1, 604_800))


def product_method(settings: Settings) -> Method:
    """What `fix` does under these settings."""
    return replace(
        FIXVOTE,
        messages="rewritten" if settings.rewrite_messages else "real",
        sampler=settings.sampler,
        stop_early=not settings.all_samples,
        replay=settings.replay,
    )


class Overrides(TypedDict, total=False):
    """The settings as keyword arguments."""

    model: str | None
    base_url: str | None
    offline: bool
    samples: int
    all_samples: bool
    sampler: Literal["fast", "exact"]
    temperature: float
    seed: int
    shots: int
    prompt_budget: int | None
    max_tokens: int | None
    token_budget: int | None
    price: Sequence[float]
    fresh: bool
    cache_limit: int
    precedents: Sequence[str | os.PathLike[str]]
    fix_pattern: str | None
    exclude: Sequence[str]
    replay: bool
    rewrite_messages: bool
    siblings: bool
    test: str | None
    check: str | None
    test_timeout: float | None
    test_memory: int | None
    sandbox: bool
    explore: int
    max_time: float


_RULES = {setting.name: setting.metadata for setting in fields(Settings)}


def load_settings(
    cwd: Path, overrides: Mapping[str, object], progress: Progress, *, project: Path | None = None
) -> Settings:
    """Arguments win over FIXVOTE_* variables, those over the repository's file, and that over the user's."""
    root = project_root(project or cwd)
    user_file = config_folder() / "fixvote.toml"
    values = _read(_table(user_file), user_file.parent, lambda name: f"{name} in {user_file}")
    theirs = dict(_repository_settings(root, progress))
    values |= theirs
    variables = {name: os.environ.get(f"FIXVOTE_{name.upper()}") or None for name in _RULES}
    given = _read(variables, cwd, lambda name: f"FIXVOTE_{name.upper()}")
    given |= _read(overrides, cwd, lambda name: f"--{name.replace('_', '-')}")
    settings = Settings(**values | given)
    costly = [
        f"{name} = {value}" for name, value in theirs.items() if _RULES[name]["costly"] and name not in given
    ]
    if costly and settings.model and parse_spec(settings.model).is_service:
        progress.note(f"the repository sets {', '.join(costly)}; --token-budget caps the cost")
    return settings


def _repository_settings(root: Path, progress: Progress) -> Iterator[tuple[str, Any]]:
    file = root / "fixvote.toml"
    if file.exists():
        table = _table(file)
    else:
        file = root / "pyproject.toml"
        # The rest of that file is not ours to complain about.
        ours = file.is_file() and re.search(rb"tool\W+fixvote", file.read_bytes())
        table = _table(file).get("tool", {}).get("fixvote", {}) if ours else {}
    if not isinstance(table, dict):
        raise BadInput(f"tool.fixvote in {file} must be a table")
    for name, value in _read(table, root, lambda name: f"{name} in {file}").items():
        if (
            _RULES[name]["user_only"]
            or (name == "model" and parse_spec(value).is_service)
            or (name == "precedents" and not all(path.resolve().is_relative_to(root) for path in value))
        ):
            progress.note(
                f"ignored {name} in {file.name}: a repository cannot choose that; "
                f"pass --{name.replace('_', '-')} yourself"
            )
        else:
            yield name, value


def _table(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_bytes().decode("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"cannot read {file} as UTF-8 TOML: {error}") from None


def _read(raw: Mapping[str, object], folder: Path, where: Callable[[str], str]) -> dict[str, Any]:
    values = {}
    for key, value in raw.items():
        name = key.replace("-", "_")
        if name not in _RULES:
            near = "".join(f"; did you mean {match}?" for match in get_close_matches(name, _RULES, n=1))
            raise BadInput(f"unknown setting {where(key)}{near}")
        if value is None:
            continue
        try:
            values[name] = _RULES[name]["read"](value)
        except ValueError as error:
            raise BadInput(f"{where(key)} {error}") from None
    if "precedents" in values:
        values["precedents"] = tuple(folder / os.path.expanduser(path) for path in values["precedents"])  # noqa: PTH111
    return values
