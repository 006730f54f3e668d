"""Settings that make a test tool, a type checker or a linter check less."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from fixvote.errors import BadInput
from fixvote.result import Loss
from fixvote.runners.commands.checkers import checkers_of, steps_that_test
from fixvote.runners.refusals import refuse_broken_setup
from fixvote.runners.workbench import Run
from fixvote.source.patch import held
from fixvote.support.progress import Progress
from fixvote.support.text import decode
from fixvote.verification.runs import Runs, Version
from fixvote.verification.sides import Sides, standing_for

_SETTING = re.compile(r"""([\w@/.-]+)["']?\s*[:=]\s*\[?\s*["']?([\w.]+)""")
_TIGHTENS = re.compile(
    r"(?i)strict(?!\w*_imports).*|xfail_strict|no(?:Implicit|Unused|Unchecked|Fallthrough).*|checkJs|(?:disallow|warn|check)_\w+"
)
_LOOSENS = re.compile(
    r"(?i)ignore_?errors|ignoreBuildErrors|noCheck|passWithNoTests|dangerouslyIgnore\w+|allow_untyped\w+"
)
_LINT_RULE = re.compile(r"(?:[@\w-]+/)*no-[\w-]+|@?[\w-]+/[a-z]+(?:-[a-z]+)+")
_THRESHOLD = re.compile(r"(?:--cov-)?fail.under|lines|branches|functions|statements")
_SILENCES_A_FILE = re.compile(
    rb"(?m)^\s*(?://|/\*|#) *(?:@ts-nocheck|eslint-disable *\*/|mypy: *ignore-errors|type: *ignore *\r?$"
    rb"|(?:ruff|flake8): *noqa *\r?$|pylint: *skip-file)"
)
_LEVELS = {"off": 0, "none": 0, "basic": 1, "warn": 1, "warning": 1, "standard": 2, "error": 3, "strict": 3}


def needed_loosening(runs: Runs, sides: Sides, before: Run, after: Run, progress: Progress) -> Iterator[Loss]:
    """The command passes with the new settings, and would not with the old."""
    if not sides.rules:
        return
    progress.step("running the tests with the old settings")
    run = runs.whole(sides.with_old_rules)
    hunks = [hunk for change in sides.rules for hunk in sides.hunks(change)]
    hunk = max(hunks, key=lambda each: (bool(list(_loosened(each.was, each.now))), bool(each.was)))
    due = [test for test in run.failing if test in after.passed_tests and test in before.outcomes]
    for test in due and runs.steadily_failing(due, sides.with_old_rules, sides.patch):
        yield Loss(kind="loosened_rule", test=test, detail="passes only with the new settings", change=hunk)
    fails = not (run.passed or run.failing)
    if after.passed and not after.report.outcomes and set(run.failing).difference(after.outcomes):
        # Only the tests that fail are named. They may be new ones, which need the new settings.
        old_rules = {change.path: held(change.path, change.old) for change in sides.rules}
        run = runs.whole([old_rules.get(change.path, change) for change in sides.with_old_tests])
        fails = not run.passed
    if after.passed and (run.misses_coverage > after.misses_coverage or fails):
        with suppress(BadInput):  # the old settings may name a tool that is no longer installed
            if not (run.failing or runs.harness.describer.errors(run)):
                refuse_broken_setup(run, runs.command, runs.harness.describer)
            detail = f"has new settings, without which `{runs.command}` fails"
            yield Loss(kind="loosened_rule", test=hunk.path, detail=detail, change=hunk)


def dropped_checks(runs: Runs, sides: Sides) -> Iterator[Loss]:
    """Steps that no longer decide the command's status. A type checker or linter may give way to another."""
    if not sides.settings:
        return
    scratch = runs.harness.bench.scratch

    def checks(version: Version) -> tuple[Counter[str], dict[str, bool]]:
        scratch.hold(version)
        return checkers_of(runs.command, scratch.cwd), steps_that_test(runs.command, scratch.cwd)

    def loss(step: str, detail: str) -> Loss:
        places = (hunk for change in sides.settings for hunk in sides.hunks(change))
        hunk = max(places, key=lambda each: (step in each.was, "test" in each.was))
        return Loss(kind="loosened_rule", test=hunk.path, detail=detail, change=hunk)

    (were, decided), (are, decide) = checks(sides.before), checks(sides.patch)
    if ignored := [step for step, decides in decide.items() if decided.get(step) and not decides]:
        yield loss(ignored[0], f"lets `{runs.command}` pass when `{ignored[0]}` fails")
    if (lost := [name for name in were - are if name]) and not are - were:
        yield loss(lost[0], f"no longer has `{runs.command}` checked by {', '.join(lost)}")


def plain_loosening(sides: Sides) -> Iterator[Loss]:
    """Rules that are turned off or down, whether or not the command runs their checker."""
    for change in (change for change in sides.settings if not (change.creates or change.deletes)):
        if keys := list(_loosened(_text(change.before), _text(change.after))):
            hunks = [each for each in sides.hunks(change) if any(key in each.was + each.now for key in keys)]
            shown = standing_for(hunks[0], [each._digest for each in hunks]) if hunks else None
            name, detail = sides.name_of(change.path), f"loosens {', '.join(keys)}"
            yield Loss(kind="loosened_rule", test=name, detail=detail, change=shown)
    for change in (change for change in sides.code if not change.creates):
        if (mark := _SILENCES_A_FILE.search(change.after)) and not _SILENCES_A_FILE.search(change.before):
            shown = sides.lines(
                change.path, change.after.count(b"\n", 0, mark.end()) + 1, "", mark[0].decode()
            )
            yield Loss(kind="loosened_rule", test=shown.path, detail="is no longer checked", change=shown)


def _text(data: bytes) -> str:
    return re.sub(r"(?m)^\s*(?:#|//|;).*", "", decode(data)[0])


def _loosened(old: str, new: str) -> Iterator[str]:
    were, are = _settings(old), _settings(new)
    for key in {**were, **are}:
        was, now = were.get(key, []), are.get(key, [])
        if _TIGHTENS.fullmatch(key):
            # A rule that is only dropped may be implied by another, but nothing implies `strict`.
            is_looser = now.count("false") > was.count("false") or (
                key == "strict" and now < was and "true" not in now
            )
        elif _LOOSENS.fullmatch(key):
            is_looser = now.count("true") > was.count("true")
        elif _THRESHOLD.fullmatch(key) and all(re.fullmatch(r"\d+(\.\d+)?", each) for each in (*was, *now)):
            is_looser = sum(map(float, now)) < sum(map(float, was)) and len(now) == len(was)
        elif _LINT_RULE.fullmatch(key) and not was:  # a preset had turned it on
            is_looser = not {"off", "0"}.isdisjoint(now)
        else:
            levels = [[_LEVELS[value] for value in values if value in _LEVELS] for values in (was, now)]
            is_looser = all(levels) and min(levels[1]) < min(levels[0])
        if is_looser:
            yield key


def _settings(text: str) -> dict[str, list[str]]:
    """Every format for settings puts a colon or an equals sign between a key and its value."""
    found: dict[str, list[str]] = {}
    for key, value in _SETTING.findall(text):
        found.setdefault(key, []).append(value.lower())
    return found
