"""The code around a function, as a source of names, calls, statements and conditions."""

import re
from collections import Counter, defaultdict
from functools import cached_property, lru_cache

from fixvote.source.functions import captures
from fixvote.source.languages import language_named
from fixvote.source.nodes import BLOCK_TYPES, DOTS
from fixvote.source.parsing import TooTangled, load_grammar, parse
from fixvote.source.tokens import DEDENT, INDENT, NEWLINE, code_tokens

_LONGEST_DONOR = 140  # bytes
_LAYOUT = (NEWLINE, INDENT, DEDENT)


def tokens_of(code: str, language: str) -> tuple[str, ...]:
    return tuple(token for token in code_tokens(code, language) if token not in _LAYOUT)


class Corpus:
    def __init__(self, text: str, language: str) -> None:
        self._text, self._language = text, language_named(language)
        self._tokens = tokens = tokens_of(text, language)
        self.words = Counter(tokens)
        self.trigrams = Counter(zip(tokens, tokens[1:], tokens[2:], strict=False))
        self.members: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by the word before the dot
        self.called: Counter[str] = Counter()  # methods too
        self.functions: Counter[str] = Counter()
        for (first, second, third), count in self.trigrams.items():
            if second in DOTS and third.isidentifier():
                self.members[first][third] += count
            elif third == "(" and second.isidentifier():
                self.called[second] += count
                if first not in DOTS:
                    self.functions[second] += count
        for keyword in self._language.keywords.split():
            del self.functions[keyword]

    @cached_property
    def _flat(self) -> str:
        return " ".join('""' if token[-1] in "\"'`" else token for token in self._tokens)

    @cached_property
    def one_argument_calls(self) -> Counter[str]:
        """Such as `escape` and `self.check`."""
        found = re.findall(r"(?<![.>:] )(?<!\S)((?:\w+ (?:\.|::) )?\w+) \( [^(),]+ \)", self._flat)
        return Counter(name.replace(" ", "") for name in found if " " in name or name in self.functions)

    def argument_names(self, callee: str) -> Counter[str]:
        """The names that this function is declared or called with."""
        if callee not in self.called:
            return Counter()
        lists = re.findall(rf" {re.escape(callee)} (\((?:[^()]|\([^()]*\))*+)", self._flat)
        return Counter(name for text in lists for name in re.findall(r" ([$\w]+) (?=[,=:]|$)", text))

    @cached_property
    def donors(self) -> dict[str, Counter[str]]:
        """The short "statement"s and "condition"s, each at column 0."""
        found: dict[str, Counter[str]] = {"statement": Counter(), "condition": Counter()}
        grammar = self._language.grammars[0]
        try:
            syntax = parse(self._text, self._language, grammar)
        except TooTangled:
            return found
        for kind, nodes in captures(syntax, _donor_query(grammar)).items():
            for node in sorted(nodes, key=lambda node: node.byte_range):
                if node.end_byte - node.start_byte <= _LONGEST_DONOR and not node.is_extra:
                    text = re.sub(rf"\n[ \t]{{0,{node.start_point.column}}}", "\n", syntax.text_of(node))
                    is_bracketed = node.type in ("parenthesized_expression", "condition_clause")
                    found[kind][text[1:-1].strip() if is_bracketed else text.replace("\r", "")] += 1
        return found


@lru_cache(maxsize=16)  # suspects share files and folders
def corpus_of(text: str, language: str) -> Corpus:
    return Corpus(text, language)


def _donor_query(grammar: str) -> str:
    loaded = load_grammar(grammar)
    blocks = [f"({name} (_) @statement)" for name in BLOCK_TYPES if loaded.id_for_node_kind(name, True)]
    return " ".join([*blocks, "(_ condition: (_) @condition)"])
