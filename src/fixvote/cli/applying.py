"""Writing a patch and taking it back: apply, undo, and what --apply and --commit do."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fixvote.cli import options
from fixvote.cli.meter import showing_progress
from fixvote.cli.terminal import print_json, say
from fixvote.errors import BadInput
from fixvote.support.git import project_root
from fixvote.support.text import escape_unprintable

if TYPE_CHECKING:
    from fixvote.result import Repair, Sibling
    from fixvote.source.patch import Change
    from fixvote.source.tree import Tree


@click.command()
@click.option(
    "--candidate", type=int, metavar="N", help="Apply this runner-up, by the number that fix showed."
)
@click.option("--siblings", is_flag=True, help="Also mend the siblings that a run of the tests allows.")
@options.committing
@options.result_file
@options.as_json
@options.flags("testing")
def apply(
    candidate: int | None,
    siblings: bool,
    committing: bool,
    result_file: Path | None,
    as_json: bool,
    **flags: object,
) -> None:
    """Apply the last result in this project. Only --siblings runs the tests again."""
    from fixvote.cli.last_result import default_file, saved_patch
    from fixvote.cli.views import print_patch
    from fixvote.result import SCHEMA
    from fixvote.source.pending import recover

    with showing_progress() as progress:
        recover(project_root(Path.cwd()), progress)  # also if there is no result
        saved = saved_patch(result_file or default_file(Path.cwd()), candidate, progress)
    if committing and saved.commit_message is None:
        raise BadInput("--commit takes only a verified patch; `fixvote apply` alone writes this one")
    verdicts: dict[Sibling, str] = {}
    if siblings:
        from fixvote.cli.siblings import with_siblings

        saved, verdicts = with_siblings(saved, flags)
    changed = saved.tree.changes() if saved.tree and not committing else None
    warning = changed and f"{changed}, so the patch is no longer verified"
    message, tree = (saved.commit_message, saved.tree) if committing else (None, None)
    closing = write(saved.root, saved.changes, message, tree)
    if as_json:
        paths = [change.path.relative_to(saved.root).as_posix() for change in saved.changes]
        is_verified = saved.commit_message is not None and not changed
        listed = [asdict(sibling) for sibling in verdicts]
        answer = {"schema": SCHEMA, "applied": paths, "verified": is_verified, "detail": warning}
        print_json(answer | {"siblings": listed} if siblings else answer)
    else:
        print_patch(saved.changes, saved.root)
    for sibling, reason in verdicts.items():
        place = f"{sibling.path}:{sibling.start_line} ({sibling.name})"
        say(*((f"Left out {place}: {reason}.", "yellow") if reason else (f"Included {place}.", "")))
    say(closing, "bold")
    if warning:
        say(f"Warning: {warning}.", "yellow")
    if saved.tests in ("failed", "timeout"):
        ending = "timed out" if saved.tests == "timeout" else "still failed"
        say(f"Warning: with this patch the tests {ending}.", "yellow")


@click.command()
def undo() -> None:
    """Take back the last apply in this project.

    Edits to other lines are kept. A commit is left as it is, so undoing --commit gives an uncommitted change.
    """
    from fixvote.source import journal, pending

    root = project_root(Path.cwd())
    with showing_progress() as progress:
        if pending.recover(root, progress):  # that was the last apply, and the one before must stay
            return
        paths = journal.undo(root, progress)
    names = ", ".join(str(path.relative_to(root) if path.is_relative_to(root) else path) for path in paths)
    say(f"Took back the last apply, in {names}. No commit was changed.", "bold")


def write(root: Path, changes: Sequence["Change"], message: str | None, proved: "Tree | None") -> str:
    """Apply the changes, and commit them if there is a message. Returns the line that tells the user.

    Refuses if the files are no longer those of `proved`.
    """
    from fixvote.source.commit import commit_changes
    from fixvote.source.patch import apply_changes

    if proved:
        proved.check("run fixvote fix or fixvote verify again, or `fixvote apply` to write it anyway")
    if message is None:
        apply_changes(changes)
        return "Applied."
    # The commit says so too, since it may not pass the tests without that work.
    has_work = proved and proved.has_work()
    proviso = "The tests ran with uncommitted work, which the commit does not hold." if has_work else ""
    with showing_progress() as progress:
        name = commit_changes(root, changes, f"{message}{proviso}\n", progress)
    return f"Applied, and committed as {name}. {proviso}".rstrip()


def commit_message(repair: "Repair") -> str | None:
    """None unless the patch is verified."""
    from fixvote.support.secrets import mask_secrets

    if repair.status != "verified":
        return None
    names = [part.target.name for part in repair.parts] or [change.path.name for change in repair._changes]
    words = (repair.message or "").strip() or f"Fix {', '.join(names)}"
    return escape_unprintable(mask_secrets(f"{words}\n\nVerified by fixvote with: {repair.passed[0]}\n"))


COMMANDS = (apply, undo)
