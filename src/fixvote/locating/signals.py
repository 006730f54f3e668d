"""What is known about each function that might hold the fault."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.files import SourceFile, decode_source, read_source
from fixvote.source.functions import functions_in
from fixvote.source.languages import language_of
from fixvote.source.patch import Change
from fixvote.source.roles import is_test_path, is_vendored_path
from fixvote.source.statements import statements_in
from fixvote.source.targets import Target
from fixvote.source.tokens import WORD_IN_NAME
from fixvote.support.git import git
from fixvote.testing.failures import Failure
from fixvote.testing.reports import Report
from fixvote.testing.tampering import counterpart
from fixvote.testing.traces import Frame

_NAME = re.compile(r"[A-Za-z_]\w*")
_RUST_TESTS = re.compile(r"#\[cfg\(test\)\]\s*(?:pub )?mod \w+\s*\{")
_REFUSES_CALL = re.compile(r"TypeError: ([\w.<>]+)\(\) (?:got|takes|missing) ")
_LACKS_FIELD = re.compile(r"AttributeError: '(\w+)' object has no attribute")
_FILES_SEARCHED = 200
_CALL_DEPTH = 3
_COMMITS_SEARCHED = 150
_CLEAR_LIKENESS = 5.0  # a word or two in common is no strong sign, even if no function has more


@dataclass(eq=False)
class Evidence:
    target: Target
    coverage: float = 0.0  # Ochiai of its most suspicious line
    trace: float = 0.0  # 1 for the innermost frame of every failure
    late: float = 0.0  # 1 for the last function to reach a new line in every failing test
    depth: int | None = None  # calls between the failing test and it; 0 if the test calls it
    name: float = 0.0  # the summed rarity of the words that its name shares with the failing tests' names
    words: float = 0.0  # 1 for the function whose vocabulary is most like the failing test's
    file: bool = False  # its file is named like the failing tests or their file
    together: int = 0  # recent commits that changed both its file and the failing test's
    age: int | None = None  # commits since it changed, if few; 0 for an uncommitted change


class Project:
    """The functions that may be patched."""

    def __init__(self, root: Path, sources: Iterable[str], base: Sequence[Change], test_path: str) -> None:
        self.root, self._test_path = root, test_path
        self.paths = {
            p for p in sources if language_of(p) and not is_test_path(p) and not is_vendored_path(p)
        }
        self._base = {change.path: change.after for change in base}
        self._spans = cache(self._read)
        self.at = cache(self._at)
        self.file = cache(self._file)

    @cached_property
    def texts(self) -> dict[str, str]:
        """For searching by name: the files nearest to the test first, as many as are read in a moment."""
        texts = {}
        until = time.monotonic() + 5
        for path in sorted(self.paths, key=lambda path: (-_closeness(path, self._test_path), path)):
            if time.monotonic() < until and (self.root / path).is_file():
                with (self.root / path).open(errors="replace") as file:
                    texts[path] = file.read(1_000_000)
        return texts

    def path_of(self, target: Target) -> str:
        return target.file.path.relative_to(self.root).as_posix()

    def functions(self, path: str) -> list[Evidence]:
        return [evidence for _, _, evidence in self._spans(path)]

    def _at(self, frame: Frame) -> Evidence | None:
        holding = [evidence for start, end, evidence in self._spans(frame.path) if start <= frame.line <= end]
        return holding[-1] if holding else None

    def _file(self, path: str) -> SourceFile | None:
        try:
            file = read_source(self.root / path) if path in self.paths else None
        except BadInput:
            return None
        return file if file and file.path.is_relative_to(self.root) else None

    def _read(self, path: str) -> list[tuple[int, int, Evidence]]:
        """Each function with its lines in the code that ran."""
        if not (file := self.file(path)):
            return []
        tests = _RUST_TESTS.search(file.text) if file.language == "rust" else None
        ran = (
            functions_in(decode_source(self._base[file.path], file.path)) if file.path in self._base else None
        )
        spans = []
        for function in functions_in(file):
            is_test = re.match(
                r"(#\[.*\s*)*#\[(\w+::)?test\b|(@.*\s*)*@Test\b|def test_\w*\((self)?\)", function.code
            )
            lines = function if ran is None else counterpart(function, ran)
            if lines and not is_test and not (tests and function.start > tests.start()):
                evidence = Evidence(Target(file, function))
                spans.append((lines.start_line, lines.end_line, evidence))
        return spans


def gather(project: Project, failure: Failure, traced: Report) -> list[Evidence]:
    """The functions that the failing tests run, or where that cannot be traced, that they seem to."""
    found = _from_coverage(project, failure, traced) or _from_names(project, failure)
    for frames in failure.traces:
        on_stack = dict.fromkeys(filter(None, map(project.at, frames)))
        for position, evidence in enumerate(on_stack):
            evidence.trace += 1 / (1 + position) / len(failure.traces)
        found += [evidence for evidence in on_stack if evidence not in found]
    weigh_words(found, failure)
    weigh_history(project, found, failure.test_path)
    return found


def blamed(project: Project, failure: Failure) -> list[Evidence]:
    """What a Python failure points at: a function that refuses its arguments, or that left a field unset."""
    names = [name.replace(".<locals>", "") for name in _REFUSES_CALL.findall(failure.output)]
    names += [f"{owner}.__init__" for owner in _LACKS_FIELD.findall(failure.output)]
    return [
        evidence
        for name in dict.fromkeys(names)
        for path, text in project.texts.items()
        if all(part in text for part in name.split("."))
        for evidence in project.functions(path)
        if evidence.target.function.name == name
    ]


def _from_coverage(project: Project, failure: Failure, traced: Report) -> list[Evidence]:
    # Tests that -x kept from running at first may fail for other reasons, so they count on neither side.
    failing = [test for test in failure.failing if traced.lines.get(test)] or [""]
    passing = [test for test in traced.named("passed") if test not in failing]
    failed = Counter(line for test in failing for line in set(traced.lines.get(test, ())))
    passed = Counter(line for test in passing for line in set(traced.lines.get(test, ())) if line in failed)
    found = []
    for line, count in sorted(failed.items()):
        if evidence := project.at(line):
            found += [] if evidence.coverage else [evidence]
            ochiai = count / math.sqrt(len(failing) * (count + passed[line]))
            evidence.coverage = max(evidence.coverage, ochiai)
    for test in failing:
        latest_first = dict.fromkeys(filter(None, map(project.at, reversed(traced.lines.get(test, ())))))
        for position, evidence in enumerate(latest_first):
            evidence.late += 1 / (1 + position) / len(failing)
    calls = [(project.at(a), project.at(b)) for test in failing for a, b in traced.calls.get(test, ())]
    for depth in range(20):
        for caller, called in calls:
            if called and called.depth is None and (caller.depth == depth - 1 if caller else depth == 0):
                called.depth = depth
    return found


def _from_names(project: Project, failure: Failure) -> list[Evidence]:
    """Follow names from the test's source, through the functions that bear them."""
    texts = project.texts
    found: list[Evidence] = []
    code = failure.test_source or " ".join((*failure.failing, failure.output))
    for depth in range(_CALL_DEPTH):
        names = set(re.findall(r"(\w+)\s*(?:<[\w, ]*>)?\(", code) if depth else _NAME.findall(code))
        mentioned = set(_NAME.findall(code))
        pattern = re.compile(rf"\b(?:{'|'.join(sorted(names)) or '(?!)'})\b")
        paths = sorted(
            (p for p in texts if pattern.search(texts[p])), key=lambda p: Path(p).stem not in mentioned
        )
        bearers = defaultdict(list)
        for path in paths[:_FILES_SEARCHED]:
            for evidence in project.functions(path):
                if evidence.depth is None and evidence.target.function.bare_name in names:
                    owner = evidence.target.function.name.rpartition(".")[0].rpartition(".")[2]
                    beside = any(e.target.file is evidence.target.file for e in found)
                    fit = _closeness(path, failure.test_path) + 4 * (owner in mentioned or beside)
                    bearers[evidence.target.function.bare_name].append((fit, evidence))
        # Of the functions that share a name, those nearest to the caller are meant.
        reached = [e for group in bearers.values() for fit, e in group if fit == max(f for f, _ in group)]
        for evidence in reached:
            evidence.depth = depth
        found += reached
        code = "\n".join(evidence.target.function.code for evidence in reached)
    if not found and len(texts) <= 3:  # a program run by a shell script, say
        return [evidence for path in texts for evidence in project.functions(path)]
    return found


