"""The names that a diff takes out of the code, moves or renames. Tests may follow them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from fixvote.errors import BadInput
from fixvote.source.edits import Replacement, edited, lines_of
from fixvote.source.files import SourceFile
from fixvote.source.functions import definitions_of, functions_in, functions_of, parse_file
from fixvote.source.imports import file_imports
from fixvote.source.languages import language_named
from fixvote.source.matching import diff
from fixvote.source.patch import Change
from fixvote.source.revision import revisions_of
from fixvote.source.roles import without_tests
from fixvote.source.statements import statements_of
from fixvote.source.tokens import lex
from fixvote.support.text import decode

_WORD = re.compile(r"[^\W\d][\w$]*")
_PIECE = re.compile(r"[\w$]+|\S")
_LONGEST_HUNK = 50_000  # characters; to compare the words of a changed image would take minutes


class Names:
    def __init__(self, code: Sequence[Change], tests: Iterable[tuple[bytes, bytes]]) -> None:
        """`tests` are the files on the tests' side, each as it was and as it is."""
        left: set[str] = set()
        arrived: set[str] = set()
        self._declared: Counter[str] = Counter()  # how many more times than before
        words_now: set[str] = set()
        for revision in revisions_of(code):
            old, new = _definitions(revision.before), _definitions(revision.after)
            left |= old - new
            arrived |= new - old
            self._declared.update([*new, *_members(revision.after)])
            self._declared.subtract([*old, *_members(revision.before)])
            words_now.update(_WORD.findall(revision.after.text))
        self.moved = left & arrived
        self.brought = {name for name in arrived - left if self._declared[name] > 0}
        self.retired = {name for name in left - arrived if self._declared[name] < 0}
        texts = [
            (decode(old)[0], decode(new)[0]) for old, new in (*tests, *((c.before, c.after) for c in code))
        ]
        swaps = Counter((old[0], new) for pair in texts for old, new in _swaps(*pair))
        self._renames = {
            old: new for (old, new), _ in reversed(swaps.most_common()) if self._is_rename(old, new)
        }
        self._misses = {name for name, more in self._declared.items() if more < 0} - words_now

    def is_about_a_removal(self, code: str) -> bool:
        """Whether a test's code uses a function, class, constant or module that is no more."""
        own = set(re.findall(r"([\w$]+) *=(?![=>])", code))
        return bool((self.retired - self._renames.keys() - own).intersection(_WORD.findall(code)))

    def explains(self, error: str) -> bool:
        """Whether an error says that something is missing which the diff has removed or moved."""
        first = error.strip().partition("\n")[0]
        missed = (self.retired | self.moved | self._misses) - self._renames.keys()
        return not re.match(r"(?i)assert|expect", first) and not missed.isdisjoint(_WORD.findall(first))

    def carried_over(self, old: str, new: str) -> str:
        """An old file with the code's renames, as far as its new version shows them."""
        edits = [
            Replacement(word.start(), word.end(), other)
            for word, other in _swaps(old, new)
            if self._is_rename(word[0], other) or self._leads_to_a_move(old, word.end())
        ]
        everywhere = {name: other for name, other in self._renames.items() if name in self.retired}
        kept = set(_WORD.findall(new))
        return _WORD.sub(lambda m: m[0] if m[0] in kept else everywhere.get(m[0], m[0]), edited(old, edits))

    def with_new_imports(self, old: SourceFile, new: SourceFile) -> str:
        """An old file's text, with the imports of the new one if its own name something that has left."""
        with suppress(BadInput):
            were, are = ([item for item, _ in file_imports(parse_file(file), 0)] for file in (old, new))
            words = _WORD.findall(" ".join(old.text[item.start : item.end] for item in were))
            if are and not (self.retired | self.moved).isdisjoint(words):
                imports = "\n".join(new.text[item.start : item.end] for item in are)
                texts = [imports, *[""] * (len(were) - 1)]
                edits = (Replacement(i.start, i.end, text) for i, text in zip(were, texts, strict=True))
                return edited(old.text, edits)
        return old.text

    def _is_rename(self, old: str, new: str) -> bool:
        return self._declared[old] < 0 < self._declared[new]

    def _leads_to_a_move(self, text: str, position: int) -> bool:
        member = re.compile(r"(?:\.|::)([\w$]+)").match(text, position)
        return bool(member and member[1] in self.moved)


def _definitions(file: SourceFile) -> set[str]:
    """Its functions, classes and constants, and the module itself."""
    if not file.data:
        return set()
    names = {file.path.parent.name if file.path.stem in ("__init__", "index", "mod") else file.path.stem}
    with suppress(BadInput):
        syntax = parse_file(file)
        functions = {function.name for function in functions_of(syntax)}
        for _, name, _ in definitions_of(syntax):
            owner, _, bare_name = name.rpartition(".")
            names.update(() if owner in functions else [bare_name])
        names.update(name for statement in statements_of(syntax) for name in statement.defines)
    return names - inline_tests(file)


def inline_tests(file: SourceFile) -> set[str]:
    """The names of the tests that stand among a file's own code, as in Rust."""
    with suppress(BadInput):
        functions = functions_in(file) if language_named(file.language).inline_tests else []
        return {each.bare_name for each in set(functions).difference(without_tests(functions, file))}
    return set()


def _members(file: SourceFile) -> Iterator[str]:
    """Its parameters, fields and variables, once for each place that declares or sets them."""
    tokens = lex(file.text, file.language, comments=False)
    for token, following in pairwise(tokens):
        # A name with a capital before a colon is more often a type, as in `except ValueError:`.
        if token.kind == "name" and (
            following.text == "=" or (following.text in ":?" and token.text[0].islower())
        ):
            yield token.text
    with suppress(BadInput):
        for function in functions_of(parse_file(file)):
            yield from re.findall(r"[(,] *\**([\w$]+)(?= *[,)])", function.parameters)


def _swaps(old: str, new: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each word of the old text that another has taken the place of."""
    old_lines, new_lines = lines_of(old), lines_of(new)
    position = line = 0
    for gone, come in diff(old_lines, new_lines) if old and new else ():
        position += sum(map(len, old_lines[line : gone.start]))
        line, end = gone.start, position + sum(map(len, old_lines[gone.start : gone.stop]))
        replacement = "".join(new_lines[come.start : come.stop])
        if max(end - position, len(replacement)) > _LONGEST_HUNK:
            continue
        were, are = list(_PIECE.finditer(old, position, end)), _PIECE.findall(replacement)
        for these, those in diff([piece[0] for piece in were], are):
            if len(these) == len(those):
                yield from ((were[a], are[b]) for a, b in zip(these, those, strict=True))
