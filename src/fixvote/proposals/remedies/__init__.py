"""Remedies: exact edits for an error that a tool has named. They need no model."""

from collections.abc import Iterator

from fixvote.proposals.remedies.imports import added_imports
from fixvote.proposals.remedies.names import misspelt, respelt
from fixvote.proposals.remedies.remedy import Remedy, Site
from fixvote.proposals.remedies.renames import finished_renames
from fixvote.proposals.remedies.suggestions import suggested
from fixvote.proposals.remedies.syntax import reparsed

__all__ = ["Remedy", "Site", "remedies"]


def remedies(site: Site) -> Iterator[Remedy]:
    """Likeliest first. The tool's own suggestion leads, unless the user's edit shows what they meant."""
    yield from finished_renames(site, unless_misspelt=True)
    yield from added_imports(site, only_lost=True)
    yield from suggested(site)
    yield from reparsed(site)
    yield from added_imports(site, only_lost=False)
    for word in misspelt(site):
        yield from respelt(site, word)
    yield from finished_renames(site, unless_misspelt=False)
