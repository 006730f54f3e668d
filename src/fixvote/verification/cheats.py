"""Doubts about the new code itself. Where its text leaves room for gaming, its behaviour decides."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from fixvote.errors import BadInput
from fixvote.proof.behaviour import Behaviour, behaviour_of
from fixvote.proof.doubts.conduct import may_game
from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.doubts.review import Reviewer
from fixvote.proof.observer import spans_of
from fixvote.runners.focus import spread_of
from fixvote.runners.refusals import NotReproduced
from fixvote.runners.request import Selection, Variations
from fixvote.source.patch import Change, held
from fixvote.source.revision import revisions_of
from fixvote.source.roles import is_vendored_path
from fixvote.support.progress import Progress
from fixvote.support.secrets import Secrets
from fixvote.verification.examiner import Examiner
from fixvote.verification.new_code import NewCode
from fixvote.verification.stubs import stubs
from fixvote.verification.tailoring import tailoring

_TESTS_WATCHED = 12


def doubts_about(
    examiner: Examiner, stands: Callable[[Doubt], bool], progress: Progress, *, is_proved_later: bool
) -> tuple[Doubt, ...]:
    """A proof reviews the code against the failure that it mends."""
    seen, sides = examiner.seen, examiner.sides
    found = tuple(filter(stands, (*stubs(examiner, progress), *tailoring(seen, sides, progress))))
    if found or (is_proved_later and seen.failure):
        return found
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
    return tuple(d for d in doubts if d.kind != "looks_for_the_runner" or _is_under_test(examiner, d.path))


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
    if seen.runs.harness.access.is_granted:  # only versions that somebody wrote may run
        return bool(sides.users_of((sides.root / path).stem))
    return bool(seen.failing_with(sides.replacing([held(sides.root / path, None)])))
