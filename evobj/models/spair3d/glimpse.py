"""SPAIR3D's glimpse VAE: a PointConv and PointGNN encoder, the latent z_what, and the Point Graph Decoder.

Glimpses are packed as in `layers`, each centred on the origin and about one unit in radius.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import celu

from evobj.models.spair3d.layers import PointConv, PointGNN, voxel_pool

SEED_SPREAD = 0.3


class Level(NamedTuple):
    """A level of the encoder's pyramid: features (N, C), positions (N, 3), and parents (N,) in the next level."""

    x: Tensor
    position: Tensor
    parent: Tensor


class GlimpseEncoder(nn.Module):
    """A voxel pyramid of PointConv and PointGNN pairs that ends in one feature vector a glimpse."""

    def __init__(self, widths: Sequence[int], outputs: int, extras: int = 0) -> None:
        super().__init__()
        *pyramid, top = widths
        self.cells = [0.2 * 2**level for level in range(len(pyramid) - 1)]
        self.first = PointGNN(3 + extras, pyramid[0], pyramid[0], 0.25)
        self.pools = nn.ModuleList(PointConv(fine + 3, coarse) for fine, coarse in pairwise(pyramid))
        self.graphs = nn.ModuleList(
            PointGNN(w, w, w, 2 * cell) for w, cell in zip(pyramid[1:], self.cells, strict=True)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in pyramid)
        self.last, self.norm, self.out = PointConv(pyramid[-1], top, 16), nn.LayerNorm(top), nn.Linear(top, outputs)

    def forward(self, position: Tensor, cloud: Tensor, count: int) -> Tensor:
        """Encode `count` glimpses as (count, outputs)."""
        return self.pyramid(3 * position, position, cloud, count)[0]

    def pyramid(self, x: Tensor, position: Tensor, cloud: Tensor, count: int) -> tuple[Tensor, list[Level]]:
        """Encode features (N, 3 + extras). Also returns the levels, finest first; the last's parents are glimpses."""
        x, levels = self.norms[0](self.first(x, position, cloud)), []
        for level, cell in enumerate(self.cells):
            pooled, cloud, parent = voxel_pool(position, cloud, cell)
            levels.append(Level(x, position, parent))
            x = celu(self.pools[level](torch.cat([x, 3 * position], 1), position, pooled, parent, cell))
            x, position = self.norms[level + 1](x + self.graphs[level](x, pooled, cloud)), pooled
        code = self.out(celu(self.norm(self.last(x, position, position.new_zeros(count, 3), cloud, 1.0))))
        return code, [*levels, Level(x, position, cloud)]


class PointGraphDecoder(nn.Module):
    """Moves any number of Gaussian points onto a shape, through PointGNN layers on ever smaller neighbourhoods.

    Unlike the paper's, each layer also sees a point's own position, without which a narrow decoder learns very slowly.
    """

    def __init__(self, latent: int, widths: Sequence[int]) -> None:
        super().__init__()
        states = [latent, *widths[1:], 0]
        self.layers = nn.ModuleList(
            PointGNN(states[level] + 3, width, states[level + 1] + 3, 0.4 / 1.5**level)
            for level, width in enumerate(widths)
        )

    def forward(self, z_what: Tensor, position: Tensor, cloud: Tensor) -> Tensor:
        """Decode latents (B, latent) from seed points (N, 3) of spread `SEED_SPREAD`, giving (N, 3)."""
        x = z_what.index_select(0, cloud)
        for level, layer in enumerate(self.layers):
            out = layer(torch.cat([x, 6 * position], 1), position, cloud)
            x, position = out[:, 3:], position + out[:, :3] * 0.5 ** (level + 1)
        return position
