"""Writing to the terminal. Results go to standard output, and all else to standard error."""

import json
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console
from rich.text import Text

from fixvote.progress import NoteKeeper, Progress

# Controls, direction overrides, and the stand-ins for bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_LOG_SECONDS = 3


def plain(text: str) -> str:
    """Text from a model, a commit or a test, made unable to drive the terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str = "", style: str = "", *, result: bool = False) -> None:
    Console(stderr=not result, soft_wrap=True).print(Text(plain(text), style))


def say_diff(diff: str, indent: str = "", *, result: bool = False) -> None:
    lines = [
        Text(indent + line, _DIFF_STYLES.get(line[:1], "")) for line in plain(diff).rstrip("\n").split("\n")
    ]
    Console(stderr=not result, soft_wrap=True).print(Text("\n").join(lines))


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


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("x") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


@contextmanager
def showing_progress() -> Iterator[NoteKeeper]:
    shown = _Bar() if sys.stderr.isatty() else _Log()
    try:
        yield NoteKeeper(shown)
    finally:
        shown.close()


class _Bar(Progress):
    def __init__(self) -> None:
        self._bar = rich.progress.Progress(
            rich.progress.SpinnerColumn(),
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(20),
            rich.progress.TextColumn("{task.fields[status]}", markup=False),
            rich.progress.TimeRemainingColumn(),
            console=Console(stderr=True, soft_wrap=True),
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._lock = threading.Lock()
        self._step: tuple[str, rich.progress.TaskID] | None = None
        self._bar.start()

    def note(self, text: str) -> None:
        self._bar.console.print(Text(f"note: {plain(text)}", "yellow"))

    def step(self, label: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        with self._lock:
            if self._step is None or self._step[0] != label:
                if self._step:
                    self._bar.remove_task(self._step[1])
                self._step = label, self._bar.add_task(plain(label), total=total, completed=done, status="")
            self._bar.update(self._step[1], completed=done, total=total, status=_status(done, total, detail))

    def close(self) -> None:
        self._bar.stop()


class _Log(Progress):
    """A plain line when a step starts or ends, and every few seconds between."""

    def __init__(self) -> None:
        self._said: dict[str, tuple[float, str]] = {}
        self._closed = False

    def note(self, text: str) -> None:
        self._write(f"note: {plain(text)}")

    def step(self, label: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        line = f"{plain(label)} {_status(done, total, detail)}".rstrip()
        when, last = self._said.get(label, (-_LOG_SECONDS, ""))
        if line != last and (done == total or time.monotonic() - when >= _LOG_SECONDS):
            self._said[label] = time.monotonic(), line
            self._write(line)

    def close(self) -> None:
        self._closed = True

    def _write(self, line: str) -> None:
        if not self._closed:
            sys.stderr.write(line + "\n")


def _status(done: int, total: int | None, detail: str) -> str:
    count = f"{done:,}/{total:,}" if total else f"{done:,}" if done else ""
    return f"{count} {plain(detail)}".strip()
