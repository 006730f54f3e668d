"""The features that the ranker sees. None is specific to a language, a library or a kind of bug."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from fixvote.proposals.replay.contexts import CONTEXTS, Floats, Keys, context_breadths, word_ids
from fixvote.proposals.replay.search import Result, Search
from fixvote.proposals.replay.statistics import (
    GAINED,
    GRAMS,
    KEPT,
    LOST,
    TOUCHED,
    Numbers,
    Totals,
    grams,
    padded,
    token_keys,
)

_MARGIN = max(GRAMS) - 1
_WIDEST = 6  # the column of the widest context that a result shares with a precedent, in bits of breadth
_EXTREMES = 3  # for this many of a key's features, the maximum and minimum are used as well as the mean


def describe(search: Search) -> Floats:
    """A row for each result. Its first column is a log-odds that needs no training."""
    results = search.results
    rates = np.array([result.rates for result in results])
    sites = [result.uses[0][0] for result in results]
    touched = (search.counts.marks(search.keys + TOUCHED) / (search.seen + 1))[sites]
    occurrences = Counter(search.tree.ids)
    facts = np.array([_edit_features(search, result, occurrences) for result in results])
    breadths = np.log2(context_breadths(search.tree))[sites]
    # An edit that deleted one name or literal is weak evidence for deleting a different one.
    drops_other_name = (facts[:, 1] > 0) & (rates[:, CONTEXTS.index("role text")] == 0)
    prior = 1.5 * np.log((rates * breadths).mean(axis=1) / 0.3) - 2 * (facts[:, 0] > 0) - drops_other_name
    actions = Counter(result.uses[0][1] for result in results)
    columns = [
        prior, prior - prior.max(), np.sqrt(rates).mean(axis=1), rates.max(axis=1), (rates > 0).sum(axis=1),
        (rates * breadths).max(axis=1), ((rates > 0) * breadths).max(axis=1),
        rates, np.log(search.seen[sites]), touched.mean(axis=1), touched,
        [actions[result.uses[0][1]] for result in results],
        facts, _precedent_features(search), *_token_features(search),
    ]  # fmt: skip
    return np.column_stack(columns).astype(np.float32)


def untrained_scores(features: Floats) -> Floats:
    """Log-odds for a pool too small to train on. With so few counts, only a wide match is trusted."""
    scores: Floats = 1.3 * features[:, 0] + np.minimum(features[:, _WIDEST] - 4, 1)
    return scores


def _edit_features(search: Search, result: Result, occurrences: Counter[int]) -> tuple[float, ...]:
    tree, splices = search.tree, result.splices
    site = tree.sites[result.uses[0][0]]
    dropped = {at for splice in splices for at in range(splice.start, splice.end)}
    replaced = len(dropped)
    copies = [(s, piece) for s in splices for piece in s.pieces if isinstance(piece, range)]
    for _, piece in copies:
        dropped.difference_update(piece)
    written = sum(len(splice.pieces) for splice in splices) - len(copies)
    fetched = [at for s, piece in copies if not s.start <= piece.start < s.end for at in piece]
    undefined = unused = removed = newly_used = 0
    for name in tree.bindings.keys() & {tree.ids[at] for at in (*dropped, *fetched)}:
        at, now, before = tree.bindings[name], result.ids.count(name), occurrences[name]
        undefined += at in dropped and now > 0 and now != before
        undefined += any(s.end <= at and name in tree.ids[p.start : p.stop] for s, p in copies)
        unused += at not in dropped and now == 1 < before
        removed += now == 0
        newly_used += before == 1 < now
    siblings = [node for node in site.parent.children if node.named]
    return (
        undefined, sum(tree.leaves[at].named for at in dropped), unused, removed, newly_used,
        len(splices), len(result.uses), replaced, len(dropped), written, len(fetched),
        len(dropped) / len(tree.ids), len(result.ids) - len(tree.ids), len(tree.ids),
        site.first / len(tree.ids), site.first - tree.body, len(tree.ids) - splices[-1].end,
        len(siblings), sum(node.first < site.first for node in siblings),
        sum(node.first >= splices[0].end for node in siblings),
        sum(node.shape_id == site.shape_id for node in siblings),
        sum(tree.ids[node.first] == tree.ids[site.first] for node in siblings),
        sum(other.first < site.first for other in tree.by_text[site.text_id]),
        sum(other.first > site.first for other in tree.by_text[site.text_id]),
        sum(tree.is_name[at] and occurrences[tree.ids[at]] == 1 for at in dropped),
        sum(tree.is_name[at] and occurrences[tree.ids[at]] > 1 for at in dropped),
        site.named, bool(site.children),
    )  # fmt: skip


def _nearness(search: Search) -> dict[int, float]:
    best = max((score for _, score in search.neighbours), default=0) or 1
    return {number: score / best for number, score in search.neighbours}


def _precedent_features(search: Search) -> Floats:
    """How similar the bug is to the precedents whose whole fix gives each result."""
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


def _changes(search: Search) -> Iterator[tuple[Keys, Numbers]]:
    """The keys of `token_keys` around each edit: of the old code in even windows, of the new in odd ones."""
    tree, old = search.tree, padded(search.tree.ids)
    words = [word_ids(text) for text in tree.texts]
    tokens: list[Sequence[int]] = []
    edit_words: list[Sequence[int]] = []
    for result in search.results:
        start, end = result.splices[0].start, result.splices[-1].end + 2 * _MARGIN
        tokens += [old[start:end], padded(result.ids)[start : end + len(result.ids) - len(tree.ids)]]
        before = [part for splice in result.splices for part in words[splice.start : splice.end]]
        after: list[tuple[int, ...]] = []
        for piece in chain.from_iterable(splice.pieces for splice in result.splices):
            after += [word_ids(piece)] if isinstance(piece, str) else words[piece.start : piece.stop]
        edit_words += [list(chain.from_iterable(side)) for side in (before, after)]
    ids, window = _flatten(tokens)
    for length in GRAMS:
        keys = grams(ids, length)
        inside = window[: len(keys)] == window[length - 1 :]
        yield keys[inside], window[: len(keys)][inside]
    yield _flatten(edit_words)


def _flatten(windows: Sequence[Sequence[int]]) -> tuple[Keys, Numbers]:
    sizes = [len(window) for window in windows]
    return np.fromiter(chain.from_iterable(windows), np.int64), np.repeat(np.arange(len(windows)), sizes)


def _token_features(search: Search) -> Iterator[Floats]:
    """What past fixes did with the words and runs of tokens that each result takes out and brings in."""
    fixes, nearness, count = search.counts.statistics.fixes, _nearness(search), len(search.results)
    marks = [fixes[number].marks for number in nearness]
    weights = np.repeat(np.array(list(nearness.values()), np.float32) ** 4, [len(part) for part in marks])
    nearby = Totals.of(marks, weights)
    name_words = Totals.of([np.array(word_ids(search.tree.name), np.int64)])
    for (keys, window), own in zip(_changes(search), token_keys(search.tree), strict=True):
        distinct, places = np.unique(keys, return_inverse=True)
        owner, is_new = np.divmod(window, 2)
        pairs, places = np.unique(owner * len(distinct) + places, return_inverse=True)
        change = np.bincount(places, 2 * is_new - 1)
        owner, key = np.divmod(pairs, max(len(distinct), 1))
        record = _key_features(search, nearby, distinct, Totals.of([own]))
        for side in (change < 0, change > 0):
            owners, values = owner[side], record[key[side]]
            starts = np.flatnonzero(np.diff(owners, prepend=-1))
            summary = np.zeros((count, record.shape[1] + 2 * _EXTREMES + 2), np.float32)
            if len(starts):
                sizes = np.diff(starts, append=len(owners))
                summary[owners[starts]] = np.column_stack([
                    np.add.reduceat(values, starts) / sizes[:, None], sizes,
                    np.maximum.reduceat(values[:, :_EXTREMES], starts),
                    np.minimum.reduceat(values[:, :_EXTREMES], starts),
                    np.add.reduceat(name_words[distinct][key[side]], starts),
                ])  # fmt: skip
            yield summary


def _key_features(search: Search, nearby: Totals, keys: Keys, own: Totals) -> Floats:
    lost, gained, kept = (search.counts.marks(keys + mark) for mark in (LOST, GAINED, KEPT))
    near_lost, near_gained, near_kept = (nearby[keys + mark] for mark in (LOST, GAINED, KEPT))
    total, near_total = lost + gained + kept, near_lost + near_gained + near_kept
    return np.column_stack([
        (lost + 0.5) / (total + 3), (gained + 0.2) / (total + 3),
        (near_gained - near_lost) / (near_total + 0.5),
        near_kept / (near_total + 0.5), np.log1p(total), np.minimum(total, 1), np.minimum(own[keys], 3),
    ])  # fmt: skip
