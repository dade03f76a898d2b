"""Upright boxes around objects."""

import numpy as np

_ANGLES = np.radians(np.arange(0, 90, 1.5))


def upright_box(points: np.ndarray) -> np.ndarray:
    """The box of least floor area around (N, 3) points, as centre x, y, z, length, width, height and heading.

    The heading is that of the length, in radians from X towards Y, in [0, pi).
    """
    some = points[:: max(1, len(points) // 500), :2].astype(np.float64)
    cos, sin = np.cos(_ANGLES), np.sin(_ANGLES)
    heading = _ANGLES[np.argmin(np.ptp(some @ [cos, sin], axis=0) * np.ptp(some @ [-sin, cos], axis=0))]
    axes = turn_about_z(heading)
    along = axes.T @ points.T
    low, high = along.min(1), along.max(1)
    length, width, height = high - low
    if width > length:
        length, width, heading = width, length, heading + np.pi / 2
    return np.array([*axes @ (low + high) / 2, length, width, height, heading])


def turn_about_z(angle: float) -> np.ndarray:
    """The (3, 3) rotation by `angle` radians from X towards Y."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
