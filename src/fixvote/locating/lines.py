"""Ranking the lines of one suspect."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fixvote.locating.coverage import Coverage
from fixvote.locating.project import Project
from fixvote.locating.signals import Score, rarity_in, title_words, words_in
from fixvote.runners.failures import Failure
from fixvote.runners.traces import Frame
from fixvote.source.languages import language_named
from fixvote.source.targets import Target
from fixvote.source.tokens import CLOSERS, OPENERS, Token, lex_without_prose

_CONDITIONS = frozenset({"if", "elif", "elsif", "unless", "while", "and", "or", "&&", "||", "?"})
_PUNCTUATION = frozenset({*"()[]{},;:", "else", "try", "finally", "end", "do", "begin"})


@dataclass(frozen=True)
class RankedLine:
    number: int  # within the suspect's code, from 1
    share: float  # of the suspect's score; the shares of its lines add up to 1
    reasons: tuple[str, ...] = ()
    ran: bool | None = None  # in a failing test; None where no trace shows the function


def rank_lines(target: Target, project: Project, failure: Failure, coverage: Coverage) -> list[RankedLine]:
    """The lines that hold code, likeliest first. Those that no failing test runs come last."""
    code = Code(target, project, failure, coverage)
    by_line = list(zip(*(signal(code) for signal in SIGNALS), strict=True))
    lines = [
        RankedLine(
            number,
            math.exp(math.fsum(score.weight for score in scores)),
            tuple(score.reason for score in scores if score.reason),
            number in code.ochiai if code.ochiai else None,
        )
        for number, scores in zip(code.tokens, by_line, strict=True)
    ]
    return in_order(lines)


def in_order(lines: Sequence[RankedLine]) -> list[RankedLine]:
    """Likeliest first, with shares that add up to 1."""
    total = math.fsum(line.share for line in lines)
    shared = [replace(line, share=line.share / total) for line in lines]
    return sorted(shared, key=lambda line: (line.ran is False, -line.share, line.number))


class Code:
    """A suspect's lines, and what the failure shows about them. Lines are numbered within the suspect."""

    def __init__(self, target: Target, project: Project, failure: Failure, coverage: Coverage) -> None:
        self.function, self.failure, self.coverage = target.function, failure, coverage
        self._path, self._span = project.path_of(target), project.lines_of(target)
        code, language = target.function.code, target.file.language
        joins_lines = language_named(language).blocks == "indentation"
        self.tokens: dict[int, list[Token]] = defaultdict(list)
        self.statements: dict[int, int] = {}  # the first line of each line's statement
        number, first, depth, position = 1, 1, 0, 0
        for token in lex_without_prose(code, language):
            number, position = number + code.count("\n", position, token.start), token.start
            if number not in self.statements:
                first = self.statements[number] = first if depth > 0 and joins_lines else number
            depth += (token.text in OPENERS) - (token.text in CLOSERS)
            self.tokens[number].append(token)
        self.tokens = {n: its for n, its in self.tokens.items() if {t.text for t in its} - _PUNCTUATION}

    def numbers(self, frames: Iterable[Frame]) -> list[int]:
        own = (frame for frame in frames if frame.path == self._path and frame.line in self._span)
        return [frame.line - self._span.start + 1 for frame in own]

    @cached_property
    def header(self) -> range:
        """The lines of the decorators and the signature."""
        name = self.function.bare_name
        named = (n for n, tokens in self.tokens.items() if any(token.text == name for token in tokens))
        first = 0 if self.function.is_statement else self.statements.get(next(named, 0), 0)
        last = max((n for n, start in self.statements.items() if start == first), default=0)
        return range(1, last + 1) if any(n > last for n in self.tokens) else range(0)

    @cached_property
    def ochiai(self) -> dict[int, float]:
        """For each line that a failing test ran. A trace skips some lines of a statement, and the header."""
        frames = [Frame(self._path, line) for line in self._span]
        own = {
            n: self.coverage.lines[frame] for n, frame in enumerate(frames, 1) if frame in self.coverage.lines
        }
        by_statement = {self.statements.get(n): score for n, score in sorted(own.items(), reverse=True)}
        scores = {n: own.get(n) or by_statement.get(self.statements[n], 0) for n in self.tokens}
        scores |= dict.fromkeys(self.header, min(own.values(), default=0))
        return {n: score for n, score in scores.items() if score}


def _in_stack_trace(code: Code) -> Iterator[Score]:
    innermost = [numbers[0] for trace in code.failure.traces if (numbers := code.numbers(trace))]
    statements = [code.statements.get(number) for number in innermost]
    for number in code.tokens:
        hits = innermost.count(number) + statements.count(code.statements[number])
        yield Score(hits / len(innermost) if hits else 0, "in the stack trace" * (number in innermost))


def _run_by_failing_tests(code: Code) -> Iterator[Score]:
    best, least = max(code.ochiai.values(), default=0), min(code.ochiai.values(), default=0)
    for number in code.tokens:
        if ochiai := code.ochiai.get(number):
            stands_out = ochiai == best > least
            yield Score(1.5 * ochiai / best, f"few passing tests run it (Ochiai {ochiai:.2f})" * stands_out)
        else:
            yield Score(-3, "no failing test runs it") if best else Score(0)


def _ran_last(code: Code) -> Iterator[Score]:
    orders = [numbers for frames in code.coverage.orders if (numbers := code.numbers(frames))]
    last = [code.statements.get(numbers[-1]) for numbers in orders if len(numbers) > 1]
    for number in code.tokens:
        share = last.count(code.statements[number]) / len(last) if last else 0
        yield Score(0.4 * share, "the last new line that the function ran" * (share > 0.5))


def _shares_words(code: Code) -> Iterator[Score]:
    query = title_words(code.failure) | words_in(f"{code.failure.test_source} {code.failure.output}")
    vocabularies = [
        words_in(" ".join(token.text for token in tokens if token.kind != "keyword"))
        for tokens in code.tokens.values()
    ]
    rarity = rarity_in(vocabularies)
    shared = [math.fsum(rarity[word] for word in words & query) for words in vocabularies]
    for value in shared:
        share = value / max(shared) if value else 0
        yield Score(share, "shares words with the failure" * (share == 1))


def _kind_of_line(code: Code) -> Iterator[Score]:
    for number, tokens in code.tokens.items():
        is_condition = any(token.text in _CONDITIONS for token in tokens)
        has_string = any(token.kind == "string" for token in tokens)
        is_seldom_changed = tokens[0].text == "return" or code.statements[number] != number
        weight = (
            0.2 * is_condition + 0.5 * has_string - 0.35 * is_seldom_changed + 0.25 * math.log(len(tokens))
        )
        yield Score(-2 if number in code.header else weight)


SIGNALS = (_in_stack_trace, _run_by_failing_tests, _ran_last, _shares_words, _kind_of_line)
