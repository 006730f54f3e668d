"""One version of the project, as the test map compares it with another."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from fixvote.runners.adapters.python.importers import Importers
from fixvote.runners.adapters.python.outline import Outline, checksum
from fixvote.sandbox.scratch import Scratch
from fixvote.source.patch import Change

# A test that reads one of these is seen to. Any test may depend on any other kind of file.
WATCHED = (".py", ".pyi", ".md", ".rst")


class Code:
    def __init__(
        self, scratch: Scratch, saved: Mapping[str, str], changes: Sequence[Change], loaded: Collection[str]
    ) -> None:
        """`saved` has a checksum for each of the user's files. `loaded` is as for `Importers`."""
        self._loaded = loaded
        contents: dict[str, bytes | None] = {scratch.name_of(change.path): change.new for change in changes}
        for name in saved:
            if name.endswith(WATCHED) and name not in contents and (scratch.root / name).is_file():
                contents[name] = (scratch.root / name).read_bytes()
        self._contents = {name: data for name, data in contents.items() if data is not None}
        self.checksums = {name: value for name, value in saved.items() if name not in contents}
        self.checksums |= {name: checksum(data) for name, data in self._contents.items()}

    def outline(self, name: str) -> Outline | None:
        return Outline.of(self._contents[name]) if name.endswith(".py") and name in self._contents else None

    @property
    def python_files(self) -> list[str]:
        return [name for name in self._contents if name.endswith(".py")]

    @cached_property
    def importers(self) -> Importers:
        texts = {name: self._contents[name].decode("utf-8-sig", "replace") for name in self.python_files}
        return Importers({name: text.replace("\r", "\n") for name, text in texts.items()}, self._loaded)
