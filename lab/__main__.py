"""`python -m lab`: see docs/lab.md."""

import json
import shlex
import sys
import tomllib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import click

from fixvote.errors import BadInput
from fixvote.settings import Settings
from lab import edit_prior, examples, reliability
from lab.bugs import CORPUS, PARTS, Bug, Project, read_corpus, read_project, write_project
from lab.commands import (
    FOLDER,
    add_row,
    clone_of,
    clones_argument,
    fixvote_option,
    out_option,
    read_rows,
    resume,
)
from lab.fitting import WEIGHTS, Case, comparison, fitted, leaving_out, left_out
from lab.gathering import real_fixes, slip_from
from lab.lines.commands import add_lines, lines
from lab.recording import record_bug
from lab.records import RECORDS, read_record, write_record
from lab.referee.commands import add_cheats, add_commits, referee
from lab.report import LABELS, calls, outcome, read_labels, table
from lab.running import run_bug
from lab.selecting import check_selection, map_before, summary
from lab.teaching.commands import teach
from lab.warming import warm_against_cold

_only = click.option("--only", multiple=True, metavar="NAME", help="A project or a bug. Repeatable.")
_records = click.option("--records", type=click.Path(resolve_path=True, path_type=Path), default=RECORDS)


@click.group(commands=[referee, add_commits, add_cheats, lines, add_lines, teach])
@click.option("--corpus", type=FOLDER, default=CORPUS, help="Another folder of projects' files.")
@click.pass_context
def lab(context: click.Context, corpus: Path) -> None:
    """CLONES is a folder with an installed clone of each project, named as its file in the corpus is."""
    context.obj = corpus


@lab.command(context_settings={"ignore_unknown_options": True})
@clones_argument
@click.argument("flags", nargs=-1, type=click.UNPROCESSED)
@out_option
@click.option("--part", type=click.Choice(("quick", *PARTS)), default="quick", show_default=True)
@fixvote_option
@click.option("--kind", type=click.Choice(("slip", "fix")), help="Only bugs of this kind.")
@click.option("--mapped", is_flag=True, help="First map the tests at each bug's last commit.")
@_only
@click.pass_obj
def run(
    corpus: Path,
    clones: Path,
    flags: Sequence[str],
    out: Path,
    part: str,
    fixvote: str,
    kind: str | None,
    mapped: bool,
    only: Sequence[str],
) -> None:
    """Run bugs through `fixvote fix`, with any further FLAGS. A run that was stopped goes on where it was."""
    command = [*shlex.split(fixvote), "fix", "--max-time", "120", *flags]
    done, labels = {row["bug"] for row in resume(out, command)}, read_labels(LABELS)
    for project, bug in _chosen(corpus, only):
        is_chosen = (bug.quick if part == "quick" else project.part == part) and kind in (None, bug.kind)
        if is_chosen and bug.name not in done:
            if mapped:
                map_before(clone_of(clones, project), bug)
            row = run_bug(clone_of(clones, project), bug, command, out)
            add_row(out, row)
            click.echo(f"{bug.name}: {outcome(row, labels)} in {row['seconds']:.0f} s", err=True)
    click.echo("\n".join(table(read_rows(out), read_corpus(corpus), labels)))


@lab.command()
@click.argument("out", type=FOLDER)
@click.option("--plot", type=click.Path(path_type=Path), help="Write the reliability plot here, as SVG.")
@click.pass_obj
def report(corpus: Path, out: Path, plot: Path | None) -> None:
    """Sum up a run so far, with today's labels."""
    click.echo("\n".join(table(read_rows(out), read_corpus(corpus), read_labels(LABELS))))
    if plot:
        plot.write_text(reliability.plot(calls(read_rows(out), read_labels(LABELS))))


@lab.command()
@clones_argument
@_records
@_only
@click.option("--part", type=click.Choice(("quick", "tune")), default="quick", show_default=True)
@click.option("--seconds", default=60.0, show_default=True, help="For each bug.")
@click.option("--model", help="As for `fixvote fix`.")
@click.option("--again", is_flag=True, help="Also the bugs that have a record. Only new candidates run.")
@click.option("--out", type=click.Path(resolve_path=True, path_type=Path), help="For the patches that pass.")
@click.pass_obj
def record(
    corpus: Path,
    clones: Path,
    records: Path,
    only: Sequence[str],
    part: str,
    seconds: float,
    model: str | None,
    again: bool,
    out: Path | None,
) -> None:
    """Keep every candidate's features and verdict, in searches that no pass ends."""
    for project, bug in _chosen(corpus, only):
        earlier = read_record(records, bug.name)
        if (bug.quick if part == "quick" else project.part == part) and (again or not earlier):
            found = record_bug(
                clone_of(clones, project), bug, Settings(max_time=seconds, model=model), earlier, out
            )
            write_record(records, bug.name, found)
            click.echo(f"{bug.name}: {len(found.rows)} candidates", err=True)


