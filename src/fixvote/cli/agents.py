"""The command that serves coding agents."""

from importlib.util import find_spec
from pathlib import Path

import click

from fixvote.cli import history, judging, options, repairs
from fixvote.errors import BadInput
from fixvote.support.progress import SILENT


@click.command(short_help="Serve coding agents over the Model Context Protocol.")
@options.flags("testing", "choosing", "model", "retrieval", "mining", "verifying")
def mcp(**flags: object) -> None:
    """Run an MCP server for this project on standard input and output. The flags apply to every job."""

    options.settings_from(flags, SILENT)  # a bad setting is reported now, and not by each job
    if find_spec("mcp") is None or find_spec("mcp.server.mcpserver") is None:
        raise BadInput(
            'the MCP server needs version 2 of its SDK; run pip install ".[mcp]" in fixvote\'s clone'
        )
    from fixvote.integrations.mcp_server import serve

    commands = (*repairs.COMMANDS, *judging.COMMANDS, *history.COMMANDS)
    serve(Path.cwd(), {str(command.name): options.as_typed(command, flags) for command in commands})


COMMANDS = (mcp,)
