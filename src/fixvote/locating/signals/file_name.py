"""Code is more suspect if its file is named like the failing test or the test's file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fixvote.locating.clues import Clues
from fixvote.locating.signals.measures import title_words, words_in
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target


@dataclass(frozen=True)
class FileNamedLikeTest:
    weight: float

    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
        subjects = (title_words(clues.failure) | words_in(Path(clues.failure.test_path).stem)) - {"test"}
        for target in targets:
            yield Score(self.weight if subjects & words_in(target.file.path.stem) else 0)
