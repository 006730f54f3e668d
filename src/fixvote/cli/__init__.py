"""The command line: arguments and terminal output. Commands import their machinery only when they run."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fixvote.cli import agents, applying, history, hooks, judging, repairs, study
from fixvote.cli.terminal import plain, print_json
from fixvote.errors import BadInput, FixvoteError, ModelFailed

if TYPE_CHECKING:
    from fixvote.result import Reason


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="fixvote")
def fixvote() -> None:
    """Fix a bug the way the project's own history would.

    \b
    fixvote fix --test "pytest -x"     from a failing test to a verified patch
    fixvote fix calc.py::mean          the patch that most samples agree on
    """


for module in (repairs, judging, applying, history, agents, hooks, study):
    for command in module.COMMANDS:
        fixvote.add_command(command)


def run(args: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        return int(fixvote.main(list(args), "fixvote", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        return _fail(args, error.format_message(), 2)
    except (click.Abort, KeyboardInterrupt):
        return _fail(args, "interrupted", 130)
    except BadInput as error:
        return _fail(args, str(error), 2, error.reason)
    except FixvoteError as error:
        return _fail(args, str(error), 3 if isinstance(error, ModelFailed) else 2)
    except OSError as error:
        return _fail(args, f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)


def main() -> None:
    # A CI job's time limit ends a run as Ctrl-C does: tests are stopped and the best so far is printed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    status = run(sys.argv[1:])
    if any(not thread.daemon for thread in threading.enumerate() if thread is not threading.main_thread()):
        # An abandoned pass of the embedded model would hold up the exit.
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def _fail(args: Sequence[str], message: str, status: int, reason: "Reason | None" = None) -> int:
    from fixvote.result import Repair

    click.echo(f"fixvote: {plain(' '.join(message.splitlines()))}", err=True)
    if "--json" in args:
        reasons: dict[int, Reason] = {2: "bad_input", 3: "model_failed", 130: "interrupted"}
        fields = Repair(status="error", reason=reason or reasons[status], detail=message).to_json()
        names = fields if "fix" in args[:1] else ("schema", "status", "reason", "detail")
        print_json({name: fields[name] for name in names})
    return status
