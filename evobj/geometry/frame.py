"""A scan's frame: the way from its own coordinates to metres, Z up, with each storey's floor at zero."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evobj.errors import UserError
from evobj.geometry.storeys import UNDER_FLOOR, find_floors, fit_feet, fit_floors
from evobj.geometry.survey import Survey, survey_scan
from evobj.geometry.upright import AXES, MAX_TILT, UNITS, nearest_axis, plumb, rank_readings, rotation_to_z

MAX_REACH = 3000.0  # metres from the origin, along each upright axis
_TIE = 0.7  # +z and metres win if they are within these log-odds of the best reading
_CLEAR_LEAD = 1.2  # the log-odds by which a reading other than the default must beat the next
_LEVEL_RISE = 0.012  # metres: a floor that rises less than this from end to end is level
_MARGIN = 10.0  # metres: points this close to the body of a scan are never strays
_CHUNK = 1 << 15


@dataclass(frozen=True, eq=False)
class Frame:
    """Upright coordinates are `scale * rotation @ (point - origin)`; local ones also subtract the storey's floor.

    Attributes:
        rotation: (3, 3), from the scan's axes to upright axes. Its last row is the up direction in the scan.
        scale: Metres in one unit of the scan.
        origin: (3,) float64, in the scan's coordinates: the middle of the lowest floor.
        floors: (S,) rising upright heights in metres, the first being 0.
        bounds: (2, 3) upright corners in metres. Points outside them are strays.
        up_given: Whether the up direction was given, not inferred.
        units_given: Whether the units were given, not inferred.
    """

    rotation: np.ndarray
    scale: float
    origin: np.ndarray
    floors: np.ndarray
    bounds: np.ndarray
    up_given: bool = False
    units_given: bool = False

    def to_rooms(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert (N, 3) points of the scan, with no memory beyond the outputs.

        Returns:
            (N, 3) float32 local coordinates: metres, Z up, the point's own floor at 0. And its (N,) int16 storey.
            NaNs and far strays have storey -1 and local coordinates 0.
        """
        local, storey = np.empty((len(points), 3), np.float32), np.empty(len(points), np.int16)
        for part, upright, stray in self._upright_chunks(points):
            level = np.searchsorted(self.floors[1:] - UNDER_FLOOR, upright[2])
            upright[2] -= self.floors[level]
            level[stray] = -1
            local[part], storey[part] = upright.T, level
        return local, storey

    def to_scan(self, local: np.ndarray, storey: np.ndarray | int) -> np.ndarray:
        """The (..., 3) float64 scan coordinates of local points on the given storeys; NaN for storey -1."""
        upright = np.array(local, np.float64)
        upright[..., 2] += np.append(self.floors, np.nan)[storey]
        return upright @ self.rotation / self.scale + self.origin

    def describe(self) -> dict[str, Any]:
        """The frame as plain data."""
        return {
            "up": self.rotation[2].tolist(),
            "up_axis": nearest_axis(self.rotation[2]),
            "up_given": self.up_given,
            "metres_per_unit": self.scale,
            "units_given": self.units_given,
            "origin": self.origin.tolist(),
            "rotation": self.rotation.tolist(),
            "floors": self.floors.tolist(),
        }

    def summary(self) -> str:
        """One line that says what was given and what was inferred."""
        up = self.rotation[2]
        direction = nearest_axis(up)
        tilt = np.arccos(min(up @ AXES[direction], 1))
        if tilt > MAX_TILT:
            direction = _spell_up(up)
        elif tilt > 1e-3:
            direction += f" with a tilt of {np.degrees(tilt):.1f} degrees"
        source = {True: "given", False: "inferred"}
        heights = ", ".join(f"{height:.2f}" for height in self.floors)
        storeys = "1 storey" if len(self.floors) == 1 else f"{len(self.floors)} storeys with floors at {heights} m"
        units = _spell_units(self.scale)
        return f"up {direction} ({source[self.up_given]}), units {units} ({source[self.units_given]}), {storeys}"

    def _upright_chunks(self, points: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Each chunk's slice, its (3, n) upright coordinates with strays at 0, and the indices of those strays."""
        for start in range(0, len(points), _CHUNK):
            part = slice(start, start + _CHUNK)
            with np.errstate(invalid="ignore", over="ignore"):
                upright = self.scale * self.rotation @ np.subtract(points[part].T, self.origin[:, None], order="C")
            inside = (upright >= self.bounds[0, :, None]) & (upright <= self.bounds[1, :, None])
            stray = np.flatnonzero(~inside.all(0))
            upright[:, stray] = 0
            yield part, upright, stray


def infer_frame(
    points: np.ndarray, up: str | Sequence[float] | np.ndarray | None = None, units: str | float | None = None
) -> Frame:
    """Find a scan's up direction, units, origin and floors.

    Args:
        points: (N, 3) in the scan's own coordinates. NaNs and far strays are ignored.
        up: A signed axis ("z", "+y", "-y") or a vector ("0,0.1,1" or three numbers). It is still levelled by a few
            degrees if the floor is clearly tilted. Inferred if None.
        units: "m", "cm", "mm", "ft", "in", or the metres in one unit. Inferred if None.

    Raises:
        UserError: A value is invalid or makes the scan's size absurd, or the scan can be read in two ways.
    """
    direction = None if up is None else parse_up(up)
    scale = None if units is None else parse_units(units)
    points = check_points(points)
    survey = survey_scan(points)
    if scale is not None:
        _check_size(survey, scale)
    if direction is None or scale is None:
        direction, scale = _choose_reading(survey, direction, scale)
        _check_size(survey, scale)
    rotation, floors = _level(survey, direction, scale)
    origin = survey.centre + floors[0] * rotation[2] / scale
    lift = np.array([0, 0, floors[0]])

    def box(sample: np.ndarray, growth: float) -> np.ndarray:
        """The upright corners round `sample`, moved out by `growth` times its size."""
        upright = scale * rotation @ sample
        low, high = upright.min(1) - lift, upright.max(1) - lift
        margin = growth * max(_MARGIN, (high - low).max())
        return np.array([low - margin, high + margin])

    frame = Frame(
        rotation, scale, origin, floors - floors[0], box(survey.sample, 0.1), up is not None, units is not None
    )
    # The mean of all points, unlike that of a sample, does not move with their order or with NaNs among them.
    total, count = np.zeros(3), 0
    for _, upright, stray in frame._upright_chunks(points):
        total, count = total + upright.sum(1), count + upright.shape[1] - len(stray)
    middle = total / max(count, 1) * [1, 1, 0]
    if np.abs(box(survey.sample, 0) - middle).max() > MAX_REACH:
        raise UserError(
            f"the scan measures {_spell_size(survey, scale)} m, and evobj takes up to {MAX_REACH:g} m each way from "
            "its middle; check --units, or cut the scan into parts"
        )
    near = np.linalg.norm(survey.outlying, axis=0) * scale < MAX_REACH
    bounds = box(np.hstack([survey.sample, survey.outlying[:, near]]), 1) - middle
    return replace(frame, origin=origin + middle @ rotation / scale, bounds=bounds.clip(-MAX_REACH, MAX_REACH))


def check_points(points: Any) -> np.ndarray:
    """The points as an (N, 3) array of numbers, or a UserError."""
    points = np.asarray(points)
    if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "fiu":
        raise UserError(f"points must be an (N, 3) array of numbers, not {points.dtype} of shape {points.shape}")
    return points


def parse_up(up: str | Sequence[float] | np.ndarray) -> np.ndarray:
    """The (3,) unit vector for a signed axis or a vector, or a UserError."""
    if isinstance(up, str) and (name := up.strip().lower().rjust(2, "+")) in AXES:
        return AXES[name].copy()
    try:
        vector = np.array(up.strip(" ()[]").replace(",", " ").split() if isinstance(up, str) else up, np.float64)
    except (TypeError, ValueError):
        vector = np.zeros(0)
    if vector.shape != (3,) or not np.isfinite(vector).all() or not vector.any():
        raise UserError(
            f"--up {up!r} is not a direction; give an axis such as z, +y or -y, or a vector such as 0,0.1,1"
        )
    vector /= np.abs(vector).max()
    return vector / np.linalg.norm(vector)


def parse_units(units: str | float) -> float:
    """The metres in one unit, for a unit's name or a number, or a UserError."""
    try:
        scale = UNITS.get(str(units).strip().lower()) or float(units)
    except (TypeError, ValueError):
        scale = 0.0
    if not 1e-12 <= scale <= 1e12:
        raise UserError(f"--units {units!r} is not a unit; give {', '.join(UNITS)} or the metres in one unit")
    return scale


def _choose_reading(survey: Survey, up: np.ndarray | None, scale: float | None) -> tuple[np.ndarray, float]:
    """Settle the up direction and scale that were not given. An inferred direction near an axis is that axis."""
    readings = rank_readings(survey, up, scale)
    if not readings:
        if np.ptp(survey.sample, axis=1).max() < 1:  # a speck, in which there is nothing to find in any unit
            return AXES["+z"] if up is None else up, 1.0
        raise UserError(f"the scan measures {_spell_size(survey, 1)} units, too large in any usual unit; give --units")
    best = readings[0]
    for reading in readings:
        usual = (up is not None or _snap(reading.up)[2] == 1) and reading.scale == (scale or 1.0)
        if usual and reading.score > best.score - _TIE:
            return AXES["+z"] if up is None else up, reading.scale
    close = [reading for reading in readings if reading.score > best.score - _CLEAR_LEAD]
    doubts = {
        "--up": dict.fromkeys(_spell_up(_snap(reading.up)) for reading in close),
        "--units": dict.fromkeys(_spell_units(reading.scale) for reading in close),
    }
    options = [" or ".join(f"{name}={value}" for value in values) for name, values in doubts.items() if len(values) > 1]
    if options:
        raise UserError(
            f"the scan, which measures {_spell_size(survey, 1)} units, can be read in more than one way; "
            f"say which is right, probably {', and '.join(options)}"
        )
    return _snap(best.up) if up is None else up, best.scale


def _level(survey: Survey, up: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """The rotation that levels the scan, and its (S,) floor heights in metres above the survey's centre."""
    spacing = survey.spacing * scale
    flat_area = survey.normals.shape[1] * 4 * spacing**2
    # A lone chair's seat and back are no guide, and neither are the chance patches of a shapeless cloud.
    if flat_area > 1 and survey.flat_share > 0.15 and survey.normals.shape[1] >= 20:
        rotation = rotation_to_z(plumb(survey.normals, up))
        even = scale * rotation @ survey.even
        floors, scanned = find_floors(even, spacing)
        floor = even[:2, np.abs(even[2] - floors[0]) < 0.1]
        if scanned:
            _, slope = fit_floors(scale * rotation @ survey.sample, floors, sloped=True)
            normal = np.append(-slope, 1) @ rotation / np.hypot(1, np.linalg.norm(slope))
            rise = 12**0.5 * np.std((rotation[:2] @ up) @ floor + slope @ floor)
            share = rise / _LEVEL_RISE - 1
        else:
            normal = rotation[2]
            share = (np.degrees(np.arccos(min(normal @ up, 1))) - 1) * (flat_area > 4)
        if share > 0 and normal @ up > np.cos(MAX_TILT):
            up = up + min(share, 1) * (normal - up)  # phased in, so that noise cannot tip a scan over a threshold
            up /= np.linalg.norm(up)
    rotation = rotation_to_z(up)
    floors, scanned = find_floors(scale * rotation @ survey.even, spacing)
    sample = scale * rotation @ survey.sample
    fitted, _ = fit_floors(sample, floors, sloped=False)
    if not scanned:
        fitted[0] = fit_feet(sample, floors[0])
    return rotation, fitted


def _check_size(survey: Survey, scale: float) -> None:
    """Refuse a scan that has enough points to be a room, but cannot be one at this scale."""
    size = np.ptp(survey.sample, axis=1) * scale
    if survey.sample.shape[1] >= 1000 and (size.max() < 0.15 or size.min() > 150):
        raise UserError(
            f"with units of {_spell_units(scale)} the scan measures {_spell_size(survey, scale)} m, which is no room "
            f"or building; give the right --units ({', '.join(UNITS)} or the metres in one unit)"
        )


def _snap(up: np.ndarray) -> np.ndarray:
    axis = AXES[nearest_axis(up)]
    return axis if axis @ up > np.cos(MAX_TILT) else up


def _spell_up(up: np.ndarray) -> str:
    return nearest_axis(up) if np.abs(up).max() == 1 else ",".join(f"{value:.3f}" for value in up)


def _spell_units(scale: float) -> str:
    return next((name for name, metres in UNITS.items() if metres == scale), f"{scale:g} m")


def _spell_size(survey: Survey, scale: float) -> str:
    sides = np.ptp(survey.sample, axis=1) * scale
    return " x ".join(f"{side:,.0f}" if side >= 100 else f"{side:.3g}" for side in sides)
