"""Drawing samples from any model: whole replies, or only their edits where the model can."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Protocol

from fixvote.models.protocol import Editor, EditRequest, Model, Reply, Request
from fixvote.models.usage import Usage
from fixvote.proposals.prompt import Prompt, fence, fenced
from fixvote.proposals.prompt.masks import screened, unmasked
from fixvote.proposals.prompt.taught import read_edit
from fixvote.proposals.replies import read_code, read_reply
from fixvote.source.bug import Bug
from fixvote.source.edits import Replacement, edited
from fixvote.source.keys import vote_key
from fixvote.source.languages import language_named
from fixvote.source.statements import as_statement
from fixvote.source.tokens import CLOSERS, OPENERS, comment_openers, comments_in, docstrings, lex, parses
from fixvote.voting.method import Method
from fixvote.voting.sample import Sample


def can_explore(model: Model, method: Method) -> bool:
    """Whether `draw` makes use of `tried`."""
    return method.sampler == "fast" and isinstance(model, Editor) and model.can_edit()


def request_for(
    prompt: Prompt,
    bug: Bug,
    method: Method,
    indices: Sequence[int],
    *,
    seed: int,
    temperature: float,
    max_tokens: int,
) -> Request:
    return Request(
        prompt.messages,
        tuple(indices),
        seed,
        0.0 if method.sampler == "greedy" else temperature,
        max_tokens,
        fenced(bug.code, bug.language),
        prompt.completion,
        rough=method.sampler == "fast" and bool(prompt.completion),
    )


def draw(
    model: Model, prompt: Prompt, bug: Bug, method: Method, asked: Request, tried: Collection[str] | None
) -> Iterator[tuple[Sample, Usage, Usage]]:
    """A sample for each index, as they finish, with the tokens paid for it and those that it first took.

    `tried` is the code of the candidates already run. With it, a model that can explore gives new candidates
    in place of votes, likeliest first, and fewer than asked for once it finds no more.
    """
    # A reply can mean to change only what it was shown, and not what the budget cut.
    question = unmasked(prompt.messages[-1].content, prompt.secrets)
    bug = replace(bug, context=tuple(text for text in bug.context if text in question))
    if prompt.completion and prompt.completion.of_edit and tried is None:
        for reply in model.sample(asked):
            yield _read_edit(reply, bug, method), reply.usage, reply.usage
        return
    if not (isinstance(model, Editor) and can_explore(model, method)):
        for reply in model.sample(asked):
            plain = replace(reply, text=unmasked(reply.text, prompt.secrets))
            sample = read_reply(plain, bug, filters=method.filters, shown=prompt.shown)
            sample = replace(screened(sample, bug, prompt), reply=reply.text, finish=reply.finish)
            yield sample, reply.usage, reply.first_usage or reply.usage
        return

    bare = _BareCode(bug)
    request = EditRequest(
        asked.messages,
        asked.indices,
        asked.seed,
        asked.temperature,
        opening=f"{fence(bug.code)}{bug.language}\n",
        code=bare.text,
        closing=f"\n{fence(bug.code)}",
        with_message=True,
        banned=_prose_openers(bug.language),
        unlikely=_declarations(bare.text, bug.language),
        identify=bare.identify,
        avoid=None if tried is None else frozenset(map(bare.key, tried)),
    )
    for edit in model.sample_edits(request):
        sample = read_code(
            edit.index, bare.edited(edit.replacements), edit.message, bug, filters=method.filters
        )
        sample = replace(sample, origin="vote" if tried is None else "explored", score=edit.score)
        yield sample, edit.usage, edit.usage


def _read_edit(reply: Reply, bug: Bug, method: Method) -> Sample:
    message, code = read_edit(reply.text, bug)
    if reply.finish == "stop" and code:
        sample = read_code(reply.index, code, message, bug, filters=method.filters)
    else:
        sample = Sample(
            reply.index, "", message, rejection="no_code" if reply.finish == "stop" else "cut_off"
        )
    return replace(sample, reply=reply.text, finish=reply.finish)


class _BareCode:
    """A function without comments and docstrings: a model neither edits them nor has to copy them."""

    def __init__(self, bug: Bug) -> None:
        self._bug = bug
        prose = comments_in(bug.code, bug.language) + docstrings(bug.code, bug.language)
        self._gaps: list[tuple[int, str]] = []  # what was left out, and where in `text`
        self.text, done = "", 0
        for token in sorted(prose, key=lambda token: token.start):
            kept = bug.code[done : token.start]
            # A comment takes the space before it along, unless code follows it on its line.
            if re.match(r"[ \t]*(\n|$)", bug.code[token.end :]):
                self.text += kept.rstrip()
                self._gaps.append((len(self.text), bug.code[done + len(kept.rstrip()) : token.end]))
                done = token.end
        self.text += bug.code[done:]
        self._unchanged = self.key(bug.code)
        # A fragment that the parser rejects as it stands can still be edited.
        self._parses = parses(bug.code, bug.language)

    def edited(self, replacements: Sequence[Replacement]) -> str:
        """The whole function with these edits, and each comment back at the end of its line."""
        code = edited(self.text, replacements)
        for place, gap in reversed(self._gaps):
            anchor = next(
                (change.start for change in replacements if change.start <= place < change.end), place
            )
            if "\n" in self.text[anchor:place]:
                continue  # its line was replaced
            anchor += sum(len(c.text) - (c.end - c.start) for c in replacements if c.start < anchor)
            line_end = (code + "\n").index("\n", anchor)
            code = code[:line_end] + gap + code[line_end:]
        return code

    def identify(self, replacements: Sequence[Replacement]) -> str | None:
        code = self.edited(replacements)
        if self._parses and not parses(code, self._bug.language):
            return None
        key = self.key(code)
        if key == self._unchanged or read_code(0, code, "", self._bug, filters=self._parses).rejection:
            return None
        return key

    def key(self, code: str) -> str:
        return vote_key(code, self._bug.language, self._bug.code)


def _declarations(code: str, language: str) -> tuple[tuple[int, int], ...]:
    """The signature, and where each variable gets its name. A model would often have chosen otherwise."""
    tokens = lex(code, language)
    statement = as_statement(code, language)
    defined = statement.defines if statement else ()
    opener = ":" if language_named(language).blocks == "indentation" else "{"
    # A statement has no signature: its type or its condition may well be the bug.
    ranges, seen, depth, in_body = [], set(), 0, statement is not None
    for token, following in pairwise(tokens):
        is_named_here = following.text in ("=", ":=", "in") or token.text in defined
        if token.kind == "name" and token.text not in seen and is_named_here:
            ranges.append((token.start, token.end))
        seen.add(token.text)
        if not in_body and depth == 0 and token.text in (opener, "=>"):
            in_body = True
            ranges.append((0, token.end))
        depth += (token.text in OPENERS) - (token.text in CLOSERS)
    return tuple(ranges)


def _prose_openers(language: str) -> tuple[str, ...]:
    return comment_openers(language) + (('"""', "'''") if language_named(language).has_docstrings else ())


class Sampler(Protocol):
    """A model's samples, as the search draws them in waves."""

    @property
    def served(self) -> bool:
        """Whether a service does the work, which leaves this machine free to run tests."""

    def usage(self, bug: Bug) -> Usage:
        """About how many tokens one sample costs."""

    def propose(self, bug: Bug, indices: range) -> Iterable[Sample]:
        """A sample for each index, as they finish, or fewer if it has no more."""
