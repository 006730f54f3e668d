"""Proposing exact edits, which may reach beyond one function."""

from fixvote.search.stages import Stages
from fixvote.search.state import Proposal, Stage
from fixvote.source.edits import Edit
from fixvote.source.snapshot import code_after, line_at
from fixvote.voting.sample import Sample

_SEVERAL = "Mend several errors"


def exact_proposal(edits: tuple[Edit, ...], messages: list[str], stage: Stage, stages: Stages) -> Proposal:
    """The edits are all that the patch does to the saved files. They count for the first new place."""
    assert stage.leads
    places = [stage.leads.project.target_at(edit.file, line_at(edit.file, edit.start)) for edit in edits]
    mended = [part.suspect.target for part in stage.kept]
    target = next((place for place in places if place not in mended), places[0])
    known = next((suspect for suspect in stage.suspects if suspect.target == target), None)
    suspect = known or stages.suspect(target, stage.leads, stage.kept)
    lines = dict.fromkeys(
        line for text in messages for line in text.split("\n") if line not in ("", _SEVERAL)
    )
    message = messages[0] if len(messages) == 1 else "\n".join([_SEVERAL, "", *lines])
    sample = Sample(len(suspect.tally.samples), code_after(target, edits), message, "exact", edits=edits)
    return Proposal(suspect, sample)
