"""Nearest-neighbour distances between batches of clouds, and the Chamfer distance made of them."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from evobj.geometry.kernels import parallel, serial

_BLOCK = 256  # queries whose running minima stay in the first-level cache


def nearest_distance(a: Tensor, b: Tensor) -> Tensor:
    """The distance from each point of a (B, N, 3) to the nearest of b (B, M, 3), as (B, N), with gradients."""
    _check(a, b)
    with torch.no_grad():
        if a.is_cpu:
            index = torch.from_numpy(_nearest(_array(a), _array(b)))
        else:
            index = torch.cdist(a, b, compute_mode="donot_use_mm_for_euclid_dist").argmin(2)
    return (a - b.gather(1, index[..., None].expand(-1, -1, 3))).norm(dim=2)


def chamfer(a: Tensor, b: Tensor) -> Tensor:
    """The mean unsquared distance to the nearest neighbour, added over both directions, with gradients.

    Args:
        a: (B, N, 3).
        b: (B, M, 3).

    Returns:
        (B,), in the clouds' unit.
    """
    _check(a, b)
    if not a.is_cpu or a.dtype != torch.float32:
        return nearest_distance(a, b).mean(1) + nearest_distance(b, a).mean(1)
    if torch.is_grad_enabled() and (a.requires_grad or b.requires_grad):
        return _Chamfer.apply(a, b)
    return torch.from_numpy(_chamfer(_array(a), _array(b), False)[0])


def _check(a: Tensor, b: Tensor) -> None:
    p, q = a.shape, b.shape
    if len(p) != 3 or len(q) != 3 or p[0] != q[0] or p[2] != 3 or q[2] != 3 or not p[1] or not q[1]:
        raise ValueError(f"expected clouds (B, N, 3) and (B, M, 3) with points, not {tuple(p)} and {tuple(q)}")


def _array(points: Tensor) -> np.ndarray:
    return np.ascontiguousarray(points.numpy(force=True), np.float32)


class _Chamfer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        value, *ctx.slopes = _chamfer(_array(a), _array(b), True)
        return torch.from_numpy(value)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        scale = grad.numpy()[:, None, None]
        return tuple(torch.from_numpy(slope * scale) for slope in ctx.slopes)


@serial
def _search(a: np.ndarray, b: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Return squared distances from at most `_BLOCK` points a to b, and unless `index` is empty, fill it in too.

    The inner loop runs over the queries, so it updates arrays and vectorises. It takes four points of b a pass.
    """
    n, last = len(a), len(b) - 1
    x, y, z, best = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    bits, group = best.view(np.int32), np.zeros(n, np.int32)  # non-negative floats order as their bits do
    for i in range(n):
        x[i], y[i], z[i], best[i] = a[i, 0], a[i, 1], a[i, 2], np.inf
    for j in range(0, len(b), 4):
        p, q, r, s = _row(b, j), _row(b, min(j + 1, last)), _row(b, min(j + 2, last)), _row(b, min(j + 3, last))
        for i in range(n):
            at = x[i], y[i], z[i]
            low = min(min(_square(at, p), _square(at, q)), min(_square(at, r), _square(at, s)))
            group[i] = np.int32(j) if low < bits[i] else group[i]
            bits[i] = min(low, bits[i])
    for i in range(len(index)):
        index[i], at = group[i], (x[i], y[i], z[i])
        low = _square(at, _row(b, group[i]))
        for j in range(group[i] + 1, min(group[i] + 4, len(b))):
            other = _square(at, _row(b, j))
            index[i], low = j if other < low else index[i], min(low, other)
    return best


@serial
def _row(points: np.ndarray, i: int) -> tuple[float, float, float]:
    return points[i, 0], points[i, 1], points[i, 2]


@serial
def _square(p: tuple[float, float, float], q: tuple[float, float, float]) -> Any:
    """The bits of a squared distance, without the sign that a NaN may have."""
    x, y, z = p[0] - q[0], p[1] - q[1], p[2] - q[2]
    return np.int32(np.float32(x * x + y * y + z * z).view(np.int32) & 0x7FFFFFFF)


@parallel
def _nearest(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    index, blocks = np.empty(a.shape[:2], np.int64), (a.shape[1] + _BLOCK - 1) // _BLOCK
    for job in prange(len(a) * blocks):
        pair, start = np.int64(job) // blocks, np.int64(job) % blocks * _BLOCK
        _search(a[pair][start : start + _BLOCK], b[pair], index[pair][start : start + _BLOCK])
    return index


@serial
def _one_way(a: np.ndarray, b: np.ndarray, slope_a: np.ndarray, slope_b: np.ndarray) -> float:
    """Return the mean distance from a to b, and unless the slopes are empty, set them to its gradients."""
    total, index = 0.0, np.empty(min(_BLOCK, len(slope_a)), np.int64)
    slope_a[:], slope_b[:] = 0, 0
    for start in range(0, len(a), _BLOCK):
        found = index[: len(a) - start]
        best = _search(a[start : start + _BLOCK], b, found)
        for i in range(len(best)):
            total += np.sqrt(best[i])
        for i in range(len(found)):
            scale = 1 / (np.sqrt(best[i]) * len(a)) if best[i] > 0 else 0.0
            for axis in range(3):
                slope = (a[start + i, axis] - b[found[i], axis]) * scale
                slope_a[start + i, axis] = slope
                slope_b[found[i], axis] -= slope
    return total / len(a)


@parallel
def _directions(a: np.ndarray, b: np.ndarray, value: np.ndarray, slope_a: np.ndarray, slope_b: np.ndarray) -> None:
    for job in prange(2 * len(a)):
        pair = np.int64(job) // 2
        if job % 2:
            value[1, pair] = _one_way(b[pair], a[pair], slope_b[1, pair], slope_a[1, pair])
        else:
            value[0, pair] = _one_way(a[pair], b[pair], slope_a[0, pair], slope_b[0, pair])


def _chamfer(a: np.ndarray, b: np.ndarray, gradients: bool) -> tuple[np.ndarray, ...]:
    """Return the distances (B,), and if asked, their gradients for a and b."""
    value = np.empty((2, len(a)), np.float32)
    slopes = [np.empty((2, len(a), cloud.shape[1] * gradients, 3), np.float32) for cloud in (a, b)]
    _directions(a, b, value, *slopes)
    return tuple(both[0] + both[1] for both in ([value, *slopes] if gradients else [value]))
