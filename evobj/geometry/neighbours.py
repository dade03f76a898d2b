"""Neighbour search and farthest-point sampling in batches of small clouds.

The search runs on the CPU for tensors of any device, with one transfer a batch.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numba import prange
from torch import Tensor

from evobj.geometry.kernels import parallel, serial

_CHUNK = 256  # points whose largest distance is tracked together


def columns(points: Tensor) -> np.ndarray:
    """Points (..., N, 3) as a contiguous float32 array (..., 3, N), the layout that vectorises."""
    return np.ascontiguousarray(points.detach().cpu().numpy().swapaxes(-1, -2), np.float32)


def farthest_points(points: Tensor, count: int) -> Tensor:
    """Pick `count` spread-out points from each cloud (B, N, 3), starting at point 0. Returns indices (B, count)."""
    if points.ndim != 3 or points.shape[2] != 3 or not 0 < count <= points.shape[1]:
        raise ValueError(f"cannot pick {count} points from clouds of shape {tuple(points.shape)}")
    picked = np.zeros((len(points), count), np.int64)
    _farthest(columns(points), picked, work=points.numel() if len(points) > 1 else 0)
    return torch.from_numpy(picked).to(points.device)


def resample(clouds: Sequence[np.ndarray], count: int) -> Tensor:
    """Bring (N, 3) clouds of any size to (B, count, 3) evenly spread points, repeating points where there are few."""
    pool = torch.from_numpy(np.stack([spaced(cloud, 4 * count) for cloud in clouds]).astype(np.float32))
    return pool.take_along_dim(farthest_points(pool, count)[..., None], 1)


def spaced(points: np.ndarray, count: int) -> np.ndarray:
    """Take `count` rows at even steps, repeating rows where there are few."""
    return points[np.arange(count) * len(points) // count]


def nearest_in_clouds(
    queries: Tensor, query_cloud: Tensor, points: Tensor, point_cloud: Tensor, count: int, radius: float = np.inf
) -> Tensor:
    """Find each query's `count` nearest points in its own cloud.

    Args:
        queries: (Q, 3).
        query_cloud: (Q,) the cloud of each query. Each cloud that is named must have a point.
        points: (N, 3).
        point_cloud: (N,) ascending.
        count: Neighbours a query.
        radius: The nearest point stands in for those beyond this distance, and for missing ones.

    Returns:
        (Q, count) indices into `points`, nearest first.
    """
    own, clouds = query_cloud.cpu().numpy(), point_cloud.cpu().numpy()
    found = np.empty((len(queries), count), np.int64)
    starts, ends = np.searchsorted(clouds, own), np.searchsorted(clouds, own, "right")
    _nearest(columns(queries), columns(points), starts, ends, np.float32(radius**2), found)
    return torch.from_numpy(found).to(points.device)


def nearest_neighbours(queries: Tensor, points: Tensor, count: int) -> Tensor:
    """For queries (B, Q, 3) and points (B, N, 3), return (B, Q, count) indices into the B * N flattened points."""
    clouds = torch.arange(len(points))
    flat = [(cloud.flatten(0, 1), clouds.repeat_interleave(cloud.shape[1])) for cloud in (queries, points)]
    return nearest_in_clouds(*flat[0], *flat[1], count).unflatten(0, queries.shape[:2])


@serial
def _farthest_in_cloud(x: np.ndarray, y: np.ndarray, z: np.ndarray, picked: np.ndarray) -> None:
    distance = np.full(len(x), np.inf, np.float32)
    bits = distance.view(np.int32)  # non-negative floats order as their bits do, and an integer maximum vectorises
    for n in range(1, len(picked)):
        px, py, pz = x[picked[n - 1]], y[picked[n - 1]], z[picked[n - 1]]
        for i in range(len(x)):
            d = (x[i] - px) * (x[i] - px) + (y[i] - py) * (y[i] - py) + (z[i] - pz) * (z[i] - pz)
            distance[i] = d if d < distance[i] else distance[i]
        largest, where = np.int32(-1), 0
        for start in range(0, len(x), _CHUNK):
            chunk, top = bits[start : start + _CHUNK], np.int32(-1)
            for i in range(len(chunk)):
                top = max(top, chunk[i])
            if top > largest:
                largest, where = top, start
        while bits[where] != largest:
            where += 1
        picked[n] = where


@parallel
def _farthest(points: np.ndarray, picked: np.ndarray) -> None:
    for b in prange(len(points)):
        _farthest_in_cloud(points[b, 0], points[b, 1], points[b, 2], picked[b])


@serial
def _nearest_to(
    query: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray, limit: float, found: np.ndarray
) -> None:
    """Select by repeated minimum over keys that hold a squared distance above an index."""
    keys, distance = np.empty(len(x), np.int64), np.empty(len(x), np.float32)
    qx, qy, qz, bits = query[0], query[1], query[2], distance.view(np.uint32)
    for i in range(len(x)):
        distance[i] = (x[i] - qx) * (x[i] - qx) + (y[i] - qy) * (y[i] - qy) + (z[i] - qz) * (z[i] - qz)
    for i in range(len(x)):
        keys[i] = np.int64(bits[i]) << 31 | i
    taken = np.int64(0x7FFFFFFFFFFFFFFF)
    for n in range(len(found)):
        best = taken
        for i in range(len(keys)):
            best = min(best, keys[i])
        if n and (best == taken or distance[best & 0x7FFFFFFF] > limit):
            found[n] = found[0]
        else:
            found[n] = best & 0x7FFFFFFF
            keys[found[n]] = taken


@parallel
def _nearest(
    queries: np.ndarray, points: np.ndarray, starts: np.ndarray, ends: np.ndarray, limit: float, found: np.ndarray
) -> None:
    for q in prange(len(found)):
        a, b = starts[q], ends[q]
        _nearest_to(queries[:, q], points[0][a:b], points[1][a:b], points[2][a:b], limit, found[q])
        for n in range(found.shape[1]):
            found[q, n] += a
