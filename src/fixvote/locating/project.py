"""The project's functions and statements that may be patched, read as they are needed."""

import contextlib
import time
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import filterfalse
from pathlib import Path

from fixvote.runners.traces import Frame
from fixvote.source.callbacks import functions_and_callbacks
from fixvote.source.files import decode_source
from fixvote.source.patch import Change
from fixvote.source.revision import counterpart
from fixvote.source.roles import without_tests
from fixvote.source.sources import Sources
from fixvote.source.statements import statements_in
from fixvote.source.targets import Target
from fixvote.support.text import read_text

_READING_SECONDS = 5
_SEARCHED_CHARACTERS = 1_000_000


class Project(Sources):
    def __init__(self, root: Path, sources: Iterable[str], base: Sequence[Change], test_path: str) -> None:
        """`base` is the partial fix that was in place when the tests ran."""
        super().__init__(root, sources)
        self.paths = dict.fromkeys(filterfalse(self.is_test_file, self.paths)).keys()
        self.test_path = test_path
        self._base = {change.path: change.after for change in base}
        self._spans = cache(self._read_spans)
        self.function_at = cache(self._function_at)
        self.statements = cache(self._read_statements)

    @cached_property
    def texts(self) -> dict[str, str]:
        """For searching by name. Files near the test come first, because a huge project is read in part."""
        texts = {}
        until = time.monotonic() + _READING_SECONDS
        for path in sorted(self.paths, key=lambda path: (-self.closeness_to_test(path), path)):
            if time.monotonic() < until and (self.root / path).is_file():
                with contextlib.suppress(OSError):
                    texts[path] = read_text(self.root / path)[:_SEARCHED_CHARACTERS]
        return texts

    @cached_property
    def test_text(self) -> str:
        """The file that holds the failing test."""
        with contextlib.suppress(OSError):
            return read_text(self.root / self.test_path)
        return ""

    def closeness_to_test(self, path: str) -> int:
        own, test = Path(path), Path(self.test_path)
        is_named_alike = own.stem.lower() in test.stem.lower()
        return (own.suffix == test.suffix) + (own.parent.name == test.parent.name) + 2 * is_named_alike

    def functions(self, *paths: str) -> list[Target]:
        return [target for path in paths for _, target in self._spans(path)]

    def functions_at(self, frames: Iterable[Frame]) -> list[Target]:
        """The functions that hold these lines, in order, each once."""
        return list(dict.fromkeys(filter(None, map(self.function_at, frames))))

    def lines_of(self, target: Target) -> range:
        """The target's line numbers in the code that ran."""
        spans = (
            lines for lines, other in self._spans(self.path_of(target)) if other.function == target.function
        )
        return next(spans, range(target.function.start_line, target.function.end_line + 1))

    def _function_at(self, frame: Frame) -> Target | None:
        holding = [target for lines, target in self._spans(frame.path) if frame.line in lines]
        return holding[-1] if holding else None

    def _read_statements(self, path: str) -> list[Target]:
        file = self.file(path) if path in self.paths else None
        return [Target(file, statement) for statement in statements_in(file)] if file else []

    def _read_spans(self, path: str) -> list[tuple[range, Target]]:
        """Each function with its line numbers in the code that ran, which a partial fix may have moved."""
        if path not in self.paths or not (file := self.file(path)):
            return []
        patched = self._base.get(file.path)
        as_run = None if patched is None else functions_and_callbacks(decode_source(patched, file.path))
        spans = []
        for function in without_tests(functions_and_callbacks(file), file):
            if placed := function if as_run is None else counterpart(function, as_run):
                spans.append((range(placed.start_line, placed.end_line + 1), Target(file, function)))
        return spans
