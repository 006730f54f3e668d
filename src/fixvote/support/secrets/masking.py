"""Masking each secret wherever it stands: under another name, escaped, or cut short."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, quote_plus

from fixvote.support.secrets.shapes import GAP, Span, could_be_secret, secret_spans
from fixvote.support.secrets.variables import environment_secrets, project_secrets

MASK = "[masked]"

_SHORTEST = 4  # fewer characters give nothing away
_SHORTEST_WORD = 6  # a shorter secret is masked only where it is a whole string
# Stand-ins for a password. They are words of the code too, and masking them would protect nothing.
_COMMON = re.compile(
    r"true|false|none|null|empty|test(?:ing)?|dummy|example|default|local(?:host)?|dev(?:elopment)?|root|user"
    r"|admin|guest|pass(?:word)?|secret|token|change.?me|not.?needed|wrong|invalid|required|(?:en|dis)abled"
    r"|postgres(?:ql)?|mysql|redis|mongo|ollama",
    re.I,
)
_GAP_BEFORE, _GAP_AFTER = re.compile(rf"{GAP}\s?\Z"), re.compile(rf"\s?{GAP}")
_IN_WORD_BEFORE = re.compile(r"(?<!\\)\w\Z")  # the n of an escaped line break is part of no word


@dataclass(frozen=True)
class Secrets:
    """Masks these values, and whatever has the look of a secret."""

    values: frozenset[str]

    @classmethod
    def at(cls, root: Path | None = None) -> Secrets:
        """Those in the environment, and in the `.env` files under `root`."""
        return cls(frozenset([*environment_secrets(), *(project_secrets(root) if root else ())]))

    def with_those_in(self, texts: Iterable[str]) -> Secrets:
        """What has the look of a secret in one place is a secret in every other."""
        return Secrets(self.values | {text[start:end] for text in texts for start, end in secret_spans(text)})

    def mask(self, text: str, mask_of: Callable[[str], str] = lambda _: MASK) -> str:
        """`mask_of` is given the very characters that its mask replaces."""
        spans: list[Span] = []
        for start, end in sorted([*secret_spans(text), *self._spans_of_values(text)]):
            if spans and start <= spans[-1][1]:
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
        pieces, done = [], 0
        for start, end in spans:
            pieces += [text[done:start], mask_of(text[start:end])]
            done = end
        return "".join([*pieces, text[done:]])

    @cached_property
    def _by_piece(self) -> dict[str, set[str]]:
        """Each spelling of each value, under every run of `_SHORTEST` characters in it."""
        index = defaultdict(set)
        for spelling in {spelling for value in self.values for spelling in _spellings(value)}:
            for start in range(len(spelling) - _SHORTEST + 1):
                index[spelling[start : start + _SHORTEST]].add(spelling)
        return index

    def _spans_of_values(self, text: str) -> Iterator[Span]:
        index, masked_to = self._by_piece, dict[str, int]()
        for start in range(len(text) if index else 0):
            for secret in index.get(text[start : start + _SHORTEST], ()):
                if start < masked_to.get(secret, 0):
                    continue
                end = start + _SHORTEST
                while end < len(text) and text[start : end + 1] in secret:
                    end += 1
                if _gives_away(
                    secret, text[max(0, start - 16) : start], text[start:end], text[end : end + 16]
                ):
                    masked_to[secret] = end
                    yield start, end


def mask_secrets(text: str) -> str:
    """The text with each secret replaced by `MASK`, for good."""
    return Secrets.at().with_those_in([text]).mask(text)


def _spellings(value: str) -> set[str]:
    """Line by line, since output indents the lines of a value, and puts marks before them."""
    lines = {line.strip() for line in value.splitlines()}
    found = {line for line in lines if not _COMMON.fullmatch(line)}
    found |= {re.sub(r"\\([\\'\"])", r"\1", line) for line in found}  # a literal's value
    in_urls = {encode(line, "", errors="replace") for line in found for encode in (quote, quote_plus)}
    # A message that holds a repr is often shown as a repr itself.
    for _ in range(2):
        found |= {escaped for line in found for escaped in _escaped(line)}
    return found | in_urls


def _escaped(text: str) -> tuple[str, ...]:
    # Whether repr escapes an apostrophe depends on the text around it.
    reprs = repr(text)[1:-1], repr(f'{text}"')[1:-2], repr(text.encode(errors="replace"))[2:-1]
    return *reprs, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]


def _gives_away(secret: str, before: str, piece: str, after: str) -> bool:
    """Whether a piece of a secret is there as such, and not as a word that the two have in common."""
    if could_be_secret(piece):
        return True
    if piece != secret:
        # A long line is cut with no sign, and pytest's diff leaves out how two strings begin.
        ends_line = len(piece) >= 8 and after[:1] in ("", "\n") and not _COMMON.search(piece)
        is_head = secret.startswith(piece) and (ends_line or _GAP_AFTER.match(after))
        return bool(is_head or (secret.endswith(piece) and (ends_line or _GAP_BEFORE.search(before))))
    if len(secret) < _SHORTEST_WORD:
        return before.endswith(("'", '"')) and after.startswith(("'", '"', "\\"))
    is_word = re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+|\d+", secret)
    return not (is_word and (_IN_WORD_BEFORE.search(before) or re.match(r"\w", after)))
