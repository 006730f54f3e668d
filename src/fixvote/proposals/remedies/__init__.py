"""Remedies: exact edits for an error that a tool has named, or for a change that is half made."""

from collections.abc import Iterator, Mapping

from fixvote.proposals.remedies.absent import allowing_for_absence
from fixvote.proposals.remedies.callers import updated_callers
from fixvote.proposals.remedies.helpers import called_helpers
from fixvote.proposals.remedies.imports import added_imports
from fixvote.proposals.remedies.names import misspelt, respelt
from fixvote.proposals.remedies.remedy import Remedy, Site
from fixvote.proposals.remedies.renames import finished_renames
from fixvote.proposals.remedies.suggestions import compilers_fixes, suggested
from fixvote.proposals.remedies.syntax import reparsed
from fixvote.source.files import SourceFile
from fixvote.source.snapshot import Snapshot

__all__ = ["Remedy", "Site", "finishing_touches", "remedies"]


def finishing_touches(project: Snapshot, earlier: Mapping[str, SourceFile]) -> Iterator[Remedy]:
    """What the user's change still calls for. No error need point at it."""
    yield from updated_callers(project, earlier)
    yield from called_helpers(project, earlier)


def remedies(site: Site) -> Iterator[Remedy]:
    """Likeliest first. The tool's own suggestion leads, unless the user's edit shows what they meant."""
    yield from finished_renames(site, unless_misspelt=True)
    yield from added_imports(site, only_lost=True)
    yield from suggested(site)
    yield from compilers_fixes(site)
    yield from allowing_for_absence(site)
    yield from reparsed(site)
    yield from added_imports(site, only_lost=False)
    for word in misspelt(site):
        yield from respelt(site, word)
    yield from finished_renames(site, unless_misspelt=False)
