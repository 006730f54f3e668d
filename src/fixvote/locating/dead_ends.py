"""Saying why no suspect was found: which step failed, what was seen, and what to try."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from fixvote.errors import FixvoteError
from fixvote.locating.project import Project
from fixvote.runners.failures import Failure
from fixvote.runners.harness import Harness
from fixvote.runners.refusals import why_borrowed
from fixvote.source.languages import language_named, language_of
from fixvote.source.targets import Target

_RUNS_ELSEWHERE = re.compile(r"(?:^|[\s;&|(])(docker|docker-compose|podman|ssh|kubectl|vagrant) ")
_IMPORTS_BUILT = re.compile(r"""['"]((?:\.\.?/)++(dist|build|out))[/'"]""")
_BUILT_FRAME = re.compile(r"[(\s]((dist|build|out)/[\w./-]{1,200}):\d")


class NotLocated(FixvoteError):
    """There is no function whose patches the tests could judge."""


def not_located(
    harness: Harness, failure: Failure, places: Sequence[Path], unnoticed: Sequence[Target]
) -> NotLocated:
    """`unnoticed` holds the targets that were broken on purpose, with no effect on the command."""
    project = Project(harness.root, harness.sources, harness.base, failure.test_path)
    if not unnoticed:
        cause = why_borrowed(harness.failed_run) or _why_no_suspect(harness, project, failure, places)
        return NotLocated(f"found no suspect: {cause}")
    names = ", ".join(map(project.spell, unnoticed[:3]))
    more = f" and {len(unnoticed) - 3} more" if len(unnoticed) > 3 else ""
    cause = known_cause(harness, failure, unnoticed) or _likely_cause(harness, failure)
    return NotLocated(
        f"the test does not notice when {names}{more} {'is' if len(unnoticed) == 1 else 'are'} broken on "
        f"purpose, so there can be no verdict: {cause}; without --test, `fixvote fix TARGET` gives an "
        "unverified patch"
    )


def known_cause(harness: Harness, failure: Failure, unnoticed: Sequence[Target]) -> str | None:
    """Why the command cannot see changes to these targets, where something shows it."""
    run, test_language = harness.failed_run, language_of(failure.test_path)
    if tool := _RUNS_ELSEWHERE.search(harness.command):
        return f"`{tool[1]}` seems to run the tests outside fixvote's copy; run fixvote where the tests run"
    for target in unnoticed:
        path, language = target.file.path.relative_to(harness.root).as_posix(), target.file.language
        if path in run.report.borrowed:
            return why_borrowed(run)
        if installed := run.report.shadowed.get(path):
            return (
                f"the tests import {installed}, which differs from {path}; "
                "install the project again, best with `pip install -e .`"
            )
        if _is_compiled(language) and test_language and not _is_compiled(test_language):
            return (
                f"{path} is compiled, and is out of reach unless the command builds it again; "
                "put the build before the tests in --test"
            )
        if language_named(language).is_bundled and (built := _built_folder(harness, failure)):
            return (
                f"the tests seem to load built files from {built}/; put the build before the tests in --test"
            )
    return None


def _is_compiled(language: str) -> bool:
    return language_named(language).build == "compiled"


def _built_folder(harness: Harness, failure: Failure) -> str | None:
    """One of the project's own. A tool's stack trace or a test's data may name such a folder too."""
    project, beside = Project(harness.root, (), (), failure.test_path), Path(failure.test_path).parent
    named = [(beside / path, name) for path, name in _IMPORTS_BUILT.findall(project.test_text)]
    named += _BUILT_FRAME.findall(harness.failed_run.exit.output)
    return next((name for path, name in named if (harness.root / path).exists()), None)


def _likely_cause(harness: Harness, failure: Failure) -> str:
    if stopped := harness.failed_run.exit.stopped:
        flag = "--test-memory" if stopped == "memory" else "--test-timeout"
        return f"the command passes the {stopped} limit before it runs that code; raise {flag}"
    return (
        f"the command fails with {_seen(failure)}, and either never runs that code or runs a copy that is "
        "built or installed elsewhere; name the function that it does run, or put the build in --test"
    )


def _why_no_suspect(harness: Harness, project: Project, failure: Failure, places: Sequence[Path]) -> str:
    if places:
        names = ", ".join(place.relative_to(harness.root).as_posix() for place in places)
        return f"there is no function that can be patched in {names}; name another place, or none"
    if not any(map(language_of, harness.sources)):
        suffixes = Counter(filter(None, (PurePosixPath(path).suffix for path in harness.sources)))
        seen = ", ".join(suffix for suffix, _ in suffixes.most_common(3)) or "no source"
        return (
            f"the project has {seen} files, and none in a language that fixvote reads; "
            "if its code is elsewhere, run fixvote there"
        )
    if not project.paths:
        example = next(path for path in harness.sources if language_of(path))
        return (
            f"every source file, such as {example}, looks like a test or like vendored or generated code; "
            "name the function with `fixvote fix PATH::NAME`, after moving it out of the tests if it is there"
        )
    if failure.timed_out and not failure.test_path:
        return (
            f"the command was stopped after {failure.seconds:.0f} s, at no known place in the project; "
            "if it is only slow, raise --max-time or --test-timeout; "
            "if it hangs, name a function, file or folder to search"
        )
    if not failure.test_path:
        return (
            f"the command fails with {_seen(failure)}, which names no test and no line of the project; "
            "make it print a stack trace, or name a function, file or folder to search"
        )
    return (
        f"the failing test in {failure.test_path} neither runs nor names a function of the project, and "
        f"fails with {_seen(failure)}; unless data or the test is at fault, name a function, file or folder"
    )


def _seen(failure: Failure) -> str:
    return f"`{failure.output.strip().rpartition(chr(10))[2].strip()}`"
