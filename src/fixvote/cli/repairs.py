"""The commands that repair: fix and locate."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fixvote.cli import options
from fixvote.cli.applying import commit_message, write
from fixvote.cli.meter import showing_progress
from fixvote.cli.terminal import print_exactly, print_json, say
from fixvote.errors import BadInput
from fixvote.support.git import project_root

if TYPE_CHECKING:
    from fixvote.repair import Job
    from fixvote.result import Repair


@click.command(short_help="Propose a patch for a target, or for a failing test.")
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@click.option("--hint", default="", metavar="TEXT", help="What you know about the bug.")
@click.option("--apply", "applying", is_flag=True, help="Write the patch to your files.")
@options.committing
@click.option("--dry-run", is_flag=True, help="Print the prompt, and call no model.")
@options.as_json
@options.result_file
@options.verbose
@options.flags("testing", "choosing", "model", "retrieval", "mining")
def fix(
    targets: tuple[str, ...],
    hint: str,
    applying: bool,
    committing: bool,
    dry_run: bool,
    as_json: bool,
    result_file: Path | None,
    **flags: object,
) -> int:
    """Propose a patch for a function, a constant or another statement, or for a failing test.

    TARGET is path::name, path::Class.method or path:LINE. With --test it may be a file or a folder, or be
    left out. With no TARGET and no --test, the project's own test command is found and run. The patch goes
    to standard output, and no file changes without --apply or --commit.
    """
    from fixvote.cli.asking import asking_for_access
    from fixvote.cli.last_result import forget_result
    from fixvote.repair import Job
    from fixvote.source.commit import check_can_commit

    def search() -> tuple[Job, "Repair"]:
        with showing_progress() as progress:
            settings = options.settings_from(flags, progress)
            job = Job(settings, Path.cwd(), targets, hint, progress, names_test=bool(flags["test"]))
            if committing and not job.has_tests:
                raise BadInput("--commit takes only a verified patch, so it needs --test")
            if committing:
                check_can_commit(project_root(Path.cwd()))
            if not dry_run:
                forget_result(Path.cwd(), result_file)
            progress.follow(job.standing)
            try:
                return job, job.repair(dry_run=dry_run)
            except KeyboardInterrupt as interrupt:
                return job, job.result(interrupt)

    job, repair = asking_for_access(search)
    if repair.status == "dry_run":
        return _print_prompts(job, repair, as_json)

    status = _exit_status(repair, must_be_whole=applying, tested=job.has_tests)
    return _conclude(repair, status, applying, committing, as_json, result_file)


@click.command(short_help="Check the test set-up and rank the suspects.")
@click.argument("within", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@options.flags("testing")
@options.as_json
def locate(within: tuple[Path, ...], as_json: bool, **flags: object) -> int:
    """Check the test set-up and rank the suspects, in these paths or anywhere. Needs no model."""
    from fixvote.cli.asking import asking_for_access
    from fixvote.cli.suspects import show_suspects
    from fixvote.result import SCHEMA
    from fixvote.search.survey import Survey, survey

    def look() -> Survey:
        with showing_progress() as progress:
            return survey(options.settings_from(flags, progress), Path.cwd(), within, progress)

    found = asking_for_access(look)
    if found.detail:
        say(f"No suspects: {found.detail}.", "bold red")
    if as_json:
        print_json({"schema": SCHEMA, **asdict(found)})
    else:
        show_suspects(found.suspects)
    return 0 if found.suspects else 1


def _conclude(
    repair: "Repair", status: int, applying: bool, committing: bool, as_json: bool, result_file: Path | None
) -> int:
    """Save the result, write it if that was asked for, and show it. Returns the exit status."""
    from fixvote.cli.last_result import save_result
    from fixvote.cli.views import show_repair
    from fixvote.integrations.wording import how_to_apply
    from fixvote.source.tree import TreeChanged

    # Saved and applied first, since whatever reads the output may have gone.
    message, shown = commit_message(repair), repair
    is_saved = save_result(repair, message, Path.cwd(), result_file)
    closing = how_to_apply(anyway=status != 0) if is_saved else "Nothing was changed."
    if (applying or committing) and status == 0:
        try:
            closing = write(repair._root, repair._changes, message if committing else None, repair._tree)
        except BadInput as error:
            # The patch is still worth having, so this is not reported as other errors are.
            closing, status = f"fixvote: {error}", 2
            repair = replace(repair, reason="bad_input", detail=str(error))
            if isinstance(error, TreeChanged):
                shown = repair = replace(repair, status="unverified", found=None)
    show_repair(shown, with_patch=not as_json)
    if repair.patch:
        say(closing, "bold")
    if as_json:
        print_json(repair.to_json())
    return status


def _exit_status(repair: "Repair", *, must_be_whole: bool, tested: bool) -> int:
    if repair.reason == "interrupted":
        return 130
    is_whole = len(repair.parts) == len(repair.targets) and not (must_be_whole and repair.reason)
    if repair.status == "verified" or (repair.status == "unverified" and not tested and is_whole):
        return 0
    return 3 if repair.reason == "model_failed" else 1


def _print_prompts(job: "Job", repair: "Repair", as_json: bool) -> int:
    prompts = [prompt.turns for prompt in job.prompts()]
    if as_json:
        print_json(
            repair.to_json() | {"prompts": [[asdict(message) for message in prompt] for prompt in prompts]}
        )
    else:
        print_exactly(
            "".join(f"=== {turn.role} ===\n{turn.content}\n" for prompt in prompts for turn in prompt)
        )
    return 0


COMMANDS = (fix, locate)
