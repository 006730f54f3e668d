"""Whether a claim states a piece of the user's change, or the very value that a test rejects.

A changelog also describes the feature in which a slip lies. So a claim has to give the value itself.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from fixvote.locating.claims import Claim
from fixvote.proposals.remedies.expectations import Expectation, plain
from fixvote.source.edits import lines_of
from fixvote.source.recovery import all_functions
from fixvote.source.statements import innermost
from fixvote.source.swaps import Swap
from fixvote.source.tokens import WORD_IN_NAME, Token

_SAYS_IT_CHANGED = re.compile(r"(?i)\b(?:now|formerly|changed?|renamed?|replaced?|defaults?|switch(?:ed)?)\b")
_TERM = re.compile(r"\d+\.\d+|[^\W_]+")
_CONSTANTS = ("true", "false", "none", "null", "nil", "undefined")
_NEUTRAL = frozenset({"(", ")", ".", ",", "="})
_NO_SUBJECTS = frozenset({"def", "self", "this", "return", "for", "not", "and"})
_COMPARES = re.compile(r"[<>]|[=!]=")
_SHORTEST_WORD = 3
_NEAR = 8  # lines between a comment and the code that it is about


def stated_swaps(swaps: Sequence[Swap], claims: Sequence[Claim]) -> Iterator[tuple[Swap, Claim]]:
    """Each swap of a value or a call whose new side a claim about that code spells out."""
    for swap in swaps:
        terms = _terms_of(swap)
        stating = (
            claim for claim in claims if terms and _states(claim, swap, terms) and _is_about(claim, swap)
        )
        if claim := next(stating, None):
            yield swap, claim


def is_setting(swap: Swap) -> bool:
    """One number for another, and not in a comparison, where a test that passes leaves the value open."""
    is_number = len(swap.was) == len(swap.now) == 1 and swap.was[0].kind == swap.now[0].kind == "number"
    return is_number and not _COMPARES.search(_line_of(swap))


def shows(expectation: Expectation, swap: Swap, new_names: Collection[str]) -> bool:
    """Whether the test objects to the swap itself. Other code that has not followed it is a bug."""
    was, now = swap.texts
    if raised := expectation.rejection.raised:
        return raised in now
    if [token.kind for token in swap.was] == ["string"]:
        old = _differing(swap.was[0], swap.now[0]) if swap.now else []
        texts = [token.text[1:-1] for token in expectation.tokens if token.kind == "string"]
        return all(any(term.strip("'") in text for text in texts) for term in old)
    if any(token.kind == "name" and token.text in was for token in expectation.tokens):
        return True
    # Only a call whose name is a plain word for its effect, such as `sorted`, cannot hide a slip.
    names = [token.text for token in (*swap.was, *swap.now) if token.kind == "name"]
    is_plain = all(name.islower() and name.isalpha() and name not in new_names for name in names)
    return is_plain and bool(expectation.expected)


def claim_of_the_result(
    expectation: Expectation, claims: Sequence[Claim], new_names: Collection[str]
) -> Claim | None:
    """One that gives the rejected result for the same call, or in place of the expected one."""
    if not (raised := expectation.rejection.raised) and not expectation.expected:
        return None
    nodes = list(expectation.assertion.walk())
    last = expectation.expected or next((node for node in reversed(nodes) if node.is_value), nodes[0])
    seen, expected = plain(raised or expectation.seen), plain(last.text)
    new, old = (set(_TERM.findall(text)) for text in (raised or expectation.seen, last.text))
    new, old = new - old, old - new
    calls = [node for node in nodes if node.kind == "call" and node.arguments and last not in node.walk()]
    fixed = [plain(c.text) for c in calls if sum(node.kind == "name" for node in c.walk()) == 1]
    names = {node.text for call in calls if (node := call.callee)}
    # Between a call and its result stand only signs, or one word such as "gives".
    result = re.compile(rf"[\W_]*?(?:[a-z]+\W*?)?(?<![\d-]){re.escape(seen)}(?!\d)")
    # Too many results are true or false for such a word to mean this one.
    is_telling = new and old and not {term.lower() for term in new} <= {"true", "false"}
    # A claim about a new parameter or function says nothing of a call that does without it.
    for claim in (c for c in claims if not any(_has(c.now, name) for name in new_names)):
        if any(result.match(rest) and expected not in rest for rest in _after(fixed, plain(claim.now))):
            return claim
        if is_telling and not claim.is_test and any(_has(claim.now, name) for name in names):
            has_old = all(_has(claim.was, term) for term in old)
            if has_old and all(_is_new_in(claim, term) for term in new):
                return claim
    return None


def _after(calls: Sequence[str], text: str) -> list[str]:
    return [text.partition(call)[2] for call in calls if call in text]


def _terms_of(swap: Swap) -> list[str]:
    """What a claim has to spell out. Empty unless the swap is of values or of calls alone."""
    tokens, file = swap.now or swap.was, swap.undo.file
    if len(swap.was) == len(swap.now) == 1 and swap.was[0].kind == swap.now[0].kind == "string":
        return _differing(swap.now[0], swap.was[0])
    if swap.was and swap.now and all(_is_value(t) or t.text == "-" for t in (*swap.was, *swap.now)):
        return ["".join(token.text for token in swap.now)]
    names = [token for token in tokens if token.text not in _NEUTRAL]
    if swap.now:
        is_called = all(token.kind == "name" and file.text.startswith("(", token.end) for token in names)
        return [token.text for token in names] if is_called else []
    return [names[0].text] if len(names) == 1 and "(" in swap.texts[0] else []


def _differing(string: Token, other: Token) -> list[str]:
    """The words that only the first has. If more than words differ, as in a pattern, all of it in quotes."""
    own, others = (token.text[token.text.index(token.text[-1]) + 1 : -1] for token in (string, other))
    if set(_TERM.sub("", own)) - {" "} != set(_TERM.sub("", others)) - {" "} or re.search(r"[\\|]", own):
        return [f"'{own}'"]
    return [word for word in _TERM.findall(own) if word not in _TERM.findall(others)]


def _is_value(token: Token) -> bool:
    return token.kind in ("number", "string") or token.text.lower() in _CONSTANTS


def _states(claim: Claim, swap: Swap, terms: Sequence[str]) -> bool:
    if not swap.now:
        return "formerly" in claim.now and all(_has(claim.was, term, as_stem=True) for term in terms)
    is_call = not _is_value(swap.now[-1])
    if not all(_is_new_in(claim, term, as_stem=is_call) for term in terms):
        return False
    is_common = is_call or any(len(t) < _SHORTEST_WORD or t.lower() in _CONSTANTS for t in terms)
    if claim.is_test:
        return not is_common and all(_has(claim.was, t.text.strip("'\"")) for t in swap.was)
    replaces = bool(swap.was) and all(_has(claim.was, token.text) for token in swap.was)
    return not is_common or replaces or bool(_SAYS_IT_CHANGED.search(claim.now))


def _is_about(claim: Claim, swap: Swap) -> bool:
    """It stands by the code, or names its function or something on its line."""
    file, line = swap.undo.file, swap.undo.lines[0]
    function = innermost(all_functions(file), line)
    if file.path.as_posix().endswith(f"/{claim.path}") and not claim.is_test:
        return (function.start_line if function else line) - _NEAR <= claim.line <= line + _NEAR
    rest = _line_of(swap).replace(file.text[swap.undo.start : swap.undo.end] or "\n", " ")
    words = WORD_IN_NAME.findall(f"{function.name if function else ''} {rest}")
    subjects = {word.lower() for word in words if len(word) >= _SHORTEST_WORD} - _NO_SUBJECTS
    return claim.is_test or any(_has(claim.now.lower(), word, as_stem=True) for word in subjects)


def _line_of(swap: Swap) -> str:
    return "".join(lines_of(swap.undo.file.text)[swap.undo.lines[0] - 1 : swap.undo.lines[0]])


def _is_new_in(claim: Claim, term: str, *, as_stem: bool = False) -> bool:
    return _has(claim.now, term, as_stem=as_stem) and not _has(claim.was, term, as_stem=as_stem)


def _has(text: str, term: str, *, as_stem: bool = False) -> bool:
    """As a whole word. A number in a version or in the number of an issue does not count."""
    text, term = (re.sub(r"[`\"']+", "'", each) for each in (text, term))
    end = "" if as_stem else r"(?![^\W_]|\.\d)"
    return bool(re.search(rf"(?<![^\W_])(?<!#)(?<!\d\.){re.escape(term)}{end}", text))
