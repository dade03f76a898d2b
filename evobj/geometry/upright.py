"""Decide which way is up and what a unit is, by how much each reading makes a scan look like furnished rooms."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from evobj.geometry.cues import Columns, score_cues
from evobj.geometry.survey import Survey

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
AXES = {sign + name: np.eye(3)[i] * float(sign + "1") + 0.0 for i, name in enumerate("xyz") for sign in "+-"}
MAX_TILT = np.radians(18)

# Scores are rough log-odds. These are the odds before looking at the scan.
_UP_ODDS = {"+z": 0.0, "+y": -2.0, "-y": -3.7, "-z": -4.0, "+x": -4.0, "-x": -4.0}
_OBLIQUE_ODDS = -5.5
_UNIT_ODDS = {"m": 0.0, "cm": -1.0, "mm": -1.0, "ft": -2.5, "in": -4.5}
_SIZES = (0.2, 8000.0)  # metres: the smallest and largest scans for which units are guessed
_WIDEST_SPACING = 10.0  # metres between points, beyond which a unit is not tried


@dataclass(frozen=True)
class Reading:
    """One way to read a scan: a unit `up` vector, metres a unit, and how likely that is in rough log-odds."""

    up: np.ndarray
    scale: float
    score: float


def rank_readings(survey: Survey, up: np.ndarray | None, scale: float | None) -> list[Reading]:
    """Score the readings that agree with what is given, best first. None are left if no unit gives a sane size."""
    size = float(np.ptp(survey.even, axis=1).max()) or 1e-12
    scales = {
        UNITS[name]: odds
        for name, odds in _UNIT_ODDS.items()
        if _SIZES[0] / size <= UNITS[name] <= min(_SIZES[1] / size, _WIDEST_SPACING / survey.spacing)
    }
    scales = {scale: 0.0} if scale else scales
    if not scales:
        return []
    # A cloud without surfaces says little about rooms, and nor does a single object, so the defaults stand.
    evidence = survey.flat_share / 0.1, survey.normals.shape[1] / 50, (size * max(scales) / 2) ** 2
    trust = float(np.clip(min(evidence), 0.1, 1))
    priors, cues = [], []
    for axis in [plumb(survey.normals, up)] if up is not None else candidate_axes(survey.normals):
        columns = Columns(survey, rotation_to_z(axis))
        for sign, unit in product((1, -1) if up is None else (1,), scales):
            priors.append((sign * axis, unit, _up_odds(sign * axis) * (up is None) + scales[unit]))
            cues.append(columns.cues(sign, unit))
    scores = trust * score_cues(np.array(cues))
    readings = [Reading(axis, unit, odds + score) for (axis, unit, odds), score in zip(priors, scores, strict=True)]
    return sorted(readings, key=lambda reading: -reading.score)


def nearest_axis(up: np.ndarray) -> str:
    """The name of the signed axis closest to a direction."""
    return max(AXES, key=lambda name: AXES[name] @ up)


def rotation_to_z(up: np.ndarray) -> np.ndarray:
    """The (3, 3) rotation that takes the unit vector `up` to +z: quarter turns for its nearest axis, then the tilt."""

    def shortest(v: np.ndarray) -> np.ndarray:
        cross = np.array([[0, 0, -v[0]], [0, 0, -v[1]], [v[0], v[1], 0]])
        return np.eye(3) + cross + cross @ cross / (1 + v[2])

    name = nearest_axis(up)
    turn = np.diag([1.0, -1, -1]) if name == "-z" else shortest(AXES[name])
    return shortest(turn @ up) @ turn


def plumb(normals: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The direction near `up` to which the (3, p) normals are most nearly parallel or perpendicular."""
    for width in (MAX_TILT, 0.15, 0.08, 0.05):
        along = up @ normals
        level = np.maximum(1 - (1 - along**2) / width**2, 0) ** 2
        upright = np.maximum(1 - along**2 / width**2, 0) ** 2
        cost = (normals * (0.3 * upright - level)) @ normals.T - 0.5 * np.outer(up, up)
        best = np.linalg.eigh(cost)[1][:, 0]
        up = best if best @ up > 0 else -best
    return up


def _main_directions(normals: np.ndarray) -> list[np.ndarray]:
    """Up to three directions that many of the (3, p) normals share."""
    normals = normals[:, :: normals.shape[1] // 300 + 1]
    cosine = np.abs(normals.T @ normals)
    votes = (cosine > 0.99).sum(1)
    found: list[np.ndarray] = []
    while len(found) < 3 and votes.max(initial=0) >= max(5, 0.04 * len(votes)):
        found.append(normals[:, votes.argmax()])
        votes[cosine[votes.argmax()] > 0.8] = 0
    return found


def candidate_axes(normals: np.ndarray) -> list[np.ndarray]:
    """Levelled lines that may be vertical: Z first, then Y, and what many of the (3, p) normals face."""
    axes = [plumb(normals, AXES["+z"])]
    for direction in (AXES["+y"], *_main_directions(normals)):
        if all(abs(direction @ axis) < np.cos(MAX_TILT) for axis in axes):
            axes.append(plumb(normals, direction))
    return axes


def _up_odds(up: np.ndarray) -> float:
    name = nearest_axis(up)
    tilt = np.arccos(min(up @ AXES[name], 1))
    return _UP_ODDS[name] - 5 * tilt if tilt < MAX_TILT else _OBLIQUE_ODDS
