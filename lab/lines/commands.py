"""`python -m lab lines`, and the command that adds to its list."""

from itertools import islice
from pathlib import Path

import click

from fixvote.errors import BadInput
from fixvote.models.protocol import Filler
from fixvote.search.resources import open_model
from fixvote.settings import Settings
from fixvote.support.progress import SILENT
from lab.commands import FOLDER, add_row, clones_argument, out_option, read_rows, resume
from lab.examples import git_text
from lab.lines.fixes import OneLineFix, one_line_fixes, read_fix
from lab.lines.listing import LIST, Listed, read_list, write_list
from lab.lines.measuring import comparison, load, search, table

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_list = click.option("--list", "file", type=_FILE, default=LIST, help="Another list of fixes.")
_part = click.option("--part", type=click.Choice(("tune", "report")), default="tune", show_default=True)


@click.command()
@clones_argument
@out_option
@_part
@_list
@click.option("--model", help="As for `fixvote fix`. It must fill in the middle.")
@click.option("--seconds", type=click.FloatRange(0, min_open=True), default=30.0, show_default=True)
@click.option(
    "--limit", type=click.IntRange(1), help="Take this many, in the order of their commits' hashes."
)
@click.option("--against", type=FOLDER, help="The folder of another run, to compare with.")
def lines(
    clones: Path,
    out: Path,
    part: str,
    file: Path,
    model: str | None,
    seconds: float,
    limit: int | None,
    against: Path | None,
) -> None:
    """Given the line of each real one-line fix, search for the maintainer's code. A stopped run resumes."""
    projects = [project for project in read_list(file) if project.part == part]
    chosen = sorted((commit, each.repository) for each in projects for commit in each.commits)[:limit]
    if against and {commit for commit, _ in chosen}.isdisjoint(row["commit"] for row in read_rows(against)):
        raise BadInput(f"{against} holds no run of these fixes")
    try:
        opened = open_model(Settings(model=model), SILENT)
    except ValueError as error:
        raise BadInput(f"--model {error}") from None
    if not opened or not isinstance(opened, Filler) or not opened.can_fill():
        raise BadInput(f"{model} is no model that fills in the middle")
    command = ["lines", "--part", part, "--model", opened.name, "--seconds", f"{seconds:g}"]
    rows = {row["commit"]: row for row in resume(out, command)}
    # All are read first, so that a missing clone is named at once and not after half an hour.
    if waiting := [
        (name, _listed_fix(clones, name, commit)) for commit, name in chosen if commit not in rows
    ]:
        load(opened)
    for name, fix in waiting:
        row = rows[fix.commit] = {"repository": name} | search(opened, fix, seconds)
        add_row(out, row)
        found = f"rank {row['rank']}" if row["rank"] else f"not among {row['proposals']}"
        click.echo(f"{name} {fix.commit[:8]}: {found} in {row['seconds']:.1f} s", err=True)
    own = [rows[commit] for commit, _ in chosen]
    click.echo("\n".join([*table(own), *(["", *comparison(own, read_rows(against))] if against else [])]))


@click.command()
@clones_argument
@click.argument("repository", metavar="OWNER/NAME")
@_part
@_list
@click.option("--count", type=click.IntRange(1), default=10, show_default=True)
def add_lines(clones: Path, repository: str, part: str, file: Path, count: int) -> None:
    """List a project's first one-line fixes, in the order of their commits' hashes."""
    others = [project for project in read_list(file) if project.repository != repository]
    clone = _clone(clones, repository, "HEAD")
    head = git_text(clone, "rev-parse", "HEAD").strip()
    commits = [fix.commit for fix in islice(one_line_fixes(clone, head), count)]
    write_list([*others, Listed(repository, part, head, commits)], file)
    click.echo(f"listed {len(commits)} of {repository}")


def _listed_fix(clones: Path, repository: str, commit: str) -> OneLineFix:
    if not (fix := read_fix(_clone(clones, repository, commit), commit)):
        raise BadInput(f"{commit} of {repository} is no longer read as a fix of one line")
    return fix


def _clone(clones: Path, repository: str, commit: str) -> Path:
    folder = clones / repository.rpartition("/")[2]
    if not git_text(folder, "rev-parse", "--verify", "--quiet", f"{commit}^"):
        raise BadInput(f"{folder} must be a clone of {repository}, with {commit} and its history")
    return folder
