"""BM25 with Lucene's formula, over postings whose weights are computed once."""

import json
import zipfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

VERSION = 1  # of the saved form
K1 = 1.5
B = 0.75


@dataclass(frozen=True)
class Bm25:
    size: int
    terms: dict[str, int]
    starts: NDArray[np.int64]  # the postings of term t are starts[t] : starts[t + 1]
    documents: NDArray[np.int32]
    weights: NDArray[np.float32]
    _columns: dict[int, NDArray[np.float32]] = field(default_factory=dict)

    @classmethod
    def build(cls, corpus: Iterable[Sequence[str]]) -> "Bm25":
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        # These are flat arrays, because lists of lists take ten times the memory.
        term_of, counts, distinct, lengths = array("i"), array("f"), array("i"), array("f")
        for tokens in corpus:
            counted = Counter(tokens)
            term_of.extend(map(numbers.__getitem__, counted))
            counts.extend(counted.values())
            distinct.append(len(counted))
            lengths.append(len(tokens))
        size, order = len(lengths), np.argsort(term_of, kind="stable")
        documents = np.repeat(np.arange(size, dtype=np.int32), distinct)[order]
        weights = np.asarray(counts)[order]
        holders = np.bincount(term_of, minlength=len(numbers))
        del order, term_of, counts
        average = sum(lengths) / size if any(lengths) else 1.0
        weights /= weights + (K1 * (1 - B + B * np.asarray(lengths) / average))[documents]
        weights *= np.repeat(np.log1p((size - holders + 0.5) / (holders + 0.5)).astype(np.float32), holders)
        return cls(size, dict(numbers), np.concatenate(([0], np.cumsum(holders))), documents, weights)

    def saved(self) -> bytes:
        file = BytesIO()
        terms = np.frombuffer(json.dumps(list(self.terms)).encode(), np.uint8)
        np.savez(
            file,
            size=self.size,
            terms=terms,
            starts=self.starts,
            documents=self.documents,
            weights=self.weights,
        )
        return file.getvalue()

    @classmethod
    def load(cls, path: Path) -> "Bm25":
        """Raises ValueError if the archive's checksums show that the file is damaged."""
        try:
            with path.open("rb") as file, np.load(file) as saved:
                terms = {term: number for number, term in enumerate(json.loads(saved["terms"].tobytes()))}
                return cls(int(saved["size"]), terms, saved["starts"], saved["documents"], saved["weights"])
        except (zipfile.BadZipFile, EOFError, KeyError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged") from error

    def scores(self, query: Sequence[str]) -> NDArray[np.float32]:
        """Every document's score. A token counts as often as the query has it."""
        scores = np.zeros(self.size, np.float32)
        for token, repeats in Counter(query).items():
            if (term := self.terms.get(token)) is None:
                continue
            span = slice(self.starts[term], self.starts[term + 1])
            if span.stop - span.start < self.size / 4:
                np.add.at(scores, self.documents[span], self.weights[span] * repeats)
                continue
            # Brackets and keywords are in most documents, and a dense column is far faster to add.
            if term not in self._columns:
                column = np.zeros(self.size, np.float32)
                column[self.documents[span]] = self.weights[span]
                self._columns[term] = column
            scores += self._columns[term] * repeats
        return scores
