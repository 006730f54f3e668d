"""The figures of a run, worked out from its folder alone."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from fixvote.models.usage import Usage, cost
from fixvote.precedents.precedent import Precedent
from fixvote.result import SCHEMA
from fixvote.settings import Settings
from fixvote.source.bug import Bug
from fixvote.source.tokens import code_tokens
from fixvote.study.caveats import caveats
from fixvote.study.corpus import is_right
from fixvote.study.folder import Folder
from fixvote.study.methods import (
    CITATION,
    COMPARISONS,
    PUBLISHED,
    TABLE_SAMPLES,
    in_order,
    is_plain_count,
    method_named,
)
from fixvote.study.records import Answer, Record
from fixvote.study.statistics import LEVELS, Rate, agreement_level, mcnemar, rate_of
from fixvote.voting.sample import Sample
from fixvote.voting.tally import Tally

_MODIT_SETS = ("small", "medium")


@dataclass(frozen=True)
class Score:
    """One method's figures. The rates are None where no bug has a known fix."""

    method: str
    bugs: int  # answered
    planned: int
    accuracy: Rate | None
    any_right: Rate | None
    unchanged: Rate | None  # the answer was the buggy function itself
    curve: tuple[float, ...]  # the accuracy with the first 1, 2, ... samples
    agreement: dict[str, Rate]
    published: dict[str, float] | None
    samples: int  # all that were drawn, which is what usage and seconds cover
    rejected: dict[str, int]
    usage: Usage
    seconds: float
    cost: float | None


@dataclass(frozen=True)
class Comparison:
    """Two methods on the bugs that both answered."""

    method: str
    baseline: str
    bugs: int
    only_method: int
    only_baseline: int
    gain: float | None  # relative; None where the baseline fixed nothing
    p: float
    published_gain: dict[str, float] | None
    published_p: str | None


@dataclass(frozen=True)
class Results:
    kind: str
    name: str
    model: str | None
    settings: dict[str, Any]
    complete: bool
    methods: tuple[Score, ...]
    comparisons: tuple[Comparison, ...]
    caveats: tuple[str, ...]
    stopped: str | None = None  # why the run stopped early

    def to_json(self) -> dict[str, Any]:
        return {"schema": SCHEMA, **asdict(self), "citation": CITATION}


def answers_in(folder: Folder) -> dict[str, dict[Precedent, Answer]]:
    """For each method, the answers that are ready for the tables."""
    answers: dict[str, dict[Precedent, Answer]] = {}
    for name in in_order(set(folder.header.methods)):
        samples = min(folder.header.methods[name].samples, TABLE_SAMPLES)
        answers[name] = {
            bug: answer for bug in folder.bugs if (answer := folder.answer(bug.id, name, samples))
        }
    return answers


def results_of(folder: Folder, price: Sequence[float] = ()) -> Results:
    header, answers = folder.header, answers_in(folder)
    scores = tuple(_score(folder, name, answers[name], price) for name in answers)
    complete = all(score.bugs == score.planned for score in scores)
    return Results(
        header.kind,
        header.name,
        header.model,
        header.settings,
        complete,
        scores,
        tuple(_comparisons(answers)),
        tuple(caveats(header, answers)),
    )


def _score(folder: Folder, name: str, answers: Mapping[Precedent, Answer], price: Sequence[float]) -> Score:
    scored = {bug: answer for bug, answer in answers.items() if bug.fixed}
    draws = [draw for bug in answers for draw in folder.draws[bug.id, name].values()]
    records: list[Record] = [*draws, *answers.values()]
    usage = sum((record.usage for record in records), Usage())
    levels: dict[str, list[bool]] = {level: [] for level in LEVELS}
    for answer in scored.values():
        if answer.drawn > 1:
            votes = answer.candidates[0].votes if answer.candidates else 0
            levels[agreement_level(votes, min(answer.drawn, TABLE_SAMPLES))].append(answer.right_rank == 1)
    return Score(
        method=name,
        bugs=len(answers),
        planned=folder.header.methods[name].bugs,
        accuracy=rate_of([answer.right_rank == 1 for answer in scored.values()]),
        any_right=rate_of([_any_right(folder, bug, answer) for bug, answer in scored.items()]),
        unchanged=rate_of([_is_unchanged(bug, answer) for bug, answer in scored.items()]),
        curve=_curve(folder, name, scored) if is_plain_count(name) else (),
        agreement={level: rate for level, outcomes in levels.items() if (rate := rate_of(outcomes))},
        published=dict(zip(_MODIT_SETS, (round(x / 100, 3) for x in PUBLISHED[name]), strict=True))
        if name in PUBLISHED
        else None,
        samples=len(draws),
        rejected=dict(
            Counter(draw.sample.rejection for draw in draws if draw.sample.rejection).most_common()
        ),
        usage=usage,
        seconds=round(sum(record.seconds for record in records), 2),
        cost=cost(usage, price),
    )


def _samples(folder: Folder, answer: Answer) -> list[Sample]:
    draws = folder.draws[answer.id, answer.method]
    return [draws[index].sample for index in range(answer.drawn)]


def _any_right(folder: Folder, bug: Precedent, answer: Answer) -> bool:
    # Samples that differ only in style share a candidate, whose own code may not be the exact match.
    codes = {sample.code for sample in _samples(folder, answer)[:TABLE_SAMPLES] if not sample.rejection}
    return answer.right_rank is not None or any(is_right(code, bug) for code in codes)


def _is_unchanged(bug: Precedent, answer: Answer) -> bool:
    buggy = code_tokens(bug.buggy, bug.language)
    return any(code_tokens(winner.code, bug.language) == buggy for winner in answer.candidates[:1])


def _curve(folder: Folder, name: str, answers: Mapping[Precedent, Answer]) -> tuple[float, ...]:
    """The accuracy with the first 1, 2, ... samples, up to the fewest that any bug has."""
    length = min((answer.drawn for answer in answers.values() if not answer.error), default=0)
    method, right = method_named(name, Settings()), [0] * length
    for bug, answer in answers.items():
        samples = _samples(folder, answer)[:length]
        fixes = {code for code in {sample.code for sample in samples} if is_right(code, bug)}
        tally = Tally(Bug(bug.language, bug.buggy), method)
        for count, sample in enumerate(samples if fixes else ()):
            tally.add(sample)
            right[count] += any(winner.code in fixes for winner in tally.groups()[:1])
    return tuple(count / len(answers) for count in right)


def _comparisons(answers: Mapping[str, Mapping[Precedent, Answer]]) -> Iterator[Comparison]:
    for name, baseline, published_p in COMPARISONS:
        ours, theirs = answers.get(name, {}), answers.get(baseline, {})
        pairs = Counter(
            (ours[bug].right_rank == 1, theirs[bug].right_rank == 1)
            for bug in ours
            if bug.fixed and bug in theirs
        )
        if not pairs:
            continue
        won, lost, base = pairs[True, False], pairs[False, True], pairs[True, True] + pairs[False, True]
        published = None
        if published_p:
            figures = zip(_MODIT_SETS, PUBLISHED[name], PUBLISHED[baseline], strict=True)
            published = {size: round(new / old - 1, 3) for size, new, old in figures}
        gain = (won - lost) / base if base else None
        yield Comparison(
            name, baseline, pairs.total(), won, lost, gain, mcnemar(won, lost), published, published_p
        )
