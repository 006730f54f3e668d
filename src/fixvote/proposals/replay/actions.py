"""What a past fix did, in a form that carries over to other code.

An action replaces a run of sibling nodes around a site with new tokens and with copies of the function's own
code. A copy is named by its path from the site, so it brings along the names and expressions of whichever
function the action is applied to.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple
from zlib import crc32

from fixvote.proposals.replay.layout import Gap, Splice, gap_before
from fixvote.proposals.replay.sites import IndexedTree
from fixvote.source.matching import common_ends, diff
from fixvote.source.nodes import Node
from fixvote.source.syntax_tree import OPEN

_MAX_PIECES = 80
_MAX_HUNKS = 8
_FROM_ROOT = -1

# New code may use a name that the rest of the function also has. In another function it can become the name
# at the same nearest use, become the matching parameter, or stay as written. One fix cannot show which is
# meant, so all three are learned, with these weights.
_Names = Literal["nearest", "parameters", "written"]
_NAME_WEIGHTS: dict[_Names, float] = {"nearest": 1.0, "parameters": 0.875, "written": 0.625}


class Copy(NamedTuple):
    up: int  # how far above the site's parent the path starts
    steps: tuple[str | int, ...]  # field names or positions; a first position counts from the site's branch
    more: int  # the siblings that follow; if negative, the last one's position from the end
    parent: str  # the type of the node that must hold it
    name: bool  # must be a single name


class Action(NamedTuple):
    before: int  # the siblings replaced before the site
    more: int  # the siblings replaced after the site, counted as in `Copy.more`
    outline: tuple[str, ...]  # the punctuation and keywords that the run must have; "" is any named node
    pieces: tuple[str | Copy, ...]
    everywhere: bool = False  # also wherever else the same code occurs


class Hunk(NamedTuple):
    site: Node
    action: Action
    gaps: tuple[Gap, ...]


class Generalisation(NamedTuple):
    """One way to generalise a fix."""

    hunks: tuple[Hunk, ...]
    weight: float


class _Difference(NamedTuple):
    site: Node
    old: list[Node]
    new: list[Node]


def action_id(action: Action) -> int:
    """A hash that is the same in every process, unlike Python's hash of a string."""
    text = repr(action).encode(errors="replace")
    return hash((crc32(text), crc32(text[::-1])))


def generalisations(buggy: IndexedTree, fixed: IndexedTree) -> list[Generalisation]:
    """The ways to generalise a fix: as small hunks or one, anchored left or right, and by `_Names`."""
    if buggy.ids == fixed.ids or not buggy.sites or not fixed.sites:
        return []
    found: dict[tuple[tuple[int, Action], ...], Generalisation] = {}
    for fine, after in ((True, False), (True, True), (False, False)):
        differences = list(_differences(buggy.root, fixed.root, fine, after))
        if not 0 < len(differences) <= _MAX_HUNKS:
            continue
        for names, weight in _NAME_WEIGHTS.items():
            hunks = tuple(_hunk(buggy, fixed, difference, names) for difference in differences)
            if any(len(hunk.gaps) > _MAX_PIECES for hunk in hunks):
                continue
            if len(hunks) > 1 and len({(hunk.site.text_id, hunk.action) for hunk in hunks}) == 1:
                spread = hunks[0]._replace(action=hunks[0].action._replace(everywhere=True))
                found.setdefault(((spread.site.number, spread.action),), Generalisation((spread,), weight))
            if any(edit.hunks[0].action.everywhere for edit in found.values()):
                weight /= 2
            found.setdefault(
                tuple((hunk.site.number, hunk.action) for hunk in hunks), Generalisation(hunks, weight)
            )
            copies = [piece for hunk in hunks for piece in hunk.action.pieces if isinstance(piece, Copy)]
            if all(copy.up == 0 and copy.steps[0] == 0 for copy in copies):
                break  # it copies only the site, so the other ways to treat names give the same edit
    return list(found.values())


