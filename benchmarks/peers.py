"""Our U-Net's layers and weights, run by spconv and by plain torch."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import spconv.pytorch as spconv
import torch
from torch import Tensor

from evobj.geometry.voxels import unpack
from evobj.models.sparse_conv import ConvUnit
from evobj.models.spconv_backend import convert_weight
from evobj.models.unet import SparseUNet, Stage


def walk(net: SparseUNet, x: Any, unit: Callable[..., Any]) -> Any:
    """Call `unit(layer, x, kind, level, skip)` for each layer, where kind is "same", "down" or "up"."""

    def stage(layers: Stage, x: Any, level: int) -> Any:
        for first, second in zip(list(layers)[::2], list(layers)[1::2], strict=True):
            x = unit(second, unit(first, x, "same", level, None), "same", level, x)
        return x

    x, skips = stage(net.encode[0], unit(net.stem, x, "same", 0, None), 0), []
    for level, down in enumerate(net.down):
        skips.append(x)
        x = stage(net.encode[level + 1], unit(down, x, "down", level, None), level + 1)
    for level in reversed(range(len(net.up))):
        x = stage(net.decode[level], unit(net.up[level], x, "up", level, skips.pop()), level)
    return x


class SpconvUNet:
    """Forward only, and correct on one thread only."""

    def __init__(self, net: SparseUNet) -> None:
        self.net, self.layers = net, {}

    def __call__(self, features: Tensor, keys: np.ndarray) -> Tensor:
        cloud, cells = unpack(keys)
        cells -= cells.min(0) // 16 * 16
        indices, shape = torch.from_numpy(np.column_stack([cloud, cells])).int(), cells.max(0) // 16 * 16 + 16
        return walk(
            self.net, spconv.SparseConvTensor(features, indices, shape.tolist(), cloud[-1] + 1), self.unit
        ).features

    def unit(self, layer: ConvUnit, x: Any, kind: str, level: int, skip: Any) -> Any:
        if layer not in self.layers:
            make = {
                "same": partial(spconv.SubMConv3d, kernel_size=3, indice_key=f"same{level}"),
                "down": partial(spconv.SparseConv3d, kernel_size=2, stride=2, indice_key=f"down{level}"),
                "up": partial(spconv.SparseInverseConv3d, kernel_size=2, indice_key=f"down{level}"),
            }[kind]
            self.layers[layer] = make(*layer.weight.shape[1:], bias=False).eval()
            self.layers[layer].weight.data = convert_weight(layer.weight.detach())
        y = self.layers[layer](x)
        features = layer.norm(y.features)
        return y.replace_feature((features if skip is None else features.add_(skip.features)).relu_())


class PlainUNet:
    """A gather, a matmul and a scatter for each offset, with maps from torch's sorting and searching."""

    def __init__(self, net: SparseUNet) -> None:
        self.net = net

    def __call__(self, features: Tensor, keys: np.ndarray) -> Tensor:
        cloud, cells = unpack(keys)
        cells = torch.from_numpy(np.column_stack([cloud, cells - cells.min(0) // 16 * 16 + 16]))
        strides, maps = torch.tensor([4096**3, 4096**2, 4096, 1]), {}
        for level in range(len(self.net.encode)):
            flat, same = cells @ strides, []
            for offset in itertools.product((-1, 0, 1), repeat=3):
                wanted = flat + torch.tensor(offset) @ strides[1:]
                found = torch.searchsorted(flat, wanted).clamp(max=len(flat) - 1)
                (hit,) = (flat[found] == wanted).nonzero(as_tuple=True)
                same.append((found[hit], hit))
            coarse, parent = (cells // torch.tensor([1, 2, 2, 2]) @ strides).unique(return_inverse=True)
            octant = cells[:, 1:] % 2 @ torch.tensor([4, 2, 1])
            down = [(fine := (octant == k).nonzero()[:, 0], parent[fine]) for k in range(8)]
            maps["same", level], maps["down", level] = (same, len(flat)), (down, len(coarse))
            maps["up", level], cells = ([pair[::-1] for pair in down], len(flat)), coarse[:, None] // strides % 4096

        def unit(layer: ConvUnit, x: Tensor, kind: str, level: int, skip: Tensor | None) -> Tensor:
            pairs, rows = maps[kind, level]
            y = x.new_zeros(rows, layer.weight.shape[2])
            for (source, target), weight in zip(pairs, layer.weight, strict=True):
                y.index_add_(0, target, x.index_select(0, source) @ weight)
            y = layer.norm(y)
            return (y if skip is None else y.add_(skip)).relu_()

        return walk(self.net, features, unit)
