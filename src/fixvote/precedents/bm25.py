"""BM25 by the library bm25s, and its index as one file.

The library gets code tokens, because its own tokenizer drops operators, short names and words such as `not`.
"""

import json
import logging
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path

import bm25s
import numpy as np
from numpy.typing import NDArray

VERSION = 1  # of the saved form
# The library's name for each array of the file.
_ARRAYS = {"starts": "indptr", "documents": "indices", "weights": "data"}

# The library switches its own debug messages on, and they would reach the log of a program that uses fixvote.
logging.getLogger("bm25s").setLevel(logging.NOTSET)


class Bm25:
    def __init__(self) -> None:
        self._index = bm25s.BM25(method="lucene", k1=1.5, b=0.75)

    @classmethod
    def build(cls, corpus: Iterable[Sequence[str]]) -> "Bm25":
        ranker, terms = cls(), dict[str, int]()
        documents = [[terms.setdefault(token, len(terms)) for token in tokens] for tokens in corpus]
        ranker._index.index((documents, terms), create_empty_token=False, show_progress=False)
        return ranker

    def saved(self) -> bytes:
        """The library would save a folder, which has no checksums and cannot be written in one step."""
        file, scores = BytesIO(), self._index.scores
        terms = np.frombuffer(json.dumps(list(self._index.vocab_dict)).encode(), np.uint8)
        arrays = {name: scores[theirs] for name, theirs in _ARRAYS.items()}
        np.savez(file, size=scores["num_docs"], terms=terms, **arrays)
        return file.getvalue()

    @classmethod
    def load(cls, path: Path) -> "Bm25":
        """Raises ValueError if the archive's checksums show that the file is damaged."""
        try:
            with path.open("rb") as file, np.load(file) as saved:
                terms, size = json.loads(saved["terms"].tobytes()), int(saved["size"])
                arrays = {theirs: saved[name] for name, theirs in _ARRAYS.items()}
        except (zipfile.BadZipFile, EOFError, KeyError, RuntimeError) as error:
            raise ValueError(f"{path} is damaged") from error
        ranker = cls()
        ranker._index.vocab_dict = {term: number for number, term in enumerate(terms)}
        ranker._index.scores, ranker._index.nonoccurrence_array = {"num_docs": size, **arrays}, None
        return ranker

    def scores(self, query: Sequence[str]) -> NDArray[np.float32]:
        """Every document's score. A token counts as often as the query has it."""
        scores = np.zeros(self._index.scores["num_docs"], np.float32)
        # Code repeats its commonest tokens many times, and the library would read their postings each time.
        for term, repeats in Counter(self._index.get_tokens_ids(list(query))).items():
            scores += self._index.get_scores_from_ids([term]) * repeats
        return scores
