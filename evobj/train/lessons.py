"""The segmenter's examples in discovery: harder copies of real scans with accepted masks."""

import numpy as np

from evobj.pretrain.stream import random_turn
from evobj.simulate.crops import hide_part

Example = tuple[np.ndarray, np.ndarray]  # points (N, 3) and labels (N,), as the segmenter's loss takes them


def harder(example: Example, rng: np.random.Generator) -> Example:
    """Turn and thin a real example, and hide parts of its objects, so that easy finds teach about hard ones."""
    points, labels = example
    keep = rng.random(len(points)) < rng.uniform(0.2, 1.6)
    for k in np.unique(labels[labels >= 0]):
        if rng.random() < 0.3:
            keep[labels == k] &= hide_part(points[labels == k], rng, 0.35)
    return points[keep] @ random_turn(rng) + np.array([0, 0, rng.normal(0, 0.015)], np.float32), labels[keep]
