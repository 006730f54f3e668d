"""The flags that commands share. They carry text: `settings.py` checks it, as it does every other source."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from fixvote.settings import Settings
    from fixvote.support.progress import Progress

F = TypeVar("F", bound=Callable[..., Any])


def _value(flag: str, metavar: str, text: str, *, multiple: bool = False) -> Callable[[F], F]:
    return click.option(flag, metavar=metavar, help=text, multiple=multiple)


def _switch(flag: str, text: str) -> Callable[[F], F]:
    return click.option(flag, is_flag=True, default=None, help=text)


def _group(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


as_json = _group(click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."))

mining = _group(
    _value(
        "--fix-pattern",
        "REGEX",
        "What the message of a bug-fix commit matches, in place of the built-in rules.",
    ),
    _value("--exclude", "GLOB", "Paths not to mine. Repeatable.", multiple=True),
)

retrieval = _group(
    _value(
        "--precedents", "PATH", "More past fixes: a repository or a dataset file. Repeatable.", multiple=True
    ),
    _value("--shots", "N", "The most past fixes to show the model.  [default: 8]"),
    mining,
)

model = _group(
    _value("--model", "SPEC", "local:HUB_ID_OR_FOLDER, openai:NAME, anthropic:NAME, ollama:NAME or none."),
    _value("--base-url", "URL", "The address of the model's service."),
    _value("--samples", "N", "The most votes to draw.  [default: 30]"),
    _value("--temperature", "T", "Higher gives more varied samples.  [default: 0.7]"),
    _value("--seed", "N", "Another gives other samples.  [default: 0]"),
    _switch("--offline", "Download nothing, and contact no other machine."),
    _value("--prompt-budget", "TOKENS", "Examples are dropped until the prompt fits."),
    _value("--max-tokens", "TOKENS", "The length limit of one reply."),
    _value("--token-budget", "TOKENS", "Stop once the model has read and written this many."),
    _value("--price", "IN,OUT[,CACHED]", "Prices of a million tokens, to report the cost."),
    _switch("--fresh", "Ask the service again, although samples are cached."),
    _value("--cache-limit", "MB", "The size of the sample cache.  [default: 200]"),
)

testing = _group(
    _value("--test", "CMD", "A shell command that fails because of the bug."),
    _value("--test-timeout", "SECONDS", "The time limit of one run.  [default: from the first run]"),
    _value("--test-memory", "MB", "The memory cap of one run."),
    _switch("--sandbox", "Run tests under bubblewrap: no network, no writes outside the copy."),
    _value("--max-time", "SECONDS", "The time limit of the whole job.  [default: 600]"),
)

choosing = _group(
    _value("--check", "CMD", "A wider suite that the patch must not make worse."),
    _switch("--siblings", "Make the same edit in the functions of that file that it also fits."),
    _switch("--all-samples", "Draw them all, even when the leader is clear."),
    _value("--sampler", "fast|exact", "Whether the embedded model decodes only its edits.  [default: fast]"),
    _value(
        "--explore", "N", "If no vote passes, new candidates to ask of the embedded model.  [default: 100]"
    ),
    _switch("--replay/--no-replay", "Whether past edits are applied directly too.  [default: replay]"),
    _switch("--rewrite-messages", 'Have the model rewrite past messages that only say "fix bug".'),
)


def settings_from(
    flags: Mapping[str, object], progress: "Progress", folder: Path | None = None
) -> "Settings":
    from fixvote.settings import load_settings

    given = {name: value for name, value in flags.items() if value != ()}
    return load_settings(Path.cwd(), given, progress, project=folder)
