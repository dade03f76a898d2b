"""The segmenter's examples in discovery: real scans with accepted masks, and those objects in simulated rooms."""

import numpy as np

from evobj.models.batch import BACKGROUND
from evobj.pretrain.stream import random_turn
from evobj.simulate.crops import ball, hide_part

Example = tuple[np.ndarray, np.ndarray]  # points (N, 3) and labels (N,), as the segmenter's loss takes them


def harder(example: Example, rng: np.random.Generator) -> Example:
    """Turn and thin a real example, and hide parts of its objects, so that easy finds teach about hard ones."""
    points, labels = example
    keep = rng.random(len(points)) < rng.uniform(0.2, 1.6)
    for k in np.unique(labels[labels >= 0]):
        if rng.random() < 0.3:
            keep[labels == k] &= hide_part(points[labels == k], rng, 0.35)
    return points[keep] @ random_turn(rng) + np.array([0, 0, rng.normal(0, 0.015)], np.float32), labels[keep]


def pasted(simulated: Example, real: list[Example], rng: np.random.Generator) -> Example:
    """Swap about half of a simulated room's objects for real ones of their size.

    The real objects then stand in rows and at tables, among surroundings whose every label is known.
    """
    objects = [points[labels == k] for points, labels in real for k in np.unique(labels[labels >= 0])]
    points, labels = simulated
    for k in np.unique(labels[labels >= 0]) if objects else ():
        old, new = points[labels == k], objects[rng.integers(len(objects))] @ random_turn(rng)
        if rng.random() < 0.4 or not len(old) or _spread(new) > 1.25 * _spread(old):
            continue
        new[:, :2] += old[:, :2].mean(0) - new[:, :2].mean(0)
        inside = ball(points[:, :2], new[:, :2].mean(0), _spread(new)) & (points[:, 2] > 0.05)
        keep = (labels != k) & ~(inside & (labels == BACKGROUND) & (points[:, 2] < 0.6 * new[:, 2].max()))
        points, labels = np.concatenate([points[keep], new]), np.append(labels[keep], np.full(len(new), k))
    return points, labels


def _spread(points: np.ndarray) -> float:
    """The root mean square horizontal distance from the centroid."""
    return float(np.sqrt(points[:, :2].var(0).sum()))
