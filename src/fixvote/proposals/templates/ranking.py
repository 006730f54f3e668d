"""How likely an edit is to be the fix: a sum of weights, fitted by `python -m lab fit-edits`."""

import json
import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from importlib.resources import files

from fixvote.precedents.precedent import Precedent
from fixvote.proposals.templates.corpus import tokens_of
from fixvote.proposals.templates.edit import TemplateEdit
from fixvote.proposals.templates.families import FAMILIES
from fixvote.proposals.templates.scene import Scene
from fixvote.proposals.templates.work import Work
from fixvote.source.nodes import Node
from fixvote.source.tokens import lex

Features = dict[str, float]
Runs = set[tuple[str, str, str]]
TokenChange = tuple[tuple[str, ...], tuple[str, ...]]  # what goes, and what comes

# Set by judgement. Fitting runs no tests and no compiler, and a telltale slip is seldom committed.
UNFITTED = {"reported": 2.5, "suggested": 6.0, "missing": 4.0, "telltale": 2.0, "fits the type": 1.0}
_WORD = re.compile(r"\w+")
_PUNCTUATION = frozenset("(){},;:")
_MOST_PRECEDENTS = 400

_tokens = lru_cache(maxsize=1 << 12)(tokens_of)


@cache
def weights() -> Mapping[str, float]:
    fitted = json.loads(files(__package__).joinpath("weights.json").read_text(encoding="utf-8"))
    return {**fitted, **UNFITTED}


def score(features: Features, table: Mapping[str, float] | None = None) -> float:
    """The logarithm of the edit's odds against the function's other edits."""
    table = table or weights()
    return sum(table.get(name, 0.0) * value for name, value in features.items())


def token_change(old: Iterable[str], new: Iterable[str]) -> TokenChange:
    gone, come = list(old), []
    for token in new:
        if token in gone:
            gone.remove(token)
        elif token not in _PUNCTUATION:
            come.append(token)
    return tuple(sorted(token for token in gone if token not in _PUNCTUATION)), tuple(sorted(come))


@lru_cache(maxsize=4 * _MOST_PRECEDENTS)
def change_of(past: Precedent) -> TokenChange:
    before, after = past.buggy.split("\n"), past.fixed.split("\n")
    lines = (Counter(before) - Counter(after), Counter(after) - Counter(before))
    old, new = (tokens_of("\n".join(side.elements()), past.language) for side in lines)
    return token_change(old, new)


class History:
    """What the project's small fixes have changed."""

    def __init__(self, precedents: Iterable[Precedent] = ()) -> None:
        changes = (change_of(past) for past, _ in zip(precedents, range(_MOST_PRECEDENTS), strict=False))
        self.changes = Counter(c for c in changes if 0 < len(c[0]) + len(c[1]) <= 12)
        self.added = Counter(token for _, come in self.changes for token in set(come))


