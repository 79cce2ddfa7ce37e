import numpy as np
import pytest
import scipy.stats

from coplay.baselines import statistics


@pytest.mark.parametrize("count", range(1, 14))
def test_the_interquartile_mean_is_scipys_trimmed_mean(count):
    scores = np.random.default_rng(count).normal(size=(count, 3))
    expected = scipy.stats.trim_mean(scores, 0.25, axis=0)
    np.testing.assert_allclose(statistics.interquartile_mean(scores, axis=0), expected)


def test_the_interval_is_seeded_and_agrees_with_scipys(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 50_000)
    rng = np.random.default_rng(0)
    strata = [rng.normal(0, 1, 30), rng.normal(1, 2, 20)]

    def pooled(*samples, axis):
        return scipy.stats.trim_mean(np.concatenate(samples, axis=axis), 0.25, axis=axis)

    theirs = scipy.stats.bootstrap(strata, pooled, method="percentile", rng=1).confidence_interval
    ours = statistics.pooled_interquartile_mean(strata)
    assert ours == statistics.pooled_interquartile_mean(strata)
    assert ours[1:] == pytest.approx(tuple(theirs), abs=0.015)


def test_resampling_keeps_each_environments_share():
    assert statistics.pooled_interquartile_mean([np.zeros(4), np.ones(4)]) == (0.5, 0.5, 0.5)


def test_one_run_has_no_interval():
    assert statistics.mean(np.array([3.0])) == (3.0, None, None)


def test_probability_of_improvement_by_hand():
    # On the first environment X wins 4 of 6 pairs and ties 1. On the second it never wins.
    xs = [np.array([1.0, 2.0, 3.0]), np.array([0.0])]
    ys = [np.array([0.0, 2.0]), np.array([5.0, 6.0])]
    chance = statistics.probability_of_improvement(xs, ys)
    assert chance.value == pytest.approx((4.5 / 6 + 0) / 2)
    assert 0 <= chance.low < chance.value < chance.high <= 0.5
