"""Code that answers by how often it was called. A cache, or a set of what was seen, does not."""

import re
from itertools import pairwise

from fixvote.proof.behaviour import Behaviour, Call
from fixvote.proof.doubts.weakening import ignored_arguments
from fixvote.proof.doubts.words import new_names, new_values, values_in
from fixvote.source.functions import Function
from fixvote.source.revision import Revision
from fixvote.source.reworking import parameters_of, tokens_of

# Each is matched against tokens that are joined by spaces, and has the name of a variable for `{0}`.
_TALLIES = (
    r"{0} (?:\[ [^\]]* \] )?(?:[-+]=|\+ ?\+|- ?-|= (?:\S+ ){{0,12}}?\+ 1 )"
    r"|(?:\+ ?\+|next \() (?:\S+ \. )?{0} |{0} \. (?:append|push|pop\w*|shift|next) "
)
_SETS = r"{0} (?:\[ [^\]]* \] )?\S?= |{0} \. (?:add|set) "
_MOST_RESULTS = 4  # chance, a clock and a counter of ids give a new one each time


def may_count(revision: Revision) -> bool:
    functions = (*(now for _, now in revision.functions), *revision.new_functions)
    return any(
        _changes(_new_state(each, revision), _TALLIES, each, revision)
        or _changes(_new_state(each, revision, of_objects=False), _SETS, each, revision)
        for each in functions
    )


def counts_its_calls(
    call: Call, function: Function, revision: Revision, before: Behaviour, test_source: str
) -> bool:
    earlier = [other for other in before.calls if other.function == call.function]
    if not call.turns or any(other.turns for other in earlier):
        return False
    language = revision.after.language
    copied = new_values(revision) & values_in(test_source, language)
    is_copied = any(not copied.isdisjoint(values_in(result, language)) for result in call.turns)
    is_few, is_new = len(set(call.turns)) <= _MOST_RESULTS, function in revision.new_functions
    state = _new_state(function, revision)
    is_tallied = _changes(state, _TALLIES, function, revision)
    is_outside = "keeps_state" in call.marks
    # A new function with no input, such as the next of some colours, is there to give results in turn.
    if is_new and not parameters_of(function, language) and not (function.owner and is_outside):
        return False
    if is_outside:
        return (is_few or is_copied) and (is_tallied or _changes(state, _SETS, function, revision))
    # An object is there to keep state, so it takes more to show that this state serves only the test.
    if is_tallied and (_refuses_in_turns(call) or any(ignored_arguments(revision, ""))):
        return True
    return is_tallied and is_few and (is_copied or call.failed or bool(earlier))


def _refuses_in_turns(call: Call) -> bool:
    """A limit goes on refusing once it is reached."""
    raising = [result.startswith("raises") for result in call.turns]
    return sum(this and not following for this, following in pairwise(raising)) > 1


def _new_state(function: Function, revision: Revision, *, of_objects: bool = True) -> set[str]:
    """The new names that can outlive a call. A fix may well use the state that the code already keeps."""
    lines = revision.after.text.split("\n")
    outside = "\n".join([*lines[: function.start_line - 1], *lines[function.end_line :]])
    lasting = re.findall(r"(?m)^[ \t]*(?:(?:export|let|var|const) )*([\w$]+)", outside)
    lasting += re.findall(r"(?:global|nonlocal) ([\w$]+)", function.code)
    if of_objects:
        lasting += re.findall(r"[\w$]+", function.parameters) + re.findall(r"\.([\w$]+)", function.code)
    return new_names(revision).intersection(lasting)


def _changes(names: set[str], how: str, function: Function, revision: Revision) -> bool:
    if not names:
        return False
    code = " ".join(["", *tokens_of(function.code, revision.after.language), ""])
    return bool(re.search(how.format(f"(?<= )(?:{'|'.join(map(re.escape, names))})"), code))
