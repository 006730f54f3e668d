"""The flags that commands share. They are made from `Settings`, which also checks their values."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from fixvote.cli.meter import logging_steps
from fixvote.settings import RULES, Group, Settings, load_settings
from fixvote.support.progress import Progress

F = TypeVar("F", bound=Callable[..., Any])


def flags(*groups: Group) -> Callable[[F], F]:
    """Gives a command a flag for each setting of these groups."""

    def decorate(command: F) -> F:
        for name in reversed([name for name, rule in RULES.items() if rule.group in groups]):
            command = flag(name)(command)
        return command

    return decorate


def flag(name: str) -> Callable[[F], F]:
    """A flag that is not given is None, so that the setting's other sources still count."""
    rule, default, word = RULES[name], getattr(Settings, name), name.replace("_", "-")
    if not rule.metavar:
        both, text = f"--{word}/--no-{word}", f"{rule.help}  [default: {word}]"
        return click.option(
            both if default else f"--{word}", is_flag=True, default=None, help=text if default else rule.help
        )
    more = " Repeatable." if rule.repeatable else "" if default in (None, ()) else f"  [default: {default}]"
    return click.option(f"--{word}", metavar=rule.metavar, multiple=rule.repeatable, help=rule.help + more)


def as_json(command: F) -> F:
    return click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")(command)


def committing(command: F) -> F:
    text = "Apply a verified patch, and commit it alone."
    return click.option("--commit", "committing", is_flag=True, help=text)(command)


def result_file(command: F) -> F:
    """Lets the MCP server keep each job's result apart from the project's last result."""
    return click.option("--result-file", type=click.Path(path_type=Path), hidden=True)(command)


def verbose(command: F) -> F:
    def start_logging(context: click.Context, _: click.Parameter, wanted: bool) -> None:
        if wanted:
            context.with_resource(logging_steps())

    text = "Log every pass and trial, with its cost, to standard error."
    option = click.option(
        "-v", "--verbose", is_flag=True, expose_value=False, callback=start_logging, help=text
    )
    return option(command)


def as_typed(command: click.Command, flags: Mapping[str, object]) -> list[str]:
    """Those of the flags that the command takes, as they were typed."""
    words = []
    for option in command.params:
        value = flags.get(str(option.name))
        if isinstance(value, bool):
            words += option.opts if value else option.secondary_opts
        elif value is not None:
            words += [f"{option.opts[0]}={one}" for one in (value if isinstance(value, tuple) else [value])]
    return words


def given(flags: Mapping[str, object]) -> dict[str, object]:
    """A repeatable flag that is not given must not hide the setting's other sources."""
    return {name: value for name, value in flags.items() if value != ()}


def settings_from(flags: Mapping[str, object], progress: Progress, folder: Path | None = None) -> Settings:
    return load_settings(Path.cwd(), given(flags), progress, project=folder)
