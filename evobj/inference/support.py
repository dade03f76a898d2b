"""The frame of objects on a floor or table. Unlike a room's, it has one support and never guesses the units."""

import numpy as np

from evobj.geometry.frame import Frame, parse_units, parse_up
from evobj.geometry.survey import Survey, survey_scan
from evobj.geometry.upright import AXES, MAX_TILT, candidate_axes, nearest_axis, plumb, rotation_to_z
from evobj.inference.rooms import Units, Up

_Z_ODDS = 3.0  # how much larger than the level one another plane must be to count as the support
_LEVEL = 1e-3  # radians: a smaller tilt is none


def support_frame(points: np.ndarray, up: Up = None, units: Units = None) -> Frame:
    """The frame of (N, 3) points whose only floor is their largest level plane. Without `units`, they are metres."""
    given, scale = None if up is None else parse_up(up), 1.0 if units is None else parse_units(units)
    survey = survey_scan(points)
    axes = candidate_axes(survey.normals) if given is None else [plumb(survey.normals, given)]
    slabs = [_fullest_slab(survey, axis) for axis in axes]
    best = int(np.argmax([slab.shape[1] * (1 if k else _Z_ODDS) for k, slab in enumerate(slabs)]))
    normal, middle = _fit_plane(slabs[best], axes[best])
    axis = AXES[nearest_axis(normal)]
    if given is None:
        height = normal @ survey.even - normal @ middle
        above, below = (int(np.count_nonzero(side * height > survey.spacing)) for side in (1, -1))
        usual = axis[1:].sum() > 0 and axis @ normal > np.cos(MAX_TILT)  # +y or +z, where legs may hang below
        if below > max(10, above * (5 if usual else 1)):
            normal, axis = -normal, -axis
    rotation = rotation_to_z(axis if np.linalg.norm(normal - axis) < _LEVEL else normal)
    upright = scale * rotation @ (np.hstack([survey.sample, survey.outlying]) - middle[:, None])
    reach = np.ptp(upright, axis=1).max()
    bounds = np.array([upright.min(1) - reach, upright.max(1) + reach])
    return Frame(rotation, scale, survey.centre + middle, np.zeros(1), bounds, up is not None, units is not None)


def _fullest_slab(survey: Survey, axis: np.ndarray) -> np.ndarray:
    """The (3, n) evenly spread points of the layer across `axis`, one spacing thick, that has the most."""
    height = axis @ survey.even
    rising = np.sort(height)
    low = rising[np.argmax(np.searchsorted(rising, rising + survey.spacing, "right") - np.arange(len(rising)))]
    return survey.even[:, (height >= low) & (height <= low + survey.spacing)]


def _fit_plane(points: np.ndarray, axis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unit normal near `axis` and a point of the plane through most of (3, n) points."""
    normal, middle = axis, points.mean(1)
    for _ in range(4 if points.shape[1] >= 30 else 0):
        height = normal @ points
        miss = np.abs(height - np.median(height))
        close = points[:, miss <= 4 * np.median(miss)]
        middle = close.mean(1)
        fitted = np.linalg.eigh(np.cov(close))[1][:, 0]
        if abs(fitted @ axis) > np.cos(MAX_TILT):
            normal = fitted * np.sign(fitted @ axis)
    return normal, middle
