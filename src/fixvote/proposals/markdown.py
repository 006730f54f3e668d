"""The prose and the code blocks of a reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fixvote.source.languages import is_language
from fixvote.source.tokens import lex

_THINKING_END = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]")
_THINKING_START = re.compile(r"\s*(?:<(?:think|thinking|reasoning)>|\[THINK\])")
# A fence may follow words on its line, and the code may follow the fence.
_OPENING = re.compile(
    r"(?:^(?P<indent>[ \t]*)(?P<fence>`{3,}|~{3,})|(?P<inline>`{3,}))"
    r"(?:[ \t]*[\w+#.-]*(?:[ \t:]+(?:[\w./=\"'-]+))?[ \t]*\n|(?P<label>[\w+#]+[ \t]+)?)",
    re.MULTILINE,
)
_LABEL = re.compile(r"\A[\s#*]*commit message[\s*]*[:\n][\s*]*", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"(?im)(?:^|(?<=\. ))[\s#*]*(?:here(?: is|'s) |below is )?(?:the )?(?:fixed|corrected|updated)\b"
    r"[^\n.]{0,40}:[\s*]*\Z"
)
# A last line that only points at a block, such as "The code" or "should be:".
_POINTER = re.compile(
    r"(?im)^[ #*]*(?:(?:the|this|your|code|function|method|version|line|original|buggy|current|old|new|is|was"
    r"|fixed|corrected|fix(?=:)|becomes|should|be|change|replace|it|to|with|here|before|after|instead|of)"
    r"\b[ ,:*]*)+\Z"
)
_THIS = r"(?:this|that|it|the following)"
_WARNING = re.compile(
    rf"(?:do not|don.t|never|avoid|should ?n.t) (?:do|writ|us|try)\w* (?:it like )?{_THIS}\b(?!.*instead)"
    rf"|\b{_THIS} (?:\w+ ){{0,2}}(?:wrong|incorrect|(?:not|\w+n.t) work)\W*$"
    rf"|(?:instead of|rather than|not like)(?: {_THIS})?\W*$"
    r"|^\W*(?:an? |the )?(?:wrong|incorrect|bad|buggy|original|before|common mistake)"
    r"(?: (?:code|version|function|way|fix|approach|example))?\W*$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Block:
    code: str
    start: int  # of its fences
    end: int


def without_thinking(text: str, buggy: str) -> str:
    """The answer after a model's reasoning, whose opening tag the chat template may have held."""
    for tag in reversed(list(_THINKING_END.finditer(text))):
        line = text[text.rfind("\n", 0, tag.start()) + 1 : tag.end()].strip()
        # The function itself may deal with such tags.
        if tag[0] not in buggy or line == tag[0] or _THINKING_START.match(line):
            return text[tag.end() :]
    return "" if _THINKING_START.match(text) else text


def code_blocks(text: str, language: str) -> list[Block]:
    """The fenced blocks. A fence inside a string or a comment of the code is part of the code."""
    blocks: list[Block] = []
    position = 0
    while opening := _OPENING.search(text, position):
        fence, start = opening["fence"] or opening["inline"], opening.end()
        if not blocks and _is_inside_code(text, text.index(fence, opening.start()), language):
            position = start
            continue
        if opening["label"] and not is_language(opening["label"]):  # the first word of the code
            start = opening.start("label")
        end, position = _closing(text, start, fence, language)
        blocks.append(Block(_unindented(text[start:end], opening["indent"] or ""), opening.start(), position))
    return blocks


def is_warning(prose: str, code: str) -> bool:
    """Whether the sentence before a block, or a comment that opens it, says that it is not the fix."""
    sentence = re.split(r"\n|(?<=[.!?]) ", prose.strip()[-300:])[-1]
    comment = re.match(r"\s*(?:#|//)(.{0,300})", code)
    leads_in = not sentence.endswith(".")  # a full stop ends a remark on the block before
    return bool((leads_in and _WARNING.search(sentence)) or (comment and _WARNING.search(comment[1])))


def message_of(passages: Sequence[str]) -> str:
    """The passage labelled as the commit message, or else the first that says something."""
    for passage in sorted(passages, key=lambda passage: not _LABEL.match(passage)):
        text = _LEAD_IN.sub("", _LABEL.sub("", passage.strip())).strip()
        if text := _POINTER.sub("", text).strip():
            return text
    return ""


def announces_message(prose: str) -> bool:
    """Whether the block after this prose may be the commit message, which some models fence too."""
    return not prose.strip() or _LABEL.fullmatch(prose) is not None


def _unindented(code: str, indent: str) -> str:
    """A block without the indentation that it has as a whole, as in a list item."""
    lines = code.split("\n")
    if all(line.startswith(indent) for line in lines if line.strip()):
        return "\n".join(line.removeprefix(indent) for line in lines)
    return code


def _is_inside_code(text: str, position: int, language: str) -> bool:
    """Whether a fence stands in a docstring or a comment of code that has no fence around it."""
    return any(
        token.start < position < token.end and token.text.lstrip("rR").startswith(('"""', "'''", "/*", "///"))
        for token in lex(text, language)
    )


def _closing(text: str, start: int, fence: str, language: str) -> tuple[int, int]:
    """The span of the fence that closes a block; the end of the text if there is none."""
    mark = f"{fence}{fence[0]}*"
    fences = list(re.compile(rf"(?m)^[ \t]*{mark}(?![\w+#])|{mark}[ \t]*$").finditer(text, start))
    if len(fences) < 2:
        return fences[0].span() if fences else (len(text), len(text))
    spans = [
        (t.start + start, t.end + start)
        for t in lex(text[start:], language)
        if t.kind in ("string", "comment")
    ]
    for found in fences:
        position = found.start() + found[0].index(fence)
        if not any(begin < position < end for begin, end in spans):
            return found.span()
    return fences[-1].span()
