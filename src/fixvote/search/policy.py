"""The numbers that steer the search and are set by judgement. Those that are fitted stand in weights.json."""

from typing import NamedTuple

# When to stop: the least chance of a better result that is worth the time of one run of the user's command.
LEAST_GAIN = 1e-5  # with no answer yet
LEAST_GAIN_IN_AS_LONG_AGAIN = 0.005  # for a search that is no longer quick; the lab finds no fix below 0.02
LEAST_GAIN_ONCE_ANSWERED = 0.03  # with an answer that is surely right; less with a doubtful one

# How much one step does.
LEAST_SECONDS = 0.001  # no step is free
BATCH_SECONDS = 1.0  # of trials: enough to keep every core busy, and soon enough to choose again
LARGEST_BATCH = 64
DRAW = 24  # candidates at a time, from a proposer that has many; enough for the model to put in order
PROBING_SECONDS = 8.0
PROBING_SHARE = 0.1  # of --max-time, if that is less
PROBING_SECONDS_TO_LOCATE = 3.0  # `fixvote locate` is expected to answer sooner
RESERVED_SAMPLES = 0.5  # at most this share waits for the suspects that have had no vote
FEWEST_PROBES = 10  # fewer rarely hit anything


class Price(NamedTuple):
    """Seconds that a step takes on two cores. Each is replaced by measurements as they come in."""

    first: float  # the first step also loads, mines or reads what later ones use
    later: float


QUICK = Price(0.1, 0.1)
LEARNING = Price(60.0, 0.2)  # replays, from a long history that was never read
ASKING_A_SERVICE = Price(4.0, 4.0)
SECONDS_TO_MINE = 3.0
SECONDS_A_PAYMENT_IS_WORTH = 2.0  # a service's sample costs money too, however soon it comes


class Work(NamedTuple):
    """A step of the embedded model, as the tokens that it could compute in the same time."""

    first: int
    later: int

    def price(self, tokens_a_second: float) -> Price:
        return Price(SECONDS_TO_LOAD + self.first / tokens_a_second, self.later / tokens_a_second)


FILLING = Work(2400, 1000)
WEIGHING = Work(1600, 1200)
VOTING = Work(6400, 3200)  # the embedded model reads each suspect's prompt anew
WORK_A_CHARACTER = 1.6  # of a function, which the embedded model reads and then writes again
SECONDS_TO_LOAD = 2.0
UNMEASURED_TOKENS_A_SECOND = 800  # until a model has run once on a machine; about the default's on two cores

# Prices in runs of the user's command.
RUNS_TO_OPEN_A_STAGE = 4  # two to reproduce, one to trace, and one to see that a suspect is reached
RUNS_TO_PROVE = 2
SECONDS_TO_PROVE_IN_A_SLOW_SUITE = 10.0
PATIENT_TRIAL = 4  # times as long as the trial that timed out

# Locating mends nothing. It is worth the trials that it saves, and so the chance that those would have.
PROBES_CHANCE = 0.03
SLIP_IN_OLD_CODE_CHANCE = 0.03  # that taking back some part is the fix, once the likeliest parts are not
SLIP_IN_NEW_WORK_CHANCE = 0.005  # work that comes with its own tests seldom passes them without a part of it
WEIGHING_SHARE = 0.3  # of the chance of the candidates that the model puts in order

# What a new type error leaves of a candidate's chance. Many test commands check no types, so it may yet pass.
TYPE_ERROR_FACTOR = 0.02
# Of a trial's time. About half of the candidates fail the check, so a slower one saves nothing.
TYPE_CHECK_SHARE = 0.5

# That a failed trial was not the candidate's fault.
FLAKY_TEST_CHANCE = 0.05
WARM_FAULT_CHANCE = 0.05  # for a way of failing that no cold run has shown
SHORT_LIMIT_CHANCE = 0.2  # a test that failed early may have set too short a time limit
MOST_RETRIES = 2  # with more, a patch that sometimes breaks a test would pass by luck
MOST_FLAKY_TESTS = 2  # more than this do not fail by chance

# That a candidate which fails is a part of the fix, and the rest can be found. Building on it ends the search
# for a whole fix, so these are low.
MENDS_THE_NEW_FAILURES_CHANCE = 1.0  # only tests that failed before the user's change are left
MENDS_ERRORS_CHANCE = 0.05
MENDS_TESTS_CHANCE = 0.01
CHANGES_THE_FAILURE_CHANCE = 5 * LEAST_GAIN  # most wrong changes do that too, so it is the last resort
MOST_PARTS = 3
MOST_STAGES = 5

# Once a candidate has passed.
WRONG_PASS_CHANCE = 0.01  # that a wrong candidate passes, until the trials show more
LEAST_CONFIDENCE = 0.7  # with less, a patch is a guess
GUESS_WORTH = 0.1  # of proving a guess, as a share of its confidence: a better patch may yet pass
DOUBT_FACTOR = 0.25  # what each doubt leaves of a leader's chance, in deciding whether to go on
MOST_CONTENDERS = 4  # each costs a run of the whole command
MOST_GUESSES = 10  # tests that so many pass will not single one out
NEEDLESS_EDIT_CHANCE = 0.3  # that a patch passes without one of its edits
COMPARING_CHANCE = 0.5  # that behaviour, or the model's opinion, changes the order of the contenders
KNOWING_A_RIVAL = 0.3  # what telling the user of a rival is worth, against changing the winner
MOST_TOKENS_LOST = 2  # taking back more of the user's edit loses their work

# Once a search is no longer quick, it may give up, and it spends a run on the values that a miss shows.
QUICK_SEARCH_SECONDS = 10
QUICK_SEARCH_RUNS = 10  # of the user's command, on top of those seconds
LATEST_SHARE_FOR_VALUES = 1 / 3  # of --max-time
WORTH_GOING_ON_CHANCE = 0.1  # with this much left untried, a miss advises more time
