"""Running the leading candidates of different suspects together, for a bug in two or three places."""

from itertools import combinations

from fixvote.search.patches import MOST_PARTS, Patch
from fixvote.search.ranking import failed, promise
from fixvote.search.state import State, TrialRequest
from fixvote.search.step import Step, trial_step

_MOST_GROUPS = 10
_MOST_GROUPS_WHEN_SLOW = 3


class Combine:
    name = "combine"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        if len(stage.steps(self.name)) >= (_MOST_GROUPS_WHEN_SLOW if stage.is_slow else _MOST_GROUPS):
            return None
        leaders = {part.suspect: (part, trial) for part, trial in reversed(failed(stage))}
        by_promise = sorted(leaders.values(), key=lambda pair: promise(stage, pair[1]))
        parts = [part for part, _ in by_promise if part.candidate.votes]
        sizes = range(2, MOST_PARTS - len(stage.kept) + 1)
        groups = (places for size in sizes for places in combinations(range(len(parts)), size))
        # In this order a pair comes before any three that hold it, so no needless part gets in.
        for places in sorted(groups, key=sum):
            group = tuple(parts[place] for place in places)
            if _are_apart(group) and (*stage.kept, *group) not in stage.trials:
                return trial_step(self.name, TrialRequest((*stage.kept, *group)))
        return None


def _are_apart(parts: Patch) -> bool:
    return not any(a.suspect.target.overlaps(b.suspect.target) for a, b in combinations(parts, 2))
