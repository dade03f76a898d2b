"""Decide which way is up and what a unit is, by how much each reading makes a scan look like furnished rooms."""

from dataclasses import dataclass

import numpy as np

from evobj.geometry.storeys import UNDER_FLOOR, find_floors
from evobj.geometry.survey import Survey, cell_keys

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
AXES = {sign + name: np.eye(3)[i] * float(sign + "1") + 0.0 for i, name in enumerate("xyz") for sign in "+-"}
MAX_TILT = np.radians(18)

# Scores are rough log-odds. These are the odds before looking at the scan.
_UP_ODDS = {"+z": 0.0, "+y": -3.0, "-y": -4.2, "-z": -5.0, "+x": -4.6, "-x": -4.6}
_OBLIQUE_ODDS = -6.0
_UNIT_ODDS = {"m": 0.0, "cm": -2.0, "mm": -2.0, "ft": -3.0, "in": -3.0}
# The odds of a storey's height in metres, with a ceiling and without one.
_HEIGHTS = (0.03, 0.15, 0.4, 0.7, 1.3, 1.9, 2.3, 3.1, 3.8, 6.0, 10.0, 20.0, 50.0, 500.0)
_CLOSED_ODDS = (-14, -10, -7, -5, -4, -1.5, 0, 0, -1, -1.8, -3, -5, -9, -16)
_OPEN_ODDS = (-10, -7, -3.5, -1.2, -0.5, 0, 0, 0, -1.2, -2.5, -4, -6, -9, -16)
_DESK_BANDS = np.array([0.70, 0.73, 0.76]) + np.array([[-0.12], [-0.04], [0.04], [0.12]])
_SIZES = (0.2, 8000.0)  # metres: the smallest and largest scans for which units are guessed


@dataclass(frozen=True)
class Reading:
    """One way to read a scan: a unit `up` vector, metres a unit, and how likely that is in rough log-odds."""

    up: np.ndarray
    scale: float
    score: float


def rank_readings(survey: Survey, up: np.ndarray | None, scale: float | None) -> list[Reading]:
    """Score the readings that agree with what is given, best first. None are left if no unit gives a sane size."""
    size = float(np.ptp(survey.even, axis=1).max())
    scales = {UNITS[name]: odds for name, odds in _UNIT_ODDS.items() if _SIZES[0] <= size * UNITS[name] <= _SIZES[1]}
    # A cloud without surfaces says little about rooms, so the defaults stand unless its size rules them out.
    trust = float(np.clip(min(survey.flat_share / 0.1, survey.normals.shape[1] / 50), 0.2, 1))
    readings = []
    for axis, signs in _candidate_axes(survey.normals, up):
        points = rotation_to_z(axis) @ survey.even
        _, column = np.unique(cell_keys(points[:2], 2 * survey.spacing), return_inverse=True)
        along = np.abs(axis @ survey.normals)
        slanted = np.sum((along > 0.2) & (along < 0.97)) / (len(along) + 100)  # most surfaces are level or upright
        for sign, up_odds in signs.items():
            for unit, unit_odds in ({scale: 0.0} if scale else scales).items():
                cues = _room_cues(points * [[unit], [unit], [unit * sign]], column, survey.spacing * unit)
                score = up_odds + unit_odds + trust * (sum(cues.values()) - 15 * slanted)
                readings.append(Reading(sign * axis, unit, score))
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
    found = []
    while len(found) < 3 and votes.max(initial=0) >= max(5, 0.04 * len(votes)):
        found.append(normals[:, votes.argmax()])
        votes[cosine[votes.argmax()] > 0.8] = 0
    return found


