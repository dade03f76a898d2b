"""spconv as a CUDA back end for submanifold convolutions, with the same weights. The `cuda` extra installs it."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from evobj.geometry.voxels import unpack


def usable(device: torch.device) -> bool:
    """Whether to use spconv. Never on the CPU, where it has no gradients and is wrong with several threads."""
    if device.type != "cuda" or find_spec("spconv") is None:
        return False
    from spconv.cppconstants import CPU_ONLY_BUILD

    return not CPU_ONLY_BUILD


class Grid:
    """One level's voxels as spconv indexes them. Its neighbour map is built by the first convolution."""

    def __init__(self, keys: np.ndarray, device: torch.device) -> None:
        cloud, cells = unpack(keys)
        cells -= cells.min(0)
        self._indices = torch.from_numpy(np.column_stack([cloud, cells]).astype(np.int32)).to(device)
        self._shape, self._clouds = (cells.max(0) + 1).tolist(), int(cloud[-1]) + 1
        self._maps: dict[str, Any] = {}

    def convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        """Convolve features (V, C) with our weight (27, C, D)."""
        from spconv.pytorch import SparseConvTensor

        sparse = SparseConvTensor(x, self._indices, self._shape, self._clouds, indice_dict=self._maps)
        layer = _layer(*weight.shape[1:]).train(torch.is_grad_enabled())
        result = torch.func.functional_call(layer, {"weight": convert_weight(weight)}, (sparse,))
        self._maps = result.indice_dict
        return result.features


def convert_weight(weight: Tensor) -> Tensor:
    """Rearrange our (side ** 3, C, D) weight as spconv's (D, side, side, side, C)."""
    side = round(len(weight) ** (1 / 3))
    return weight.permute(2, 0, 1).unflatten(1, (side, side, side)).contiguous()


@cache
def _layer(inputs: int, outputs: int) -> Any:
    from spconv.pytorch import SubMConv3d

    with torch.random.fork_rng(devices=[]):  # its own weights are never used, and must not consume the seed
        return SubMConv3d(inputs, outputs, 3, bias=False, indice_key="same")
