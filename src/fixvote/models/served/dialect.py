"""What one service turned out to accept, learned from its refusals."""

import re
from collections.abc import Callable

from fixvote.models.served.exchange import PROMPT_FIELDS, Json
from fixvote.models.served.faults import Fault

_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_LIMITS = (*_OTHER_NAME, "max_output_tokens")
_SAMPLER = ("top_k", "min_p", "repeat_penalty", "repetition_penalty")
_STREAM = ("stream", "stream_options")
# Never dropped: without `truncate`, `shift` or `plugins` a prompt could be cut silently.
_NEEDED = ("model", *PROMPT_FIELDS, "options", "truncate", "shift", "plugins")
# Dropped only when the service names them, since they change what the user asked for.
_ASKED_FOR = ("temperature", *_LIMITS)
_ABOUT_N = r"n_cmpl|candidate_?count|multiple candidates|one (?:completion )?choice|number of slots"
_TOO_MANY = re.compile(
    r"above.max|too (large|many|high)|(greater|less|more) than|exceed|at most|between|range|maximum|<=|> \d",
    re.I,
)


class Dialect:
    def __init__(self, max_n: int, note: Callable[[str], None]) -> None:
        self.max_n = max_n
        self.answered = False
        self._note = note
        self._dropped: set[str] = set()
        self._guessed: set[str] = set()  # dropped as a guess, after a refusal that named no parameter
        self._limit_name: str | None = None
        self._limit = 2**31
        self._top_k = 0

    @property
    def n(self) -> int:
        return 1 if "n" in self._guessed else self.max_n

    def translate(self, body: Json) -> Json:
        """The body without what this service has refused."""
        accepted = {}
        for name, value in body.items():
            if name in _LIMITS:
                name, value = self._limit_name or name, min(value, self._limit)
            if name not in self._dropped | self._guessed:
                accepted[name] = self._top_k if name == "top_k" else value
        return accepted

    def accepted(self) -> None:
        if self._guessed and not self.answered:
            self._note(f"refused a request without saying why; sending no {', '.join(sorted(self._guessed))}")
        self.answered = True

    def adapt(self, fault: Fault, sent: Json) -> bool:
        """Learn from an error. True if the next request will differ from the one that was sent."""
        if sent.get("n", 1) > self.n or self.translate(sent) != sent:
            return fault.cause == "refused"  # the dialect has changed since this request was sent
        if fault.cause != "refused":
            # llama-server answers a too large `n` with status 500.
            return (
                "n" in sent and bool(re.search(_ABOUT_N, fault.message, re.I)) and self._lower_n(fault, sent)
            )
        name = _blamed(fault, sent)
        if name == "n":
            return self._lower_n(fault, sent)
        if name in _LIMITS:
            return self._change_limit(fault, name, sent[name])
        if name == "top_k" and sent[name] == 0 and "-1" in fault.message:  # SGLang's way to say "all"
            self._top_k = -1
            return True
        if name:
            # Servers that have these samplers ignore unknown names. One that refuses any of them has none.
            group = _SAMPLER if name in _SAMPLER else _STREAM if name == "stream" else (name,)
            return self._drop([each for each in group if each in sent])
        if self.answered:
            return False
        optional = set(_optional(sent)) - set(_ASKED_FOR)
        # `store` guards the user's code, so it goes last. If all else is gone too, the guess is undone.
        self._guessed = (self._guessed | (optional - {"store"} or optional)) if optional else set()
        return bool(optional)

    def _drop(self, names: list[str]) -> bool:
        self._dropped.update(names)
        self._note(f"refuses {', '.join(names)}; sampling without")
        return True

    def _lower_n(self, fault: Fault, sent: Json) -> bool:
        self.max_n = 1
        if _TOO_MANY.search(fault.message):
            self.max_n = _largest_below(sent["n"], fault.message) or sent["n"] // 2
        if self.max_n == 1:
            self._note("refuses n; sending one request for each sample")
        return True

    def _change_limit(self, fault: Fault, name: str, value: int) -> bool:
        most = _largest_below(value, fault.message) if _TOO_MANY.search(fault.message) else 0
        if most >= 64:
            self._limit = most
            self._note(f"allows replies of at most {most} tokens")
        elif self._limit_name is None and (other := _OTHER_NAME.get(name)):
            self._limit_name = other
            self._note(f"refuses {name}; sending {other}")
        else:
            self._drop([name])
        return True


def _optional(sent: Json) -> list[str]:
    # A chat server that does not know `store` has nowhere to keep a prompt. The Responses API always has.
    return [name for name in sent if name not in _NEEDED and (name != "store" or "messages" in sent)]


def _blamed(fault: Fault, sent: Json) -> str | None:
    """The optional parameter that an error is about: the first that it names."""
    optional = _optional(sent)
    if fault.parameter in optional:
        return fault.parameter
    places = {}
    for name in optional:
        synonyms = {"n": f"|{_ABOUT_N}", "stream": "|streaming"}.get(name, "")
        if found := re.search(rf"(?<![\w\\-]){name}(?![\w-]){synonyms}", fault.message, re.I):
            places[found.start()] = name
    return places[min(places)] if places else None


def _largest_below(bound: int, message: str) -> int:
    numbers = map(int, re.findall(r"(?<![\w.-])\d{1,9}(?![\w-]|\.\d)", message))
    return max((number for number in numbers if number < bound), default=0)