@lab.command()
@_records
@click.option("--write", is_flag=True, help="Make these the weights that fixvote ships.")
@click.pass_obj
def fit(corpus: Path, records: Path, write: bool) -> None:
    """Fit the ranker on the records, and judge it on each project with that project left out."""
    labels, cases = read_labels(LABELS), []
    for project, bug in _chosen(corpus, ()):
        if found := read_record(records, bug.name):
            cases.append(Case.of(project.name, bug.kind, found, labels.get(bug.name, {})))
    if not cases:
        raise BadInput(f"{records} holds no record; `record` makes them")
    unseen = left_out(cases)
    leaders = ((case, *case.leader(unseen[case.project])) for case in cases)
    said = [reliability.Call(confidence, key in case.right) for case, key, confidence in leaders if key]
    tables = (comparison(cases, unseen), reliability.table(said), leaving_out(cases))
    click.echo("\n\n".join("\n".join(each) for each in tables))
    if write:
        WEIGHTS.write_text(json.dumps(fitted(cases), indent=2) + "\n")


@lab.command()
@clones_argument
@click.argument("histories", nargs=-1, type=FOLDER)
@click.option("--humaneval", type=FOLDER, help="The folder of HumanEvalPack's files.")
@click.option("--without", multiple=True, metavar="NAME", help="Leave this project out. Repeatable.")
@click.option("--write", is_flag=True, help="Make these the weights that fixvote ships.")
@click.pass_obj
def fit_edits(
    corpus: Path,
    clones: Path,
    histories: Sequence[Path],
    humaneval: Path | None,
    without: Sequence[str],
    write: bool,
) -> None:
    """Fit the templates' prior on the tuning slips, and on the fixes in the HISTORIES. No test is run."""
    tuning = (each for each in read_corpus(corpus) if each.part == "tune" and (clones / each.name).is_dir())
    found = chain(
        *(examples.slips(clones / project.name, project) for project in tuning),
        *map(examples.mined_fixes, histories),
        examples.exercises(humaneval) if humaneval else (),
    )
    choices = [edit_prior.choice_of(example) for example in found if example.project not in without]
    if not any(choice.right for choice in choices):
        raise BadInput("no template gives the fix of any of these bugs")
    click.echo("\n".join(edit_prior.comparison(choices)))
    if write:
        edit_prior.write(edit_prior.fitted(choices))


@lab.command()
@clones_argument
@_only
@click.pass_obj
def check(corpus: Path, clones: Path, only: Sequence[str]) -> None:
    """Name each bug whose tests do not pass with the right code, and fail with the bug. It runs no search."""
    broken = [
        bug.name for project, bug in _chosen(corpus, only) if not clone_of(clones, project).holds_up(bug)
    ]
    if broken:
        raise BadInput(f"these do not hold up: {', '.join(broken)}")


@lab.command()
@clones_argument
@click.argument("name")
@click.option("--count", default=20, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.pass_obj
def select(corpus: Path, clones: Path, name: str, count: int, seed: int) -> None:
    """Break a Python project in many ways, and check that the chosen tests include all that break."""
    clone = clone_of(clones, read_project(corpus / f"{name}.json"))
    for line in summary(list(check_selection(clone, count, seed))):
        click.echo(line)


@lab.command()
@clones_argument
@click.argument("names", nargs=-1, required=True)
@click.option("--count", default=8, show_default=True)
@click.pass_obj
def warm(corpus: Path, clones: Path, names: Sequence[str], count: int) -> None:
    """For each of these bugs, run its likeliest templates warm and then cold."""
    for project, bug in _chosen(corpus, names):
        click.echo("\n".join(warm_against_cold(clone_of(clones, project), bug, count)))


@lab.command()
@clones_argument
@click.argument("name")
@click.option("--count", default=8, show_default=True)
@click.pass_obj
def add_fixes(corpus: Path, clones: Path, name: str, count: int) -> None:
    """Add a project's newest small fixes."""
    project = read_project(corpus / f"{name}.json")
    for bug in islice(real_fixes(clone_of(clones, project)), count):
        write_project(project := project.with_bug(bug), corpus)
        click.echo(f"added {bug.name}")


@lab.command()
@clones_argument
@click.argument("name")
@click.argument("drafts", type=click.File("rb"))
@click.pass_obj
def add_slips(corpus: Path, clones: Path, name: str, drafts: BinaryIO) -> None:
    """Add each [[slip]] of a TOML file that holds up."""
    project = read_project(corpus / f"{name}.json")
    for draft in tomllib.load(drafts)["slip"]:
        try:
            bug = slip_from(clone_of(clones, project), draft)
        except BadInput as error:
            click.echo(f"left out {draft['name']}: {error}")
        else:
            write_project(project := project.with_bug(bug), corpus)
            click.echo(f"added {bug.name}")


def _chosen(corpus: Path, only: Sequence[str]) -> Iterator[tuple[Project, Bug]]:
    pairs = [(project, bug) for project in read_corpus(corpus) for bug in project.bugs]
    if unknown := set(only) - {name for project, bug in pairs for name in (project.name, bug.name)}:
        raise BadInput(f"the corpus has no project or bug called {min(unknown)}")
    return (pair for pair in pairs if not only or {pair[0].name, pair[1].name} & set(only))


if __name__ == "__main__":
    try:
        lab()
    except BadInput as error:
        sys.exit(f"lab: {error}")
