"""Nearest-neighbour distances between batches of clouds, and the Chamfer distance made of them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from evobj.geometry import sweep


def nearest_distance(a: Tensor, b: Tensor) -> Tensor:
    """The distance from each point of a (B, N, 3) to the nearest of b (B, M, 3), as (B, N), with gradients."""
    _check(a, b)
    with torch.no_grad():
        if a.is_cpu:
            index = torch.empty(a.shape[:2], dtype=torch.int64)
            sweep.nearest(_array(a), _array(b), index.numpy(), work=a.numel())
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


def _chamfer(a: np.ndarray, b: np.ndarray, gradients: bool) -> tuple[np.ndarray, ...]:
    """Return the distances (B,), and their gradients for a and b, which are empty unless asked for."""
    out = np.empty(len(a), np.float32), *(np.empty((len(a), c.shape[1] * gradients, 3), np.float32) for c in (a, b))
    sweep.chamfer(a, b, *out, work=a.size + b.size if len(a) > 1 else 0)
    return out
