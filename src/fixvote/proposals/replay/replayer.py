"""Learning from a pool, and proposing fixes with what was learned."""

import pickle
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path

import numpy as np

from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Keep, Pool
from fixvote.precedents.starter import starter_precedents
from fixvote.proposals.replay.evidence import Counts, Evidence, gather_evidence, tree_of
from fixvote.proposals.replay.features import describe, untrained_scores
from fixvote.proposals.replay.layout import Layout
from fixvote.proposals.replay.ranker import Case, Ranker, chances, train_ranker
from fixvote.proposals.replay.search import Search
from fixvote.source.bug import Bug
from fixvote.source.languages import language_named
from fixvote.source.parsing import count_errors, parse_snippet
from fixvote.source.tokens import parses
from fixvote.support.progress import SILENT, Progress
from fixvote.support.storage import cache_folder, write_atomically
from fixvote.voting.sample import Sample

# Raise it with any change to what is learned, or to the trees and tokens that it is learned from.
FORMAT = 2
CONVINCING = 0.3
MOST_REPLAYS = 20

_NEIGHBOURS = 16
_SOURCES = 5
_FOLDS = 16
# A limit on files would let a few small pools push out one that took minutes to learn.
_CACHE_BYTES = 400 << 20
# The ranker needs this many fixes that repeat another; with fewer, it is not worth its time.
_MIN_CASES = 400
# Training stops at this many tokens of buggy code. Unlike a time limit, that is repeatable.
_TRAINING_TOKENS = 160_000
# Fixes that repeat no other teach only when to doubt, so one stands for several.
_UNIQUE_STRIDE = 4


def is_convincing(sample: Sample) -> bool:
    """Whether a replay's evidence is strong enough to answer with, unchecked by tests or a model."""
    return sample.origin == "replay" and sample.score >= CONVINCING


class Replayer:
    """Applies the edits of a pool's precedents to other functions."""

    def __init__(self, pool: Pool, progress: Progress = SILENT, *, cached: bool = True) -> None:
        self._pool, self._progress, self._cached = pool, progress, cached
        self._learned: dict[str, tuple[_History, Ranker | None]] = {}

    def learn(self, language: str) -> None:
        """Learn from the pool, or read what was learned from the same pool before."""
        if language in self._learned:
            return
        own = self._pool.precedents(language)
        known = {past.id for past in own}
        starters = [past for past in starter_precedents(language) if past.id not in known]
        precedents = (*starters, *own)
        path = _cache_path(self._pool.fingerprint(language), starters, language) if self._cached else None
        stored = _load(path)
        evidence = stored[0] if stored else gather_evidence(precedents, language, self._progress)
        history = _History.of(self._pool, precedents, evidence)
        ranker = stored[1] if stored else train_ranker(list(history.cases(self._progress)))
        if path and not stored:
            _store(path, evidence, ranker)
        self._learned[language] = history, ranker

    def is_trained(self, language: str) -> bool:
        """Whether scores are fitted to this pool. If not, they are only a rough guide."""
        self.learn(language)
        return self._learned[language][1] is not None

    def propose(self, bug: Bug, keep: Keep | None = None, limit: int = MOST_REPLAYS) -> list[Sample]:
        """Distinct fixes that parse, best first. What `keep` refuses adds no candidate and no count.

        A score estimates the chance that the replay is the very fix that a developer would commit.
        """
        self.learn(bug.language)
        history, ranker = self._learned[bug.language]
        excluded = [n for n, past in enumerate(history.precedents) if not keep(past)] if keep else []
        search = history.search(bug.code, history.without(excluded))
        if not search.results:
            return []
        features = describe(search)
        scores = chances(ranker.scores(features) if ranker else untrained_scores(features))
        layout, actions = Layout(search.tree), history.evidence.actions
        # Macros and new syntax defeat a grammar; an edit to such code may keep its errors, but add none.
        tolerated = _errors(bug.code, bug.language)
        samples: dict[str, Sample] = {}
        for number in np.argsort(-scores, kind="stable").tolist():
            if len(samples) >= limit:
                break
            result = search.results[number]
            code = layout.write(result.splices, [actions[splice.action][1] for splice in result.splices])
            if code in samples or code == bug.code or _errors(code, bug.language) > tolerated:
                continue
            sources = tuple(history.precedents[source] for source in search.sources(result, _SOURCES))
            message = next((past.message for past in sources if past.message), "")
            score = float(scores[number])
            samples[code] = Sample(len(samples), code, message, "replay", score=score, precedents=sources)
        return list(samples.values())


