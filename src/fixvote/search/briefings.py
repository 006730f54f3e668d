"""Giving each suspect of a stage a briefing, which is what a service is told."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from fixvote.runners.harness import Harness
from fixvote.runners.traces import Frame
from fixvote.runners.values import watch_calls
from fixvote.search.patches import changes_in
from fixvote.search.state import Stage
from fixvote.search.suspect import Suspect
from fixvote.source.briefing import Briefing, Call
from fixvote.source.definitions import Class, Definitions
from fixvote.source.patch import unified_diff
from fixvote.source.targets import Target
from fixvote.support.progress import Progress

_MOST_SUSPECTS = 20


def brief(
    stage: Stage,
    ranked: Sequence[Target],
    new_suspect: Callable[[Target], Suspect],
    harness: Harness,
    places: Sequence[Path],
    progress: Progress,
) -> None:
    """Nothing is searched or run until a prompt is made."""
    failure = stage.failure
    assert failure
    definitions = Definitions(harness.root, harness.sources, failure.test_path)
    tests = list(dict.fromkeys(filter(None, (_test_at(frame, definitions) for frame in failure.test_places))))
    suspects = list(dict.fromkeys((*(suspect.target for suspect in stage.leading), *ranked[:_MOST_SUSPECTS])))

    @cache
    def calls() -> list[Call]:
        python = [target for target in (*tests, *suspects) if target.file.language == "python"]
        if not python or failure.timed_out or stage.is_slow:
            return []
        progress.step("reading the values in the failing test")
        return watch_calls(harness, {target.function.bare_name for target in python})

    kept = unified_diff(changes_in(stage.kept), harness.root).decode(errors="replace").strip()
    mended = [target for part in stage.kept for target in part.targets]
    shared = Briefing(definitions, suspects[0], suspects, failure.details, tests, calls, kept, mended, places)

    def briefed(suspect: Suspect) -> Suspect:
        suspect.bug = replace(suspect.bug, briefing=replace(shared, target=suspect.target))
        return suspect

    stage.leading, stage.further = list(map(briefed, stage.leading)), map(briefed, stage.further)
    stage.new_suspect = lambda target: briefed(new_suspect(target))


def _test_at(frame: Frame, definitions: Definitions) -> Target | None:
    for target in definitions.in_file(frame.path):
        function = target.function
        if not isinstance(function, Class) and function.start_line <= frame.line <= function.end_line:
            return target if definitions.is_test(target) else None
    return None
