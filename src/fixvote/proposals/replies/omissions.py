"""Restoring the decorators and docstrings that a reply left out, and detecting a body that it skipped."""

import re
from functools import lru_cache

from fixvote.source.indentation import indent_at
from fixvote.source.keys import plain_tokens
from fixvote.source.languages import language_named
from fixvote.source.lines import split_lines
from fixvote.source.tokens import CLOSERS, OPENERS, Token, code_tokens, comments_in, lex, lex_from

_PART = r"(?:code|logic|implementation|function|method|body|lines|cases|branches|checks|parts?|loop)"
_PLACEHOLDER = re.compile(
    r"^\W*(?:\.\.\.|…)\W*$"
    rf"|(?:\.\.\.|…).*\b(?:rest|existing|remaining|previous|other|unchanged|same|omitted|more|{_PART})\b"
    rf"|\b(?:rest|remainder) of (?:the |your |this )?(?:\w+ )?{_PART}"
    r"|^\W*(?:keep |the |your |all )*(?:existing|remaining|previous|other|original|unchanged)"
    rf" (?:\w+ )?{_PART}"
    r"|\b(?:rest|everything else|code|body) (?:is |are |remains? |stays? )?"
    r"(?:unchanged|the same|as before|omitted)"
    r"|\b(?:omitted|truncated) for brevity|^\W*(?:same as|as) (?:before|above)\W*$|^\W*unchanged\W*$"
    r"|\b(?:code|implementation) (?:goes )?here\b",
    re.IGNORECASE,
)
_BARE_DOTS = re.compile(r"(?m)^[ \t]*+(?:\.\.\.|…);?[ \t]*+(?:#.*|//.*)?$")
_MODIFIER = (
    r"public|private|protected|internal|static|final|abstract|synchronized|strictfp|default|async|override"
    r"|virtual|sealed|readonly|unsafe|partial|inline|constexpr|explicit|friend|pub(?:\([^()]*\))?"
    r'|extern(?:\s+"\w+")?|const(?=\s+(?:fn|unsafe|async|extern)\b)'
)
# The group is a run of modifiers, which may be empty.
_LEADING_MODIFIERS = rf"((?:(?:{_MODIFIER})\s+(?![(=]))*)"
_LONG_START = re.compile(r"#\[|template\s*<")
_UNFINISHED = ("@", "#", "template", ".")  # a prefix cannot end with one of these


def is_elided(code: str, buggy: str, language: str) -> bool:
    """Whether a new placeholder, such as `# ... rest unchanged`, stands where code went missing."""
    has_dots = len(_BARE_DOTS.findall(code)) > len(_BARE_DOTS.findall(buggy))
    # Most samples have no new comment, and that shows without lexing them.
    if not has_dots and all(text in buggy for text in re.findall(language_named(language).comments, code)):
        return False
    comments = [token.text for token in comments_in(code, language) if token.text not in buggy]
    if not has_dots and not any(_PLACEHOLDER.search(comment[:300]) for comment in comments):
        return False
    # Models also write "the rest is unchanged" above code that they go on to copy.
    old, new = (
        [line.key for line in split_lines(text + "\n", language_named(language), "style")[0]]
        for text in (buggy, code)
    )
    kept = set(new)
    lost = [key for key in old if key not in kept]
    shrank = len(plain_tokens(code, language)) < 0.9 * len(plain_tokens(buggy, language))
    return shrank or len(lost) > 2 or (bool(lost) and (has_dots or _has_bare_placeholder(code, language)))


def restored(code: str, buggy: str, language: str) -> str:
    """The code with the decorators, modifiers, type hints and docstring that it merely left out."""
    code = _with_prefixes(code, buggy, language)
    if language_named(language).has_docstrings:
        code = _with_docstring(_with_type_hints(code, buggy, language), buggy, language)
    full = _with_modifiers(code, buggy, language)
    # If removing a modifier is the only change, that is the fix.
    return code if full != code and plain_tokens(full, language) == plain_tokens(buggy, language) else full


def _with_modifiers(code: str, buggy: str, language: str) -> str:
    for place in filter(None, (_LEADING_MODIFIERS, language_named(language).later_modifiers)):
        old, new = (re.compile(place).match(text, _prefixes(text, language)[1]) for text in (buggy, code))
        if old and new and set(new[1].split()) < set(old[1].split()):
            # A function that has stopped awaiting was meant to stop being `async`.
            is_meant = "await" in code_tokens(buggy, language) and "await" not in code_tokens(code, language)
            words = re.sub(r"\basync\s*", "", old[1]) if is_meant and "async" not in new[1] else old[1]
            code = code[: new.start(1)] + words + code[new.end(1) :]
    return code


