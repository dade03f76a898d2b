"""How much a scan looks like rooms when one direction is taken as up and one length as a metre.

The cues are height profiles, so they do not depend on the heading. A small network turns them into a score. Its weights
are fitted on simulated scenes by `benchmarks/frames_fit.py`, which must be run again whenever the cues change.
"""

from functools import cache
from pathlib import Path

import numpy as np

from evobj.geometry.storeys import UNDER_FLOOR, find_floors
from evobj.geometry.survey import Survey, cell_keys

WEIGHTS = Path(__file__).with_name("cues.npz")

# Tops of the bands of a profile, in centimetres above the floor: seats, desks, counters, lintels and ceilings each have
# their own. A second profile has bands in hundredths of the storey's height.
_BANDS = (-15, 8, 20, 36, 54, 67, 81, 97, 125, 155, 190, 222, 250, 285, 330, 420, 650), (4, 12, 25, 40, 60, 75, 88, 96)
_STEPS = np.arange(-20, 700)
_BAND_OF_STEP = [np.searchsorted(tops, _STEPS, side="right") for tops in _BANDS]


class Columns:
    """A survey's even points, sorted into columns along the last row of a (3, 3) rotation."""

    def __init__(self, survey: Survey, rotation: np.ndarray) -> None:
        points, self._spacing = rotation @ survey.even, survey.spacing
        column = np.unique(cell_keys(points[:2], 2 * self._spacing), return_inverse=True)[1]
        order = np.argsort(column + (points[2] - points[2].min()) / (np.ptp(points[2]) + self._spacing))
        self._points, column = points.take(order, axis=1), column[order]
        # What lies between each point and the next: the column's end (0), free air (1) or nothing (2).
        links = np.where(np.diff(column), 0, 1 + (np.diff(self._points[2]) < 3 * self._spacing))
        self._links = np.concatenate([[0], links, [0]])
        along = np.abs(rotation[2] @ survey.facing)[order]
        self._slope = np.where(along > 0.95, 0, np.where((along < 0.25) & survey.facing[:, order].any(0), 1, 2))
        x, y, z = rotation @ survey.normals
        heading = ((x + 1j * y) ** 2)[np.abs(z) < 0.25]
        slants = np.histogram(np.abs(z), (0.12, 0.3, 0.85, 0.98))[0] / (len(z) + 20)
        squareness = np.abs([heading.sum(), (heading**2).sum()]) / (len(heading) + 20)
        self._shape = np.concatenate([2 * slants**0.5, squareness, [survey.flat_share]])
        plan = self._points[:2, self._links[1:] == 0]
        plan -= plan.mean(1, keepdims=True)
        self._sides = np.sqrt(12 * np.abs(np.linalg.eigvalsh(plan @ plan.T / plan.shape[1])))

    def cues(self, sign: int, unit: float) -> np.ndarray:
        """The (F,) cues, each of about unit size, if up is `sign` times the columns' axis and a unit is `unit` m."""
        points, spacing = self._points[:, ::sign] * [[unit], [unit], [unit * sign]], self._spacing * unit
        floors, scanned = find_floors(points, spacing)
        height, links = points[2] - floors[0], self._links[::sign]
        if len(floors) > 1:
            storey = np.searchsorted(floors[1:] - UNDER_FLOOR, points[2])
            height, links = points[2] - floors[storey], links * (np.diff(storey, prepend=0, append=0) == 0)
        top = max(float(np.partition(height, len(height) * 49 // 50)[len(height) * 49 // 50]), 0.01)
        counts = np.diff(np.flatnonzero(links == 0))
        wall = np.repeat(counts > 4 + 0.7 * top / spacing, counts)  # a whole wall has two points for each spacing
        kind = ((wall * 3 + self._slope[::sign]) * 3 + links[:-1]) * 3 + links[1:]
        profiles = []
        for band_of_step, length in zip(_BAND_OF_STEP, (1, top), strict=True):
            step = np.clip(height * (100 / length) - _STEPS[0], 0, len(_STEPS) - 1).astype(np.intp)
            tally = np.bincount(band_of_step[step] * 54 + kind, minlength=(band_of_step[-1] + 1) * 54)
            table = tally.reshape(-1, 2, 3, 3, 3) / len(height)  # band, wall, slope, link below, link above
            profiles += [table.sum((3, 4)), table.sum((2, 4))[..., :2], table.sum((2, 3))[..., :2]]
        sizes = [top, spacing, spacing * (4 * len(counts) / len(floors)) ** 0.5, *self._sides * unit]
        sizes = np.log(np.clip(sizes, [0.1, 0.01, 0.3, 0.3, 0.3], [40, 2, 60, 60, 60]))
        depth = np.log(len(height) / len(counts) / 8)
        whole = [scanned, len(floors) > 1, np.log(min(len(floors), 8)), depth]
        return np.concatenate([*(6 * np.sqrt(profile.ravel()) for profile in profiles), sizes, whole, self._shape])


def score_cues(cues: np.ndarray) -> np.ndarray:
    """The (R,) log-likelihoods, up to one constant, of the readings of a scan that have these (R, F) cues."""
    *hidden, last = _layers()
    for layer in hidden:
        cues = np.maximum(cues @ layer[:-1] + layer[-1], 0)
    return cues @ last[:-1, 0]


@cache
def _layers() -> list[np.ndarray]:
    """Each layer's (inputs + 1, outputs) weights, with the bias in the last row."""
    with np.load(WEIGHTS) as file:
        return [layer.astype(np.float64) for layer in file.values()]
