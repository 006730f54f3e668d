"""Checking a value that came from a flag, a variable or a file. Each reader raises ValueError."""

import math
import os
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit


def number(kind: type[int] | type[float], low: float, high: float) -> Callable[[Any], float]:
    def read(value: Any) -> float:
        try:
            found = kind(str(value))
        except ValueError:
            found = math.nan
        if not low <= found <= high:
            noun = "a whole number" if kind is int else "a number"
            raise ValueError(f"must be {noun} from {low:,} to {high:,}, not {value}")
        return found

    return read


def switch(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError(f"must be true or false, not {value}")
    return word in ("true", "1", "yes", "on")


def text(value: Any) -> str:
    found = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(found, str) or not found.strip() or "\0" in found:
        raise ValueError(f"must be some text, not {value!r}")
    return found


def texts(value: Any) -> tuple[str, ...]:
    """In a variable, the items are separated as in PATH."""
    return tuple(map(text, _items(value, os.pathsep)))


def address(value: Any) -> str:
    parts = urlsplit(text(value))
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must start with http:// or https:// and name a host")
    return str(value)


def listed(value: Any) -> tuple[str, ...]:
    """For items that may hold colons. In a variable, they are separated by commas."""
    return tuple(text(item).strip() for item in _items(value, ","))


def endpoints(value: Any) -> tuple[str, ...]:
    found = listed(value)
    for item in (item for item in found if not is_socket_name(item)):
        host_and_port(item)
    return found


def is_socket_name(endpoint: str) -> bool:
    """Whether it is the path of a Unix socket, or an abstract name, and not a host."""
    return endpoint.startswith(("/", "./", "../", "~", "@"))


def host_and_port(endpoint: str) -> tuple[str, int | None]:
    found = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?", endpoint.lower())
    if not found or not 0 < int(found[3] or 1) < 2**16:
        raise ValueError(f"must be HOST:PORT, HOST, or the path of a socket (/... or ./...), not {endpoint}")
    return found[1] or found[2], int(found[3]) if found[3] else None


def choice(*words: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if value not in words:
            raise ValueError(f"must be {', '.join(words[:-1])} or {words[-1]}, not {value}")
        return str(value)

    return read


def prices(value: Any) -> tuple[float, ...]:
    found = tuple(map(number(float, 0, 100_000), _items(value, ",")))
    if len(found) not in (0, 2, 3, 4):
        raise ValueError("must be IN,OUT[,CACHED[,CACHE_WRITE]], for a million tokens each")
    return found


def pattern(value: Any) -> str:
    try:
        return re.compile(text(value)).pattern
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None


def _items(value: Any, separator: str) -> Sequence[Any]:
    items = value.split(separator) if isinstance(value, str) else value
    return items if isinstance(items, list | tuple) else [items]
