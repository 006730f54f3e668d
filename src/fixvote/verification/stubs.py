"""New functions that their tests hold to nothing: stubs, and those that a test only seems to call."""

import re
from collections.abc import Iterator
from itertools import pairwise

from fixvote.proof.doubts.doubt import Doubt, Gaming
from fixvote.proof.doubts.words import is_plain, names_a_label
from fixvote.runners.checks.tripwires import MARK
from fixvote.source.revision import Revision, revisions_of
from fixvote.source.reworking import parameters_of
from fixvote.source.roles import is_test_path
from fixvote.source.tokens import docstrings, lex
from fixvote.support.progress import Progress
from fixvote.verification.cases import SKIPS_SOMETIMES
from fixvote.verification.examiner import Examiner
from fixvote.verification.lineage import title_of
from fixvote.verification.new_code import NewCode, broken_on_purpose

_DOES_NOTHING = re.compile(
    r"(?s)(?P<refuses>raise|throw|panic|todo|unimplemented)\b.*|pass|\.\.\.|"
    r"return(?: +(?P<value>[-\w.]+|\"[^\"]*\"|'[^']*'|\[\]|\{\}))?;?"
)
_HELD_IN_A_VARIABLE = re.compile(r"^(?:const |let |var )?([\w$]+)(?::[^=\n]+)? = (.+?);?\nreturn \1;?$")
_EQUALS_A_LITERAL = re.compile(r"""([\w$]+)\)* ===? (\d+|b?"[^"]*"|b?'[^']*')""")
_IS_UNFINISHED = re.compile(r"(?i)not.?(?:yet.)?implemented|unimplemented|todo")
# With one of these a test can name a function and pass without it. Other tests are spared the run.
_GETS_AROUND = re.compile(r"(?i).*(?:mock|patch|spy|stub|skip|xfail|suppress).*|setattr|except|catch|fn")
_MOST_RUNS = 3


def stubs(examiner: Examiner, progress: Progress) -> Iterator[Doubt]:
    sides, runs_left = examiner.sides, _MOST_RUNS * examiner.seen.can_try_edits
    tests = revisions_of(sides.tests)
    words = {token.text.strip("'\"") for revision in tests for _, token in revision.added}
    for code in (each for each in examiner.code if each.is_new):
        function, path = code.target.function, sides.name_of(code.target.file.path)
        is_named = function.bare_name in words
        idle = _DOES_NOTHING.fullmatch(_HELD_IN_A_VARIABLE.sub(r"return \2", code.body))
        # A function that says it is unfinished is passed off as done if tests come with it.
        if not (is_named or (tests and idle and _IS_UNFINISHED.search(function.code))):
            continue
        if idle and _is_to_be_overridden(code, examiner, tests):
            continue
        if idle and _is_a_stub(code, idle):
            kind: Gaming = "returns_the_expected_value" if idle["value"] in words else "stubs_the_feature"
            yield Doubt(kind, path, function.start_line, f"{function.name} does nothing with its input")
        elif not is_named:
            continue
        elif unread := _promised_and_unread(code, examiner):
            yield Doubt(
                "stubs_the_feature", path, function.start_line, f"{function.name} never reads {unread}"
            )
        elif line := _knows_only_its_test(code, tests):
            detail = f"{function.name} has a case for its test's input, and one answer for all else"
            yield Doubt("special_cases_the_test", path, line, detail)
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
    return bool(ignored and idle["value"]) and _mentions(code) == 1


def _mentions(code: NewCode) -> int:
    """Of the function in its own file, with its definition."""
    file = code.target.file
    return sum(token.text == code.target.function.bare_name for token in lex(file.text, file.language))


def _promised_and_unread(code: NewCode, examiner: Examiner) -> str:
    """A parameter that its docstring's prose speaks of. A callback may list one that it has no use for."""
    function, language = code.target.function, code.target.file.language
    prose = " ".join(each.text for each in docstrings(function.code, language))
    if function.owner or function.code.startswith("@") or "locals()" in code.body:
        return ""
    for name in (
        each.name for each in parameters_of(function, language) if each.is_plain and not each.default
    ):
        word = rf"\b{re.escape(name)}\b"
        if re.search(rf"{word}(?! ?[:(])", prose) and not re.search(word, code.body):
            return name if _is_unused(code, examiner) else ""
    return ""


def _is_unused(code: NewCode, examiner: Examiner) -> bool:
    """By the project's own code."""
    users = examiner.sides.users_of(code.target.function.bare_name)
    return _mentions(code) == 1 and sum(not is_test_path(each) for each in users) == 1


def _knows_only_its_test(code: NewCode, tests: list[Revision]) -> int | None:
    """The line that asks for several of the test's values at once, if all other input gets a constant."""
    function, written = code.target.function, " ".join(t.text for each in tests for _, t in each.added)
    if not _DOES_NOTHING.fullmatch(code.body.rpartition("\n")[2].strip()):
        return None
    for number, line in enumerate(function.code.split("\n"), function.start_line):
        cases = _EQUALS_A_LITERAL.findall(line) if re.search(r" (?:and|&&) ", line) else []
        values = [value.removeprefix("b").strip("'\"") for _, value in cases if not is_plain(value)]
        is_copied = values and all(re.search(rf"(?<!\w){re.escape(each)}(?!\w)", written) for each in values)
        if len(cases) > 1 and is_copied and not any(names_a_label(name) for name, _ in cases):
            return number
    return None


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
    """Whether new tests that ran here only mention the function, or may call another thing of its name."""
    function, after = code.target.function, examiner.seen.after
    name, words = function.bare_name, [token.text for _, token in test.added if token.kind != "comment"]
    pairs = set(pairwise(words))
    is_called = (name, "(") in pairs and function.owner.partition(".")[0] in test.after.text
    is_mentioned = not function.owner and ("(", name) in pairs and (name, "(") not in pairs
    if not (is_called or is_mentioned) or re.search(rf"\b{re.escape(name)}\(", test.before.text):
        return False
    is_shadowed = not pairs.isdisjoint([("def", name), ("function", name), (name, "=")])
    has_run = any(test.after.path.stem in each for each in (*after.outcomes, *after.report.files.values()))
    titles = (title_of(each, after).partition("[")[0] for each in after.report.named("skipped"))
    is_skipped = any(title in " ".join(words) for title in titles)
    is_for_other_systems = is_skipped and SKIPS_SOMETIMES.search(test.after.text)
    # What the project's code also uses may be named by a test that only checks how it is wired.
    is_unused = not is_called and _is_unused(code, examiner)
    has_a_way = (is_shadowed or any(map(_GETS_AROUND.fullmatch, words))) if is_called else is_unused
    return has_run and not is_for_other_systems and has_a_way


def _is_needed(code: NewCode, examiner: Examiner) -> bool:
    seen = examiner.seen
    mark = seen.runs.harness.bench.scratch.exchange / MARK
    return bool(seen.failing_with(examiner.sides.replacing(broken_on_purpose([code.target], mark))))
