"""Finding the project's own frames in any language's stack traces."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from fixvote.source.languages import language_of

_PYTHON = re.compile(r'File "([^"\n]+)", line (\d{1,9})\b')
_JVM = re.compile(r"\bat (?:\S*/)?((?:\w+\.)*)[\w$]+\.[\w$<>]+\((\w+\.java):(\d{1,9})\)")
_ANY = re.compile(r"(?<![\w./@+-])([\w./@+-]+\.[a-z]{1,6})(?::|:line |\()(\d{1,9})\b")


class Frame(NamedTuple):
    path: str  # from the project's root
    line: int


class FrameReader:
    def __init__(self, sources: Iterable[str], cwd: str) -> None:
        self._cwd = cwd
        self._by_name = defaultdict(list)
        for path in sources:
            self._by_name[path.rpartition("/")[2]].append(path)

    def frames(self, text: str) -> list[Frame]:
        """Innermost first, from output whose paths into the copy have been made relative."""
        if python := _PYTHON.findall(text):
            places = python[::-1]
        else:
            places = []
            for line in text.split("\n"):
                if jvm := _JVM.search(line):
                    places.append((jvm[1].replace(".", "/") + jvm[2], jvm[3]))
                else:
                    places += _ANY.findall(line)
        is_mentioned = cache(text.__contains__)
        found = (Frame(self._resolve(path, is_mentioned), int(line)) for path, line in dict.fromkeys(places))
        return list(dict.fromkeys(frame for frame in found if frame.path))

    def _resolve(self, written: str, is_mentioned: Callable[[str], bool]) -> str:
        """Runners write paths from the root, from the working folder, from a package, or as a bare name."""
        path = PurePosixPath(written)
        if path.is_absolute() or not language_of(path):
            return ""
        tail = "/".join(part for part in path.parts if part != "..")
        choices = [known for known in self._by_name.get(path.name, ()) if f"/{known}".endswith(f"/{tail}")]

        def likelihood(known: str) -> tuple[bool, bool, bool]:
            return known == f"{self._cwd}/{tail}", known == tail, is_mentioned(known.rpartition("/")[0])

        return max(sorted(choices), key=likelihood, default="")
