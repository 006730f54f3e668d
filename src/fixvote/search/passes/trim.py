"""Taking out of a verified patch what it does not need: a whole part, or one edit of a part."""

from collections.abc import Iterator
from dataclasses import replace

from fixvote.search.patches import Part, Patch, changes_in
from fixvote.search.standing import verified_trial
from fixvote.search.state import State, TrialRequest
from fixvote.search.step import Step, trial_step
from fixvote.source.edits import with_one_edit_undone
from fixvote.source.tokens import lex, parses

_MOST_TRIALS = 8
_MOST_TRIALS_WHEN_SLOW = 2


class Trim:
    name = "trim"

    def plan(self, state: State) -> Step | None:
        stage, trial = state.stage, verified_trial(state.stage)
        most = _MOST_TRIALS_WHEN_SLOW if stage.is_slow else _MOST_TRIALS
        # Exact edits are already the least that their pass could find.
        if not trial or trial.patch[-1].candidate.edits or len(stage.steps(self.name)) >= most:
            return None
        for patch in _smaller(trial.patch, len(stage.kept)):
            # A later part may hold the edit of an earlier one, which then only lends its message.
            if patch not in stage.trials and changes_in(patch) != trial.changes:
                return trial_step(self.name, TrialRequest(patch, trims=trial.patch))
        return None


def _smaller(patch: Patch, kept: int) -> Iterator[Patch]:
    """Only the parts that an earlier stage kept may be needless as a whole. The others were tried alone."""
    for number in range(min(kept, len(patch) - 1)):
        yield patch[:number] + patch[number + 1 :]
    for number, part in enumerate(patch):
        for smaller in () if part.siblings or part.candidate.edits else _smaller_parts(part):
            yield (*patch[:number], smaller, *patch[number + 1 :])


def _smaller_parts(part: Part) -> Iterator[Part]:
    """The part keeps its votes and its message, since it is the same fix."""
    bug, candidate, key_of = part.suspect.bug, part.candidate, part.suspect.tally.key
    for other in candidate.others:
        rest = tuple(each for each in candidate.others if each is not other)
        key = f"{candidate.key}\nwithout {other.target.file.path} {other.code}"
        yield replace(part, candidate=replace(candidate, key=key, others=rest))
    known = _names(bug.code, bug.language)
    for code in with_one_edit_undone(bug.code, candidate.code):
        if (key := key_of(code)) not in (candidate.key, key_of(bug.code)) and parses(code, bug.language):
            unused = _names(candidate.code, bug.language) - _names(code, bug.language) - known
            imports = tuple(text for text in candidate.imports if not unused & _names(text, bug.language))
            yield replace(part, candidate=replace(candidate, key=key, code=code, imports=imports))


def _names(code: str, language: str) -> set[str]:
    return {token.text for token in lex(code, language) if token.kind == "name"}
