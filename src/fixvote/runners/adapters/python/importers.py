"""Which Python files may load which. It errs towards "may", and reads text, since parsing takes seconds."""

import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import PurePosixPath

_IMPORT = re.compile(
    r"(?:^|[;:]|>>>)[ \t]*(?:from[ \t]*([.\w]+)[ \t\\\n]*)?import\b[ \t]*"
    r"(\((?:#.*|[^)])*+\)|(?:\\\n|[^\n#;])*)",
    re.MULTILINE,
)
# A name that a statement at the top calls, decorates with, stores in or derives from.
_USED_ON_IMPORT = re.compile(r"^(?:[ \t]*@|class \w+\(|\w+ = )?(\w+)[.\[(),\n]", re.MULTILINE)
_DOTTED_STRING = re.compile(r"""["'](\w+(?:[.:]\w+)*)["']""")  # as in `mock.patch("shop.total")`
# With these, a file can run or read code that it does not import.
_BY_OTHER_MEANS = re.compile(
    r"\b(?:subprocess|multiprocessing|ProcessPool\w*|create_subprocess\w*|system|popen|pty|fork|execv\w*|spawn[lv]\w*"
    r"|posix_spawnp?|import_module|__import__|spec_from_\w+|SourceFileLoader|entry_points|runpy|pkgutil|pydoc"
    r"|pytester|testdir|doctest|load_tests|discover|pickle|shelve|fileConfig|importorskip)\b"
    r"(?=[.(,):\n]| import| as )"
    r"|(?<![.\w])(?:exec|eval)\(|sys\.modules|\.py[\"']"
)
# Any other installed package may import the project by a name from its settings, as Django does.
_INERT = {*sys.stdlib_module_names, "pytest", "_pytest", "mock", "hypothesis", "typing_extensions"}
_INERT |= {"numpy", "scipy", "pandas", "requests"}


class Importers:
    def __init__(self, texts: Mapping[str, str], loaded: Collection[str]) -> None:
        """`texts` has every Python file by its path. The runner has `loaded` some before any test's file."""
        self._paths = texts.keys()
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._tops: set[str] = set()
        for path in texts:
            parts = PurePosixPath(path.removesuffix(".py").removesuffix("/__init__")).parts
            for start in range(len(parts)):
                self._by_name[".".join(parts[start:])].add(path)
                if "/".join((*parts[:start], "__init__.py")) not in texts or not start:
                    self._tops.add(parts[start])
        self._importers: dict[str, set[str]] = defaultdict(set)
        self._opaque: set[str] = set()
        for path, text in texts.items():
            self._read(path, text)
        conftests = {path for path in texts if path.rpartition("/")[2] == "conftest.py"}
        # A plugin or a framework has loaded these, and may load anything.
        if any(conftests.isdisjoint(self._around([path])) for path in loaded if path in texts):
            self._opaque = set(texts)

    def of(self, paths: Collection[str]) -> set[str]:
        """These files, and all that may load one of them."""
        return self._around([*paths, *self._opaque]) if paths else set()

    def _around(self, paths: Iterable[str]) -> set[str]:
        waiting, found = list(paths), set()
        while waiting:
            if (path := waiting.pop()) not in found:
                found.add(path)
                waiting += self._importers.get(path, ())
        return found

    def _read(self, path: str, text: str) -> None:
        bindings = set(_imported(path, text))
        imported, used = {name for _, name in bindings}, set(_USED_ON_IMPORT.findall(text))
        named = {name.replace(":", ".") for name in _DOTTED_STRING.findall(text)}
        tops = {name.partition(".")[0] for name in imported if not name.startswith("/")}
        if _BY_OTHER_MEANS.search(text) or tops - self._tops - _INERT:
            self._opaque.add(path)
        for name in imported | named:
            for other in self._files_of(name):
                self._importers[other].add(path)
        # The file may leave something of its own there, as in a registry, for that module's users to run.
        for name in (name for word, name in bindings if word in used):
            self._importers[path].update(self._files_of(name))
        for folder in PurePosixPath(path).parents:
            for name in ("__init__.py", "conftest.py"):
                if str(folder / name) in self._paths:
                    self._importers[str(folder / name)].add(path)

    def _files_of(self, name: str) -> Iterator[str]:
        parts = name.removeprefix("/").split(".")
        for end in range(len(parts)) if name.startswith("/") or parts[0] in self._tops else ():
            yield from self._by_name.get(".".join(parts[: end + 1]), ())


def _imported(path: str, text: str) -> Iterator[tuple[str, str]]:
    """Each word that is bound, and its dotted name. Those of relative imports start with a slash."""
    for source, names in _IMPORT.findall(text):
        if dots := len(source) - len(source.lstrip(".")):
            source = "/" + ".".join(filter(None, (*path.split("/")[:-dots], source[dots:])))
        for name, alias in re.findall(r"([\w.]+|\*)(?:\s+as\s+(\w+))?", re.sub("#.*", "", names)):
            yield alias or name.partition(".")[0], f"{source}.{name}".replace("/.", "/") if source else name
