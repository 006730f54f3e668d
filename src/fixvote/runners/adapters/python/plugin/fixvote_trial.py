"""One trial, inside its fork: which tests run, in what order, and for how long."""

from __future__ import annotations

from _signal import ITIMER_PROF, setitimer

from fixvote_records import REAL, SETTINGS, read_settings
from fixvote_tracer import TRACER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

# What a fork tells its server.
PROGRESS, SHARING = b"p", b"s"


class Trial:
    def __init__(self) -> None:
        self.has_begun = False
        self.is_swapped = False  # it was forked just before the first test
        self.shares = False
        self._request: dict[str, Any] = {}
        self._screen: set[str] = set()
        self._awaited: set[str] = set()
        self._decided_at = 0.0
        self._is_over = self._has_mended = False
        self._pipe = -1

    def begin(self, request: dict[str, Any], pipe: int, *, is_swapped: bool) -> None:
        self.has_begun, self.is_swapped, self._request, self._pipe = True, is_swapped, request, pipe
        self._screen, SETTINGS["only"] = set(request["screen"]), request["collects"] or SETTINGS["only"]
        if request["as_asked"]:
            read_settings()
            TRACER.begin()
        # This timer counts CPU time, and its signal ends the process even inside a call to C.
        setitimer(ITIMER_PROF, request["screen_cpu"])

    def ordered(self, tests: list[Any], name_of: Callable[[Any], str]) -> list[Any]:
        if without := set(self._request["without"]):
            tests = [test for test in tests if name_of(test) not in without]
        if self._request["as_asked"]:
            only = set(SETTINGS["only"])
            return [test for test in tests if not only or name_of(test) in only]
        places = {name: place for place, name in enumerate(self._request["first"])}
        self._screen.intersection_update(map(name_of, tests))
        self._is_over = self._request["screen_only"] and not self._screen
        self._awaited = set(self._request["failing"]).intersection(map(name_of, tests))
        files = {name.partition("::")[0] for name in self._request["first"]}

        def place(test: Any) -> int:
            name = name_of(test)
            return places.get(name, len(places) + (name.partition("::")[0] not in files))

        return sorted(tests, key=place)

    def until_decided(self, tests: list[Any]) -> Iterator[Any]:
        """The caller reports each test with `ended` before it takes the next."""
        for test in tests:
            if self._is_over:
                return
            if not self._screen:
                setitimer(ITIMER_PROF, self._request["cpu"])
                self._tell(PROGRESS)
            yield test

    def ended(self, name: str, *, failed: bool) -> None:
        """A trial is over once a test newly fails, or the whole screen has run and nothing is mended.

        It is also over a short while after the last of the failing tests has run.
        """
        request, was_screening = self._request, bool(self._screen)
        if request["as_asked"]:
            return
        was_failing = name in request["failing"]
        self._has_mended |= was_failing and not failed
        self._screen.discard(name)
        if was_screening and not self._screen and (request["screen_only"] or not self._has_mended):
            self._is_over = True
        self._is_over |= failed and not was_failing
        if was_failing:
            self._awaited.discard(name)
            self._decided_at = REAL.times().elapsed
        if self._has_mended and not self._awaited:
            self._is_over |= REAL.times().elapsed - self._decided_at > request["patience"]

    def note_sharing(self) -> None:
        self.shares = True
        self._tell(SHARING)

    def _tell(self, news: bytes) -> None:
        try:  # noqa: SIM105
            REAL.write(self._pipe, news)
        except OSError:  # there is no trial yet, or a test closed the pipe
            pass


TRIAL = Trial()
