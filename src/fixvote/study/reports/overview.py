"""Several runs in one report: a table across datasets, and paired tests on the bugs that they share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any

from fixvote.errors import BadInput
from fixvote.result import SCHEMA
from fixvote.study.folder import Folder
from fixvote.study.methods import TABLE_SAMPLES, base_name, in_order
from fixvote.study.reports.results import Comparison, Results, answers_in, compared, outcomes_of
from fixvote.study.reports.tables import Table, gains_table, rate_cells, study_tables, without_empty_columns
from fixvote.study.statistics import Rate

_OF_METHOD = ("samples", "hash")  # the other traits are a whole run's


@dataclass(frozen=True)
class Run:
    folder: Folder
    results: Results

    @property
    def label(self) -> str:
        return str(self.folder.path)

    @cached_property
    def outcomes(self) -> dict[str, dict[object, bool]]:
        """By method and bug. Bugs are told by their code, since two files may give a bug different ids."""
        seen: Counter[object] = Counter()
        keys = {}
        for bug in self.folder.bugs:
            seen[code := (bug.language, bug.buggy, bug.fixed)] += 1
            keys[bug] = code, seen[code]
        return {
            name: {keys[bug]: right for bug, right in outcomes_of(answers).items()}
            for name, answers in answers_in(self.folder).items()
        }

    def traits(self, method: str) -> dict[str, object]:
        """What may make a method's figures unlike those of another run."""
        header = self.folder.header
        extent, traits = header.methods[method], {"leakage rule": "on" if header.leakage_rule else "off"}
        if not extent.samples:
            return dict(traits)
        unused = {"base_url", *["temperature"] * (extent.samples == 1)}
        if base_name(method) != "fixvote":
            unused |= {"sampler", "all_samples", "replay", "rewrite_messages"}
        settings = {name: value for name, value in header.settings.items() if name not in unused}
        recorded = {
            "weights": header.weights and "+".join(part[:8] for part in header.weights.split("+")),
            "device": header.device,
            "address": header.address or header.settings.get("base_url"),
            "prompt_version": header.prompt or 1,
            "hash": extent.hash,
        }
        samples = min(extent.samples, TABLE_SAMPLES)
        known = {name: value for name, value in recorded.items() if value}
        return {"model": header.model, **settings, "samples": samples, **known, **traits}


@dataclass(frozen=True)
class Entry:
    """One figure of the table across datasets."""

    method: str
    variant: str  # its run's value of each setting in which the runs differ
    dataset: str
    run: str
    accuracy: Rate


@dataclass(frozen=True)
class Overview:
    runs: Sequence[Run]

    def __post_init__(self) -> None:
        for first, second in combinations(self.runs, 2):
            if first.folder.path.samefile(second.folder.path):
                raise BadInput(f"{second.label} is given twice")

    @cached_property
    def across(self) -> list[Comparison]:
        """Each method against itself in an earlier run, or all against all if two runs share none."""
        found = []
        for earlier, later in combinations(self.runs, 2):
            ours, theirs = later.outcomes, earlier.outcomes
            for name, other in [(name, name) for name in ours if name in theirs] or product(ours, theirs):
                pair = compared(name, other, ours[name], theirs[other])
                found += [replace(pair, run=later.label, baseline_run=earlier.label)] if pair.bugs else []
        return found

    @property
    def within(self) -> list[Comparison]:
        return [
            replace(pair, run=run.label, baseline_run=run.label)
            for run in self.runs
            for pair in run.results.comparisons
        ]

    @cached_property
    def entries(self) -> list[Entry]:
        names = in_order(name for run in self.runs for name in run.folder.header.methods)
        entries = [entry for name in names for entry in self._entries_of(name)]
        # Runs that no setting tells apart, such as those with other pools, are told apart by their folders.
        places = Counter((entry.method, entry.variant, entry.dataset) for entry in entries)
        return [
            replace(entry, variant=", ".join(filter(None, (entry.variant, entry.run))))
            if places[entry.method, entry.variant, entry.dataset] > 1
            else entry
            for entry in entries
        ]

    @property
    def caveats(self) -> list[str]:
        if len(self.runs) == 1:
            return list(self.runs[0].results.caveats)
        found = [f"{run.label}: {caveat}" for run in self.runs for caveat in run.results.caveats]
        return found + ["No two runs share a scored bug, so none is tested against another."] * (
            not self.across
        )

    def tables(self) -> list[Table]:
        if len(self.runs) == 1:
            return study_tables(self.runs[0].results)
        tables = [
            self._runs_table(),
            self._accuracy_table(),
            gains_table(self.across, "Between runs"),
            gains_table(self.within, "Within runs"),
        ]
        return [without_empty_columns(table) for table in tables if table.rows]

    def to_json(self) -> dict[str, Any]:
        if len(self.runs) == 1:
            return self.runs[0].results.to_json()
        return {
            "schema": SCHEMA,
            "runs": [{"folder": run.label, **run.results.to_json()} for run in self.runs],
            "table": list(map(asdict, self.entries)),
            "comparisons": list(map(asdict, self.across)),
            "caveats": self.caveats,
        }

    def dataset_of(self, run: Run) -> str:
        """Its name, with its first run's if another dataset has that name too."""
        header = run.folder.header
        same = [other for other in self.runs if other.folder.header.data["bugs"] == header.data["bugs"]]
        name = same[0].folder.header.name
        namesakes = [other for other in self.runs if other.folder.header.name == name]
        return name if all(other in same for other in namesakes) else f"{name} of {same[0].label}"

    def _entries_of(self, method: str) -> Iterator[Entry]:
        scored = [
            (run, run.traits(method), score.accuracy)
            for run in self.runs
            for score in run.results.methods
            if score.method == method and score.accuracy
        ]
        everywhere = [run.traits(name) for run in self.runs for name in run.folder.header.methods]
        alike = [traits for _, traits, _ in scored]
        for run, traits, accuracy in scored:
            varying = (
                f"{name.replace('_', ' ')} {'not set' if value is None else value}"
                for name, value in traits.items()
                if any(
                    other.get(name, value) != value for other in (alike if name in _OF_METHOD else everywhere)
                )
            )
            yield Entry(method, ", ".join(varying), self.dataset_of(run), run.label, accuracy)

    def _runs_table(self) -> Table:
        rows = [
            (
                *(run.label, self.dataset_of(run), run.results.model or "none"),
                run.folder.header.pool_in_words.removeprefix("pool: "),
                f"{len(run.folder.bugs):,}" + " (not finished)" * (not run.results.complete),
                f"{run.results.usage.prompt_tokens + run.results.usage.completion_tokens:,}",
                "" if run.results.cost is None else f"{run.results.cost:.4f}",
            )
            for run in self.runs
        ]
        return Table(
            "Runs", ("run", "dataset", "model", "pool", "bugs", "tokens paid", "cost"), rows, labels=4
        )

    def _accuracy_table(self) -> Table:
        datasets = list(dict.fromkeys(map(self.dataset_of, self.runs)))
        cells: dict[tuple[str, str], dict[str, str]] = {}
        for entry in self.entries:
            _, share, interval = rate_cells(entry.accuracy)
            cell = f"{share} ({interval}) of {entry.accuracy.total:,}"
            cells.setdefault((entry.method, entry.variant), {})[entry.dataset] = cell
        rows = [(*names, *(own.get(dataset, "") for dataset in datasets)) for names, own in cells.items()]
        caption = "Top-1 exact match, its 95% interval, and the number of bugs that were scored."
        return Table("Accuracy", ("method", "with", *datasets), rows, caption, labels=2)