def _differences(old: Node, new: Node, fine: bool, after: bool) -> Iterator[_Difference]:
    for i, j, k, m in _changed_runs(old, new, fine):
        before, now = old.children[i:j], new.children[k:m]
        if (
            len(before) == len(now)
            and (fine or len(now) == 1)
            and all(_is_same_node(*pair, after) for pair in zip(before, now, strict=True))
        ):
            for pair in zip(before, now, strict=True):
                yield from _differences(*pair, fine, after)
        else:
            yield _anchored(old, new, i, j, k, m, after)


def _changed_runs(old: Node, new: Node, fine: bool) -> list[tuple[int, int, int, int]]:
    """Unless it is `fine`, all from the first difference to the last is one run."""
    a, b = ([child.text_id for child in node.children] for node in (old, new))
    head, tail = common_ends(a, b)
    if fine and len(a) + len(b) - 2 * (head + tail) > 2:  # with fewer, there can be only one run
        return [(gone.start, gone.stop, come.start, come.stop) for gone, come in diff(a, b)]
    return [(head, len(a) - tail, head, len(b) - tail)] if a != b else []


def _is_same_node(old: Node, new: Node, blocks: bool) -> bool:
    """Whether the change is inside the node, as opposed to wrapping it or replacing it with a part.

    With `blocks`, wrapping a whole block counts as wrapping its statements.
    """
    if old.type != new.type or not old.children or not new.children:
        return False
    if blocks and old.children[0].type in ("{", OPEN):
        return True
    small, large = sorted((old, new), key=lambda node: node.past - node.first)
    return small.text_id == large.text_id or all(part.text_id != small.text_id for part in large.walk())


def _anchored(old: Node, new: Node, i: int, j: int, k: int, m: int, after: bool) -> _Difference:
    """An insertion, or a change of punctuation, is widened until it holds a site."""
    if not any(child.number >= 0 for child in old.children[i:j]):
        left = [c.index for c in old.children[:i] if c.number >= 0][-1:]
        right = [c.index for c in old.children[j:] if c.number >= 0][:1]
        if left and (after or not right):
            i, k = left[0], k - (i - left[0])
        elif right:
            j, m = right[0] + 1, m + (right[0] + 1 - j)
        else:
            return _Difference(old, [old], [new])
    run = old.children[i:j]
    return _Difference(next(c for c in run if c.number >= 0), run, new.children[max(k, 0) : m])


def _hunk(buggy: IndexedTree, fixed: IndexedTree, difference: _Difference, names: _Names) -> Hunk:
    site, old, new = difference
    parts = list(_cover(buggy, difference, new, names))
    pieces = tuple(
        _copy(buggy, difference, run, names) if run else fixed.texts[node.first] for node, run in parts
    )
    # A long run to the end of its list stands for "all the rest", however many that is.
    more = _extent(old[site.index - old[0].index :], whole=False)
    outline = _outline(old if more >= 0 else old[: site.index - old[0].index + 1])
    gaps = tuple(gap_before(fixed, node, new[0].first) for node, _ in parts)
    return Hunk(site, Action(site.index - old[0].index, more, outline, pieces), gaps)


def _cover(
    buggy: IndexedTree, difference: _Difference, nodes: Sequence[Node], names: _Names
) -> Iterator[tuple[Node, list[Node]]]:
    """Split new code into the largest parts that the old code has, each with its source, and new tokens."""
    at = 0
    while at < len(nodes):
        node = nodes[at]
        source = _source(buggy, difference, node, names)
        if source is None:
            yield from _cover(buggy, difference, node.children, names) if node.children else [(node, [])]
            at += 1
            continue
        count = 1
        for step, (a, b) in enumerate(zip(source.parent.children[source.index :], nodes[at:], strict=False)):
            if a.text_id != b.text_id or not _within(a, difference):
                break
            count = step + 1 if a.named else count
        yield node, source.parent.children[source.index : source.index + count]
        at += count


def _within(node: Node, difference: _Difference) -> bool:
    return difference.old[0].first <= node.first and node.past <= difference.old[-1].past


