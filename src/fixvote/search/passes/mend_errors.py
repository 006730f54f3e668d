"""Trying the remedies for the errors that a tool has named, one error after another."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from fixvote.errors import BadInput
from fixvote.proposals.remedies import remedies
from fixvote.search.exact import exact_proposal
from fixvote.search.fewer_errors import furthest
from fixvote.search.patches import messages_of
from fixvote.search.stages import Stages
from fixvote.search.state import Proposal, Stage, State, Trial
from fixvote.search.step import Cost, Step
from fixvote.source.patch import Change
from fixvote.source.snapshot import Snapshot

_MOST_STEPS = 100
_MOST_WITHOUT_PROGRESS = 16
_ERRORS_LOOKED_AT = 20


@dataclass(frozen=True)
class MendErrors:
    """One remedy at a time, since each trial decides what the next one is built on."""

    stages: Stages
    _streams: dict[tuple[Stage, tuple[Change, ...]], Iterator[Proposal]] = field(default_factory=dict)
    _spent: set[Iterator[Proposal]] = field(default_factory=set)
    name = "mend errors"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        if not (stage.leads and stage.leads.failure.errors) or len(stage.steps(self.name)) >= _MOST_STEPS:
            return None
        base = furthest(stage)
        key = stage, base.changes if base else ()
        stream = self._streams.setdefault(key, islice(self._proposals(stage, base), _MOST_WITHOUT_PROGRESS))

        def start(_: object) -> Iterator[Proposal]:
            if proposal := next(stream, None):
                yield proposal
            else:
                self._spent.add(stream)

        return None if stream in self._spent else Step(self.name, Cost(trials=1), start)

    def _proposals(self, stage: Stage, base: Trial | None) -> Iterator[Proposal]:
        assert stage.leads
        leads, project, seen = stage.leads, stage.leads.project, set()
        if base:
            project = Snapshot(project.root, project.names, base.changes)
        said = messages_of(base.patch if base else stage.kept)
        for error in (base.verdict.errors if base else leads.failure.errors)[:_ERRORS_LOOKED_AT]:
            for remedy in remedies(site) if (site := leads.site(error, project)) else ():
                with suppress(BadInput):  # the edits clash, or the file's encoding cannot hold them
                    edits = project.with_edits(remedy.edits) if remedy.edits else ()
                    if edits and edits not in seen and all(map(leads.may_make, edits)):
                        seen.add(edits)
                        yield exact_proposal(edits, [*said, remedy.message], stage, self.stages)