def _closeness(path: str, test_path: str) -> int:
    same_language = Path(path).suffix == Path(test_path).suffix
    same_folder = Path(path).parent.name == Path(test_path).parent.name
    return same_language + same_folder + 2 * (Path(path).stem.lower() in Path(test_path).stem.lower())


def _words(text: str) -> list[str]:
    return [re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word.lower()) for word in WORD_IN_NAME.findall(text)]


def weigh_words(found: Sequence[Evidence], failure: Failure) -> None:
    """Rare words count for more, as in any search."""
    titles = set(_words(" ".join(re.sub(r"^\S*?\.py::|\[.*", "", test) for test in failure.failing[:20])))
    query = titles | set(_words(f"{failure.test_source} {failure.output}"))
    vocabularies = [set(_words(f"{e.target.function.name} {e.target.function.code}")) for e in found]
    counts = Counter(word for vocabulary in vocabularies for word in vocabulary)
    weight = {word: math.log(1 + len(found) / count) for word, count in counts.items()}
    for evidence, vocabulary in zip(found, vocabularies, strict=True):
        shared = sum(weight[word] ** 2 * (2 if word in titles else 1) for word in sorted(vocabulary & query))
        evidence.words = shared / (math.hypot(*(weight[word] for word in sorted(vocabulary))) or 1)
    names = [set(_words(re.sub(r"__\w+__", "", evidence.target.function.name))) for evidence in found]
    counts = Counter(word for name in names for word in name)
    for evidence, name in zip(found, names, strict=True):
        evidence.name = sum(
            math.log(1 + len(found) / counts[word]) for word in sorted(name & titles - {"test"})
        )
    best = max([_CLEAR_LIKENESS, *(evidence.words for evidence in found)])
    subjects = titles.union(_words(Path(failure.test_path).stem)) - {"test"}
    for evidence in found:
        evidence.words /= best
        evidence.file = not subjects.isdisjoint(_words(evidence.target.file.path.stem))


