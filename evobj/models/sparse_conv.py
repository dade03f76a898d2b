"""Submanifold, strided and inverse sparse convolutions, which differ only in their table of inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evobj.geometry.kernels import thread_count
from evobj.geometry.voxels import coarsen, neighbour_table
from evobj.models import conv_kernels, spconv_backend

_NOTHING = np.empty((0, 0), np.float32)
_ROWS_AT_ONCE = 32  # in the CPU kernel's normalisation
_GATHERED_FLOATS = 1 << 26  # bounds the buffer of the portable path


@dataclass(frozen=True)
class Wiring:
    """Which input feeds which output through each of a kernel's K offsets.

    Attributes:
        table: (K, outputs) int32 input rows, -1 for none.
        reverse: (K, inputs) output rows. None for a submanifold convolution, whose table is its own mirror image.
        spconv: The same voxels for spconv, where that back end runs.
    """

    table: Tensor
    reverse: Tensor | None = None
    spconv: spconv_backend.Grid | None = None


@dataclass(frozen=True)
class Pyramid:
    """The wiring within each level of a U-Net, finest first, and down from and up to each level but the last."""

    same: list[Wiring]
    down: list[Wiring]
    up: list[Wiring]

    @classmethod
    def build(cls, keys: np.ndarray, levels: int, device: torch.device) -> "Pyramid":
        """Wire the voxels with the given sorted keys, halving the resolution from level to level."""
        pyramid = cls([], [], [])
        for level in range(levels):
            if level:
                keys, *tables = coarsen(keys)
                children, parents = (torch.from_numpy(table).to(device) for table in tables)
                pyramid.down.append(Wiring(children, parents))
                pyramid.up.append(Wiring(parents, children))
            grid = spconv_backend.Grid(keys, device) if spconv_backend.usable(device) else None
            pyramid.same.append(Wiring(torch.from_numpy(neighbour_table(keys)).to(device), spconv=grid))
        return pyramid


def sparse_conv(x: Tensor, weight: Tensor, wiring: Wiring) -> Tensor:
    """Convolve features (inputs, C) with a weight (K, C, D), giving (outputs, D)."""
    if wiring.spconv is not None:
        return wiring.spconv.convolve(x, weight)
    return _SparseConv.apply(x, weight, wiring)


class ConvUnit(nn.Module):
    """Sparse convolution, batch normalisation, an optional skip and ReLU: one kernel when inferring on the CPU."""

    def __init__(self, offsets: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(offsets, inputs, outputs) * (offsets * inputs) ** -0.5)
        self.norm = nn.BatchNorm1d(outputs, momentum=0.03)

    def forward(self, x: Tensor, wiring: Wiring, skip: Tensor | None = None) -> Tensor:
        """Map (inputs, C) to (outputs, D). `skip` (outputs, D) is added before the ReLU."""
        norm: Any = self.norm
        if not (self.training or torch.is_grad_enabled()) and _has_kernel(x, self.weight):
            scale = _array(norm.weight) / np.sqrt(_array(norm.running_var) + norm.eps)
            affine = np.tile([scale, _array(norm.bias) - _array(norm.running_mean) * scale], _ROWS_AT_ONCE)
            return _convolve(x, self.weight, wiring.table, affine, _NOTHING if skip is None else _array(skip))
        y = sparse_conv(x, self.weight, wiring)
        learn = self.training and len(y) > 1  # one voxel has no statistics
        y = torch.batch_norm(
            y, norm.weight, norm.bias, norm.running_mean, norm.running_var, learn, norm.momentum, norm.eps, False
        )
        return (y if skip is None else y.add_(skip)).relu_()


class _SparseConv(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, wiring: Wiring) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.wiring = wiring
        return _convolve(x, weight, wiring.table)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, Tensor, None]:  # type: ignore[override]
        (x, weight), table, reverse = ctx.saved_tensors, ctx.wiring.table, ctx.wiring.reverse
        dy, dx, dw = dy.contiguous(), None, torch.zeros_like(weight)
        if ctx.needs_input_grad[0] and reverse is None:
            dx = _convolve(dy, weight.flip(0).mT, table)
        elif ctx.needs_input_grad[0]:
            dx = _convolve(dy, weight.mT, reverse)
        if _has_kernel(x, weight):
            conv_kernels.weight_gradient(_array(x), _array(dy), table.numpy(), dw.numpy(), thread_count())
        else:
            for rows, gathered in _gather(x, table):
                dw.view(-1, dy.shape[1]).addmm_(gathered.T, dy[rows])
        return dx, dw, None


def _has_kernel(x: Tensor, weight: Tensor) -> bool:
    _, inputs, outputs = weight.shape
    return x.is_cpu and x.dtype == torch.float32 and inputs % 4 == 0 and outputs % conv_kernels.LANES == 0


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def _convolve(
    x: Tensor, weight: Tensor, table: Tensor, affine: np.ndarray = _NOTHING, skip: np.ndarray = _NOTHING
) -> Tensor:
    y = x.new_empty(table.shape[1], weight.shape[2])
    if _has_kernel(x, weight):
        conv_kernels.convolve(_array(x), _array(weight), table.numpy(), y.numpy(), affine, skip)
    else:
        for rows, gathered in _gather(x, table):
            y[rows] = gathered @ weight.flatten(0, 1)
    return y


def _gather(x: Tensor, table: Tensor) -> Any:
    """Yield slices of output rows with their inputs side by side, (rows, K * C). This path runs on any device."""
    padded = torch.cat([x, x.new_zeros(1, x.shape[1])])  # -1 picks the row of zeros
    step = _GATHERED_FLOATS // (len(table) * x.shape[1])
    for start in range(0, table.shape[1], step):
        rows = slice(start, start + step)
        yield rows, padded[table[:, rows].T].flatten(1)
