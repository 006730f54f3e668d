"""Warnings for a report: the ways in which a run differed from its settings or its methods."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from fixvote.precedents.precedent import Precedent
from fixvote.settings import Settings
from fixvote.study.folder import Header
from fixvote.study.methods import TABLE_SAMPLES, is_plain_count, method_named
from fixvote.study.records import Answer


def caveats(header: Header, answers: Mapping[str, Mapping[Precedent, Answer]]) -> Iterator[str]:
    bugs = {bug for answered in answers.values() for bug in answered}
    if unscored := sum(not bug.fixed for bug in bugs):
        yield f'Not scored, for want of a "fixed" field: {unscored:,} of {len(bugs):,} bugs.'
    voting = filter(is_plain_count, answers)
    samples = {name: min(header.methods[name].samples, TABLE_SAMPLES) for name in voting}
    if len(set(samples.values())) > 1:
        listed = ", ".join(f"{name} {count}" for name, count in samples.items())
        yield f"The votes are over unequal numbers of samples: {listed}."
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, answered in answers.items():
        for answer in answered.values():
            for text in _departures(answer, header.settings.get("shots", 0)):
                found[text][name] += 1
    for text, counts in found.items():
        cases = (f"{name} on {count:,} of {len(answers[name]):,} bugs" for name, count in counts.items())
        yield f"{text}: {', '.join(cases)}."


def _departures(answer: Answer, shots: int) -> Iterator[str]:
    shows_all = method_named(answer.method, Settings()).examples in ("fixed", "bm25")
    if answer.error:
        yield "The function was too long for the model"
    elif shows_all and len(answer.examples) < shots:
        yield f"The prompt had fewer than {shots} examples"
    # Ollama takes its sampling parameters as options.
    if answer.sent and "temperature" not in answer.sent.get("options", answer.sent):
        yield "The service refused the temperature, and used its own"
