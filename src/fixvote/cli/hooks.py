"""The commands that make fixvote a coding agent's hook."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fixvote.cli import judging, options, repairs
from fixvote.cli.terminal import print_json, say
from fixvote.errors import BadInput, FixvoteError
from fixvote.integrations.hooks.agents import AGENTS, Answer, Event
from fixvote.settings import RULES, load_settings
from fixvote.support.git import git, project_root
from fixvote.support.progress import SILENT

_USUAL_SECONDS = 300
_AGENT_NAMES = click.argument("names", metavar="[AGENT]...", nargs=-1, type=click.Choice(list(AGENTS)))


class _CalledByAgent(click.Command):
    """It always exits with 0. Status 2 would keep an agent from stopping, or discard the user's prompt."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(context, args)
        except click.UsageError as error:
            notice = Answer.failure(error.format_message())
        _answer(lambda _: notice)
        raise click.exceptions.Exit(0)


def _check_flags(command: options.F) -> options.F:
    """Those of `verify` that say how to run the tests. The hook itself chooses what to compare with."""
    for option in reversed(judging.verify.params):
        if option.name in RULES and option.name not in ("since", "max_time"):
            command = options.flag(option.name)(command)
    text = "The time limit of the check.  [default: within the agent's own limit]"
    return click.option("--max-time", metavar="SECONDS", help=text)(command)


@click.group(short_help="Check a coding agent's work when it says that it is done.")
def hook() -> None:
    """Check a coding agent's work at the end of each turn, as `fixvote verify` does."""


@hook.command(cls=_CalledByAgent)
def start() -> None:
    """Note the files as an agent's turn begins. The agent's event comes on standard input."""

    def begin(event: Event) -> Answer:
        from fixvote.integrations.hooks.refereeing import begin_turn

        return begin_turn(event)

    _answer(begin)


@hook.command(cls=_CalledByAgent)
@_check_flags
@click.option("--from", "caller", default="", hidden=True)  # tells two files of hooks apart
def stop(caller: str, **flags: object) -> None:
    """Keep an agent from stopping if its turn left the tests worse.

    The agent's event comes on standard input, and the decision goes to standard output.
    """

    def end(event: Event) -> Answer:
        from fixvote.integrations.hooks.refereeing import SECONDS_TO_END, end_turn

        # The agent may have edited the repository's settings. `verify` reads them as they were.
        settings = load_settings(Path.cwd(), options.given(flags), SILENT, files=None)
        seconds = settings.max_time
        if flags["max_time"] is None:  # then the agent may not have been told to wait that long
            seconds = min(seconds, event.agent.usual_timeout - SECONDS_TO_END)
        others = flags | {"test": None, "only_refusals": True}
        words = {str(each.name): options.as_typed(each, others) for each in (judging.verify, repairs.fix)}
        return end_turn(event, caller, settings, words, seconds)

    _answer(end)


@hook.command()
@_AGENT_NAMES
@_check_flags
def install(names: tuple[str, ...], **flags: Any) -> None:
    """Add both hooks to this project's settings for these agents. The flags go to `hook stop`.

    AGENT is claude, codex, gemini, cursor or copilot. The default is Claude Code, and each other agent that
    has a folder in the project.
    """
    from fixvote.integrations.hooks import installing
    from fixvote.integrations.hooks.refereeing import SECONDS_TO_END

    root = project_root(Path.cwd())
    if git(root, "rev-parse", "--show-toplevel") is None:
        raise BadInput(f"{root} is not in a git repository, and the hooks need one to compare with")
    settings = options.settings_from(flags, SILENT)
    seconds = settings.max_time if flags["max_time"] else min(settings.max_time, _USUAL_SECONDS)
    # The hook may be started in any folder, so the paths must be whole.
    paths = {name: getattr(settings, name) for name in ("allow_write", "allow_net") if flags[name]}
    words = options.as_typed(stop, flags | paths | {"max_time": f"{seconds:g}"})
    agents = [AGENTS[name] for name in dict.fromkeys(names)] or installing.agents_in(root)
    changed = installing.install(root, agents, words, seconds + SECONDS_TO_END)
    for agent in agents:
        where = "now in" if agent in changed else "already in"
        say(f"{agent.title}: the hooks are {where} {agent.file}. {agent.next_step}".strip())
    if (program := installing.program()) != ["fixvote"]:
        say(f"They name {program[0]}, since `fixvote` is not on PATH outside its environment.", "yellow")
    say("Start the agent anew to load them. To take them out, run: fixvote hook uninstall", "bold")


@hook.command()
@_AGENT_NAMES
def uninstall(names: tuple[str, ...]) -> None:
    """Take the hooks out of this project's settings, for these agents or for all."""
    from fixvote.integrations.hooks import installing

    changed = installing.uninstall(project_root(Path.cwd()), [AGENTS[name] for name in names or AGENTS])
    for agent in changed:
        say(f"{agent.title}: took the hooks out of {agent.file}.")
    if not changed:
        say("This project has no such hooks. Nothing was changed.")


def _answer(decide: Callable[[Event], Answer]) -> None:
    event = Event()
    try:
        event = Event.read(sys.stdin.buffer.read() if sys.stdin and not sys.stdin.isatty() else b"")
        answer = decide(event)
    except (FixvoteError, OSError) as error:
        answer = Answer.failure(str(error))
    except (Exception, KeyboardInterrupt) as error:  # even a fault of fixvote's own must not block
        answer = Answer.failure(repr(error))
    if answer.notice:
        click.echo(answer.notice, err=True)
    for reply in event.reply(answer):
        print_json(reply)


COMMANDS = (hook,)
