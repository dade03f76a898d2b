"""What to leave out so that one can see into a room. Points are (N, 3) in metres, Z up, with the floor at zero."""

import numpy as np

from evobj.draw.thin import sample

_STUMP = 0.25  # the height of what remains of a wall that was cut


def ceiling_cut(points: np.ndarray) -> float:
    """The height above which points would hide the room: under the ceiling and its lamps, over the furniture."""
    top = np.quantile(points[sample(len(points), 5000), 2], 0.99) if len(points) else 0.0
    return float(np.clip(top - 0.3, 1.4, 2.0))


def wall_heading(points: np.ndarray) -> float:
    """The direction of the long side of the smallest rectangle around the room, in radians from X."""
    angles = np.radians(np.arange(-45, 135, 1.5))
    along = np.stack([np.cos(angles), np.sin(angles)], axis=1) @ points[sample(len(points), 1500), :2].T
    along.sort(axis=1)
    trim = along.shape[1] // 100
    sides = (along[:, -1 - trim] - along[:, trim]).reshape(2, -1)
    best = sides.prod(axis=0).argmin()
    return float(angles.reshape(2, -1)[sides[:, best].argmax(), best])


def hiding_walls(points: np.ndarray) -> np.ndarray:
    """(N,) bool: the points of walls that have a room behind them, for a viewer who looks along +Y."""
    x, y, z = points.T
    size = max(0.12, np.ptp(x) / 1000, np.ptp(y) / 1000)
    near, far = int(np.ceil(0.3 / size)), int(np.ceil(1.5 / size)) + 1
    column, row = (((values - values.min()) / size).astype(np.int32) + far for values in (x, y))
    shape = column.max() + far + 1, row.max() + far + 1
    cell = column * shape[1] + row

    def covered(chosen: np.ndarray) -> np.ndarray:
        grid = np.zeros(shape, np.float32)
        grid.ravel()[cell[chosen]] = 1
        return grid

    low = covered(z < 1.0)
    behind, ahead = (sum(np.roll(low, side * step, axis=1) for step in range(near, far)) for side in (-1, 1))
    tall = covered(z > 1.15)
    hiding = _box_sum(tall * (behind - 0.5 * ahead), 3) > 0
    return (hiding & (_box_sum(tall, 1) > 0)).ravel()[cell] & (z > _STUMP)


def _box_sum(grid: np.ndarray, reach: int) -> np.ndarray:
    for axis in (0, 1):
        grid = np.sum([np.roll(grid, step, axis) for step in range(-reach, reach + 1)], axis=0)
    return grid
