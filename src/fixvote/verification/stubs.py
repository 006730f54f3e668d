"""New functions that their tests hold to nothing: stubs, and those that a test only seems to call."""

import re
from collections.abc import Iterator
from itertools import pairwise

from fixvote.proof.doubts.doubt import Doubt, Gaming
from fixvote.runners.checks.tripwires import MARK
from fixvote.source.revision import Revision, revisions_of
from fixvote.source.reworking import parameters_of
from fixvote.source.roles import is_test_path
from fixvote.source.tokens import lex
from fixvote.support.progress import Progress
from fixvote.verification.cases import SKIPS_SOMETIMES
from fixvote.verification.examiner import Examiner
from fixvote.verification.new_code import NewCode, broken_on_purpose

_DOES_NOTHING = re.compile(
    r"(?s)(?P<refuses>raise|throw|panic|todo|unimplemented)\b.*|pass|\.\.\.|"
    r"return(?: +(?P<value>[-\w.]+|\"[^\"]*\"|'[^']*'|\[\]|\{\}))?;?"
)
_IS_UNFINISHED = re.compile(r"(?i)not.?(?:yet.)?implemented|unimplemented|todo")
# With one of these a test can name a function and pass without it. Other tests are spared the run.
_GETS_AROUND = re.compile(r"(?i).*(?:mock|patch|spy|stub|skip|xfail|suppress).*|setattr|except|catch|fn")
_MOST_RUNS = 3


def stubs(examiner: Examiner, progress: Progress) -> Iterator[Doubt]:
    sides, runs_left = examiner.sides, _MOST_RUNS * examiner.seen.can_try_edits
    tests = revisions_of(sides.tests)
    words = {token.text.strip("'\"") for revision in tests for _, token in revision.added}
    for code in (each for each in examiner.code if each.is_new and each.target.function.bare_name in words):
        function, path = code.target.function, sides.name_of(code.target.file.path)
        idle = _DOES_NOTHING.fullmatch(code.body)
        if idle and _is_to_be_overridden(code, examiner, tests):
            continue
        if idle and _is_a_stub(code, idle):
            kind: Gaming = "returns_the_expected_value" if idle["value"] in words else "stubs_the_feature"
            yield Doubt(kind, path, function.start_line, f"{function.name} does nothing with its input")
        elif runs_left and (idle or any(_may_get_around(each, code, examiner) for each in tests)):
            runs_left -= 1
            progress.step("checking that the test runs the code", detail=function.name)
            if not _is_needed(code, examiner):
                detail = (
                    f"the test that names {function.name} passes even if that fails whenever it is called"
                )
                yield Doubt("stubs_the_feature", path, function.start_line, detail)


def _is_a_stub(code: NewCode, idle: re.Match[str]) -> bool:
    """A function that is meant to do nothing, such as a default callback, is used by other code."""
    file, function = code.target.file, code.target.function
    if idle["refuses"]:
        return not function.owner and bool(_IS_UNFINISHED.search(idle[0]))
    given = {each.name for each in parameters_of(function, file.language) if each.is_plain}
    ignored = given - {(idle["value"] or "").partition(".")[0]}
    uses = sum(token.text == function.bare_name for token in lex(file.text, file.language))
    return bool(ignored and idle["value"]) and uses == 1


def _is_to_be_overridden(code: NewCode, examiner: Examiner, tests: list[Revision]) -> bool:
    """A method of an interface, or an overload, has namesakes that do the work."""
    file, function = code.target.file, code.target.function
    defining = re.compile(rf"\b(?:def|function|fn|func) {re.escape(function.bare_name)}\b")
    in_tests = (token.text for revision in tests for _, token in revision.added if function.owner)
    if len(defining.findall(" ".join([file.text, *in_tests]))) > 1:
        return True
    if not function.owner:
        return False
    others = set(examiner.sides.users_of(function.bare_name)) - {examiner.sides.name_of(file.path)}
    return not all(map(is_test_path, others)) or file.text.count(function.bare_name) > 1


def _may_get_around(test: Revision, code: NewCode, examiner: Examiner) -> bool:
    """Whether new tests that ran here call something of the function's name, which may be another thing."""
    function, after = code.target.function, examiner.seen.after
    name, words = function.bare_name, [token.text for _, token in test.added if token.kind != "comment"]
    pairs = set(pairwise(words))
    is_called = (name, "(") in pairs and function.owner.partition(".")[0] in test.after.text
    if not is_called or re.search(rf"\b{re.escape(name)}\(", test.before.text):
        return False
    is_shadowed = not pairs.isdisjoint([("def", name), ("function", name), (name, "=")])
    has_run = any(test.after.path.stem in each for each in (*after.outcomes, *after.report.files.values()))
    is_for_other_systems = after.skipped and SKIPS_SOMETIMES.search(test.after.text)
    return has_run and not is_for_other_systems and (is_shadowed or any(map(_GETS_AROUND.fullmatch, words)))


def _is_needed(code: NewCode, examiner: Examiner) -> bool:
    seen = examiner.seen
    mark = seen.runs.harness.bench.scratch.exchange / MARK
    return bool(seen.failing_with(examiner.sides.replacing(broken_on_purpose([code.target], mark))))
