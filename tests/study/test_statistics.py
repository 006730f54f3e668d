import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar as reference_mcnemar
from statsmodels.stats.proportion import proportion_confint

from fixvote.study.statistics import agreement_level, grouped_rate, mcnemar, rate_of


def test_wilson_intervals_match_statsmodels():
    for total in (1, 2, 15, 60, 1000):
        for count in {0, 1, total // 3, total - 1, total}:
            rate = rate_of([True] * count + [False] * (total - count))
            assert (rate.low, rate.high) == pytest.approx(proportion_confint(count, total, method="wilson"))
    assert rate_of([]) is None


def test_mcnemar_matches_statsmodels():
    counts = (0, 1, 2, 5, 17, 60, 700, 1500)
    for won in counts:
        for lost in counts:
            expected = reference_mcnemar([[9, won], [lost, 9]], exact=True).pvalue
            assert mcnemar(won, lost) == pytest.approx(expected, rel=1e-9, abs=1e-200)


def test_grouped_intervals_match_scipys_bootstrap():
    chance = np.random.default_rng(1)
    totals = chance.integers(5, 50, size=30)
    counts = chance.binomial(totals, chance.beta(0.5, 1.5, size=30))
    outcomes = [(group, n < counts[group]) for group in range(30) for n in range(totals[group])]
    expected = stats.bootstrap(
        (counts, totals),
        lambda a, b, axis: a.sum(axis) / b.sum(axis),
        paired=True,
        method="percentile",
        rng=2,
    ).confidence_interval
    rate, naive = grouped_rate(outcomes), rate_of([outcome for _, outcome in outcomes])
    assert (rate.low, rate.high) == pytest.approx(tuple(expected), abs=0.006)
    assert rate.high - rate.low > 2 * (naive.high - naive.low)


def test_groups_that_all_agree_give_no_certainty():
    assert grouped_rate([(n % 3, False) for n in range(300)]).high == rate_of([False] * 3).high
    one = grouped_rate([(0, True), (0, False)])
    assert (one.low, one.rate, one.high) == (0, 0.5, 1)


def test_levels_of_agreement():
    levels = [agreement_level(votes, 30) for votes in (0, 4, 5, 9, 10, 30)]
    assert levels == ["under 1/6"] * 2 + ["1/6 to 1/3"] * 2 + ["1/3 to 1/2", "2/3 or more"]