def _candidate_axes(normals: np.ndarray, up: np.ndarray | None) -> list[tuple[np.ndarray, dict[int, float]]]:
    """Levelled lines that may be vertical, each with the prior odds of its two senses: Z, and what surfaces face."""
    if up is not None:
        return [(plumb(normals, up), {1: 0.0})]
    axes = [plumb(normals, AXES["+z"])]
    for direction in (AXES["+y"], *_main_directions(normals)):
        if all(abs(direction @ axis) < np.cos(MAX_TILT) for axis in axes):
            axes.append(plumb(normals, direction))

    def odds(up: np.ndarray) -> float:
        name = nearest_axis(up)
        tilt = np.arccos(min(up @ AXES[name], 1))
        return _UP_ODDS[name] - 5 * tilt if tilt < MAX_TILT else _OBLIQUE_ODDS

    return [(axis, {1: odds(axis), -1: odds(-axis)}) for axis in axes]


def _room_cues(points: np.ndarray, column: np.ndarray, spacing: float) -> dict[str, float]:
    """Log-odds that (3, n) even points, taken as upright and in metres, are rooms. `column` is their plan cell."""
    floors, scanned = find_floors(points, spacing)
    storey = np.searchsorted(floors[1:] - UNDER_FLOOR, points[2])
    height = points[2] - floors[storey]
    heights = np.sort(height)
    top = max(float(heights[int(0.98 * len(heights))]), 0.01)
    plan, column = column.max() + 1, column * len(floors) + storey
    used = np.bincount(column) > 0
    columns, column_area = used.sum(), 4 * spacing**2
    padded = columns + 4 / column_area  # four more square metres, so that a small scan proves little

    def holds(low: float, high: float) -> np.ndarray:
        return np.bincount(column, (height > low) & (height < high))[used] > 0

    waist = min(1.3, 0.8 * top)
    floor = holds(-0.1, min(0.1, 0.1 * top))
    low, high = holds(0.25, min(1.0, waist)), holds(waist, np.clip(top - 0.3, 1.9, 3.0))
    closed = np.clip(np.mean(holds(0.85 * top, np.inf) & ~holds(0.55 * top, 0.8 * top)) / 0.3 - 0.5, 0, 1)
    # Seats and tables have free air above and below. Walls have little like that, and ceilings less.
    hovering = holds(0.35, min(0.85, waist)) & ~holds(waist, 2.1) & ~holds(0.12, 0.3)
    furniture = np.sum(hovering & floor) if scanned else 0.15 * np.sum(hovering)
    # A level surface puts four points in each column that it covers.
    under, at, over = np.diff(heights.searchsorted(_DESK_BANDS), axis=0) / 4
    desks = max((at - np.maximum(under, over)).max(), 0) * (top > 1)
    layers = np.diff(heights.searchsorted(np.linspace(0.2, 0.8, 16) * min(top, 2.7))) / 4
    slabs = np.maximum(layers - 1.5 * np.sort(layers)[7], 0).sum() / columns
    # Read in too large a unit, table tops pass for an upper floor, but they cover little of the plan.
    least_floor = np.bincount(np.flatnonzero(used) % len(floors), floor).min() / plan
    width = (columns * column_area / len(floors)) ** 0.5
    bare = top < 0.1 and width > 1  # nothing but a floor, whose height says nothing
    log_top, log_heights = np.log(2.5 if bare else top), np.log(_HEIGHTS)
    return {
        "height": closed * np.interp(log_top, log_heights, _CLOSED_ODDS)
        + (1 - closed) * np.interp(log_top, log_heights, _OPEN_ODDS),
        "shaft": -2 * np.clip(top / 2 - 2, 0, 1) * np.clip(2 * top / width - 0.5, 0, 1),  # a tall hall is wide too
        "slabs": -8 * max(slabs - 0.35, 0),  # floors part of the way up mean that these are several storeys
        "floor": 3 * floor.mean() if scanned else 1.2,
        # Walls have doors and niches. Floors only sag, the more the wider the scan.
        "recesses": -15 * min(holds(-np.inf, -0.15 - 0.03 * width).mean(), 0.08),
        "storeys": (len(floors) > 1) * np.clip(10 * least_floor - 3, -1.5, np.clip(width / 2 - 2, 0, 2)),
        "furniture": 50 * min(furniture / padded, 0.07),
        "desks": 35 * min(desks / padded, 0.06),
        "low": 5 * np.clip((np.sum(low & ~high) - np.sum(high & ~low)) / padded, -0.25, 0.25),
    }
