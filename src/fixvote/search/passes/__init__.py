"""The passes, in the order in which they are preferred. A new pass is a new file and a line here."""

from fixvote.proof.observer import Observer
from fixvote.proposals.model_proposer import ModelProposer
from fixvote.proposals.replay_proposer import ReplayProposer
from fixvote.search.passes.build_on import BuildOn
from fixvote.search.passes.check_partial import CheckPartial
from fixvote.search.passes.combine import Combine
from fixvote.search.passes.conditions import Conditions
from fixvote.search.passes.explore import Explore, ExploreFurther
from fixvote.search.passes.feedback import Feedback
from fixvote.search.passes.fill_lines import FillLines
from fixvote.search.passes.majority import Majority
from fixvote.search.passes.mend_errors import MendErrors
from fixvote.search.passes.past_errors import PastErrors
from fixvote.search.passes.probes import CountMends, Probes
from fixvote.search.passes.purchases import Alternatives, Purchases
from fixvote.search.passes.replays import FurtherReplays, LikelyReplays, OtherReplays, QuickReplays
from fixvote.search.passes.retry import Retry
from fixvote.search.passes.rivals import ProveRivals, Rivals
from fixvote.search.passes.second_chance import SecondChance
from fixvote.search.passes.second_opinion import SecondOpinion
from fixvote.search.passes.take_back import TakeBack
from fixvote.search.passes.templates import (
    TemplateSource,
    likely_templates,
    other_templates,
    templates_for_edits,
)
from fixvote.search.passes.trim import Trim
from fixvote.search.passes.votes import SettleVote, Votes
from fixvote.search.passes.weigh_replays import ConvincingReplays, CreditReplays, ScoreReplays
from fixvote.search.passes.weigh_rivals import WeighRivals
from fixvote.search.schedule import Schedule
from fixvote.search.stages import Stages
from fixvote.search.step import Pass
from fixvote.search.turns import After, NamedPass, Turns
from fixvote.settings import Settings
from fixvote.support.progress import Progress

_VOTES_BEFORE_FEEDBACK = 4
_SECONDS_BEFORE_BUILDING_ON = 60


def schedule_with_tests(
    settings: Settings,
    model: ModelProposer | None,
    replays: ReplayProposer | None,
    templates: TemplateSource | None,
    stages: Stages,
    observer: Observer,
    progress: Progress,
) -> Schedule:
    """Cheapest first, so that a repeated bug is fixed before any model loads."""
    service, embedded = (model, None) if model and model.served else (None, model)
    feedback = Feedback(model, max(1, settings.samples // 3), progress) if model else None
    # Probes are blunt templates. They guide the embedded model, but would only delay a service.
    probes = Probes(stages.harness, settings.max_time, progress)
    probing: list[Pass] = [probes, CountMends()] if templates else []
    if stages.harness.access.is_granted:  # a probe is meant to be wrong, and would reach something real
        probing = probing[1:]
    conditions = Conditions(stages.harness.watch)
    quick_replays = QuickReplays(replays) if replays else None
    more_templates = (
        other_templates(templates, settings.max_time, has_model=bool(model)) if templates else None
    )
    fill = FillLines(embedded, settings.fill, progress) if embedded and settings.explore else None
    middle: list[Pass | None]
    if service:
        middle = [
            quick_replays,
            Purchases(service, settings.samples, progress, until=_VOTES_BEFORE_FEEDBACK),
            Retry(),
            Combine(),
            *probing,
            conditions,
            CheckPartial(),
            feedback,
            Purchases(service, settings.samples, progress),
            more_templates,
        ]
    elif embedded:
        whole_functions: list[NamedPass] = [
            Votes(embedded, settings.samples, progress),
            *(Retry(), Combine(), CheckPartial()),
            Explore(embedded, settings.explore, progress),
            ExploreFurther(embedded, settings.explore, progress),
        ]
        small_edits: list[NamedPass | None] = [quick_replays, more_templates] if templates else []
        # A second of filling lines gives dozens of times as many candidates as a second of votes.
        turns = Turns([whole_functions, [fill] if fill else [], list(filter(None, small_edits))], (1, 2, 1))
        # Small edits seldom mend two places at once, and the rest of a fix needs time too.
        patience = min(_SECONDS_BEFORE_BUILDING_ON, settings.max_time / 3)
        building = [
            After(patience, CheckPartial()),
            After(patience, BuildOn(stages, progress, guesses=False)),
        ]
        middle = [*probing, conditions, *building, turns]
    else:
        middle = [*probing, Retry(), conditions, CheckPartial(), quick_replays, more_templates]
    passes: list[Pass | None] = [
        MendErrors(stages),
        TakeBack(stages, only_slight=True),
        PastErrors(stages),
        templates_for_edits(templates, before_service=bool(service)) if templates else None,
        TakeBack(stages),
        fill.for_edited_lines() if fill else None,
        LikelyReplays(replays) if replays else None,
        likely_templates(templates, before_service=bool(service)) if templates else None,
        *middle,
        OtherReplays(replays) if replays else None,
        FurtherReplays(replays, has_model=model is not None) if replays else None,
        feedback if embedded else None,
        SecondChance(),
        BuildOn(stages, progress),
    ]
    finishing: list[Pass | None] = [
        SettleVote(embedded, settings.samples, settings.all_samples, progress) if embedded else None,
        Alternatives(service, settings.samples, settings.all_samples, progress) if service else None,
        SecondOpinion(service, settings.samples, progress) if service else None,
        Rivals(observer),
        WeighRivals(templates.weigher) if templates and templates.weigher else None,
        ProveRivals(),
        Trim(),
    ]
    keeping: list[Pass] = [CheckPartial(), BuildOn(stages, progress)]
    return Schedule(
        list(filter(None, passes)),
        list(filter(None, finishing)),
        progress,
        keeping=keeping,
        ahead=fill.work_ahead if fill else None,
    )


def schedule_without_tests(
    samples: int, model: ModelProposer | None, replays: ReplayProposer | None, progress: Progress
) -> Schedule:
    passes: list[Pass | None] = [
        ConvincingReplays(replays) if replays else None,
        Majority(model, replays, samples, progress) if model else None,
        ScoreReplays(model, replays, progress) if model and replays else None,
        CreditReplays(),
    ]
    return Schedule(list(filter(None, passes)), (), progress)
