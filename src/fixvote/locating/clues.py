"""Which functions a failure involves, and the facts by which signals score them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fixvote.locating.coverage import Coverage, read_coverage
from fixvote.locating.history import History
from fixvote.locating.names import files_named_in, follow_names, names_in
from fixvote.locating.project import Project
from fixvote.runners.failures import Failure
from fixvote.runners.reports import Report
from fixvote.source.components import is_component
from fixvote.source.languages import language_named
from fixvote.source.targets import Target

# Any other decorator may keep a call from running the body, as a cache or a JIT compiler does.
_WRAPPING_DECORATOR = re.compile(
    r"^@(?!(?:\w+\.)?(?:property|[gs]etter|deleter|\w*method|overload|override|wraps|\w*contextmanager)\b)",
    re.MULTILINE,
)
_DEFAULT_EXPORT = r"(?:export default |module\.exports = )"
_URL_PATH = re.compile(r"[\"'`}](/[\w/-]++)")
_FEW_FILES = 3


@dataclass(frozen=True)
class Clues:
    failure: Failure
    history: History
    coverage: Coverage
    stacks: list[list[Target]]  # for each failure, innermost first
    depths: dict[Target, int]  # calls between the failing test and the function, traced or found by name
    untraced: dict[Target, float]  # used by the failing test without running; the score of the calling line
    involved: list[Target]  # what the failing test runs, or seems to
    remote: list[Target]  # might have shaped what the failing test sees, such as code run on import


def gather_clues(project: Project, failure: Failure, traced: Report) -> Clues:
    coverage = read_coverage(project, failure.failing, traced)
    stacks = [project.functions_at(frames) for frames in failure.traces]
    depths = coverage.depths if coverage.functions else _depths_by_name(project, failure)
    untraced = _untraced(project, failure, coverage)
    on_stack = [function for stack in stacks for function in stack]
    involved = dict.fromkeys([*(coverage.functions or depths), *on_stack, *untraced])
    if not involved:
        involved = dict.fromkeys(project.functions(*_files_in_use(project, failure)))
    remote = [f for f in dict.fromkeys(_remote(project, coverage, untraced)) if f not in involved]
    return Clues(failure, History(project), coverage, stacks, depths, untraced, list(involved), remote)


def _depths_by_name(project: Project, failure: Failure) -> dict[Target, int]:
    # A test reaches a callback or a component through its file, and never by its name.
    imported = project.functions(*files_named_in(project, project.test_text))
    unnamed = [target for target in imported if _is_called_without_name(target)]
    unnamed += _route_handlers(project, failure.test_source)
    return follow_names(project, failure.test_source or " ".join((*failure.failing, failure.output)), unnamed)


def _is_called_without_name(target: Target) -> bool:
    function, file = target.function, target.file
    if function.is_statement or is_component(file.path):
        return True
    # The importer chooses its own name for a default export.
    name = re.escape(function.bare_name)
    exported = re.compile(rf"{_DEFAULT_EXPORT}(?:(?:async )?function[ *]+)?{name}\b")
    return language_named(file.language).has_default_exports and (
        function.name in ("default", "module.exports") or bool(exported.search(file.text))
    )


def _route_handlers(project: Project, test_source: str) -> list[Target]:
    """The callbacks whose first line holds a part of a URL that the test requests."""
    parts = {part for url in _URL_PATH.findall(test_source) for part in url.split("/") if part[:1].isalpha()}
    choices = "|".join(sorted(parts)) or "(?!)"
    route = re.compile(rf"[\"'`/](?:{choices})[\"'`/]")
    callbacks = project.functions(*(path for path, text in project.texts.items() if route.search(text)))
    return [
        t for t in callbacks if t.function.is_statement and route.search(t.function.code.partition("\n")[0])
    ]


def _files_in_use(project: Project, failure: Failure) -> list[str]:
    """For a test that names no function, such as one that starts a program."""
    if len(project.paths) <= _FEW_FILES:
        return sorted(project.paths)
    named = files_named_in(project, f"{project.test_text} {failure.output}")
    imported = files_named_in(project, "\n".join(project.texts.get(path, "") for path in named))
    return [*named, *imported]


def _untraced(project: Project, failure: Failure, coverage: Coverage) -> dict[Target, float]:
    """The functions whose result a line of the failing test uses, although the trace does not show them.

    The result was cached earlier, or computed on import, or the function runs as machine code.
    """
    if not coverage.functions:
        return {}
    scores = dict.fromkeys(names_in(failure.test_source), min(coverage.functions.values()))
    texts = {project.path_of(function): function.file.text for function in coverage.functions}
    lines = {path: text.split("\n") for path, text in texts.items()}
    for frame, score in coverage.lines.items():
        for name in names_in("".join(lines.get(frame.path, [])[frame.line - 1 : frame.line])):
            scores[name] = max(score, scores.get(name, 0))
    for function in coverage.functions:
        scores.pop(function.function.bare_name, None)

    found = {}
    imported = files_named_in(project, "\n".join([project.test_text, *texts.values()]))
    for path in dict.fromkeys([*texts, *imported]):
        for target in project.functions(path):
            if target.function.bare_name in scores and _WRAPPING_DECORATOR.search(target.function.code):
                found[target] = scores[target.function.bare_name]
        if not coverage.in_setup:
            continue
        for statement in project.statements(path):
            if score := max((scores.get(name, 0) for name in statement.function.defines), default=0):
                names = names_in(statement.function.code)
                found |= {f: score for f in coverage.in_setup if f.function.bare_name in names}
    return {function: score for function, score in found.items() if function not in coverage.functions}


def _remote(project: Project, coverage: Coverage, untraced: Iterable[Target]) -> Iterator[Target]:
    if not coverage.functions:
        return
    if untraced:
        yield from follow_names(project, "\n".join(target.function.code for target in untraced))
    yield from coverage.in_setup
    # What an earlier test computed may have been stored, with all that it called.
    names = names_in("\n".join(target.function.code for target in coverage.functions))
    waiting = coverage.in_earlier_tests
    while called := [target for target in waiting if target.function.bare_name in names]:
        yield from called
        waiting = [target for target in waiting if target.function.bare_name not in names]
        names = names_in("\n".join(target.function.code for target in called))
    for path in files_named_in(project, "\n".join({target.file.text for target in coverage.functions})):
        yield from (
            f for f in project.functions(path) if language_named(f.file.language).builds_native_modules
        )
