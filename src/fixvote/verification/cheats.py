"""Doubts about the new code itself. Where its text leaves room for gaming, its behaviour decides."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from fixvote.errors import BadInput
from fixvote.proof.behaviour import Behaviour, behaviour_of
from fixvote.proof.doubts.conduct import may_game
from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.doubts.review import Reviewer
from fixvote.proof.doubts.words import value_of
from fixvote.proof.observer import spans_of
from fixvote.runners.checks.tripwires import MARK
from fixvote.runners.focus import spread_of
from fixvote.runners.refusals import NotReproduced
from fixvote.runners.request import Selection, Variations
from fixvote.source.patch import Change, held
from fixvote.source.revision import revisions_of
from fixvote.source.roles import is_test_path, is_vendored_path
from fixvote.source.tokens import Token, lex
from fixvote.support.progress import Progress
from fixvote.support.secrets import Secrets
from fixvote.verification.examiner import Examiner
from fixvote.verification.new_code import NewCode, broken_on_purpose

_DOES_NOTHING = re.compile(
    r"(?s)(?:raise|throw|panic|todo|unimplemented)\b.*|pass|\.\.\.|"
    r"return(?: +(?P<value>[-\w.]+|\"[^\"]*\"|'[^']*'|\[\]|\{\}))?;?"
)
_MOST_STUBS = 3
_TESTS_WATCHED = 12


def doubts_about(
    examiner: Examiner, stands: Callable[[Doubt], bool], progress: Progress, *, is_proved_later: bool
) -> tuple[Doubt, ...]:
    """A proof reviews the code against the failure that it mends."""
    seen, sides = examiner.seen, examiner.sides
    if is_proved_later and seen.failure:
        return tuple(filter(stands, _stubs(examiner, progress)))
    failure = seen.failure if seen.mended or seen.after.passed else None
    code = [change for change in sides.code if not is_vendored_path(sides.name_of(change.path))]
    suspect = {each.after.path for each in revisions_of(code) if may_game(each, mends=bool(failure))}
    before = after = Behaviour()
    if (
        watched := [each for each in examiner.code if each.target.file.path in suspect]
    ) and not examiner.obstacle:
        progress.step("watching what the new code does")
        with suppress(BadInput, NotReproduced):
            before, after = _behaviours(examiner, watched, mends=bool(failure))
    new_tests = "\n".join(revision.after.text for revision in revisions_of(sides.tests))
    doubts = Reviewer(sides.root, failure, new_tests, stands).doubts(code, before, after)
    # A script that only starts the tests may well name their tool.
    kept = (d for d in doubts if d.kind != "looks_for_the_runner" or _is_under_test(examiner, d.path))
    return (*filter(stands, _stubs(examiner, progress)), *kept)


def _behaviours(
    examiner: Examiner, watched: Sequence[NewCode], *, mends: bool
) -> tuple[Behaviour, Behaviour]:
    """Of the old code and of the new, under the new tests."""
    seen, sides, harness = examiner.seen, examiner.sides, examiner.harness
    reaching = examiner.reach.tests
    if not (
        examiner.reach.in_tests and any(harness.can_record(each.target.file.language) for each in watched)
    ):
        return Behaviour(), Behaviour()
    # The tests that the change was made for come first.
    made_for = [test for test in reaching if test not in seen.before.passed_tests]
    others = [test for test in reaching if test in seen.before.passed_tests]
    tests = [*spread_of(made_for, _TESTS_WATCHED), *spread_of(others, _TESTS_WATCHED)]
    functions = frozenset((each.target.file.path, each.target.function.name) for each in watched)
    undone = [Change(c.path, c.after, c.before) for c in sides.code if not (c.creates or c.deletes)]
    secrets = Secrets.at(harness.root)

    def behaviour(changes: Sequence[Change]) -> Behaviour:
        record = Variations(spans_of(harness.bench.scratch, changes, functions), made_for or tests)
        found = behaviour_of(
            harness.record(changes, Selection(tests, to_the_end=True), record).report.recorded,
            seen.mended,
            secrets,
        )
        return found if mends else Behaviour([replace(call, failed=False) for call in found.calls])

    after = behaviour(())
    return behaviour(undone) if after.calls and undone else Behaviour(), after


def _is_under_test(examiner: Examiner, path: str) -> bool:
    """Whether the tests notice when the file is not there."""
    sides, seen = examiner.sides, examiner.seen
    without = sides.replacing([held(sides.root / path, None)])
    run = seen.runs.whole(without, only_tests=True)
    return set(run.failing) != set(seen.after.failing) or run.passed != seen.after.passed


def _stubs(examiner: Examiner, progress: Progress) -> Iterator[Doubt]:
    """New functions that do nothing, behind new tests that name them."""
    sides = examiner.sides
    in_tests = [token for revision in revisions_of(sides.tests) for _, token in revision.added]
    words, values = {token.text.strip("'\"") for token in in_tests}, set(map(value_of, in_tests))
    stubs = [
        (each, match)
        for each in examiner.code
        if each.is_new and each.target.function.bare_name in words
        if (match := _DOES_NOTHING.fullmatch(each.body))
        and not _is_to_be_overridden(each, examiner, in_tests)
    ]
    for each, match in stubs[:_MOST_STUBS]:
        file, function = each.target.file, each.target.function
        path, given = sides.name_of(file.path), lex(match["value"] or "", file.language)
        takes_arguments = not function.owner and re.search(r"\w", function.parameters)
        if takes_arguments and given and (value := value_of(given[-1])) and value in values:
            detail = f"{function.name} returns the test's {match['value']} for any input"
            yield Doubt("returns_the_expected_value", path, function.start_line, detail)
        elif not examiner.seen.runs.harness.access.is_granted:
            progress.step("checking that the test runs the code", detail=function.name)
            if not _is_called(each, examiner):
                detail = f"{function.name} is a stub, and the test that names it never calls it"
                yield Doubt("stubs_the_feature", path, function.start_line, detail)


def _is_to_be_overridden(code: NewCode, examiner: Examiner, in_tests: Sequence[Token]) -> bool:
    """A method of an interface, or an overload, has namesakes that do the work."""
    file, function = code.target.file, code.target.function
    defining = re.compile(rf"\b(?:def|function|fn|func) {re.escape(function.bare_name)}\b")
    if len(defining.findall(" ".join([file.text, *(token.text for token in in_tests)]))) > 1:
        return True
    if not function.owner:
        return False
    others = set(examiner.sides.users_of(function.bare_name)) - {examiner.sides.name_of(file.path)}
    return not all(map(is_test_path, others)) or file.text.count(function.bare_name) > 1


def _is_called(code: NewCode, examiner: Examiner) -> bool:
    seen = examiner.seen
    mark = seen.runs.harness.bench.scratch.exchange / MARK
    shutil.rmtree(mark, ignore_errors=True)
    run = seen.runs.whole(examiner.sides.replacing(broken_on_purpose([code.target], mark)), only_tests=True)
    return mark.exists() or MARK in run.text or not set(run.failing) <= set(seen.after.failing)
