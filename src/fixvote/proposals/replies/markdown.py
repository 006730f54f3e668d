"""The prose and the code blocks of a reply."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from fixvote.source.languages import is_language, language_of
from fixvote.source.tokens import Token, lex_from

_THINKING_END = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]")
_THINKING_START = re.compile(r"\s*+(?:<(?:think|thinking|reasoning)>|\[THINK\])")
# A fence may follow words on its line, and the code may follow the fence.
_OPENING = re.compile(
    r"(?:^(?P<indent>[ \t]*)(?P<fence>`{3,}|~{3,})|(?P<inline>`{3,}))"
    r"(?:(?:[ \t]*+[\w+#.-]++)?(?:[ \t:]++[\w./=\"'-]++)?[ \t]*+\n|(?P<label>[\w+#]++[ \t]+)?)",
    re.MULTILINE,
)
_LABEL = re.compile(r"\A[\s#*]*commit message(?:[\s*]*+:|[ \t*]*+\n)[\s*]*+", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"(?im)(?:^|(?<=\. ))[\s#*]*(?:here(?: is|'s) |below is )?(?:the )?(?:fixed|corrected|updated)\b"
    r"[^\n.]{0,40}:[\s*]*\Z"
)
# A last line that only points at a block, such as "The code" or "should be:".
_POINTER = re.compile(
    r"(?im)^[ #*]*(?:(?:the|this|your|code|function|method|version|line|original|buggy|current|old|new|is|was"
    r"|fixed|corrected|fix(?=:)|becomes|should|be|change|replace|it|to|with|here|before|after|instead|of)"
    r"\b[ ,:*]*+)+\Z"
)
_PLACE = re.compile(r"(?<![\w./@+-])([\w./@+-]+\.\w{1,6})(?:::([\w$#.:]*\w))?")
_COMMENTED_PLACE = re.compile(r"(?m)^(?:#|//) ?(?:[Ff]ile: )?(\S+\.\w{1,6}(?:::\S+)?)[ \t]*$")
_DOCUMENTATION = ('"""', "'''", "/*", "///")
_LAST_SENTENCE = 300  # characters; the patterns for the end of a passage look no further back
_THIS = r"(?:this|that|it|the following)"
_WARNING = re.compile(
    rf"(?:do not|don.t|never|avoid|should ?n.t) (?:do|writ|us|try)\w* (?:it like )?{_THIS}\b(?!.*instead)"
    rf"|\b{_THIS} (?:\w+ ){{0,2}}(?:wrong|incorrect|(?:not|\w+n.t) work)\W*$"
    rf"|(?:instead of|rather than|not like)(?: {_THIS})?\W*$"
    r"|^\W*(?:an? |the )?(?:wrong|incorrect|bad|buggy|original|before|common mistake)"
    r"(?: (?:code|version|function|way|fix|approach|example))?\W*$",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Block:
    prose: str  # the text above it
    code: str
    rest: str = ""  # all the text below it
    is_warning: bool = False  # the reply says that this is not the fix
    path: str = ""  # the two halves of a label such as `shop.py::Cart.total`
    name: str = ""


def without_thinking(text: str, buggy: str) -> str:
    """The text after a model's reasoning. The opening tag may be missing: some chat templates write it."""
    end = len(text)
    for line in reversed(text.split("\n")):
        start, indent, opens = end - len(line), len(line) - len(line.lstrip()), _THINKING_START.match(line)
        for tag in reversed(list(_THINKING_END.finditer(line))):
            # In a function that deals with such tags, one in the middle of a line is code.
            if tag[0] not in buggy or tag.start() == indent or opens:
                return text[start + tag.end() :]
        end = start - 1
    return "" if _THINKING_START.match(text) else text


def code_blocks(text: str, language: str) -> Iterator[Block]:
    """The fenced blocks. A fence inside a string or a comment of the code is part of the code."""
    position, done, tokens = 0, 0, _Tokens(text, 0, language)
    while opening := _OPENING.search(text, position):
        fence, start = opening["fence"] or opening["inline"], opening.end()
        # Before the first block there may be code without a fence, whose documentation holds fences.
        token = None if done else tokens.around(text.index(fence, opening.start()))
        if token and token.text[:5].lstrip("rR").startswith(_DOCUMENTATION):
            position = start
            continue
        if opening["label"] and not is_language(opening["label"]):  # the first word of the code
            start = opening.start("label")
        end, position = _closing(text, start, fence, language)
        prose, code = text[done : opening.start()], _unindented(text[start:end], opening["indent"] or "")
        yield Block(prose, code, text[position:], _is_warning(prose, code))
        done = position


def labelled(blocks: Iterable[Block], buggy: str) -> Iterator[Block]:
    """The blocks with their labels. A label is the line above a block, or a comment that divides it."""
    for block in blocks:
        prose, _, above = block.prose.strip().rpartition("\n")
        # A sentence may mention any file. Only a short line, or one that leads into the block, is a label.
        is_short = len(above.split()) <= 3
        path, name = _place_in(above) if is_short or above.rstrip("*").endswith(":") else ("", "")
        first, *parts = [block.code] if _COMMENTED_PLACE.search(buggy) else _COMMENTED_PLACE.split(block.code)
        yield replace(
            block, prose=prose if path and is_short else block.prose, code=first, path=path, name=name
        )
        for comment, code in zip(parts[::2], parts[1::2], strict=True):
            yield Block("", code, block.rest, block.is_warning, *_place_in(comment))


def _place_in(line: str) -> tuple[str, str]:
    places = [(path, name) for path, name in _PLACE.findall(line[-_LAST_SENTENCE:]) if language_of(path)]
    return places[-1] if places else ("", "")


def _is_warning(prose: str, code: str) -> bool:
    """Whether the sentence before a block, or a comment that opens it, says that it is not the fix."""
    sentence = re.split(r"\n|(?<=[.!?]) ", prose.strip()[-_LAST_SENTENCE:])[-1]
    comment = re.match(r"\s*(?:#|//)(.{0,300})", code)
    leads_in = not sentence.endswith(".")  # a sentence with a full stop is about the previous block
    return bool((leads_in and _WARNING.search(sentence)) or (comment and _WARNING.search(comment[1])))


def message_of(passages: Sequence[str]) -> str:
    """The passage labelled as the commit message, or else the first that is more than a lead-in."""
    for passage in sorted(passages, key=lambda passage: not _LABEL.match(passage)):
        text = _LABEL.sub("", passage.strip())
        for ending in (_LEAD_IN, _POINTER):
            if found := ending.search(text, max(0, len(text) - _LAST_SENTENCE)):
                text = text[: found.start()].strip()
        if text:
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


class _Tokens:
    """Finds the tokens at ascending positions of a text, in one pass."""

    def __init__(self, text: str, start: int, language: str) -> None:
        self._rest = lex_from(text, start, language)
        self._current = next(self._rest, None)

    def around(self, position: int) -> Token | None:
        """The token that begins before a position and ends after it."""
        while self._current and self._current.end <= position:
            self._current = next(self._rest, None)
        return self._current if self._current and self._current.start < position else None


def _closing(text: str, start: int, fence: str, language: str) -> tuple[int, int]:
    """The span of the fence that closes a block; the end of the text if there is none."""
    mark = f"{fence}{fence[0]}*+"
    pattern = re.compile(rf"(?m)^[ \t]*+{mark}(?![\w+#])|(?<!{fence[0]}){mark}[ \t]*+$")
    tokens, span = _Tokens(text, start, language), (len(text), len(text))
    for found in pattern.finditer(text, start):
        span, token = found.span(), tokens.around(found.start() + found[0].index(fence))
        if not token or token.kind not in ("string", "comment"):
            break
    return span
