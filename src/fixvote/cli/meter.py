"""Showing progress: a live bar on a terminal, and plain lines in a log."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fixvote.cli.terminal import plain, say, say_diff
from fixvote.support.progress import NoteKeeper, Progress
from fixvote.support.text import counted

if TYPE_CHECKING:
    import rich.progress

_LOG_SECONDS = 3
_NOT_YET_PROVED = (
    "This patch mends the failing tests, and is not yet proved. Ctrl-C keeps it for `fixvote apply`."
)

Standing = Callable[[], tuple[str | None, int, float]]  # the suspect, the trials so far, the seconds left


@contextmanager
def showing_progress() -> Iterator[Meter]:
    # A bar that redraws itself would garble the lines that -v logs.
    is_logging = logging.getLogger("fixvote").isEnabledFor(logging.INFO)
    shown = _Bar() if sys.stderr.isatty() and not is_logging else _Log()
    try:
        yield Meter(shown)
    finally:
        shown.close()


@contextmanager
def logging_steps() -> Iterator[None]:
    """Send the search's log to standard error."""
    log, handler = logging.getLogger("fixvote"), logging.StreamHandler()
    handler.setFormatter(_PlainFormatter("%(relativeCreated)7d ms  %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))


class Meter(NoteKeeper):
    def __init__(self, shown: _Bar | _Log) -> None:
        super().__init__(shown)
        self._overview = shown.overview

    def follow(self, standing: Standing) -> None:
        """Show, beside each step, how the whole search stands."""
        self._overview.standing = standing

    def step(self, label: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        self._overview.said = detail
        super().step(label, done, total, detail)


class _Overview:
    """Worded whenever it is drawn, so that the time counts down during a long step."""

    def __init__(self) -> None:
        self.standing: Standing | None = None
        self.said = ""  # by the step, and so not repeated

    def __str__(self) -> str:
        if self.standing is None:
            return ""
        suspect, trials, seconds = self.standing()
        left = f"{int(seconds) // 60}:{int(seconds) % 60:02} left"
        name = plain(suspect) if suspect and suspect != self.said else ""
        count = counted(trials, "trial") if trials or suspect else ""
        return f"({', '.join(filter(None, [name, count, left]))})"


class _Bar(Progress):
    """One line that redraws itself, and is gone at the end."""

    def __init__(self) -> None:
        self.overview = _Overview()
        self._lock = threading.Lock()
        self._bar: rich.progress.Progress | None = None
        self._step: tuple[str, rich.progress.TaskID] | None = None
        self._closed = False

    def note(self, text: str) -> None:
        if self._bar:
            self._bar.console.print(f"note: {plain(text)}", style="yellow")
        else:
            say(f"note: {text}", "yellow")

    def show(self, patch: str) -> None:
        with self._lock:
            if self._bar:
                self._bar.stop()
            self._bar = self._step = None
            _show_unproved(patch)

    def step(self, label: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        with self._lock:
            if self._closed:
                return
            bar = self._bar = self._bar or _started_bar()
            if self._step is None or self._step[0] != label:
                if self._step:
                    bar.remove_task(self._step[1])
                self._step = (
                    label,
                    bar.add_task(
                        plain(label), total=total, completed=done, status="", overview=self.overview
                    ),
                )
            bar.update(self._step[1], completed=done, total=total, status=_status(done, total, detail))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._bar:
                self._bar.stop()


def _started_bar() -> rich.progress.Progress:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(10),
        progress.TextColumn("{task.fields[status]}", markup=False),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[overview]}", style="dim", markup=False),
        console=Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    bar.start()
    return bar


class _Log(Progress):
    """A plain line when a step starts or ends, and every few seconds between."""

    def __init__(self) -> None:
        self.overview = _Overview()
        self._said: dict[str, tuple[float, str]] = {}
        self._closed = False

    def note(self, text: str) -> None:
        self._write(f"note: {plain(text)}")

    def show(self, patch: str) -> None:
        _show_unproved(patch)

    def step(self, label: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        line = f"{plain(label)}: {_status(done, total, detail)}".removesuffix(": ")
        when, last = self._said.get(label, (-_LOG_SECONDS, ""))
        is_due = line != last if done == total else time.monotonic() - when >= _LOG_SECONDS
        if is_due:
            self._said[label] = time.monotonic(), line
            self._write(f"{line} {self.overview}".rstrip())

    def close(self) -> None:
        self._closed = True

    def _write(self, line: str) -> None:
        if not self._closed:
            sys.stderr.write(line + "\n")


def _show_unproved(patch: str) -> None:
    say(_NOT_YET_PROVED, "bold")
    say_diff(patch, "  ")


def _status(done: int, total: int | None, detail: str) -> str:
    count = f"{done:,}/{total:,}" if total else f"{done:,}" if done else ""
    return ", ".join(filter(None, [count, plain(detail)]))