@dataclass(frozen=True)
class _History:
    pool: Pool
    precedents: Sequence[Precedent]  # one for each lesson of the evidence
    numbers: dict[int, int]  # by the identity of a precedent, since ids may repeat between files
    evidence: Evidence

    @classmethod
    def of(cls, pool: Pool, precedents: Sequence[Precedent], evidence: Evidence) -> "_History":
        precedents = precedents[: len(evidence.lessons)]
        return cls(pool, precedents, {id(past): number for number, past in enumerate(precedents)}, evidence)

    def without(self, excluded: Collection[int]) -> Counts:
        return Counts(self.evidence, self.precedents, excluded)

    def search(self, code: str, counts: Counts) -> Search:
        def allowed(past: Precedent) -> bool:
            return id(past) in self.numbers and bool(counts.allowed[self.numbers[id(past)]])

        hits = self.pool.nearest(code, self.evidence.language, _NEIGHBOURS, allowed)
        neighbours = [(self.numbers[id(hit.precedent)], hit.score) for hit in hits]
        return Search(tree_of(code, self.evidence.language), counts, neighbours)

    def folds(self) -> list[list[int]]:
        """The pool's own precedents in equal parts, with each commit in one part."""
        commits: dict[str | int, int] = {}
        folds: list[list[int]] = [[] for _ in range(_FOLDS)]
        for number, past in enumerate(self.precedents):
            if past.origin != "starter":
                folds[commits.setdefault(past.commit or number, len(commits)) % _FOLDS].append(number)
        return folds

    def cases(self, progress: Progress) -> Iterator[Case]:
        """Precedents as bugs, each searched without its fold.

        Leaving out one at a time would leak: the right edit's count is then exactly one less than the same
        edit's count wherever it is wrong, and a ranker learns to see that.
        """
        repeats, tokens = self.evidence.repeats(), 0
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


def _errors(code: str, language: str) -> int:
    return (
        0 if parses(code, language) else 1 + count_errors(parse_snippet(code, language_named(language)).root)
    )


def _cache_path(fingerprint: str, starters: Sequence[Precedent], language: str) -> Path | None:
    # Keys are Python's hashes of tuples of numbers, which only its version and word size can change.
    makers = (sys.version_info[:2], sys.maxsize, version("numpy"), version("fixvote"))
    name = sha256(repr((fingerprint, starters, makers)).encode()).hexdigest()[:32]
    try:
        return cache_folder("replay") / f"{language}-{name}.v{FORMAT}"
    except OSError:
        return None


def _load(path: Path | None) -> tuple[Evidence, Ranker | None] | None:
    if path is None:
        return None
    try:
        # Only its owner can write to the cache folder, so its pickles are as trusted as the program.
        evidence, ranker = pickle.loads(path.read_bytes())
    except Exception:  # a damaged pickle can raise anything, and all of it means "learn again"
        return None
    with suppress(OSError):
        path.touch()
    return evidence, ranker


def _store(path: Path, evidence: Evidence, ranker: Ranker | None) -> None:
    """A cache that cannot be written only costs time."""
    with suppress(OSError):
        write_atomically(path, pickle.dumps((evidence, ranker)))
        files = sorted(path.parent.glob("[!.]*"), key=lambda file: -file.stat().st_mtime)
        for file, total in zip(files, accumulate([file.stat().st_size for file in files]), strict=True):
            if total > _CACHE_BYTES and file != path:
                file.unlink()
