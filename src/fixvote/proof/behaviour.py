"""What functions return, for the calls that the tests make and for variations of those."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fixvote.support.secrets import Secrets

Key = tuple[str, str, str]  # a function's path and name, and a digest of its arguments


@dataclass(frozen=True)
class Call:
    path: str
    function: str
    arguments: str  # a digest, which is the same in every run
    text: str  # the call, as a person would write it
    result: str  # such as "12" or "raises ValueError"
    failed: bool = False  # whether the test that made it failed at first
    marks: frozenset[str] = frozenset()  # the kinds of gaming that the plugin saw
    variations: tuple["Call", ...] = ()
    varies: tuple[str, str] = ("", "")  # for a variation: the argument that differs, and its real value
    # The results of repeating it, if they depend on how often it was made. Without the mark `keeps_state`,
    # the count is kept in an argument, such as `self`.
    turns: tuple[str, ...] = ()

    @property
    def key(self) -> Key:
        return self.path, self.function, self.arguments

    @property
    def raises(self) -> bool:
        return self.result.startswith("raises ")


@dataclass(frozen=True)
class Difference:
    """One call on which two patches disagree."""

    call: str
    result: str
    rival_result: str


@dataclass(frozen=True)
class Behaviour:
    """Of one version of the code."""

    calls: Sequence[Call] = ()

    @cached_property
    def results(self) -> Mapping[Key, str]:
        return {call.key: call.result for call in self._everything()}

    def changes_from(self, original: "Behaviour") -> tuple[int, int]:
        """How many of the passing tests' calls give another result now, and how many of their variations."""
        passing = [call for call in original.calls if not call.failed and call.key in original.results]
        failing = {call.key for call in original.calls if call.failed}
        # A variation that used to raise is no behaviour that anyone could rely on.
        near = [variation for call in passing for variation in call.variations if not variation.raises]

        def count(calls: Iterable[Call]) -> int:
            keys = {call.key for call in calls} - failing
            return sum(self.results.get(key, original.results[key]) != original.results[key] for key in keys)

        return count(passing), count(near)

    def difference_from(self, rival: "Behaviour") -> Difference | None:
        """The shortest call that tells the two apart."""
        apart = [
            call for call in self._everything() if rival.results.get(call.key, call.result) != call.result
        ]
        call = min(apart, key=lambda call: len(call.text) + len(call.result), default=None)
        return Difference(call.text, call.result, rival.results[call.key]) if call else None

    def _everything(self) -> list[Call]:
        steady = (call for call in self.calls if "keeps_state" not in call.marks)
        return [each for call in steady for each in (call, *call.variations)]


def behaviour_of(records: Iterable[Mapping[str, Any]], failing: Sequence[str], secrets: Secrets) -> Behaviour:
    """From recorded `Variations`. Where the runner names no tests, every call belongs to the failure."""
    calls = []
    for record in records:
        variations = tuple(
            replace(_call(record, seen, secrets), varies=(place, secrets.mask(value)))
            for (place, value), seen in record["variations"]
        )
        failed, marks = not failing or record["by"] in failing, frozenset(record["marks"])
        call, turns = _call(record, record["called"], secrets), map(secrets.mask, record.get("turns", ()))
        calls.append(replace(call, failed=failed, marks=marks, variations=variations, turns=tuple(turns)))
    return Behaviour(calls)


def _call(record: Mapping[str, Any], seen: Sequence[str], secrets: Secrets) -> Call:
    arguments, text, result = seen
    if (masked := secrets.mask(result)) != result:
        # Two results must still differ once masked. This hash is salted, so it gives nothing away.
        masked += f" #{hash(result) % 2**24:x}"
    return Call(record["path"], record["function"], arguments, secrets.mask(text), masked)
