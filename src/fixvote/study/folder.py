"""The run folder. Its records are only ever appended, so a run that dies loses at most a part of a line."""

import json
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import filelock

from fixvote.errors import BadInput
from fixvote.precedents.datasets import read_dataset, write_dataset
from fixvote.precedents.precedent import Precedent
from fixvote.study.methods import TABLE_SAMPLES, in_order
from fixvote.study.records import Answer, Draw, Record, from_line, to_line
from fixvote.support.progress import Progress
from fixvote.support.storage import write_atomically

VERSION = 2  # format 1 is the same, without `weights` and `prompt`
HEADER, BUGS, SAMPLES, ANSWERS = "run.json", "targets.jsonl", "samples.jsonl", "answers.jsonl"
PREDICTIONS, RESULTS, PLOT, PAGE = "predictions.jsonl", "report.json", "plot.svg", "report.html"


@dataclass(frozen=True)
class Extent:
    """How many bugs, and samples for each, a method was asked for."""

    bugs: int
    samples: int


@dataclass(frozen=True)
class Header:
    """The contents of run.json."""

    kind: str
    name: str
    fixvote: str
    model: str | None  # None until a method uses one
    settings: dict[str, Any]
    data: dict[str, str | None]
    methods: dict[str, Extent]
    weights: str | None = None  # the revision on the hub; unknown for a service and for a model's folder
    prompt: int | None = None  # the version of the prompt's wording


class Folder:
    """What a run folder holds."""

    def __init__(self, path: Path, progress: Progress) -> None:
        self.path = path
        self.header = _read_header(path)
        self.bugs = read_dataset(path / BUGS, need_fixed=False)
        self.draws: defaultdict[tuple[str, str], dict[int, Draw]] = defaultdict(dict)
        self.answers: dict[tuple[str, str], Answer] = {}
        # A run stores its answer last, so in this order every answer that is read finds its samples.
        for name in (ANSWERS, SAMPLES):
            for record in _read_records(path / name, progress):
                self._remember(record)

    def answer(self, bug: str, method: str, samples: int) -> Answer | None:
        """The stored answer, if it was made from at least that many samples and all of them are stored."""
        answer, draws = self.answers.get((bug, method)), self.draws[bug, method]
        if answer and answer.asked >= samples and all(index in draws for index in range(answer.drawn)):
            return answer
        return None

    def _remember(self, record: Record) -> None:
        if isinstance(record, Answer):
            self.answers[record.id, record.method] = record
        else:
            self.draws[record.id, record.method].setdefault(record.sample.index, record)


class OpenFolder(Folder):
    """A run folder that this process alone may add to."""

    def __init__(self, path: Path, progress: Progress) -> None:
        for name in (ANSWERS, SAMPLES):
            _drop_unfinished_line(path / name)
        super().__init__(path, progress)
        self._writing = threading.Lock()
        self._open = True
        self.has_grown = False

    def store(self, record: Record) -> None:
        path = self.path / (ANSWERS if isinstance(record, Answer) else SAMPLES)
        with self._writing:
            # A model's thread may outlive an interrupted run.
            if not self._open:
                return
            try:
                with path.open("ab") as file:
                    file.write(to_line(record).encode() + b"\n")
            except OSError as error:
                self._open = False
                raise BadInput(f"cannot write {path}: {error.strerror}; the same command resumes") from None
            self._remember(record)
            self.has_grown = True

    def close(self) -> None:
        with self._writing:
            self._open = False


@contextmanager
def opened(path: Path, wanted: Header, bugs: Sequence[Precedent], progress: Progress) -> Iterator[OpenFolder]:
    """Start a run in the folder, or go on with the one that it holds."""
    if path.exists() and not path.is_dir():
        raise BadInput(f"{path} is a file; --out names a folder")
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / ".lock").acquire(timeout=0)  # freed if its process dies
    except filelock.Timeout:
        raise BadInput(f"another run is writing to {path}") from None
    with lock:
        before = (path / HEADER).read_bytes() if (path / HEADER).is_file() else None
        _write_header(path, wanted, bugs)
        folder = OpenFolder(path, progress)
        for origin in _other_origins(folder.header, wanted):
            progress.note(f"{path} was begun {origin}")
        try:
            with closing(folder):
                yield folder
        except BaseException:
            if not folder.has_grown:
                _restore_header(path, before)
            raise


