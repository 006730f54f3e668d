"""The commands that judge a change: verify and accept."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from fixvote.cli import options
from fixvote.cli.applying import commit_message
from fixvote.cli.meter import showing_progress
from fixvote.cli.terminal import print_json, say
from fixvote.errors import BadInput
from fixvote.support.git import project_root
from fixvote.support.text import counted

if TYPE_CHECKING:
    from fixvote.result import Repair
    from fixvote.verification import Request
    from fixvote.verification.accepting import Shown


@click.command(short_help="Check that a change breaks nothing and weakens no test.")
@click.argument("patch", type=click.File("rb"), required=False)
@options.flags("testing", "verifying")
@options.flag("check")
@options.flag("guard")
# It is no setting, so that no file or variable can lift a refusal.
@click.option(
    "--accept",
    "accepts",
    type=click.Choice(["weakens_the_tests", "suspicious"]),
    multiple=True,
    help="Accept, in this check alone, all that it would refuse for this reason. Repeatable.",
)
@click.option("--only-refusals", is_flag=True, hidden=True)
@options.as_json
@options.result_file
@options.verbose
def verify(
    patch: BinaryIO | None,
    accepts: tuple[str, ...],
    only_refusals: bool,
    as_json: bool,
    result_file: Path | None,
    **flags: object,
) -> int:
    """Judge a change, and exit with 0 only if it is verified. No file is changed.

    With no PATCH: is the working tree, untracked files included, worse than the last commit or --since?
    PATCH is a file, or - for standard input, and must also mend a failure. Your files may hold it already.
    """
    from fixvote.cli.asking import asking_for_access
    from fixvote.cli.views import show_judgement
    from fixvote.verification import Request, verify_tree
    from fixvote.verification.accepting import Shown

    shown = Shown.TO_AN_AGENT if result_file else _shown_here()
    request = Request(Path.cwd(), options.given(flags), shown, accepts, only_refusals)

    def judge_tree() -> "Repair":
        with showing_progress() as progress:
            return verify_tree(request, progress)

    if patch:
        repair = _verify_patch(patch, request, result_file)
    else:
        show_judgement(repair := asking_for_access(judge_tree))
    if as_json:
        print_json(repair.to_json())
    return int(repair.status != "verified")


@click.command(short_help="Accept the changes that the last check refused.")
def accept() -> int:
    """Accept the changed tests and the doubts for which the last check of this project refused.

    It shows them. If `fixvote verify` has not shown them to you before, it asks first.
    """
    from fixvote.cli.asking import agrees
    from fixvote.integrations.judgement import losses
    from fixvote.verification.accepting import Record

    record, here = Record.of(project_root(Path.cwd())), _shown_here()
    if not (findings := list(record.refused.values())):
        raise BadInput("the last check of this project left nothing to accept; run fixvote verify")
    say("The last check refused:")
    for text, style in losses(findings, named=len(findings)):
        say(text, style)
    say()
    if not record.was_shown(here):
        if not (sys.stderr.isatty() and sys.stdin.isatty()):
            record.shown(here).save()
            say(
                "Nothing is accepted yet, since this may be new to you. To accept it, run this again.", "bold"
            )
            return 1
        if not agrees("Accept all of this?"):
            say("Nothing was accepted.", "bold")
            return 1
    record.with_all_accepted().save()
    say(f"Accepted {counted(len(findings), 'finding')}.", "bold")
    return 0


def _shown_here() -> "Shown":
    from fixvote.verification.accepting import Shown

    return Shown.ON_A_TERMINAL if sys.stderr.isatty() else Shown.IN_A_LOG


def _verify_patch(patch: BinaryIO, request: "Request", result_file: Path | None) -> "Repair":
    """Judge it, keep it for `apply`, and show the verdict."""
    from fixvote import verification
    from fixvote.cli.asking import asking_for_access
    from fixvote.cli.last_result import forget_result, save_result
    from fixvote.cli.views import show_judgement
    from fixvote.integrations.wording import how_to_apply
    from fixvote.source.diffs import MAX_BYTES

    diff = patch.read(MAX_BYTES + 1)

    def judge() -> "Repair":
        with showing_progress() as progress:
            forget_result(Path.cwd(), result_file)
            return verification.verify(diff, request, progress)

    repair = asking_for_access(judge, input_is_data=getattr(patch, "name", "") == "<stdin>")
    is_saved = bool(repair._changes) and save_result(repair, commit_message(repair), Path.cwd(), result_file)
    show_judgement(repair)
    if is_saved:
        say(how_to_apply(anyway=repair.status != "verified"), "bold")
    return repair


COMMANDS = (verify, accept)
