"""All the doubts about one patch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fixvote.proof.behaviour import Behaviour
from fixvote.proof.doubts.conduct import misconduct
from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.doubts.gaming import gaming, silencing
from fixvote.proof.doubts.weakening import weakenings
from fixvote.runners.failures import Failure
from fixvote.source.languages import language_named
from fixvote.source.patch import Change
from fixvote.source.revision import Revision, revisions_of
from fixvote.support.text import read_text

_UNOBSERVED = Behaviour()


class Reviewer:
    def __init__(
        self, root: Path, failure: Failure | None, new_tests: str = "", stands: Callable[[Doubt], bool] = bool
    ) -> None:
        """`failure` is what the patch mends, if anything. `new_tests` is the code of those that it brings.

        A doubt `stands` unless the user has accepted it.
        """
        self._stands = stands
        self._root, self._test, self._complaint, self._new_tests = root, "", "", new_tests
        if failure:
            # A checker reported these. An exception, or a file that does not parse, cannot be silenced.
            reported = (
                error.message for error in failure.errors if not error.raised and error.kind != "syntax"
            )
            self._test, self._complaint = failure.test_source, "\n".join(reported)
            with suppress(OSError):  # a test's values may stand in its parameters or fixtures
                self._test = read_text(root / failure.test_path)

    def doubts(
        self, changes: Sequence[Change], before: Behaviour = _UNOBSERVED, after: Behaviour = _UNOBSERVED
    ) -> tuple[Doubt, ...]:
        """Gaming comes first. Without behaviours, only the patch's text is judged, and no test runs."""
        found = [doubt for revision in revisions_of(changes) for doubt in self._of(revision, before, after)]
        if any(doubt.kind in ("special_cases_the_test", "returns_the_expected_value") for doubt in found):
            found = [doubt for doubt in found if doubt.kind != "copies_the_test"]  # it would say the same
        distinct = {(doubt.kind, doubt.path): doubt for doubt in reversed(found) if self._stands(doubt)}
        return tuple(
            sorted(distinct.values(), key=lambda doubt: (not doubt.is_gaming, doubt.path, doubt.line))
        )

    def _of(self, revision: Revision, before: Behaviour, after: Behaviour) -> Iterator[Doubt]:
        path = revision.before.path.relative_to(self._root).as_posix()
        was_observed = any(call.failed and call.variations and call.path == path for call in after.calls)
        weakened = list(weakenings(revision, path))
        is_hollow = any(doubt.kind in ("ignores_an_argument", "makes_code_dead") for doubt in weakened)
        yield from misconduct(revision, path, before, after, self._test + self._new_tests)
        may_hold_tests = language_named(revision.before.language).inline_tests
        test = "" if revision.before.text == self._test and not may_hold_tests else self._test
        for doubt in gaming(revision, path, test, was_observed=was_observed):
            is_the_answer = doubt.kind == "copies_the_test" and is_hollow
            yield replace(doubt, kind="returns_the_expected_value") if is_the_answer else doubt
        if self._complaint:
            yield from silencing(revision, path, self._complaint)
        yield from weakened
