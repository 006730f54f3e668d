"""Where a run departs from what its settings and its methods' names promise."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from fixvote.settings import Settings
from fixvote.study.folder import Header
from fixvote.study.methods import TABLE_SAMPLES, is_plain_count, method_named
from fixvote.study.records import Answer
from fixvote.values import Precedent


def caveats(header: Header, answers: Mapping[str, Mapping[Precedent, Answer]]) -> Iterator[str]:
    bugs = {bug for answered in answers.values() for bug in answered}
    if unscored := sum(not bug.fixed for bug in bugs):
        yield f'Not scored, for want of a "fixed" field: {unscored:,} of {len(bugs):,} bugs.'
    samples = {
        name: min(header.methods[name].samples, TABLE_SAMPLES) for name in filter(is_plain_count, answers)
    }
    if len(set(samples.values())) > 1:
        listed = ", ".join(f"{name} {count}" for name, count in samples.items())
        yield f"The votes are over unequal numbers of samples: {listed}."
    found: defaultdict[str, list[str]] = defaultdict(list)
    for name, answered in answers.items():
        shots = header.settings.get("shots", 0) * (
            method_named(name, Settings()).examples in ("fixed", "bm25")
        )
        counts = {
            "The function was too long for the model": sum(bool(a.error) for a in answered.values()),
            f"The prompt had fewer than {shots} examples": sum(
                len(a.examples) < shots and not a.error for a in answered.values()
            ),
            "The service refused the temperature, and used its own": sum(
                map(_lacks_temperature, answered.values())
            ),
        }
        for text, count in counts.items():
            found[text] += [f"{name} on {count:,} of {len(answered):,} bugs"] if count else []
    yield from (f"{text}: {', '.join(cases)}." for text, cases in found.items() if cases)


def _lacks_temperature(answer: Answer) -> bool:
    return bool(answer.sent) and "temperature" not in answer.sent.get("options", answer.sent)
