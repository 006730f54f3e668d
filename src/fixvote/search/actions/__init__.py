"""All that a search can do. Their order means nothing. A new proposer is a file, and a line here."""

from fixvote.proof.prover import Prover
from fixvote.search import policy
from fixvote.search.actions.building import BuildOn
from fixvote.search.actions.formatting import Formatter
from fixvote.search.actions.locating import Probes, TakeSuspect
from fixvote.search.actions.proving import Observe, Prove
from fixvote.search.actions.siblings import AddSiblings
from fixvote.search.actions.trying import Retry, Try
from fixvote.search.actions.weighing import Weigh
from fixvote.search.offer import Action
from fixvote.search.proposers.combinations import Combine
from fixvote.search.proposers.conditions import Conditions
from fixvote.search.proposers.feedback import Feedback
from fixvote.search.proposers.joining import Join
from fixvote.search.proposers.lines import FillLines
from fixvote.search.proposers.mining import Mining
from fixvote.search.proposers.remedies import Remedies
from fixvote.search.proposers.replays import Replays
from fixvote.search.proposers.spreading import Spread
from fixvote.search.proposers.take_back import TakeBack
from fixvote.search.proposers.templates import Templates
from fixvote.search.proposers.trimming import Trim
from fixvote.search.proposers.values import Values
from fixvote.search.proposers.votes import Explore, Votes, voter_for
from fixvote.search.stages import StageOpener


def finders(opener: StageOpener) -> list[Action]:
    """The actions that locate, and those that draw candidates."""
    resources = opener.resources
    settings, progress, waves = resources.settings, resources.progress, resources.waves
    harness, model, mining = opener.harness, resources.model_proposer, Mining(resources.pool)
    actions: list[Action] = [TakeSuspect(), Remedies(), TakeBack(progress)]
    if settings.templates:
        actions += [Templates(harness.root, each, harness.compiler) for each in (None, mining)]
        # A probe is meant to be wrong, and with access it would reach something real.
        if not harness.access.is_granted:
            seconds = min(policy.PROBING_SECONDS, policy.PROBING_SHARE * settings.max_time)
            actions += [Probes(harness, progress, seconds), Conditions(harness.watch), Values(harness)]
    if resources.replays:
        actions.append(Replays(resources.replays, mining))
    speed = resources.tokens_a_second
    if resources.weigher:
        actions.append(Weigh(resources.weigher, resources.budget, speed))
    if model:
        voter = voter_for(model, waves, speed)
        actions += [
            Votes(voter, settings.samples, settings.all_samples),
            Explore(voter, settings.explore),
            Feedback(voter, max(1, settings.samples // 3)),
            FillLines(model, waves, settings.fill if settings.explore else 0, speed),
            Combine(),
        ]
    return actions


def judges(opener: StageOpener, prover: Prover) -> list[Action]:
    """The actions that run candidates, and that go on from what the runs show."""
    harness, progress = opener.harness, opener.resources.progress
    has_access = bool(harness.access.write or harness.access.net)
    trying = Try(harness, prover.reviewer.doubts, progress, has_access, harness.compiler)
    return [
        trying,
        Retry(trying),
        BuildOn(opener, prover),
        Spread(),
        Join(),
        AddSiblings(trying),
        Trim(),
        Prove(prover, trying, Formatter(harness, trying), opener.resources.budget),
        Observe(prover),
    ]
