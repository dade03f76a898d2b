"""Sparse voxels as sorted integer keys, and the tables that say which voxels touch.

A key packs (cloud, x, y, z) into one int64, so sorting keys sorts voxels by cloud and then by position.
"""

from dataclasses import dataclass

import numpy as np
from numba import prange

from evobj.geometry.kernels import parallel, serial

_Y, _X, _CLOUD = 15, 33, 51  # where each field starts; z starts at bit 0
_HALF_XY, _HALF_Z = 1 << 17, 1 << 14
_LOW_BITS = 1 | 1 << _Y | 1 << _X


@dataclass(frozen=True)
class Voxels:
    """The V occupied voxels of one or more clouds.

    Attributes:
        keys: (V,) int64, ascending.
        centroids: (V, 3) float32, the mean of each voxel's points.
        of_point: (N,) int32, each point's voxel, or -1 for a point that was left out.
    """

    keys: np.ndarray
    centroids: np.ndarray
    of_point: np.ndarray

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average (N,) values of the points over each voxel, as (V,) float32."""
        bins, size = self.of_point + 1, len(self.keys) + 1
        return (np.bincount(bins, values, size)[1:] / np.bincount(bins, minlength=size)[1:]).astype(np.float32)


def voxelize(points: np.ndarray, size: float, cloud: np.ndarray | None = None) -> Voxels:
    """Group (N, 3) points into cubes of side `size`, with a corner at the origin.

    Args:
        points: Finite, and within 130,000 voxels of the origin (16,000 in z); others are left out.
        size: The side of a voxel.
        cloud: (N,) the cloud that each point belongs to, below 4,096. Negative leaves the point out.
    """
    cloud = np.zeros(len(points), np.int16) if cloud is None else cloud.astype(np.int16, copy=False)
    keys, sums, of_point = _gather(np.ascontiguousarray(points, np.float32), cloud, 1 / size)
    order = np.argsort(keys)
    return Voxels(keys[order], _renumber(order, sums, of_point), of_point)


def unpack(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split (V,) keys into clouds (V,) and integer coordinates (V, 3)."""
    x, y = (keys >> _X) % (2 * _HALF_XY), (keys >> _Y) % (2 * _HALF_XY)
    return keys >> _CLOUD, np.stack([x - _HALF_XY, y - _HALF_XY, keys % (2 * _HALF_Z) - _HALF_Z], 1)


