"""Restoring the decorators and docstrings that a reply left out, and detecting a body that it skipped."""

import ast
import re
from collections.abc import Sequence
from functools import lru_cache

from fixvote.source.indentation import indent_at
from fixvote.source.keys import plain_tokens
from fixvote.source.languages import language_named
from fixvote.source.lines import split_lines
from fixvote.source.parsing import python_tree
from fixvote.source.tokens import Token, code_tokens, lex, parses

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
# Each group is a run of modifiers, which may be empty.
_LEADING_MODIFIERS = re.compile(rf"((?:(?:{_MODIFIER})\s+(?![(=]))*)")
_ASYNC_AFTER_BINDING = re.compile(r"[^(\n]*?[=:]\s*((?:async\b\s*)?)(?=\(|function\b|\w+\s*=>)")
_LATER_MODIFIERS = {
    "javascript": _ASYNC_AFTER_BINDING,
    "typescript": _ASYNC_AFTER_BINDING,
    "ruby": re.compile(r"def\s+((?:self\.)?)"),
    "cpp": re.compile(r"[^{;]*?\)((?:\s*(?:const|noexcept|override|final))*)\s*(?:\{|->)"),
}
_Definition = ast.FunctionDef | ast.AsyncFunctionDef
_MAY_HAVE_PREFIX = ("@", "#", "[", "/", "export", "template")


def is_elided(code: str, buggy: str, language: str) -> bool:
    """Whether a new placeholder, such as `# ... rest unchanged`, stands where code went missing."""
    has_dots = len(_BARE_DOTS.findall(code)) > len(_BARE_DOTS.findall(buggy))
    # Most samples have no new comment, and that shows without lexing them.
    if not has_dots and all(text in buggy for text in re.findall(language_named(language).comments, code)):
        return False
    comments = [
        token.text for token in lex(code, language) if token.kind == "comment" and token.text not in buggy
    ]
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
    if language == "python":
        code = _with_docstring(_with_type_hints(_with_annotation(code, buggy), buggy), buggy)
    full = _with_modifiers(code, buggy, language)
    # If removing a modifier is the only change, that is the fix.
    return code if full != code and plain_tokens(full, language) == plain_tokens(buggy, language) else full


def _with_modifiers(code: str, buggy: str, language: str) -> str:
    for place in filter(None, (_LEADING_MODIFIERS, _LATER_MODIFIERS.get(language))):
        old, new = (place.match(text, _prefixes(text, language)[1]) for text in (buggy, code))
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
def _prefixes(code: str, language: str) -> tuple[list[tuple[str, ...]], int]:
    """The tokens of each decorator, attribute, template header or `export`, and where the rest begins."""
    if not code.startswith(_MAY_HAVE_PREFIX):
        return [], 0
    tokens = [token for token in lex(code, language) if token.kind != "comment"]
    found, index = [], 0
    while (
        index < len(tokens)
        and (end := _prefix_end(tokens, index, code, language)) < len(tokens)
        and end > index
    ):
        found.append(tuple(token.text for token in tokens[index:end]))
        index = end
    return found, tokens[index].start if tokens else 0


def _prefix_end(tokens: Sequence[Token], start: int, code: str, language: str) -> int:
    def text(index: int) -> str:
        return tokens[index].text if index < len(tokens) else ""

    def past_brackets(index: int) -> int:
        opener, closer, depth = text(index), {"(": ")", "[": "]", "<": ">"}[text(index)], 0
        for position in range(index, len(tokens)):
            depth += (text(position) == opener) - (text(position) == closer)
            if depth == 0:
                return position + 1
        return len(tokens)

    first, second = text(start), text(start + 1)
    if first == "export":
        return start + 1 + (second == "default")
    if (first, second) in (("#", "["), ("template", "<")):
        return past_brackets(start + 1)
    if first == "[" and language in ("csharp", "cpp", "c"):
        return past_brackets(start)
    if first != "@":
        return start
    end = start + 2
    while text(end) in (".", "(", "[") and "\n" not in code[tokens[end - 1].end : tokens[end].start]:
        end = end + 2 if text(end) == "." else past_brackets(end)
    return end


def _with_prefixes(code: str, buggy: str, language: str) -> str:
    (had, old_start), (has, new_start) = _prefixes(buggy, language), _prefixes(code, language)
    if len(has) >= len(had) or any(prefix not in had for prefix in has):
        return code
    # If removing one of several prefixes is the only change, that is the fix.
    is_only_change = code_tokens(code[new_start:], language) == code_tokens(buggy[old_start:], language)
    return code if has and is_only_change else buggy[:old_start] + code[new_start:]


def _with_annotation(code: str, buggy: str) -> str:
    """Restore a variable's annotation, without which a dataclass would lose the field."""
    old = re.match(r"(\w+) *:[^=\n]+=", buggy)
    new = old and re.match(rf"{old[1]} *=", code)
    return old[0] + code[new.end() :] if old and new and parses(old[0] + " 0", "python") else code


def _with_type_hints(code: str, buggy: str) -> str:
    """Restore the old header if the new one differs only by having no type hints at all."""
    before = _header(buggy)
    header = buggy[before[0] : before[1]] if before else ""
    if header in code or not re.search(r"->|:.*:", header, re.DOTALL):
        return code
    trees = [tree.body[0] if tree and tree.body else None for tree in map(python_tree, (buggy, code))]
    old, new = trees
    if not isinstance(old, _Definition) or not isinstance(new, _Definition):
        return code
    arguments = [node for node in ast.walk(old.args) if isinstance(node, ast.arg)]
    had_hints = old.returns or any(argument.annotation for argument in arguments)
    for argument in arguments:
        argument.annotation = None
    if not had_hints or new.returns or ast.dump(old.args) != ast.dump(new.args):
        return code
    after = _header(code)
    return code[: after[0]] + header + code[after[1] :] if after else code


@lru_cache(maxsize=16)
def _header(code: str) -> tuple[int, int] | None:
    """The span from `def` to its colon, if the body is on lines of its own."""
    lines = split_lines(code + "\n", language_named("python"), "exact")[0]
    first = next((line for line in lines if line.key[0] in ("def", "async")), None)
    last = next((line for line in lines if line.opens_definition), None)
    if not first or not last:
        return None
    return code.find("def", first.start), last.start + len(last.indent + last.code)


@lru_cache(maxsize=16)
def _docstring(code: str) -> str:
    lines = split_lines(code + "\n", language_named("python"), "exact")[0]
    return next((line.docstring for line in lines if line.opens_definition), "")


def _with_docstring(code: str, buggy: str) -> str:
    docstring = _docstring(buggy) if '"""' in buggy or "'''" in buggy else ""
    if docstring.strip() in code:
        return code
    new = split_lines(code + "\n", language_named("python"), "exact")[0]
    row = next((row for row, line in enumerate(new[:-1]) if line.opens_definition), None)
    if row is None or new[row].docstring:
        return code
    indent = indent_at(docstring, len(docstring) - len(docstring.lstrip()))
    end = new[row].start + len(new[row].body)
    return code[:end] + re.sub(rf"(?m)^{indent}", new[row + 1].indent, docstring) + code[end:]
