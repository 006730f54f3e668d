"""What the ranker knows about each result. Nothing here names a language, a library or a kind of bug."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from fixvote.proposals.replay.contexts import CONTEXTS, Keys, context_breadths
from fixvote.proposals.replay.evidence import GAINED, GRAMS, KEPT, LOST, TOUCHED, Floats, Tally, grams, padded
from fixvote.proposals.replay.search import Result, Search

_MARGIN = max(GRAMS) - 1


def describe(search: Search) -> Floats:
    """A row for each result. Its first column is a log-odds that needs no training."""
    results = search.results
    rates = np.array([result.rates for result in results])
    sites = [result.uses[0][0] for result in results]
    touched = (search.counts.marks(search.keys + TOUCHED) / (search.seen + 1))[sites]
    occurrences = Counter(search.tree.ids)
    facts = np.array([_facts(search, result, occurrences) for result in results])
    breadths = np.log2(context_breadths(search.tree))[sites]
    # An edit that throws away a name or a literal says little about code that has another one there.
    blind = (facts[:, 1] > 0) & (rates[:, CONTEXTS.index("role text")] == 0)
    prior = 1.5 * np.log((rates * breadths).mean(axis=1) / 0.3) - 2 * (facts[:, 0] > 0) - blind
    actions = Counter(result.uses[0][1] for result in results)
    columns = [
        prior, prior - prior.max(), np.sqrt(rates).mean(axis=1), rates.max(axis=1), (rates > 0).sum(axis=1),
        (rates * breadths).max(axis=1), ((rates > 0) * breadths).max(axis=1),
        rates, np.log(search.seen[sites]), touched.mean(axis=1), touched[:, [0, 3, 4, 5, 12, 13]],
        [actions[result.uses[0][1]] for result in results],
        facts, _support(search), *_wording(search),
    ]  # fmt: skip
    return np.column_stack(columns).astype(np.float32)


def _facts(search: Search, result: Result, occurrences: Counter[int]) -> tuple[float, ...]:
    tree, splices = search.tree, result.splices
    site = tree.sites[result.uses[0][0]]
    dropped = {at for splice in splices for at in range(splice.start, splice.end)}
    replaced = len(dropped)
    copies = [(s, piece) for s in splices for piece in s.pieces if isinstance(piece, range)]
    for _, piece in copies:
        dropped.difference_update(piece)
    written = sum(len(splice.pieces) for splice in splices) - len(copies)
    fetched = [at for s, piece in copies if not s.start <= piece.start < s.end for at in piece]
    undefined = unused = tidied = revived = 0
    for name in tree.bindings.keys() & {tree.ids[at] for at in (*dropped, *fetched)}:
        at, now, before = tree.bindings[name], result.ids.count(name), occurrences[name]
        undefined += at in dropped and now > 0 and now != before
        undefined += any(s.end <= at and name in tree.ids[p.start : p.stop] for s, p in copies)
        unused += at not in dropped and now == 1 < before
        tidied += now == 0
        revived += before == 1 < now
    siblings = [node for node in site.parent.children if node.named]
    return (
        undefined, sum(tree.leaves[at].named for at in dropped), unused, tidied, revived,
        len(splices), len(result.uses), replaced, len(dropped), written, len(fetched),
        len(dropped) / len(tree.ids), len(result.ids) - len(tree.ids), len(tree.ids),
        site.start / len(tree.ids), site.start - tree.body, len(tree.ids) - splices[-1].end,
        len(siblings), sum(node.start < site.start for node in siblings),
        sum(node.start >= splices[0].end for node in siblings),
        sum(node.shape == site.shape for node in siblings),
        sum(tree.ids[node.start] == tree.ids[site.start] for node in siblings),
        sum(other.start < site.start for other in tree.by_text[site.text]),
        sum(other.start > site.start for other in tree.by_text[site.text]),
        sum(tree.is_name[at] and occurrences[tree.ids[at]] == 1 for at in dropped),
        sum(tree.is_name[at] and occurrences[tree.ids[at]] > 1 for at in dropped),
        site.named, bool(site.children),
    )  # fmt: skip


def _nearness(search: Search) -> dict[int, float]:
    best = max((score for _, score in search.neighbours), default=0) or 1
    return {number: score / best for number, score in search.neighbours}


def _support(search: Search) -> Floats:
    """How near the precedents are whose whole fix gives each result."""
    nearness = _nearness(search)
    closest = max((score for _, score in search.neighbours), default=0) / len(search.tree.ids)
    rows = []
    for result in search.results:
        pairs = [(match, nearness.get(number, 0)) for number, match in result.matches.items()] or [(0, 0)]
        near = max(near for _, near in pairs)
        rows.append((
            max(pairs)[0], sum(match for match, _ in pairs), near, near * closest, closest,
            max(match * near**2 for match, near in pairs), sum(match * near**2 for match, near in pairs),
            len(result.matches),
        ))  # fmt: skip
    return np.array(rows, np.float32)


def _wording(search: Search) -> Iterator[Floats]:
    """What past fixes did with the runs of tokens that each result takes out and brings in."""
    old, results = padded(search.tree.ids), search.results
    windows = []
    for result in results:
        start, end = result.splices[0].start, result.splices[-1].end + 2 * _MARGIN
        windows += [old[start:end], padded(result.ids)[start : end + len(result.ids) - len(search.tree.ids)]]
    ids = np.array([token for window in windows for token in window], np.int64)
    window = np.repeat(np.arange(len(windows)), [len(window) for window in windows])

    lessons, nearness = search.counts.evidence.lessons, _nearness(search)
    marks = [lessons[number].marks for number in nearness]
    weights = np.repeat(np.array(list(nearness.values()), np.float32) ** 4, [len(part) for part in marks])
    nearby = Tally.of(marks, weights)
    for length in GRAMS:
        keys = grams(ids, length)
        inside = window[: len(keys)] == window[length - 1 :]
        distinct, places = np.unique(keys[inside], return_inverse=True)
        owner, is_new = np.divmod(window[: len(keys)][inside], 2)
        pairs, places = np.unique(owner * len(distinct) + places, return_inverse=True)
        change = np.bincount(places, 2 * is_new - 1)
        owner, gram = np.divmod(pairs, len(distinct))
        record = _record(search, nearby, distinct, Tally.of([grams(np.array(old, np.int64), length)]))
        for side in (change < 0, change > 0):
            sizes = np.bincount(owner[side], minlength=len(results))
            for values in record:
                totals = np.bincount(owner[side], values[gram[side]], len(results))
                yield np.where(sizes > 0, totals / np.maximum(sizes, 1), -1).astype(np.float32)


def _record(search: Search, nearby: Tally, keys: Keys, own: Tally) -> list[Floats]:
    lost, gained, kept = (search.counts.marks(keys + mark) for mark in (LOST, GAINED, KEPT))
    near_lost, near_gained, near_kept = (nearby[keys + mark] for mark in (LOST, GAINED, KEPT))
    total, near_total = lost + gained + kept, near_lost + near_gained + near_kept
    return [
        np.log1p(total), np.minimum(total, 1), (lost + 0.5) / (total + 3), (gained + 0.2) / (total + 3),
        (near_gained - near_lost) / (near_total + 0.5), near_kept / (near_total + 0.5), np.minimum(own[keys], 3),
    ]  # fmt: skip