def _has_bare_placeholder(code: str, language: str) -> bool:
    """Whether a placeholder has no code right below it in its block."""
    lines = code.split("\n")
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        tokens = lex(line, language)
        is_placeholder = [token.kind for token in tokens] == ["comment"] and _PLACEHOLDER.search(line[:300])
        ends_block = not below.strip() or len(indent_at(below)) < len(indent_at(line))
        if is_placeholder and (ends_block or "..." in line):
            return True
    return False


@lru_cache(maxsize=16)
def _prefixes(code: str, language: str) -> tuple[list[list[str]], int]:
    """The tokens of each decorator, attribute, template header or `export`, and where the rest begins."""
    starts = ("@", "export", "[") if language_named(language).has_bracket_attributes else ("@", "export")
    found: list[list[str]] = []
    depth, end = 0, 0
    for token in (token for token in lex_from(code, 0, language) if token.kind != "comment"):
        prefix, text = found[-1] if found else [""], token.text
        is_attached = prefix[0] == "@" and text in (".", "(", "[") and "\n" not in code[end : token.start]
        if depth or is_attached or prefix[-1] in _UNFINISHED or (prefix, text) == (["export"], "default"):
            prefix.append(text)
        elif text in starts or _LONG_START.match(code, token.start):
            found.append([text])
        else:
            return found, token.start
        opener, closer = ("<", ">") if found[-1][0] == "template" else (OPENERS, CLOSERS)
        depth, end = depth + (text in opener) - (text in closer), token.end
    return [], 0


def _with_prefixes(code: str, buggy: str, language: str) -> str:
    (had, old_start), (has, new_start) = _prefixes(buggy, language), _prefixes(code, language)
    if len(has) >= len(had) or any(prefix not in had for prefix in has):
        return code
    # If removing one of several prefixes is the only change, that is the fix.
    is_only_change = code_tokens(code[new_start:], language) == code_tokens(buggy[old_start:], language)
    return code if has and is_only_change else buggy[:old_start] + code[new_start:]


def _with_type_hints(code: str, buggy: str, language: str) -> str:
    """Restore the old header if the new one differs only by having no type hints at all."""
    (old, old_bare), (new, new_bare) = _header(buggy, language), _header(code, language)
    if old == old_bare or not new or new != new_bare:
        return code
    before, after = (
        plain_tokens(" ".join(token.text for token in bare), language) for bare in (old_bare, new)
    )
    header = buggy[old[0].start : old[-1].end]
    return code[: new[0].start] + header + code[new[-1].end :] if before == after else code


@lru_cache(maxsize=16)
def _header(code: str, language: str) -> tuple[list[Token], list[Token]]:
    """The tokens from `def` to its colon, or from a variable to its `=`, with and without the type hints."""
    start = _prefixes(code, language)[1]
    tokens = [t for t in lex(code, language, comments=False) if t.start >= start and t.text != "async"]
    last = ":" if tokens and tokens[0].text == "def" else "="
    bare: list[Token] = []
    depth, hint_depth = 0, None
    for at, token in enumerate(tokens):
        depth -= token.text in CLOSERS
        if depth == 0 and token.text == last:
            return tokens[: at + 1], [*bare, token]
        follows_variable = at == 1 or (depth == 1 and tokens[at - 2].text in ("(", ",", "*", "**"))
        if hint_depth is None and (token.text == "->" or (token.text == ":" and follows_variable)):
            hint_depth = depth
        elif hint_depth is not None and (depth < hint_depth or (depth == hint_depth and token.text in ",=")):
            hint_depth = None
        if hint_depth is None:
            bare.append(token)
        depth += token.text in OPENERS
    return [], []


def _with_docstring(code: str, buggy: str, language: str) -> str:
    if not re.search("\"\"\"|'''", buggy):
        return code
    old, new = (split_lines(text + "\n", language_named(language), "exact")[0] for text in (buggy, code))
    docstring = next((line.docstring for line in old if line.opens_definition), "")
    row = next((row for row, line in enumerate(new[:-1]) if line.opens_definition), None)
    if docstring.strip() in code or row is None or new[row].docstring:
        return code
    indent = indent_at(docstring, len(docstring) - len(docstring.lstrip()))
    end = new[row].start + len(new[row].body)
    return code[:end] + re.sub(rf"(?m)^{indent}", new[row + 1].indent, docstring) + code[end:]
