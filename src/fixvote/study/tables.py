"""The report's tables as text, which the terminal and the page both show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fixvote.study.methods import CITATION, TABLE_SAMPLES
from fixvote.study.results import Results, Score
from fixvote.study.statistics import LEVELS, Rate


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    labels: int = 1  # the leading columns that hold names, not figures


def study_tables(results: Results) -> list[Table]:
    tables = [
        _accuracy(results.methods),
        _gains(results),
        _agreement(results.methods),
        _cost(results.methods),
    ]
    return [_without_empty_columns(table) for table in tables if table.rows]


def rate_cells(rate: Rate) -> tuple[str, str, str]:
    """The count, the share and its interval."""
    return (
        f"{rate.count:,}/{rate.total:,}",
        percent(rate.rate),
        f"{100 * rate.low:.1f} to {100 * rate.high:.1f}",
    )


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def _accuracy(scores: Sequence[Score]) -> Table:
    rows = [
        (
            score.method,
            *rate_cells(rate),
            percent(score.any_right.rate),
            percent(score.unchanged.rate),
            _small_and_medium(score.published, ".1f"),
        )
        for score in scores
        if (rate := score.accuracy) and score.any_right and score.unchanged
    ]
    caption = (
        f"Top-1 exact match on code tokens, from at most the first {TABLE_SAMPLES} samples. "
        "Any right: some sample or replay was the real fix. Unchanged: the answer was the buggy function."
    )
    if any(score.published for score in scores):
        caption += (
            f" Published, in percent: {CITATION}. "
            "With another model, other bugs or a smaller pool, the figures are not directly comparable."
        )
    columns = ("method", "right", "accuracy", "95% interval", "any right", "unchanged")
    return Table("Accuracy", (*columns, "published small / medium"), rows, caption)


def _gains(results: Results) -> Table:
    rows = [
        (
            *(pair.method, pair.baseline, f"{pair.bugs:,}", f"{pair.only_method}:{pair.only_baseline}"),
            "n/a" if pair.gain is None else f"{100 * pair.gain:+.1f}%",
            "< 0.001" if pair.p < 0.001 else f"{pair.p:.3f}",
            _small_and_medium(pair.published_gain, "+.1f"),
            (pair.published_p or "").replace("not significant", "n.s."),
        )
        for pair in results.comparisons
    ]
    caption = (
        "On the bugs that both answered. Won:lost counts those that only one of the two fixed. The gain is "
        "relative, and n/a if the baseline fixed none. p is from McNemar's exact test, with no correction "
        "for the number of comparisons; n.s. is not significant."
    )
    columns = ("method", "baseline", "bugs", "won:lost", "gain", "p", "published gain", "published p")
    return Table("Gains", columns, rows, caption, labels=2)


def _agreement(scores: Sequence[Score]) -> Table:
    def cell(rate: Rate | None) -> str:
        return f"{100 * rate.rate:.0f}% of {rate.total:,}" if rate else ""

    rows = [
        (score.method, *(cell(score.agreement.get(level)) for level in LEVELS))
        for score in scores
        if score.agreement
    ]
    caption = "Accuracy by the winner's share of the samples. Agreement is evidence, not a probability."
    return Table("Accuracy against agreement", ("method", *LEVELS), rows, caption)


def _cost(scores: Sequence[Score]) -> Table:
    rows = []
    for score in scores:
        usage, bugs = score.usage, max(score.bugs, 1)
        rows.append(
            (
                score.method,
                f"{score.bugs:,}" + (f" of {score.planned:,}" if score.bugs < score.planned else ""),
                f"{score.samples / bugs:.1f}",
                percent(sum(score.rejected.values()) / score.samples) if score.samples else "",
                f"{usage.prompt_tokens / bugs:,.0f}",
                f"{usage.completion_tokens / bugs:,.0f}",
                f"{score.seconds / bugs:.2f}",
                "" if score.cost is None else f"{score.cost / bugs:.4f}",
            )
        )
    caption = (
        "Means for one bug, over every sample drawn. No vote: cut off, without code, or filtered out. "
        "Learning from the pool is not timed. An embedded model reads a prompt that methods share only once."
    )
    columns = ("method", "bugs", "samples", "no vote", "tokens read", "written", "seconds", "cost")
    return Table("Tokens and time", columns, rows, caption)


def _small_and_medium(figures: Mapping[str, float] | None, form: str) -> str:
    return " / ".join(format(100 * figure, form) for figure in (figures or {}).values())


def _without_empty_columns(table: Table) -> Table:
    used = [number for number in range(len(table.columns)) if any(row[number] for row in table.rows)]
    rows = [[row[number] for number in used] for row in table.rows]
    return Table(table.title, [table.columns[number] for number in used], rows, table.caption, table.labels)
