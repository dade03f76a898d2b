"""A scan's frame: the way from its own coordinates to metres, Z up, with each storey's floor at zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evobj.errors import UserError

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
UNDER_FLOOR = 0.15  # metres: points this far under a floor still belong to its storey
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
        matrix, cuts = self.scale * self.rotation, self.floors[1:] - UNDER_FLOOR
        with np.errstate(invalid="ignore", over="ignore"):
            for start in range(0, len(points), _CHUNK):
                part = slice(start, start + _CHUNK)
                upright = matrix @ np.subtract(points[part].T, self.origin[:, None], order="C")
                stray = ~((upright >= self.bounds[0, :, None]) & (upright <= self.bounds[1, :, None])).all(0)
                level = np.searchsorted(cuts, upright[2])
                upright[2] -= self.floors[level]
                upright[:, stray], level[stray] = 0, -1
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
            "up_given": self.up_given,
            "metres_per_unit": self.scale,
            "units_given": self.units_given,
            "origin": self.origin.tolist(),
            "rotation": self.rotation.tolist(),
            "floors": self.floors.tolist(),
        }

    def summary(self) -> str:
        """One line that says what was given and what was inferred."""
        return f"up {self.rotation[2].round(3).tolist()}, {self.scale:g} m a unit, {len(self.floors)} storey"


def infer_frame(
    points: np.ndarray, up: str | Sequence[float] | np.ndarray | None = None, units: str | float | None = None
) -> Frame:
    """Find the frame of (N, 3) points."""
    sample = np.asarray(points[:: max(1, len(points) // 50_000)], np.float64)
    sample = sample[np.isfinite(sample).all(1)]
    if not len(sample):
        raise UserError("the scan has no finite points")
    scale = UNITS[units] if isinstance(units, str) else float(units or 1)
    rotation = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]) if str(up) in ("y", "+y") else np.eye(3)
    low, high = np.quantile(sample @ rotation.T, [0.01, 0.99], axis=0)
    origin = np.append((low + high)[:2] / 2, low[2]) @ rotation
    bounds = np.array([[-3000.0] * 3, [3000.0] * 3])
    return Frame(rotation, scale, origin, np.zeros(1), bounds, up is not None, units is not None)
