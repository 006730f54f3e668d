"""Writing to the terminal. Results go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Iterable, Mapping

from fixvote.support.text import escape_unprintable

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def plain(text: str) -> str:
    """Text from a model, a commit or a test, made unable to drive the terminal."""
    return escape_unprintable(text.replace("\r\n", "\n"))


def say(text: str = "", style: str = "", *, result: bool = False) -> None:
    _print([(plain(text), style)], result)


def say_diff(diff: str, indent: str = "", *, result: bool = False) -> None:
    lines = plain(diff).rstrip("\n").split("\n")
    _print([(indent + line, _DIFF_STYLES.get(line[:1], "")) for line in lines], result)


def print_exactly(text: str, *, is_diff: bool = False) -> None:
    """Byte for byte to a pipe or a file, and as harmless text to a terminal."""
    if not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
        sys.stdout.buffer.flush()
    elif is_diff:
        say_diff(text, result=True)
    else:
        say(text.rstrip("\n"), result=True)


def print_json(value: object) -> None:
    print_exactly(json.dumps(value) + "\n")


def rejections(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {cause.replace('_', ' ')}" for cause, count in counts.items())


def _print(lines: Iterable[tuple[str, str]], result: bool) -> None:
    # Rich takes longer to import than an index with nothing new takes to check.
    from rich.console import Console
    from rich.text import Text

    Console(stderr=not result, soft_wrap=True).print(Text("\n").join(Text(*line) for line in lines))
