"""The commands that teach the embedded model, and judge what it has learned."""

from collections.abc import Sequence
from pathlib import Path

import click

from fixvote.models.embedded import EmbeddedModel
from fixvote.models.embedded.hub import DEFAULT
from lab.commands import FOLDER
from lab.teaching import recipe
from lab.teaching.stdlib.slips import write_slips
from lab.teaching.stdlib.versions import write_version_fixes

ADAPTER = Path(__file__).with_name("adapter.safetensors")
_JUDGED = 200  # fixes of each source


@click.command()
@click.argument("data", type=FOLDER)
@click.argument("pythons", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--work", type=click.Path(path_type=Path), required=True, help="For the rows that are made.")
@click.option("--adapter", type=click.Path(path_type=Path), default=ADAPTER, help="Another file.")
@click.option("--judge", is_flag=True, help="Train no further; only judge the adapter on held-out fixes.")
def teach(data: Path, pythons: Sequence[Path], work: Path, adapter: Path, judge: bool) -> None:
    """Train the adapter on DATA and the PYTHONS' libraries. A run that was stopped goes on where it was."""
    from lab.teaching import training  # torch is slow to import
    from lab.teaching.student import Student

    for name, write in (("versions", write_version_fixes), ("slips", write_slips)):
        if not (rows := work / f"{name}.jsonl").exists():
            write(pythons, unfinished := rows.with_suffix(".unfinished"))
            unfinished.rename(rows)
    model, fixes = EmbeddedModel(DEFAULT), recipe.sources(data, work)
    student = Student(model.checkpoint, recipe.LAYERS, recipe.RANK)
    if not judge:
        about = {"version": "1", "base": DEFAULT, "revision": str(model.revision)}
        training.train(student, recipe.course(fixes, model.checkpoint), adapter, about, click.echo)
    elif adapter.exists():
        training.load(student, adapter)
    click.echo("| held out | fixes | median nats | greedy | under 3 | under 7 |\n" + "| --- " * 6 + "|")
    for name in recipe.SHARES:
        held_out = [fix for fix in fixes[name] if fix.is_held_out]
        if lessons := recipe.lessons_from(name, held_out, model.checkpoint, _JUDGED):
            click.echo(training.marks(student, lessons).row(name))