def _source(buggy: IndexedTree, difference: _Difference, node: Node, names: _Names) -> Node | None:
    same = buggy.by_text.get(node.text_id, ()) if node.named else ()
    if inside := [other for other in same if _within(other, difference)]:
        return max(inside, key=lambda other: other.type == node.type)
    if not same or names == "written" or not any(buggy.is_name[same[0].first : same[0].past]):
        return None
    if names == "parameters":
        return same[0] if same[0].first < buggy.body and not same[0].children else None
    return min(same, key=lambda other: abs(other.first - difference.site.first))


def _copy(buggy: IndexedTree, difference: _Difference, run: list[Node], names: _Names) -> Copy:
    node, inside = run[0], _within(run[0], difference)
    branches = [difference.site, *difference.site.ancestors()][:-1]
    tops = [buggy.root] if names == "parameters" and not inside else [branch.parent for branch in branches]
    path = [node]
    while path[0].parent not in tops:
        path.insert(0, path[0].parent)
    steps = [_step(part) for part in path]
    up = tops.index(path[0].parent) if inside or names != "parameters" else _FROM_ROOT
    if up != _FROM_ROOT and (isinstance(steps[0], int) or path[0] is branches[up]):
        steps[0] = path[0].index - branches[up].index
    more = _extent(run, whole=node is not difference.site and inside)
    if run == difference.old:
        more = _extent(run, whole=False)
    return Copy(
        up, tuple(steps), more, node.parent.type if len(path) > 1 else "", not inside and not node.children
    )


def _step(node: Node) -> str | int:
    siblings = node.parent.children
    return node.field if node.field and sum(c.field == node.field for c in siblings) == 1 else node.index


def _extent(run: list[Node], *, whole: bool) -> int:
    """A run's length as `Copy.more`. With `whole`, the only item of a list stands for all its items."""
    siblings = run[0].parent.children
    to_end = not any(c.named for c in siblings[run[-1].index + 1 :]) and not run[-1].field
    alone = whole and not any(c.named for c in siblings[: run[0].index])
    if to_end and (alone or sum(c.named for c in run) > 1):
        return run[-1].index - len(siblings)
    return len(run) - 1


def _outline(run: Sequence[Node]) -> tuple[str, ...]:
    return tuple("" if node.named else node.type for node in run)


def apply_action(tree: IndexedTree, site: Node, action: Action, number: int) -> list[Splice]:
    """The action's splices in source order; none if it does not fit there."""
    if not action.everywhere:
        splice = _splice(tree, site, action, number)
        return [splice] if splice else []
    splices: list[Splice] = []
    for other in tree.by_text[site.text_id]:
        splice = _splice(tree, other, action, number)
        if splice and (not splices or splices[-1].end <= splice.start):
            splices.append(splice)
    return splices


def _splice(tree: IndexedTree, site: Node, action: Action, number: int) -> Splice | None:
    siblings, first, last = site.parent.children, site.index - action.before, _last(site, action.more)
    if first < 0 or last is None or _outline(siblings[first : first + len(action.outline)]) != action.outline:
        return None
    pieces: list[str | range] = []
    for piece in action.pieces:
        found = piece if isinstance(piece, str) else _follow(tree, site, piece)
        if found is None:
            return None
        pieces.append(found)
    return Splice(siblings[first].first, last.past, tuple(pieces), number)


def _last(node: Node, more: int) -> Node | None:
    siblings = node.parent.children
    index = node.index + more if more >= 0 else len(siblings) + more
    return siblings[index] if node.index <= index < len(siblings) else None


def _follow(tree: IndexedTree, site: Node, copy: Copy) -> range | None:
    for _ in range(copy.up):
        site = site.parent
    node, offset = (tree.root, 0) if copy.up == _FROM_ROOT else (site.parent, site.index)
    for step in copy.steps:
        if isinstance(step, int):
            child = node.children[step + offset] if 0 <= step + offset < len(node.children) else None
        else:
            child = node.part(step)
        if child is None:
            return None
        node, offset = child, 0
    last, is_name = _last(node, copy.more), not node.children and tree.is_name[node.first]
    if last is None or not node.named or copy.parent not in ("", node.parent.type):
        return None
    return range(node.first, last.past) if is_name or not copy.name else None
