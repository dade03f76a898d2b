"""How well a scan is divided into objects: ARI, SC and mSC, as in SPAIR3D's section 4.2."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evobj.metrics.bootstrap import percentiles, resample
from evobj.metrics.labels import Labels

TITLES = ("ARI", "SC", "mSC")


class Agreement(NamedTuple):
    """Scores of at most 1, all NaN for a scan with no true object.

    Attributes:
        ari: The adjusted Rand index over all points, with the background as one more segment.
        sc: Segmentation covering: each true object's best IoU with a found object, weighted by its points. Only the
            true objects' points count, so spilling onto the background costs nothing here.
        msc: The same, with all true objects weighted alike.
    """

    ari: float
    sc: float
    msc: float


def compare(truth: np.ndarray, found: np.ndarray) -> Agreement:
    """Score one partition against another. Both are (N,) whole numbers, negative for background."""
    if truth.ndim != 1 or truth.shape != found.shape:
        raise ValueError(f"expected two (N,) label vectors, got {truth.shape} and {found.shape}")
    if not (truth >= 0).any():
        return Agreement(math.nan, math.nan, math.nan)
    # The cells of the contingency table that are not empty. Row 0 and column 0 are the background.
    true_id, found_id = (np.maximum(ids.astype(np.int64), -1) + 1 for ids in (truth, found))
    width = found_id.max() + 1
    cells, shared = np.unique(true_id * width + found_id, return_counts=True)
    row, column = np.divmod(cells, width)
    true_size = np.bincount(row, shared)

    both, in_truth, in_found = _pairs(shared), _pairs(true_size), _pairs(np.bincount(column, shared))
    chance, most = in_truth * in_found / max(math.comb(len(truth), 2), 1), (in_truth + in_found) / 2
    ari = 1.0 if both == most else (both - chance) / (most - chance)

    found_size = np.bincount(column, shared * (row > 0))
    cover = np.zeros(len(true_size))
    np.maximum.at(cover, row, (column > 0) * shared / (true_size[row] + found_size[column] - shared * (row > 0)))
    objects = np.flatnonzero(true_size[1:]) + 1
    return Agreement(ari, float(np.average(cover[objects], weights=true_size[objects])), float(cover[objects].mean()))


def compare_masks(
    indices: Sequence[np.ndarray], scores: np.ndarray | None, labels: Labels, category: str, min_score: float
) -> Agreement:
    """Score the partition that the masks from `min_score` up make. Points that nobody labelled are left out.

    Args:
        indices: The point indices of each of K masks. A shared point goes to the higher score, then the earlier mask.
        scores: (K,), or None if all are equally sure.
        labels: The scan's true instances. Those of other classes are background.
        category: The class that the masks claim.
        min_score: Masks that score less are background.
    """
    score = np.ones(len(indices)) if scores is None else np.asarray(scores, np.float64)
    found = np.full(labels.point_count, -1, np.int32)
    for k in np.argsort(-score, kind="stable")[::-1]:
        if score[k] >= min_score:
            found[indices[k]] = k
    known = ~labels.void(category, "strict")
    return compare(labels.targets(category)[known], found[known])


def mean_with_interval(
    scores: Sequence[Agreement] | np.ndarray,
    rooms: Sequence[str | None] | None = None,
    categories: Sequence[str] | None = None,
) -> tuple[Agreement, Agreement, Agreement]:
    """The mean over the S scans that have a true object, and the low and high ends of its 95% bootstrap interval.

    Args:
        scores: (S, 3) scores, or differences of scores for a paired interval.
        rooms: Each scan's `Labels.room`.
        categories: Each scan's category. Several give the mean of their means.
    """
    values = np.asarray(scores, np.float64).reshape(-1, len(TITLES))
    weights = np.vstack([np.ones(len(values)), resample(rooms or [None] * len(values))]) * ~np.isnan(values[:, 0])
    total, counted = np.zeros((len(weights), len(TITLES))), np.zeros((len(weights), 1))
    kinds = np.array(categories or [""] * len(values))
    for kind in np.unique(kinds):
        drawn = weights * (kinds == kind)
        count = drawn.sum(1, keepdims=True)
        total += drawn @ np.nan_to_num(values) / np.maximum(count, 1)
        counted += count > 0
    means = total / np.where(counted, counted, np.nan)
    low, high = percentiles(means[1:]).tolist()
    return Agreement(*means[0].tolist()), Agreement(*low), Agreement(*high)


def _pairs(sizes: np.ndarray) -> float:
    """The number of pairs within groups of these sizes."""
    whole = sizes.astype(np.int64)
    return float((whole * (whole - 1) // 2).sum())
