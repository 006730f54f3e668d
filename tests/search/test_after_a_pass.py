"""The first patch that passes need not be the one, and a patch that fails gets few further chances."""

import math
import time
from dataclasses import replace
from types import SimpleNamespace

import fixvote
from fixvote.proof.prover import Proof, Prover
from fixvote.runners.verdict import Verdict
from fixvote.search.actions import judges
from fixvote.search.actions.trying import Retry
from fixvote.search.budget import Budget
from fixvote.search.candidate import Trial
from fixvote.search.contenders import best_verified
from fixvote.search.proposers.lines import FillLines
from fixvote.search.proposers.votes import Votes, voter_for
from fixvote.search.queue import search
from fixvote.search.state import Step
from fixvote.support.progress import SILENT
from fixvote.voting.sample import Group
from tests.support.fixing import BUGGY, RIGHT, TEST, WRONG
from tests.support.models import reply
from tests.support.searching import ScriptedTrials
from tests.support.services import FakeService


def served(*codes, **settings):
    with FakeService([reply(code) for code in codes]) as service:
        url = service.url("openai")
        return fixvote.fix(test=TEST, model="openai:m", base_url=url, replay=False, **settings)


def proposed(state, code, features, trial=None):
    (candidate,) = state.stage.propose(state.suspects[0], Group(code), "scripted", features)
    state.add(candidate, Step("scripted"))
    candidate.trial = trial or candidate.trial
    return candidate


def test_a_patch_with_doubts_does_not_end_the_search(project):
    strict = RIGHT.replace("    return", "    if not values:\n        raise ValueError\n    return")
    check = "import calc\nassert calc.mean([2, 4]) == 3\nassert calc.mean([]) == 0\n"
    project.commit("Strict", {"calc.py": strict + "\n", "test_calc.py": check})
    swallowing = (
        RIGHT.replace("    return", "    try:\n        return") + "\n    except Exception:\n        return 0"
    )
    repair = served(swallowing, strict.replace("raise ValueError", "return 0"), templates=False)
    assert (
        repair.status == "verified" and "+        return 0" in repair.patch and "except" not in repair.patch
    )


def test_a_service_is_asked_again_while_its_patch_drops_a_check(project):
    check = "    if not values:\n        raise ValueError\n    return"
    project.commit("Strict", {"calc.py": BUGGY.replace("    return", check) + "\n"})
    repair = served(RIGHT, RIGHT, RIGHT, RIGHT.replace("    return", check), templates=False, samples=4)
    assert repair.status == "verified" and "-        raise" not in repair.patch


def test_a_refactor_is_mended_and_not_bypassed(project):
    project.commit("Mend", {"calc.py": RIGHT + "\n"})
    steps = "    total = sum(values)\n    count = len(values)\n    return total * count\n"
    project.write({"calc.py": f"def mean(values):\n{steps}"})
    assert "+    return total / count" in fixvote.fix(test=TEST, model="none").patch


def test_a_service_gives_its_opinion_on_a_template(project):
    project.commit("Mend", {"calc.py": RIGHT + "\n"})
    fee = "def fee(n):\n    return 5 if n > 10 else 0"
    project.write(
        {"calc.py": f"{RIGHT}\n\n\n{fee}\n", "test_calc.py": "import calc\nassert calc.fee(10) == 5\n"}
    )
    repair = served(fee.replace(">", ">="))
    assert "n >= 10" in repair.patch and repair.parts[0].votes


def test_all_samples_wait_for_the_proof(project, answers):
    def script(_, index):
        time.sleep(2 * (index >= 8))
        return reply(RIGHT)

    answers(script)
    repair = fixvote.fix(test=TEST, all_samples=True, max_time=8)
    assert (repair.status, repair.reason) == ("verified", "budget")


def test_a_patch_that_always_breaks_another_test_is_retried_only_twice(project, opened):
    state, _ = opened(TEST)
    trials = ScriptedTrials("", Verdict("failed", mended=("a",), failing=("b",), broken=("b",)))
    proposed(state, WRONG, {})
    trying = trials.trying(state.stage)
    search(state, [trying, Retry(trying)], Budget(math.inf))
    assert len(trials.seen) == 3


def test_a_patch_that_hung_in_its_proof_is_not_retried(project, opened):
    state, _ = opened(TEST)
    retry, hung = Retry(ScriptedTrials().trying(state.stage)), Trial(Verdict("timeout"))
    candidate = proposed(state, RIGHT, {}, hung)
    assert list(retry.offers(state.stage))
    candidate.trial = replace(hung, passed_at=1.0)
    assert not list(retry.offers(state.stage))


def test_a_patch_is_trimmed_to_a_version_that_was_drawn_and_never_tried(project, opened):
    state, opener = opened(TEST)
    padded = RIGHT.replace("    return", "    values = sorted(values)\n    return")
    proposed(state, padded, {}, Trial(Verdict("passed"), passed_at=time.monotonic()))
    proposed(state, RIGHT, {"explore": 2})  # a very low chance
    prover = Prover(opener.harness, state.stage.failure, SILENT, guard=True)
    search(state, judges(opener, prover), Budget(60))
    assert best_verified(state.stage).part.group.code == RIGHT


def test_a_filled_line_that_passes_is_put_to_the_vote(project, opened):
    state, _ = opened(TEST)
    verified = Trial(Verdict("passed"), passed_at=time.monotonic(), proof=Proof(Verdict("passed")))
    leader = proposed(state, WRONG, {}, verified)
    votes = Votes(voter_for(SimpleNamespace(served=False), None), samples=8, all_samples=False)
    assert not list(votes.offers(state.stage))
    leader.proposer = FillLines.name
    assert [offer.other_chance > 0 for offer in votes.offers(state.stage)] == [True]