def weigh_history(project: Project, found: Sequence[Evidence], test_path: str) -> None:
    by_path = defaultdict(list)
    for evidence in found:
        by_path[project.path_of(evidence.target)].append(evidence)
    options = ["--no-merges", "--no-renames", "--name-only", "--relative", "-z", "--format=%x01"]
    log = git(project.root, "log", f"-{_COMMITS_SEARCHED}", *options) or b""
    commits = [re.findall(r"[^\0\n]+", entry) for entry in log.decode(errors="replace").split("\x01")]
    for path, count in Counter(path for paths in commits if test_path in paths for path in paths).items():
        for evidence in by_path.get(path, ()):
            evidence.together = count
    # A function that differs from HEAD, or from a commit shortly before it, has changed lately.
    for age in range(4):
        commit = f"HEAD~{age}"
        listing = git(project.root, "diff", "--name-only", "--relative", "--no-renames", "-z", commit, "--")
        for path in by_path.keys() & set((listing or b"").decode(errors="replace").split("\0")):
            try:
                file = decode_source(git(project.root, "show", f"{commit}:./{path}") or b"", path)
                old = (
                    statements_in(file)
                    if by_path[path][0].target.function.is_statement
                    else functions_in(file)
                )
            except BadInput:
                continue
            codes = {function.code for function in old}
            for evidence in by_path[path]:
                if evidence.age is None and evidence.target.function.code not in codes:
                    evidence.age = age
