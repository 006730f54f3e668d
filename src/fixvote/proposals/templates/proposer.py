"""The templates' edits of one function as samples, best first."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice

from fixvote.proposals.templates.edit import TemplateEdit
from fixvote.proposals.templates.families import SUBJECTS
from fixvote.proposals.templates.ranking import History, Ranker, score
from fixvote.proposals.templates.scene import Scene, scene_of
from fixvote.proposals.templates.work import Work
from fixvote.source.bug import Bug
from fixvote.source.nodes import Node
from fixvote.source.tokens import code_tokens, parses
from fixvote.voting.sample import Sample

_MOST_EDITS_OF_A_LINE = 3000
_LINES_AT_ONCE = 40
_UNRANKED = 2.0  # how far the lines that are not ranked fall behind the last that is
_LEAD = 3.0  # how far the best edit so far is taken to be ahead of those of the unread lines
_LONGEST_SUBJECT = 72


def template_fixes(
    bug: Bug,
    name: str,
    lines: Sequence[int] = (),
    file_text: str = "",
    project_text: str = "",
    history: History | None = None,
    *,
    only_lines: bool = False,
    work: Work | None = None,
    fitting: Mapping[str, Sequence[str]] | None = None,
) -> Iterator[Sample]:
    """A sample's index is its rank.

    `lines` count from 1 within the function, likeliest first. `project_text` is other files' code.
    `fitting` gives, for a name or a string, the others that a compiler would take in its place.
    """
    if not (scene := scene_of(bug, file_text, project_text, work)):
        return
    scene.fitting = fitting or {}
    # Macros make good C look broken. The compiler is then the only judge.
    must_parse = not scene.language.has_macros or parses(bug.code, bug.language)
    seen, indices = {hash(code_tokens(bug.code, bug.language))}, count()
    for value, family, edit in _best_first(scene, history or History(), lines, only_lines):
        code = edit.applied_to(bug.code)
        if (key := hash(code_tokens(code, bug.language))) in seen:
            continue
        seen.add(key)
        if not must_parse or parses(code, bug.language):
            message = _message(edit, family, name)
            yield Sample(next(indices), code, message, "template", score=value, template=family)


def _best_first(
    scene: Scene, history: History, lines: Sequence[int], only_lines: bool
) -> Iterator[tuple[float, str, TemplateEdit]]:
    """Each edit with its score and family. Lines are read in groups, so the unlikely ones may never be."""
    ranker, order = Ranker(scene, history), count()
    waiting = _weighed_lines(scene, lines, only_lines)
    heap: list[tuple[float, int, str, TemplateEdit]] = []
    good = -math.inf  # the score of a good edit, before the weight of its line
    total: float | None = None
    while waiting or heap:
        if waiting and (not heap or waiting[0][0] + good > -heap[0][0]):
            group, waiting = waiting[:_LINES_AT_ONCE], waiting[_LINES_AT_ONCE:]
            for weight, nodes in group:
                edits = (found for node in nodes for found in ranker.edits_at(node))
                for family, edit, features in islice(edits, _MOST_EDITS_OF_A_LINE):
                    value = score(ranker.completed(edit, family, features))
                    good = max(good, value - _LEAD)
                    heapq.heappush(heap, (-value - weight, next(order), family, edit))
        else:
            if total is None:  # as a share of the function's odds, a score compares with another function's
                total = -heap[0][0] + math.log(math.fsum(math.exp(heap[0][0] - each[0]) for each in heap))
            cost, _, family, edit = heapq.heappop(heap)
            yield -cost - total, family, edit


def _weighed_lines(scene: Scene, lines: Sequence[int], only_lines: bool) -> list[tuple[float, list[Node]]]:
    """The nodes of each line, likeliest first. The line of rank n is taken to be n times less likely."""
    weights = {line: -math.log(rank) for rank, line in enumerate(dict.fromkeys(lines), 1)}
    unranked = min(weights.values(), default=_UNRANKED) - _UNRANKED
    nodes: defaultdict[int, list[Node]] = defaultdict(list)
    for node in scene.nodes:
        if not only_lines or node.line in weights:
            nodes[node.line].append(node)
    # A statement over several lines may be ranked by its first line alone.
    weighed = [
        (weights.get(line, weights.get(own[0].statement.line, unranked)), own) for line, own in nodes.items()
    ]
    return sorted(weighed, key=lambda pair: -pair[0])


def _message(edit: TemplateEdit, family: str, name: str) -> str:
    summary = " ".join(edit.summary.split())
    subject = f"{summary} in {name}"
    return subject if len(subject) <= _LONGEST_SUBJECT else f"{SUBJECTS[family]} in {name}\n\n{summary}."
