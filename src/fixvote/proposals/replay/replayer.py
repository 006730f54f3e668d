"""Learning from a pool, and proposing fixes with what was learned."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Keep, Pool
from fixvote.precedents.starter import starter_precedents
from fixvote.proposals.replay import cache
from fixvote.proposals.replay.features import describe, untrained_scores
from fixvote.proposals.replay.layout import Layout
from fixvote.proposals.replay.ranker import Case, Ranker, chances, train_ranker
from fixvote.proposals.replay.search import Search
from fixvote.proposals.replay.statistics import Counts, Statistics, gather_statistics, tree_of
from fixvote.source.bug import Bug
from fixvote.source.tokens import syntax_errors
from fixvote.support.progress import SILENT, Progress
from fixvote.voting.sample import Sample

_MOST_REPLAYS = 20

_NEIGHBOURS = 16
_SOURCES = 5
_FOLDS = 16
# The ranker is trained only if at least this many fixes repeat the edit of another fix.
_MIN_CASES = 400
# Training stops at this many tokens of buggy code. Unlike a time limit, that is repeatable.
_TRAINING_TOKENS = 160_000
# A unique fix only teaches the ranker to answer "none", so one in this many is used, with that weight.
_UNIQUE_STRIDE = 4
_QUICKLY_LEARNED = 1000  # precedents; 300 take about 2 s


class Replayer:
    """Applies the edits of a pool's precedents to other functions."""

    def __init__(self, pool: Pool, progress: Progress = SILENT, *, cached: bool = True) -> None:
        self._pool, self._progress, self._cached = pool, progress, cached
        self._learned: dict[str, tuple[_History, Ranker | None]] = {}

    def learn(self, language: str) -> None:
        """Learn from the pool, or read what was learned from the same pool before."""
        if language in self._learned:
            return
        precedents, name = (*self._starters(language), *self._pool.precedents(language)), self._file(language)
        stored = cache.load(name) if name else None
        statistics = stored[0] if stored else gather_statistics(precedents, language, self._progress)
        history = _History(self._pool, precedents, statistics)
        ranker = stored[1] if stored else train_ranker(list(history.cases(self._progress)))
        if name and not stored:
            cache.store(name, statistics, ranker)
        self._learned[language] = history, ranker

    def is_quick_to_learn(self, language: str) -> bool:
        """Whether `learn` takes seconds at most. A large pool that is new takes a minute or two."""
        if language in self._learned or len(self._pool.precedents(language)) <= _QUICKLY_LEARNED:
            return True
        return bool((name := self._file(language)) and cache.has(name))

    def _starters(self, language: str) -> list[Precedent]:
        known = {past.id for past in self._pool.precedents(language)}
        return [past for past in starter_precedents(language) if past.id not in known]

    def _file(self, language: str) -> str | None:
        if not self._cached:
            return None
        return cache.file_name(self._pool.fingerprint(language), self._starters(language), language)

    def is_trained(self, language: str) -> bool:
        """Whether scores are fitted to this pool. If not, they are only a rough guide."""
        self.learn(language)
        return self._learned[language][1] is not None

    def propose(self, bug: Bug, keep: Keep | None = None, limit: int = _MOST_REPLAYS) -> list[Sample]:
        """Distinct fixes that parse, best first. Precedents that `keep` rejects have no influence on counts.

        A score estimates the chance that the replay is exactly the fix that a developer would commit.
        """
        self.learn(bug.language)
        history, ranker = self._learned[bug.language]
        excluded = [n for n, past in enumerate(history.precedents) if not keep(past)] if keep else []
        search = history.search(bug.code, history.without(excluded))
        if not search.results:
            return []
        features = describe(search)
        scores = chances(ranker.scores(features) if ranker else untrained_scores(features))
        layout = Layout(search.tree)
        # Macros and new syntax can make good code unparsable, so an edit only has to add no errors.
        tolerated = syntax_errors(bug.code, bug.language)
        samples: dict[str, Sample] = {}
        for number in np.argsort(-scores, kind="stable").tolist():
            if len(samples) >= limit:
                break
            result = search.results[number]
            gaps = [history.statistics.action(splice.action)[1] for splice in result.splices]
            code = layout.write(result.splices, gaps)
            if code in samples or code == bug.code or syntax_errors(code, bug.language) > tolerated:
                continue
            sources = tuple(history.precedents[source] for source in search.sources(result, _SOURCES))
            message = next((past.message for past in sources if past.message), "")
            score = float(scores[number])
            samples[code] = Sample(len(samples), code, message, "replay", score=score, precedents=sources)
        return list(samples.values())


class _History:
    """The precedents that were learned from, numbered as in their statistics."""

    def __init__(self, pool: Pool, precedents: Sequence[Precedent], statistics: Statistics) -> None:
        self.pool, self.statistics = pool, statistics
        self.precedents = precedents[: len(statistics.fixes)]
        # Keyed by object identity, because two dataset files may use the same `Precedent.id`.
        self.numbers = {id(past): number for number, past in enumerate(self.precedents)}

    def without(self, excluded: Collection[int]) -> Counts:
        return Counts(self.statistics, self.precedents, excluded)

    def search(self, code: str, counts: Counts) -> Search:
        def allowed(past: Precedent) -> bool:
            return id(past) in self.numbers and bool(counts.allowed[self.numbers[id(past)]])

        hits = self.pool.nearest(code, self.statistics.language, _NEIGHBOURS, allowed)
        neighbours = [(self.numbers[id(hit.precedent)], hit.score) for hit in hits]
        return Search(tree_of(code, self.statistics.language), counts, neighbours)

    def folds(self) -> list[list[int]]:
        """The pool's own precedents in equal parts, with each commit in one part."""
        commits: dict[str | int, int] = {}
        folds: list[list[int]] = [[] for _ in range(_FOLDS)]
        for number, past in enumerate(self.precedents):
            if past.origin != "starter":
                folds[commits.setdefault(past.commit or number, len(commits)) % _FOLDS].append(number)
        return folds

    def cases(self, progress: Progress) -> Iterator[Case]:
        """Training cases: each precedent is searched as a bug, with its own fold hidden.

        Leave-one-out would leak the answer: an edit's count would be exactly one lower where it is right than
        where it is wrong, and the ranker would learn to see that.
        """
        repeats, tokens = self.statistics.repeats(), 0
        if sum(repeats) < _MIN_CASES:
            return
        for done, fold in enumerate(self.folds()):
            counts = self.without(fold)
            for place, number in enumerate(fold):
                if tokens > _TRAINING_TOKENS:
                    return
                if repeats[number] or place % _UNIQUE_STRIDE == 0:
                    share = max((done + place / len(fold)) / _FOLDS, tokens / _TRAINING_TOKENS)
                    progress.step("learning to rank edits", int(100 * share), 100)
                    past = self.precedents[number]
                    search = self.search(past.buggy, counts)
                    tokens += len(search.tree.ids)
                    if search.results:
                        fixed = tree_of(past.fixed, past.language).ids
                        right = next((n for n, r in enumerate(search.results) if r.ids == fixed), None)
                        yield Case(describe(search), right, 1 if repeats[number] else _UNIQUE_STRIDE)