def neighbour_table(keys: np.ndarray) -> np.ndarray:
    """Return (27, V) int32: the voxel at each offset from each voxel, or -1. Offsets run x-major from (-1, -1, -1)."""
    table = np.full((27, len(keys)), -1, np.int32)
    _find_neighbours(keys, table, work=table.size // 3)
    return table


def coarsen(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge voxels 2 x 2 x 2.

    Returns:
        The C coarse keys; (8, C) int32 children, -1 where empty; and (8, V) int32 with each voxel's parent in the row
        of its octant and -1 in the others. Octants run x-major.
    """
    corners = np.sort(keys & ~_LOW_BITS)
    corners = corners[np.diff(corners, append=-1) != 0]
    children, parents = np.full((8, len(corners)), -1, np.int32), np.full((8, len(keys)), -1, np.int32)
    _find_parents(keys, corners, children, parents)
    cloud = corners >> _CLOUD << _CLOUD
    return cloud + (corners - cloud + (_HALF_XY << _X | _HALF_XY << _Y | _HALF_Z) >> 1), children, parents


@serial
def _find_parents(keys: np.ndarray, corners: np.ndarray, children: np.ndarray, parents: np.ndarray) -> None:
    """The voxels of one octant meet their parents in sorted order, so each column of octants keeps a cursor."""
    cursors = np.zeros(4, np.uint64)
    for i in range(len(keys)):
        column = np.uint64((keys[i] >> _X & 1) * 2 + (keys[i] >> _Y & 1))
        parent, octant = cursors[column], column + column + np.uint64(keys[i] & 1)
        while corners[parent] < keys[i] & ~_LOW_BITS:
            parent += np.uint64(1)
        cursors[column], children[octant, parent], parents[octant, i] = parent, i, parent


@serial
def _slot(table: np.ndarray, keys: np.ndarray, key: int) -> int:
    """The place of `key` in an open-addressed table of indices into `keys`, or the free place where it belongs."""
    slot = (key ^ key >> 29) * 0x2545F4914F6CDD1D >> 34 & len(table) - 1
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = slot + 1 & len(table) - 1
    return slot


@serial
def _gather(points: np.ndarray, cloud: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return keys in order of first appearance, their sums of (x, y, z, 1), and each point's index into them."""
    of_point = np.empty(len(points), np.int32)
    capacity, count, done = 1024, 0, 0
    while capacity < min(len(points) // 4, 1 << 17):
        capacity *= 2
    keys, sums = np.empty(0, np.int64), np.empty((0, 4))
    while True:
        old_keys, old_sums = keys, sums
        keys, sums, table = np.empty(capacity, np.int64), np.zeros((capacity, 4)), np.full(capacity * 4, -1, np.int32)
        for v in range(count):
            keys[v] = old_keys[v]
            table[_slot(table, keys, keys[v])] = v
            for axis in range(4):
                sums[v, axis] = old_sums[v, axis]
        while done < len(points) and count < capacity:
            x, y, z = points[done, 0] * scale, points[done, 1] * scale, points[done, 2] * scale
            v = -1
            if cloud[done] >= 0 and abs(x) < _HALF_XY - 2 and abs(y) < _HALF_XY - 2 and abs(z) < _HALF_Z - 2:
                key = np.int64(cloud[done]) << _CLOUD | np.int64(np.floor(x)) + _HALF_XY << _X
                key |= np.int64(np.floor(y)) + _HALF_XY << _Y | np.int64(np.floor(z)) + _HALF_Z
                slot = _slot(table, keys, key)
                if table[slot] < 0:
                    table[slot], keys[count] = count, key
                    count += 1
                v = table[slot]
                for axis in range(3):
                    sums[v, axis] += points[done, axis]
                sums[v, 3] += 1
            of_point[done] = v
            done += 1
        if done == len(points):
            return keys[:count], sums[:count], of_point
        capacity *= 2


@serial
def _renumber(order: np.ndarray, sums: np.ndarray, of_point: np.ndarray) -> np.ndarray:
    """Point `of_point` at the voxels as `order` sorts them, and return their centroids."""
    rank, centroids = np.empty(len(order), np.int32), np.empty((len(order), 3), np.float32)
    for v in range(len(order)):
        rank[order[v]] = v
        for axis in range(3):
            centroids[v, axis] = sums[order[v], axis] / sums[order[v], 3]
    for i in range(len(of_point)):
        if of_point[i] >= 0:
            of_point[i] = rank[of_point[i]]
    return centroids


@parallel
def _find_neighbours(keys: np.ndarray, table: np.ndarray) -> None:
    """Walk the sorted keys beside a shifted copy, for four vertical columns around a voxel. Four mirror them."""
    for column in prange(4):
        row, one = 3 * np.int64(column), np.uint64(1)  # unsigned, so that numba does not check for negative indices
        shift, j = (row // 9 - 1) * (1 << _X) + (row // 3 % 3 - 1) * (1 << _Y) - 1, np.uint64(0)
        for i in range(len(keys)):
            lowest = keys[i] + shift
            while keys[j] < lowest:  # keys[i] itself ends both loops
                j += one
            near = j
            while keys[near] <= lowest + 2:
                offset = row + keys[near] - lowest
                table[np.uint64(offset), i], table[np.uint64(26 - offset), near] = near, i
                near += one
    for i in range(len(keys)):
        table[13, i] = i
        if i and keys[i - 1] == keys[i] - 1:
            table[12, i], table[14, i - 1] = i - 1, i
