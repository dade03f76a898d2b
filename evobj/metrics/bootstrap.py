"""Percentile bootstrap intervals, from resampling rooms."""

from collections.abc import Sequence

import numpy as np

LEVEL, RESAMPLES = 0.95, 1000


def resample(rooms: Sequence[str | None], resamples: int = RESAMPLES, seed: int = 0) -> np.ndarray:
    """(R, S) how often each of S scans is drawn in each resample. R is 0 with fewer than two rooms.

    Scans of one room are drawn together, and a scan whose room is None is a room of its own.
    """
    numbers: dict[str | int, int] = {}
    number = [numbers.setdefault(room or i, len(numbers)) for i, room in enumerate(rooms)]
    if len(numbers) < 2:
        return np.empty((0, len(rooms)))
    return np.random.default_rng(seed).multinomial(len(numbers), [1 / len(numbers)] * len(numbers), resamples)[
        :, number
    ]


def percentiles(samples: np.ndarray, level: float = LEVEL) -> np.ndarray:
    """(2, C) low and high ends from the rows of (R, C) scores that have a value; NaN if none has."""
    samples = samples[~np.isnan(samples[:, 0])]
    if not len(samples):
        return np.full((2, samples.shape[1]), np.nan)
    return np.quantile(samples, [(1 - level) / 2, (1 + level) / 2], axis=0)