class Ranker:
    def __init__(self, scene: Scene, history: History) -> None:
        self._scene, self._history = scene, history
        self._lexed = lex(scene.code, scene.language.name, comments=False)
        self._starts = [token.start for token in self._lexed]

    def edits_at(self, node: Node) -> Iterator[tuple[str, TemplateEdit, Features]]:
        """Every edit of one node, with its family and what is known of its template there."""
        role = node.role if node.is_value else ""
        for family, edits_of in FAMILIES.items():
            if not (edits := list(edits_of(node, self._scene))):
                continue
            rivals = Counter(edit.template for edit in edits)
            for edit in edits:
                features = {family: 1.0, edit.template: 1.0, "rivals": math.log(rivals[edit.template])}
                if role:
                    features[f"{edit.template} / {role}"] = features[f"{edit.template} / {node.kind}"] = 1.0
                yield family, edit, {**features, **edit.evidence}

    def _change(self, edit: TemplateEdit) -> TokenChange:
        language = self._scene.language.name
        return token_change(
            _tokens(self._scene.code[edit.start : edit.end], language), _tokens(edit.text, language)
        )

    def completed(self, edit: TemplateEdit, family: str, own: Features) -> Features:
        """With what speaks for the tokens that an edit removes and adds, whichever template made it."""
        scene, (gone, come) = self._scene, (change := self._change(edit))
        made, broken = self._runs(edit)
        features = own | self._familiarity(made, broken)
        if scene.work:
            features |= {f"slip: {family}": 1.0, f"slip: {edit.template}": 1.0}
            features |= self._against_work(scene.work, change, made, broken)
        if repeats := self._history.changes.get(change):
            features["an earlier fix made this change"] = math.log1p(repeats)
        features["tokens added"] = math.log1p(len(come))
        features["tokens removed"] = math.log1p(len(gone))
        for word in come:
            if word in scene.declared and not scene.reads[word]:
                features["reads an unread variable"] = 1.0
            elif word not in scene.words and word[-1].isalnum():
                features["adds a new word"] = 1.0
                if word in scene.clues.test_words:
                    features["adds a word of the test"] = 1.0
                if word in self._history.added:
                    features["adds a word that earlier fixes added"] = 1.0
            if word in scene.unused:
                features["uses what was unused"] = 1.0
            if word in scene.clues.suggested:
                features["suggested"] = 1.0
        for word in gone:
            if word in scene.declared and scene.reads[word] == 1:
                features["leaves a variable unread"] = 1.0
            elif word.isidentifier() and scene.file.words[word] <= 1 and word not in scene.project.words:
                features["removes a word found nowhere else"] = 1.0
            if word in scene.clues.missing:
                features["missing"] = 1.0
        return features

    def _against_work(self, work: Work, change: TokenChange, made: Runs, broken: Runs) -> Features:
        """A slip lies in what is new, and its fix keeps that, or finishes it."""
        scene, (gone, come) = self._scene, change
        was, now = scene.earlier.trigrams, scene.file.trigrams
        brought, dropped = (
            work.new_words.intersection(_WORD.findall(" ".join(each))) for each in (come, gone)
        )
        return {
            "loses new work": math.log(max(1, len(gone))),
            "adds to new work": math.log(max(1, len(come))),
            "uses a new word": float(bool(brought)),
            "uses a new word that was unused": float(not brought.isdisjoint(scene.unused)),
            "drops a new word": float(bool(dropped)),
            "brings back a word": float(any(word in scene.lost_words for word in come)),
            "reads as it did": sum(was[run] > now[run] for run in made) / (len(made) or 1),
            "changes old code": sum(was[run] >= now[run] for run in broken) / (len(broken) or 1),
        }

    def _runs(self, edit: TemplateEdit) -> tuple[Runs, Runs]:
        """The runs of three tokens that an edit makes, and those that it breaks."""
        first, last = bisect_left(self._starts, edit.start), bisect_left(self._starts, edit.end)
        left = [token.text for token in self._lexed[max(0, first - 2) : first]]
        right = [token.text for token in self._lexed[last : last + 2]]
        old = _trigrams([*left, *(token.text for token in self._lexed[first:last]), *right])
        new = _trigrams([*left, *_tokens(edit.text, self._scene.language.name), *right])
        return new - old, old - new

    def _familiarity(self, made: Runs, broken: Runs) -> Features:
        """How many of those runs the project has elsewhere."""
        own, others = self._scene.file.trigrams, self._scene.project.trigrams
        return {
            "familiar in the file": len(own.keys() & made) / (len(made) or 1),
            "familiar in the project": len(others.keys() & made) / (len(made) or 1),
            "was familiar": sum(own.get(run, 0) > 1 or run in others for run in broken) / (len(broken) or 1),
        }


def _trigrams(tokens: list[str]) -> Runs:
    return set(zip(tokens, tokens[1:], tokens[2:], strict=False))
