"""Decoding one edit: from where a reply departs from the buggy code until it is copying that code again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.tree import Logits, Node
from fixvote.models.embedded.walks import Walk, log_softmax
from fixvote.models.protocol import EditRequest
from fixvote.source.edits import Replacement

Choose = Callable[[Logits], int]

# An edit has ended once the copy after it is this long, or reaches into the next line.
_COPY = 5
# A match further on may be a coincidence, so it must be a token longer for every few that it skips.
_SHORTEST_COPY, _LONGEST_COPY, _SKIPPED_PER_TOKEN = 3, 12, 4
# The rest are in nats.
# Once it has made one change, a small model tends to rewrite all that follows. So the original's next token
# gets this bonus for each token just copied, up to three.
_PULL = 1.0
_RUNNER_UP = -3.0  # a second-best token that is likelier than this is kept for exploring
_UNLIKELY = 2.5  # the penalty for departing within one of the request's unlikely ranges


@dataclass(frozen=True)
class Substitution:
    """`tokens` in place of the original's tokens `start` to `end`."""

    start: int
    end: int
    tokens: tuple[int, ...]

    @property
    def excess(self) -> float:
        """In nats, how much less likely a fix is for removing this much. A model skips code too readily."""
        return max(self.end - self.start - 8, 0) / 12


@dataclass(frozen=True)
class Decoded:
    edit: Substitution | None  # None if the reply never came back to the original
    node: Node  # where decoding stopped
    copied: int  # tokens of the original that lie between the edit and `node`
    passes: int
    likelihood: float  # the log-likelihood of the tokens that were picked
    swapped: float  # the log-likelihood that the original resumes right after the first token
    # Other ways to go on. Each has its tokens from the departure, and their log-likelihood.
    forks: tuple[tuple[tuple[int, ...], float], ...]


class _Follower:
    """Tracks where in a known text a growing output is copying from."""

    def __init__(self, source: Sequence[int], start: int = 0) -> None:
        self.source = source
        self.place = start  # of the token that a copy would take next
        self.length = 0  # of the output's end that equals the source before `place`
        self._runs: dict[int, int] = {}
        self._places: dict[int, list[int]] = {}
        for place in range(start, len(source)):
            self._places.setdefault(source[place], []).append(place + 1)

    def push(self, token: int) -> None:
        self._runs = {place: self._runs.get(place - 1, 0) + 1 for place in self._places.get(token, ())}
        expected = self.place + 1
        self.place = max(self._runs, key=lambda p: (self._runs[p], -abs(p - expected)), default=expected)
        self.length = self._runs.get(self.place, 0)

    def guess(self, count: int) -> Sequence[int]:
        return self.source[self.place : self.place + count]


