"""The commands that measure: eval, backtest, report, vote and convert."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fixvote.cli import options
from fixvote.cli.meter import showing_progress
from fixvote.cli.terminal import print_json, rejections, say
from fixvote.support.text import counted

if TYPE_CHECKING:
    from fixvote.study.results import Results
    from fixvote.study.tables import Table

_PATH = click.Path(path_type=Path)
_WIDEST_CAPTION = 100


def _study_options(command: Callable[..., Any]) -> Callable[..., Any]:
    methods = (
        "greedy, cot, sc, greedy-bm25, cot-bm25, sc-bm25, sc-bm25-random, paper (those seven), "
        "sc-bm25-rewritten, zero-shot, replay or fixvote. Repeatable.  [default: fixvote]"
    )
    for option in (
        options.flags("model", "retrieval", "mining"),
        options.verbose,
        options.as_json,
        click.option(
            "--cluster", metavar="ADDRESS", help="Spread the bugs over this Dask scheduler's workers."
        ),
        click.option("--method", "methods", metavar="NAME", multiple=True, help=methods),
        click.option("--out", metavar="DIR", type=_PATH, required=True, help="The run folder."),
    ):
        command = option(command)
    return command


@click.command("eval")
@click.argument("bugs", type=_PATH)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the first N bugs.")
@_study_options
def evaluate(bugs: Path, **flags: Any) -> int:
    """Compare methods on a dataset of bugs. The same command resumes a run."""
    return _study(bugs, flags, backtest=False)


@click.command(short_help="Compare methods on a repository's latest fixes.")
@click.argument("repo", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--limit", type=click.IntRange(min=1), default=20, metavar="N", help="The latest N fixes.  [default: 20]"
)
@click.option("--no-history", is_flag=True, help="Run each method without the repository's own fixes.")
@_study_options
def backtest(repo: Path, no_history: bool, **flags: Any) -> int:
    """Compare methods on a repository's latest fixes, each with only its ancestors as precedents."""
    return _study(repo, flags, backtest=True, history=not no_history)


@click.command()
@click.argument("folder", metavar="DIR", type=_PATH)
@options.flag("price")
@options.as_json
def report(folder: Path, as_json: bool, **flags: object) -> None:
    """Show a run's tables and write its page again. Needs no model."""
    from fixvote.study.folder import Folder
    from fixvote.study.report import write_report

    with showing_progress() as progress:
        price = options.settings_from(flags, progress).price
        results = write_report(Folder(folder, progress), price)
    _show_results(results, folder, as_json)


@click.command(short_help="Tally samples made elsewhere.")
@click.argument("file", type=_PATH)
@options.as_json
def vote(file: Path, as_json: bool) -> None:
    """Tally samples made elsewhere, and score the winners where verdicts are given."""
    from fixvote.study.ballots import count_votes, score_tables

    with showing_progress() as progress:
        counts = count_votes(file, progress)
    tables = score_tables(counts)
    for count in counts:
        if as_json:
            print_json(count.to_json())
            continue
        outcome = f"{count.votes} of {counted(count.samples, 'vote')}" if count.code else "no usable sample"
        if count.rejected and not count.code:
            outcome += f" ({rejections(count.rejected)})"
        verdict = {True: ", passed", False: ", failed", None: ""}[count.passed]
        say(f"{count.id}: {outcome}{verdict}", "bold", result=True)
        if count.code and count.passed is None:
            say(count.code.rstrip() + "\n", result=True)
    _show_tables(tables, result=not as_json)


@click.command(short_help="Make a dataset from line-parallel files.")
@click.option("--buggy", metavar="FILE", type=_PATH, required=True, help="One function on each line.")
@click.option("--fixed", metavar="FILE", type=_PATH, required=True, help="The same functions, fixed.")
@click.option("--messages", metavar="FILE", type=_PATH, help="Their commit messages.")
@click.option("--language", metavar="NAME", required=True)
@click.option("--out", metavar="FILE", type=_PATH, required=True, help="The dataset to write.")
def convert(buggy: Path, fixed: Path, messages: Path | None, language: str, out: Path) -> None:
    """Make a dataset from line-parallel files, as MODIT and CodeXGLUE ship them."""
    from fixvote.study.convert import convert

    say(f"Wrote {counted(convert(buggy, fixed, messages, language, out), 'row')} to {out}.")


def _study(source: Path, given: Mapping[str, Any], *, backtest: bool, history: bool = True) -> int:
    from fixvote.study.corpus import dataset_corpus, history_corpus
    from fixvote.study.methods import method_names
    from fixvote.study.run import run_study

    flags = dict(given)
    out, limit, cluster, as_json = map(flags.pop, ("out", "limit", "cluster", "as_json"))
    methods = method_names(flags.pop("methods"), history=history)
    with showing_progress() as progress:
        settings = options.settings_from(flags, progress, source if backtest else None)
        corpus = (history_corpus if backtest else dataset_corpus)(source, settings, progress)
        results = run_study(corpus, out, methods, settings, progress, limit=limit, cluster=cluster)
    _show_results(results, out, as_json)
    return 1 if results.stopped else 0


def _show_results(results: "Results", folder: Path, as_json: bool) -> None:
    from fixvote.study.folder import PAGE, PREDICTIONS
    from fixvote.study.tables import study_tables

    if as_json:
        print_json(results.to_json())
    else:
        say(f"{results.name}, model {results.model or 'none'}", "bold", result=True)
        _show_tables(study_tables(results), result=True)
    for caveat in results.caveats:
        say(f"\n{caveat}", "yellow", result=not as_json)
    if not results.complete:
        say("\nThe run is not finished; the figures cover the bugs that were answered.", "yellow")
    say(f"\nWrote {folder / PAGE} and {folder / PREDICTIONS}.", "dim")


def _show_tables(tables: Sequence["Table"], *, result: bool) -> None:
    """Padded by hand: Rich would cut figures short in a narrow terminal or a pipe."""

    for table in tables:
        widths = [max(map(len, column)) for column in zip(table.columns, *table.rows, strict=True)]
        say(f"\n{table.title}", "bold", result=result)
        for row in (table.columns, *table.rows):
            cells = (
                cell.ljust(width) if number < table.labels else cell.rjust(width)
                for number, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            say("  ".join(cells).rstrip(), "underline" if row is table.columns else "", result=result)
        if table.caption:
            say(textwrap.fill(table.caption, _WIDEST_CAPTION), "dim", result=result)


COMMANDS = (evaluate, backtest, report, vote, convert)
