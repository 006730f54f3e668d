"""Getting past a program that starts the test tool, since only the tool itself can be asked to report."""

from collections.abc import Iterator
from dataclasses import replace

from fixvote.runners.adapters.registry import installed_commands
from fixvote.runners.commands.chains import Chain, Link, program_path

_MOST_TOOLS = 2


def unwrapped(chain: Chain, link: Link, output: str) -> Iterator[tuple[Chain, list[Link]]]:
    """The chain with an installed tool in this link's place, and the links of it that the tool needs.

    A tool that the wrapper's output names comes first.
    """
    commands, output = installed_commands(link.folder), output.lower()
    for text in sorted(commands, key=lambda text: text.split()[0] not in output)[:_MOST_TOOLS]:
        tool = replace(
            link, text=text if link.script else f"{program_path(link.folder)} {text}", purpose="test"
        )
        yield chain.with_link(link, tool), [*chain.before(link, "build"), tool]


def direct_commands(chain: Chain, output: str) -> list[str]:
    """Empty if a step is a known test tool already. A step that seems to build may test too, as make does."""
    if any(link.purpose == "test" for link in chain.links):
        return []
    links = [link for purpose in ("build", "unknown") for link in chain.links if link.purpose == purpose]
    return [its.command(kept) for link in links[-1:] for its, kept in unwrapped(chain, link, output)]
