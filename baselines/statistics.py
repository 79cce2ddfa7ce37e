"""Statistics for few seeds, after Agarwal et al. 2021, "Deep RL at the edge of the statistical
precipice". A stratum is the runs of one agent on one environment."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

RESAMPLES = 2_000
_CHUNK = 1 << 22
"""The most numbers resampled at once."""


def interquartile_mean(scores: Floats, axis: int = -1) -> Floats:
    """The mean of the middle half of the scores along `axis`."""
    ordered = np.sort(np.moveaxis(scores, axis, -1))
    cut = ordered.shape[-1] // 4
    return np.asarray(ordered[..., cut : ordered.shape[-1] - cut].mean(axis=-1))


def bootstrap_interval(
    strata: Sequence[Floats], statistic: Callable[..., Floats], seed: int = 0
) -> tuple[Floats, Floats]:
    """The 95% percentile interval of `statistic`, with each stratum's runs resampled apart.

    A stratum is [run, ...]. `statistic` gets one [resample, run, ...] for each of them, and
    returns [resample, ...].
    """
    generators = np.random.default_rng(seed).spawn(len(strata))
    at_once = max(1, _CHUNK // sum(runs.size for runs in strata))
    estimates = []
    for done in range(0, RESAMPLES, at_once):
        count = min(at_once, RESAMPLES - done)
        samples = [
            runs[rng.integers(len(runs), size=(count, len(runs)))]
            for runs, rng in zip(strata, generators, strict=True)
        ]
        estimates.append(statistic(*samples))
    low, high = np.percentile(np.concatenate(estimates), [2.5, 97.5], axis=0)
    return low, high
