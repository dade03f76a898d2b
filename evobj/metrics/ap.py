"""Average precision of instance masks, by the rules of the ScanNet benchmark.

`match_scan` reduces a scan to a few numbers a prediction. `summarize` and `interval` pool those over scans.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evobj.metrics.bootstrap import LEVEL, RESAMPLES, percentiles, resample
from evobj.metrics.labels import Labels, Protocol

# The first is for AP25. AP is the mean over the other nine, of which the first is for AP50, precision and recall.
THRESHOLDS = np.array([25, *range(50, 95, 5)]) / 100
MIN_POINTS = 100


@dataclass(frozen=True)
class ScanMatches:
    """How one scan's K predictions of one category fared at each of the T `THRESHOLDS`.

    Attributes:
        scores: (K,) float64, falling. Predictions under `MIN_POINTS` are left out.
        right: (T, K) uint8, 1 for a true positive.
        wrong: (T, K) uint8, the false positives. A prediction with neither is ignored.
        targets: The number of true instances with at least `MIN_POINTS`.
        category: What was looked for.
        room: `Labels.room`.
    """

    scores: np.ndarray
    right: np.ndarray
    wrong: np.ndarray
    targets: int
    category: str
    room: str | None


class Summary(NamedTuple):
    """Scores in per cent, NaN where there is no true instance. The last three are at IoU 0.5."""

    ap: float
    ap50: float
    ap25: float
    precision: float
    recall: float
    f1: float


def index_iou(a: np.ndarray, b: np.ndarray) -> float:
    """The IoU of two lists of distinct indices."""
    shared = len(np.intersect1d(a, b, assume_unique=True))
    return shared / max(len(a) + len(b) - shared, 1)


def match_scan(
    indices: Sequence[np.ndarray],
    scores: np.ndarray | Sequence[float] | None,
    labels: Labels,
    category: str = "chair",
    protocol: Protocol = "strict",
) -> ScanMatches:
    """Match one scan's predictions with its true instances.

    Args:
        indices: The distinct point indices of each of K predictions. Predictions may overlap.
        scores: (K,), or None if all are equally sure.
        labels: The scan's true instances.
        category: The class that the predictions claim.
        protocol: Which points are void.
    """
    score = np.ones(len(indices)) if scores is None else np.asarray(scores, np.float64)
    if score.shape != (len(indices),) or not np.isfinite(score).all():
        raise ValueError(f"expected {len(indices)} finite scores, got {score}")
    kept = [k for k in np.argsort(-score, kind="stable") if len(indices[k]) >= MIN_POINTS]

    # Column 0 counts a prediction's points outside every target.
    column = labels.targets(category) + 1
    target_size = np.bincount(column, minlength=1)
    scored = target_size >= MIN_POINTS
    scored[0] = False
    ignorable = labels.void(category, protocol) | ((column > 0) & ~scored[column])

    shared = np.zeros((len(kept), len(scored)))
    for row, k in enumerate(kept):
        shared[row] = np.bincount(column[indices[k]], minlength=len(scored))
    iou = (shared / (shared.sum(1, keepdims=True) + target_size - shared))[:, scored]
    ignorable_share = np.array([ignorable[indices[k]].mean() for k in kept])

    right, wrong = np.zeros((2, len(THRESHOLDS), len(kept)), np.uint8)
    for t, threshold in enumerate(THRESHOLDS):
        matches = iou > threshold
        wrong[t] = ~matches.any(1) & (ignorable_share <= threshold)
        for of_target in matches.T:  # Below IoU 0.5 a prediction can match several targets. It finds one at most.
            free = np.flatnonzero(of_target & (right[t] == 0))
            right[t, free[:1]] = 1
            wrong[t, free[1:]] += 1
    return ScanMatches(score[kept], right, wrong, int(scored.sum()), category, labels.room)


def summarize(matches: Sequence[ScanMatches], min_score: float | Mapping[str, float] = -np.inf) -> Summary:
    """Pool scans into one set of scores. Several categories give the mean over those that have a true instance.

    Args:
        matches: One entry for each scan and category.
        min_score: Where precision, recall and F1 are read, for all categories or for each. AP uses every prediction.
    """
    return Summary(*_weighted_scores(matches, np.ones((1, len(matches))), min_score)[0].tolist())


def interval(
    matches: Sequence[ScanMatches],
    min_score: float | Mapping[str, float] = -np.inf,
    *,
    level: float = LEVEL,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> tuple[Summary, Summary]:
    """The low and high ends of a percentile bootstrap interval for `summarize`, from resampling rooms.

    Scans of one room are drawn together. With fewer than two rooms there is no interval, and both ends are NaN.
    """
    draws = resample([scan.room for scan in matches], resamples, seed)
    low, high = percentiles(_weighted_scores(matches, draws, min_score), level).tolist()
    return Summary(*low), Summary(*high)


def gain_interval(before: Sequence[ScanMatches], after: Sequence[ScanMatches]) -> tuple[Summary, Summary]:
    """As `interval`, for the change between two results on the same scans. Each resample serves both."""
    draws = resample([scan.room for scan in before])
    low, high = percentiles(_weighted_scores(after, draws, -np.inf) - _weighted_scores(before, draws, -np.inf)).tolist()
    return Summary(*low), Summary(*high)


def _weighted_scores(
    matches: Sequence[ScanMatches], weights: np.ndarray, min_score: float | Mapping[str, float]
) -> np.ndarray:
    """(R, 6) scores in `Summary` order, where row r counts entry i of `matches` `weights[r, i]` times."""
    total, counted = np.zeros((len(weights), len(Summary._fields))), np.zeros((len(weights), 1))
    for category in dict.fromkeys(scan.category for scan in matches):
        chosen = [i for i, scan in enumerate(matches) if scan.category == category]
        scores = np.concatenate([matches[i].scores for i in chosen])
        order = np.argsort(-scores, kind="stable")
        scores = scores[order]
        owner = np.repeat(chosen, [len(matches[i].scores) for i in chosen])[order]
        right = np.hstack([matches[i].right for i in chosen])[:, order]
        wrong = np.hstack([matches[i].wrong for i in chosen])[:, order]
        ends = np.flatnonzero(np.diff(scores, append=-np.inf))  # The last prediction of each distinct score.
        cut = min_score[category] if isinstance(min_score, Mapping) else min_score
        at_cut = int(np.sum(scores[ends] >= cut))
        targets = weights[:, chosen] @ [matches[i].targets for i in chosen]
        for r in np.flatnonzero(targets):
            found, false = ((outcome * weights[r, owner]).cumsum(1)[:, ends] for outcome in (right, wrong))
            total[r] += _curve_scores(found, false, targets[r], at_cut)
            counted[r] += 1
    return 100 * total / np.where(counted, counted, np.nan)


def _curve_scores(found: np.ndarray, false: np.ndarray, targets: float, at_cut: int) -> list[float]:
    """Scores as fractions, from the (T, S) true and false positives down to each of S distinct scores."""
    start = np.zeros((len(THRESHOLDS), 1))
    found, claimed = np.hstack([start, found]), np.hstack([start, found + false])
    precision = np.divide(found, claimed, out=np.ones_like(found), where=claimed > 0)
    ap = np.trapezoid(precision, found / targets)
    hits, claims = found[1, at_cut], claimed[1, at_cut]
    return [ap[1:].mean(), ap[1], ap[0], hits / max(claims, 1), hits / targets, 2 * hits / (claims + targets)]