class Original:
    """The buggy code and its closing fence, as tokens."""

    def __init__(self, checkpoint: Checkpoint, request: EditRequest) -> None:
        self._checkpoint, self._code, self._closing = checkpoint, request.code, request.closing
        self._text = text = request.code + request.closing
        self.tokens, offsets = checkpoint.continuation(text)
        # The character at which each token starts; None for a token that starts inside one.
        self._cuts: list[int | None] = [
            end if end <= start else None
            for (_, end), (start, _) in zip([(0, 0), *offsets], [*offsets, (len(text), 0)], strict=True)
        ]
        self.priors = np.zeros(len(self.tokens), np.float32)  # added to the log weight of departing there
        for place, (cut, (start, end)) in enumerate(zip(self._cuts, offsets, strict=False)):
            # Some tokenizers end the last line with its line break, so a new last line starts after that.
            if cut is None or cut > len(request.code) + 1:
                self.priors[place] = -np.inf
            elif any(start < last and first < end for first, last in request.unlikely):
                self.priors[place] = -_UNLIKELY
        self._fence_tokens = sum(end > len(request.code) + 1 for _, end in offsets)
        pieces = checkpoint.pieces
        self._breaks = ["\n" in pieces[token] for token in self.tokens]
        comments = [token for token, piece in enumerate(pieces) if piece.lstrip().startswith(request.banned)]
        self.banned = np.array(comments, dtype=np.intp)

    def decode(
        self, node: Node, start: int, first: Sequence[int], choose: Choose, passes: int, floor: float
    ) -> Walk[Decoded]:
        """Continue a reply that, after `node`, has `first` where the original has its token `start`.

        It gives up after `passes` passes, or once the log-likelihood of what it picked is below `floor`.
        """
        follower, tokens = _Follower(self.tokens, start), list(first)
        for token in first:
            follower.push(token)
        node = node.extend(first)[-1]
        used, likelihood, swapped, forks = 0, 0.0, 0.0, []
        rows: dict[Node, Logits] = {}
        while (wanted := self._still_to_copy(follower, start, tokens)) > 0:
            if likelihood < floor:
                forks.append((tuple(tokens), likelihood))
                break
            if node not in rows:
                if used == passes:
                    break
                chain = node.extend(follower.guess(min(wanted - 1, follower.length if used else 1)))
                rows = dict(zip(chain, (yield chain), strict=True))
                used += 1
            row = rows[node][: len(self._checkpoint.pieces)].copy()
            copy = list(follower.guess(1))
            row[copy] += _PULL * min(follower.length, 3)
            row = log_softmax(row)
            row[self.banned[~np.isin(self.banned, copy)]] = -np.inf
            if len(tokens) == 1:
                swapped = float(row[self.tokens[min(start + 1, len(self.tokens) - 1)]])
            token = self.usual_spelling(tokens[-1], chosen := choose(row))
            if token in self._checkpoint.ends:
                break
            picked, row[[chosen, token]] = float(row[chosen]), -np.inf
            if row[other := int(row.argmax())] > _RUNNER_UP:
                forks.append(((*tokens, other), likelihood + float(row[other])))
            likelihood += picked
            tokens.append(token)
            follower.push(token)
            node = node.extend([token])[-1]
        copied = follower.length
        edit = Substitution(start, follower.place - copied, tuple(tokens[:-copied])) if wanted <= 0 else None
        return Decoded(edit, node, copied, used, likelihood, swapped, tuple(forks))

    def usual_spelling(self, previous: int, token: int) -> int:
        """A model that means to write on after the closing fence starts that fence with another token."""
        pieces = self._checkpoint.pieces
        is_fence = pieces[previous].endswith("\n") and pieces[token].startswith("``")
        return self.tokens[-self._fence_tokens] if is_fence else token

    def replacements(self, edits: Sequence[Substitution]) -> tuple[Replacement, ...]:
        """The edits in characters. There are none if an edit splits a character or breaks the fence."""
        found, size = [], len(self._code)
        for edit in edits:
            end = edit.end
            while (last := self._cuts[end]) is None:
                end += 1
            first = self._cuts[edit.start]
            [text] = self._checkpoint.fragments([(*edit.tokens, *self.tokens[edit.end : end])])
            if first is None or "\ufffd" in text:
                return ()
            if last > size:
                whole = self._text[:first] + text + self._text[last:]
                if not whole.endswith(self._closing):
                    return ()
                code = whole.removesuffix(self._closing).rstrip()
                first, last = min(first, size, len(code)), size
                text = code[first:]
            found.append(Replacement(first, last, text))
        return tuple(found)

    def _still_to_copy(self, follower: _Follower, start: int, written: Sequence[int]) -> int:
        """How many more tokens must follow the original for the edit to count as ended."""
        begin = follower.place - follower.length
        ahead = self._breaks[begin : begin + _LONGEST_COPY]
        enough = ahead.index(True) + 2 if True in ahead else _LONGEST_COPY
        # A bracket that the edit opened is closed further along the line.
        if self._depth(written) == self._depth(self.tokens[start : follower.place]):
            enough = min(enough, _COPY)
        enough = max(enough, min(_SHORTEST_COPY + (begin - start) // _SKIPPED_PER_TOKEN, _LONGEST_COPY))
        return max(min(enough, len(self.tokens) - begin), self._fence_tokens, 1) - follower.length

    def _depth(self, tokens: Sequence[int]) -> int:
        text = "".join(self._checkpoint.pieces[token] for token in tokens)
        return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
