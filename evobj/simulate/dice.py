"""Quick scalar random numbers, and random fields over space."""

import math
import random
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

T = TypeVar("T")


class Dice(random.Random):
    """A seeded source of single numbers, several times quicker for those than NumPy's."""

    def __call__(self, low: float, high: float) -> float:
        """Draw uniformly between two bounds."""
        return low + (high - low) * self.random()

    def log(self, low: float, high: float) -> float:
        """Draw so that the logarithm is uniform."""
        return math.exp(self(math.log(low), math.log(high)))

    def chance(self, probability: float) -> bool:
        """Return True with this probability."""
        return self.random() < probability

    def maybe(self, probability: float, low: float, high: float) -> float:
        """Draw uniformly with this probability, and otherwise return zero."""
        return self(low, high) if self.chance(probability) else 0.0

    def sign(self) -> int:
        """Return 1 or -1."""
        return 1 if self.chance(0.5) else -1

    def angle(self) -> float:
        """Draw a heading in radians."""
        return self(-math.pi, math.pi)

    def pick(self, weights: Mapping[T, float]) -> T:
        """Draw a key in proportion to its value."""
        return self.choices(list(weights), list(weights.values()))[0]

    def arrays(self) -> np.random.Generator:
        """Return a NumPy generator seeded from this source."""
        return np.random.default_rng(self.getrandbits(64))


def waves(points: np.ndarray, rng: np.random.Generator, length: float, channels: int = 1) -> np.ndarray:
    """Evaluate a smooth random field of about unit variance.

    Args:
        points: (N, 3) float32.
        rng: Decides the field.
        length: The typical wavelength, in the points' units.
        channels: How many fields.

    Returns:
        (N, channels) float32.
    """
    count = 8
    frequency = rng.standard_normal((3, count), np.float32) * np.float32(2 * math.pi / length / math.sqrt(3))
    phase = points @ frequency + rng.random(count, np.float32) * np.float32(2 * math.pi)
    weights = (rng.integers(0, 2, (count, channels)) * 2 - 1) * math.sqrt(2 / count)
    return np.sin(phase, out=phase) @ weights.astype(np.float32)
