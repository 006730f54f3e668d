"""The signals that score code for how likely it is to hold the fault.

To add one, write a function that gives a score for each target, and put it in a list at the end.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fixvote.locating.clues import Clues
from fixvote.runners.failures import Failure
from fixvote.source.targets import Target
from fixvote.source.tokens import WORD_IN_NAME, code_tokens

_CLEAR_LIKENESS = 5.0  # a word or two in common is a weak sign, even if no function has more
_BRANCHES = frozenset({"if", "elif", "for", "while", "except", "catch", "case", "and", "or", "&&", "||"})


class Score(NamedTuple):
    weight: float  # in log-odds, so the weights of several signals are added
    reason: str = ""  # shown to the user; empty if the signal has nothing to say


Signal = Callable[[Sequence[Target], Clues], Iterable[Score]]


def _in_stack_trace(targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
    """A function is more suspect the nearer it is to the top of a stack trace."""
    for target in targets:
        height = _mean_reciprocal_rank(target, clues.stacks)
        yield Score(1.5 * height * _reliance(target, clues), "in the stack trace" if height else "")


def _called_by_test(targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
    """A function is more suspect the fewer calls lie between it and the failing test."""
    for target in targets:
        depth = clues.depths.get(target)
        if depth is None:
            yield Score(0)
            continue
        indirect = "" if target in clues.coverage.functions else "called by code that the failing test calls"
        reason = indirect if depth else "called by the failing test"
        yield Score(0.3 / (1 + depth) * _reliance(target, clues), reason)


def _run_by_failing_tests(targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
    """A function is more suspect if failing tests run lines of it that passing tests do not.

    Ochiai's score is 1 for a line that every failing test runs and no passing test does.
    """
    best = max(clues.coverage.functions.values(), default=1)
    for target in targets:
        if ochiai := clues.coverage.functions.get(target, 0):
            reason = f"run by the failing test (Ochiai {ochiai:.2f})"
        elif ochiai := clues.untraced.get(target, 0):
            reason = "the failing test uses its result, which may be cached or compiled"
        else:
            reason = "may have run before the failing test" if target in clues.remote else ""
        yield Score(0.84 * math.log(ochiai + 0.01) + 2.3 * ochiai / best, reason)


def _ran_last(targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
    """A function is more suspect if it reached a new line shortly before the failure."""
    for target in targets:
        lateness = _mean_reciprocal_rank(target, clues.coverage.latest_first)
        yield Score(1.3 * lateness, "ran just before the failure" if lateness > 0.5 else "")


def _named_like_test(targets: Sequence[Target], clues: Clues, weight: float) -> Iterator[Score]:
    """A function is more suspect if its name shares rare words with the failing test's name."""
    titles = title_words(clues.failure) - {"test"}
    names = [words_in(re.sub(r"__\w+__", "", target.function.name)) for target in targets]
    rarity = rarity_in(names)
    for name in names:
        shared = math.fsum(rarity[word] for word in name & titles)
        yield Score(weight * shared, "named like the failing test" if shared else "")


def _shares_words(targets: Sequence[Target], clues: Clues, weight: float) -> Iterable[Score]:
    """Code is more suspect if it shares rare words with the failing test and its output."""
    titles = title_words(clues.failure)
    query = titles | words_in(f"{clues.failure.test_source} {clues.failure.output}")
    vocabularies = [words_in(f"{target.function.name} {target.function.code}") for target in targets]
    rarity = rarity_in(vocabularies)

    def likeness(words: set[str]) -> float:
        shared = math.fsum(rarity[word] ** 2 * (2 if word in titles else 1) for word in words & query)
        return shared / (math.hypot(*(rarity[word] for word in sorted(words))) or 1)

    likenesses = list(map(likeness, vocabularies))
    best = max([_CLEAR_LIKENESS, *likenesses])
    return [Score(weight * value / best) for value in likenesses]


def _file_named_like_test(targets: Sequence[Target], clues: Clues, weight: float) -> Iterator[Score]:
    """Code is more suspect if its file is named like the failing test or the test's file."""
    subjects = (title_words(clues.failure) | words_in(Path(clues.failure.test_path).stem)) - {"test"}
    for target in targets:
        yield Score(weight if subjects & words_in(target.file.path.stem) else 0)


def _branches(targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
    """A function with more branches has more ways to be wrong."""
    for target in targets:
        tokens = code_tokens(target.function.code, target.file.language)
        yield Score(0.7 * math.log(1 + sum(token in _BRANCHES for token in tokens)))


def _size(targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
    """A longer constant has more ways to be wrong."""
    for target in targets:
        yield Score(0.5 * math.log(len(code_tokens(target.function.code, target.file.language))))


def _changes_with_test(targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
    """Code is more suspect if its file often changes together with the failing test's file."""
    for commits in map(clues.history.commits_with_test, targets):
        reason = "its file often changes with the test's" if commits > 2 else ""
        yield Score(0.65 * math.log(1 + commits), reason)


def _recently_changed(
    targets: Sequence[Target], clues: Clues, uncommitted: float, last_commit: float
) -> Iterator[Score]:
    """Code is more suspect if it changed lately, above all if the change is not yet committed."""
    for age in map(clues.history.age, targets):
        if age is None:
            yield Score(0)
        elif age == 0:
            yield Score(uncommitted, "has uncommitted changes")
        else:  # an earlier commit counts for less
            yield Score(last_commit / age, "changed in a recent commit" if last_commit else "")


def _reliance(target: Target, clues: Clues) -> int:
    """Stacks and calls count for more where coverage says nothing."""
    return 1 if target in clues.coverage.functions else 3


def _mean_reciprocal_rank(target: Target, rankings: Sequence[Sequence[Target]]) -> float:
    """1 for a target that is first in every ranking, and 0 for one that is in none."""
    return sum(1 / (1 + ranking.index(target)) / len(rankings) for ranking in rankings if target in ranking)


def words_in(text: str) -> set[str]:
    return {re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word.lower()) for word in WORD_IN_NAME.findall(text)}


def title_words(failure: Failure) -> set[str]:
    """The words in the names of the failing tests, without their files and parameters."""
    return words_in(" ".join(re.sub(r"^\S*?(?:::| > )|\[.*", "", test) for test in failure.failing[:20]))


def rarity_in(documents: Sequence[set[str]]) -> dict[str, float]:
    """The inverse document frequency of each word."""
    counts = Counter(word for document in documents for word in document)
    return {word: math.log(1 + len(documents) / count) for word, count in counts.items()}


# Reasons are shown in this order. The weights were fitted on real fixes. Those commits are
# all in Python, and say little about stack traces, calls and recency, which are set by judgement.
FOR_FUNCTIONS: Sequence[Signal] = (
    _in_stack_trace,
    _called_by_test,
    _run_by_failing_tests,
    _ran_last,
    partial(_named_like_test, weight=0.39),
    partial(_shares_words, weight=3.4),
    partial(_file_named_like_test, weight=0.9),
    _branches,
    _changes_with_test,
    partial(_recently_changed, uncommitted=5, last_commit=0.6),
)
FOR_CONSTANTS: Sequence[Signal] = (
    partial(_named_like_test, weight=0.5),
    partial(_shares_words, weight=2),
    partial(_file_named_like_test, weight=1),
    _size,
    _changes_with_test,
    partial(_recently_changed, uncommitted=99, last_commit=0),
)
