"""The part of a scene in which objects may be. Points are in object sizes, Z up, with the support at zero."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, KDTree

from evobj.geometry.voxels import voxelize

SPACING = 0.15  # between the points that the network sees
RAISED = 0.1  # the height above which a point is clearly not the support's
_RIM = 0.2  # how far from a raised point the support may still be an object's foot
_WALL_LENGTH, _WALL_THICKNESS, _MOST_WALLS = 5.0, 0.1, 8
_HEADINGS = np.array([[np.cos(angle), np.sin(angle)] for angle in np.radians(np.arange(180))], np.float32)


@dataclass(frozen=True)
class Foreground:
    """A scene at the network's density.

    Attributes:
        points: (M, 3) float32.
        of_point: (N,) the row of `points` that stands for each given point, or -1.
        near: Ascending rows of `points`: those raised above the support and off the walls, and the support at their
            feet. All others are layout.
    """

    points: np.ndarray
    of_point: np.ndarray
    near: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, usable: np.ndarray) -> "Foreground":
        """Pool the `usable` (N,) of (N, 3) points if they are denser than `SPACING`, and set the layout aside."""
        voxels = voxelize(points, SPACING, usable.astype(np.int16) - 1)
        kept, pooled, of_point = voxels.of_point >= 0, voxels.centroids, voxels.of_point
        if np.count_nonzero(kept) < 1.6 * len(pooled):  # pooling again would only blur the objects' feet
            pooled, of_point = points[kept].astype(np.float32), np.where(kept, np.cumsum(kept) - 1, -1)
        raised = np.flatnonzero(pooled[:, 2] > RAISED)
        raised = raised[~_on_rim_wall(pooled[raised])]
        raised = raised[~_on_flat_walls(pooled[raised])]
        low = np.flatnonzero(np.abs(pooled[:, 2]) <= RAISED)
        feet = KDTree(pooled[raised[pooled[raised, 2] < RAISED + _RIM]])
        rim = low[np.isfinite(feet.query(pooled[low], distance_upper_bound=_RIM)[0])]
        return cls(pooled, of_point, np.union1d(raised, rim))


def components(points: np.ndarray, reach: float) -> np.ndarray:
    """Number (N,) the groups of (N, 3) points that steps of at most `reach` connect."""
    pairs = KDTree(points).query_pairs(reach, output_type="ndarray")
    return connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(points),) * 2), directed=False)[1]


def _on_rim_wall(points: np.ndarray) -> np.ndarray:
    """Mark (N,) those of (N, 3) raised points that make an unbroken wall, straight or curved, round all the others."""
    walls = np.zeros(len(points), bool)
    if len(points) >= 100:
        sides = ConvexHull(points[:, :2], qhull_options="QJ").equations
        depth = np.full(len(points), np.inf)
        for side in sides:
            depth = np.minimum(depth, -(points[:, :2] @ side[:2] + side[2]))
        outer = np.flatnonzero(depth < _WALL_THICKNESS)
        number = components(points[outer], 2 * SPACING)
        for k in np.flatnonzero(np.bincount(number) >= 100):
            walls[outer[number == k]] = np.ptp(points[outer[number == k], :2], axis=0).min() > _WALL_LENGTH
    return walls


def _on_flat_walls(points: np.ndarray) -> np.ndarray:
    """Mark (N,) those of (N, 3) raised points that lie on flat, upright, unbroken surfaces longer than any object."""
    walls = np.zeros(len(points), bool)
    for _ in range(_MOST_WALLS):
        rest = points[~walls, :2]
        if len(rest) < 100:
            break
        some = rest[:: len(rest) // 400 + 1]
        bins = np.rint(_HEADINGS @ some.T / _WALL_THICKNESS).astype(np.int64)
        lines, votes = np.unique(bins * len(_HEADINGS) + np.arange(len(_HEADINGS))[:, None], return_counts=True)
        offset, heading = divmod(int(lines[votes.argmax()]), len(_HEADINGS))
        on = np.abs(points[:, :2] @ _HEADINGS[heading] - offset * _WALL_THICKNESS) < _WALL_THICKNESS
        for _ in range(2):
            middle = points[on, :2].mean(0)
            axes = np.linalg.eigh((points[on, :2] - middle).T @ (points[on, :2] - middle))[1]
            across, along = ((points[:, :2] - middle) @ axes).T
            on = np.abs(across) < _WALL_THICKNESS
        steps = np.sort(along[on])
        runs = np.split(steps, np.flatnonzero(np.diff(steps) > 2 * SPACING) + 1)
        beside = np.count_nonzero(np.abs(across[~walls]) < 4 * _WALL_THICKNESS)  # a row of objects has depth
        if max(run[-1] - run[0] for run in runs) < _WALL_LENGTH or np.count_nonzero(on & ~walls) < 0.7 * beside:
            break
        walls |= on
    return walls
