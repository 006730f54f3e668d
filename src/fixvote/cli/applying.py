"""Writing a patch and taking it back: apply, undo, and what --apply and --commit do."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fixvote.cli import options
from fixvote.errors import BadInput

if TYPE_CHECKING:
    from fixvote.result import Repair
    from fixvote.source.patch import Change


@click.command()
@click.option(
    "--candidate", type=int, metavar="N", help="Apply this runner-up, by the number that fix showed."
)
@options.committing
@options.result_file
@options.as_json
def apply(candidate: int | None, committing: bool, result_file: Path | None, as_json: bool) -> None:
    """Apply the last result in this project, without running again."""
    from fixvote.cli.last_result import default_file, saved_patch
    from fixvote.cli.meter import showing_progress
    from fixvote.cli.terminal import print_json, say
    from fixvote.cli.views import print_patch
    from fixvote.result import SCHEMA

    with showing_progress() as progress:
        saved = saved_patch(result_file or default_file(Path.cwd()), candidate, progress)
    if committing and saved.commit_message is None:
        raise BadInput("--commit takes only a verified patch; `fixvote apply` alone writes this one")
    closing = write(saved.root, saved.changes, saved.commit_message if committing else None)
    if as_json:
        paths = [change.path.relative_to(saved.root).as_posix() for change in saved.changes]
        print_json({"schema": SCHEMA, "applied": paths, "verified": saved.commit_message is not None})
    else:
        print_patch(saved.changes, saved.root)
    say(closing, "bold")
    if saved.tests in ("failed", "timeout"):
        ending = "timed out" if saved.tests == "timeout" else "still failed"
        say(f"Warning: with this patch the tests {ending}.", "yellow")


@click.command()
def undo() -> None:
    """Take back the last apply in this project.

    Edits to other lines are kept. A commit is left as it is, so undoing --commit gives an uncommitted change.
    """
    from fixvote.cli.meter import showing_progress
    from fixvote.cli.terminal import say
    from fixvote.source import journal
    from fixvote.support.git import project_root

    root = project_root(Path.cwd())
    with showing_progress() as progress:
        paths = journal.undo(root, progress)
    names = ", ".join(str(path.relative_to(root) if path.is_relative_to(root) else path) for path in paths)
    say(f"Took back the last apply, in {names}. No commit was changed.", "bold")


def write(root: Path, changes: Sequence["Change"], message: str | None) -> str:
    """Apply the changes, and commit them if there is a message. Returns the line that tells the user."""
    from fixvote.source.commit import commit_changes
    from fixvote.source.patch import apply_changes
    from fixvote.support.git import git

    if message is None:
        apply_changes(changes)
        return "Applied."
    closing = f"Applied, and committed as {commit_changes(root, changes, message)}."
    if git(root, "status", "--porcelain"):
        closing += " The tests ran with your uncommitted work, which the commit does not hold."
    return closing


def commit_message(repair: "Repair") -> str | None:
    """None unless the patch is verified."""
    from fixvote.support.secrets import mask_secrets
    from fixvote.support.text import escape_unprintable

    if repair.status != "verified":
        return None
    names = [part.target.name for part in repair.parts] or [change.path.name for change in repair._changes]
    words = (repair.message or "").strip() or f"Fix {', '.join(names)}"
    return escape_unprintable(mask_secrets(f"{words}\n\nVerified by fixvote with: {repair.passed[0]}\n"))


COMMANDS = (apply, undo)