def _write_header(path: Path, header: Header, bugs: Sequence[Precedent]) -> None:
    if (path / HEADER).exists():
        stored = _read_header(path)
        if differences := list(_differences(stored, header)):
            raise BadInput(
                f"{path} holds another run ({'; '.join(differences)}); "
                "give what it began with, or choose another --out"
            )
        header = _merged(stored, header)
    else:
        for name in (BUGS, SAMPLES, ANSWERS, PREDICTIONS, RESULTS, PLOT, PAGE):
            if (path / name).exists():
                raise BadInput(f"{path} is no run folder, and its {name} would be lost; choose another --out")
    write_atomically(
        path / HEADER, json.dumps({"version": VERSION, **asdict(header)}, indent=2).encode() + b"\n"
    )
    write_dataset(path / BUGS, bugs[: max(extent.bugs for extent in header.methods.values())])


def _restore_header(path: Path, header: bytes | None) -> None:
    """Undo `_write_header` after a call that stored nothing, so that a mistyped model can be corrected."""
    with suppress(OSError):
        if header:
            write_atomically(path / HEADER, header)
        else:
            for name in (SAMPLES, ANSWERS, BUGS, HEADER):
                (path / name).unlink(missing_ok=True)


def _differences(stored: Header, wanted: Header) -> Iterator[str]:
    def change(name: str, old: object, new: object) -> str:
        return (
            f"{name} was {'not set' if old is None else old}, and is now {'not set' if new is None else new}"
        )

    if stored.kind != wanted.kind:
        yield change("the command", stored.kind, wanted.kind)
        return
    if stored.model and wanted.model and stored.model != wanted.model:
        yield change("--model", stored.model, wanted.model)
    for name, value in wanted.settings.items():
        if stored.settings.get(name, value) != value:
            yield change(f"--{name.replace('_', '-')}", stored.settings[name], value)
    if stored.data["head"] != wanted.data["head"]:
        yield change("HEAD", stored.data["head"], wanted.data["head"])
    else:
        yield from (f"the {name} differ" for name, value in wanted.data.items() if stored.data[name] != value)
    for name, extent in wanted.methods.items():
        # The tables would show the stored number of samples, not the one asked for.
        if name in stored.methods and extent.samples < min(stored.methods[name].samples, TABLE_SAMPLES):
            yield change("--samples", stored.methods[name].samples, extent.samples)
            break


def _other_origins(stored: Header, wanted: Header) -> Iterator[str]:
    """These are noted and not refused, so that a run can be finished after an upgrade."""
    if stored.fixvote != wanted.fixvote:
        yield f"by fixvote {stored.fixvote}, whose prompts may differ"
    for name, old, new in (
        ("weights", stored.weights, wanted.weights),
        ("prompt", stored.prompt, wanted.prompt),
    ):
        if old and new and old != new:
            yield f"with version {old} of the {name}, and goes on with {new}"


def _merged(stored: Header, wanted: Header) -> Header:
    def widest(name: str) -> Extent:
        extents = [header.methods[name] for header in (stored, wanted) if name in header.methods]
        return Extent(max(extent.bugs for extent in extents), max(extent.samples for extent in extents))

    methods = {name: widest(name) for name in in_order({*stored.methods, *wanted.methods})}
    if not stored.model:
        stored = replace(stored, model=wanted.model, weights=wanted.weights, prompt=wanted.prompt)
    return replace(stored, settings=stored.settings | wanted.settings, methods=methods)


def stored_header(path: Path) -> Header | None:
    """That of the run in this folder, if there is such a run."""
    return _read_header(path) if (path / HEADER).is_file() else None


def _read_header(path: Path) -> Header:
    try:
        row = json.loads((path / HEADER).read_bytes())
        if (version := row.pop("version")) not in range(1, VERSION + 1):
            raise BadInput(f"{path} is a run folder of format {version}; this fixvote reads up to {VERSION}")
        methods: Mapping[str, Any] = row["methods"]
        data = {name: row["data"][name] for name in ("head", "bugs", "precedents")}
        return Header(**row | {"data": data, "methods": {name: Extent(**methods[name]) for name in methods}})
    except (FileNotFoundError, NotADirectoryError):
        raise BadInput(f"{path} is no run folder: it has no {HEADER}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise BadInput(f"{path / HEADER} is damaged, or is not fixvote's") from None


def _read_records(path: Path, progress: Progress) -> Iterator[Record]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            # An unfinished line is being written now, or was when a run died.
            if line.endswith(b"\n"):
                try:
                    yield from_line(line)
                except ValueError:
                    progress.note(f"skipped {path}:{number}, which is damaged")


def _drop_unfinished_line(path: Path) -> None:
    with suppress(FileNotFoundError):
        with path.open("rb") as file:
            whole = sum(len(line) for line in file if line.endswith(b"\n"))
        os.truncate(path, whole)
