"""PointNet++ (Qi et al., 2017) and Point Transformer (Zhao et al., 2021) as backbones, on torch-geometric's layers."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import MLP, PointNetConv, PointTransformerConv

from evobj.geometry.neighbours import farthest_points, nearest_in_clouds
from evobj.geometry.voxels import unpack
from evobj.models.layers import mlp, take
from evobj.settings import DiscernerSettings

_DEGREE, _THINNING = 12, 4


class PointUNet(nn.Module):
    """Set abstraction down and interpolation up. Point Transformer adds vector attention at every level, both ways."""

    def __init__(self, inputs: int, sizes: DiscernerSettings) -> None:
        super().__init__()
        widths = sizes.widths
        self.stem = _unit(inputs, widths[0])
        self.down = nn.ModuleList(
            PointNetConv(_unit(fine + 3, coarse // 2, coarse), add_self_loops=False)
            for fine, coarse in pairwise(widths)
        )
        self.up = nn.ModuleList(_unit(coarse + fine, fine, fine) for fine, coarse in pairwise(widths))
        attended = widths if sizes.backbone == "point-transformer" else ()
        self.encode, self.decode = (nn.ModuleList(map(_Attention, part)) for part in (attended, attended[:-1]))

    def forward(self, features: Tensor, keys: np.ndarray) -> Tensor:
        """Map features (V, inputs) of the voxels with these sorted keys to (V, widths[0]), as `SparseUNet` does."""
        cloud, cells = (torch.from_numpy(part).to(features.device) for part in unpack(keys))
        levels = [(cells.float(), cloud)]  # positions are in units of about each level's spacing
        x, skips, graphs = self.stem(features), [], []
        for level in range(len(self.down) + 1):
            position, cloud = levels[level]
            if self.encode:
                graphs.append(_edges(position, cloud, position, cloud))
                x = self.encode[level](x, position, graphs[level])
            if level < len(self.down):
                kept = _spread_out(position, cloud)
                edges = _edges(position[kept], cloud[kept], position, cloud)
                skips.append(x)
                x = self.down[level]((x, None), (position, position[kept]), edges)
                levels.append((position[kept] / 2, cloud[kept]))
        for level in reversed(range(len(self.up))):
            (position, cloud), (coarse, coarse_cloud) = levels[level : level + 2]
            near = nearest_in_clouds(position / 2, cloud, coarse, coarse_cloud, 3)
            weight = 1 / ((take(coarse, near) - position[:, None] / 2).square().sum(2, keepdim=True) + 0.01)
            x = self.up[level](torch.cat([(take(x, near) * weight).sum(1) / weight.sum(1), skips[level]], 1))
            if self.decode:
                x = self.decode[level](x, position, graphs[level])
        return x


class _Attention(nn.Module):
    """A residual block of vector attention over each point's neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.out = nn.LayerNorm(width), nn.Linear(width, width)
        self.conv = PointTransformerConv(width, width, mlp(3, 16, width), mlp(width, 16, width), add_self_loops=False)

    def forward(self, x: Tensor, position: Tensor, edges: Tensor) -> Tensor:
        return x + self.out(self.conv(self.norm(x), position, edges).relu())


def _unit(*widths: int) -> nn.Module:
    return MLP(list(widths), plain_last=False, norm_kwargs={"allow_single_element": True})


def _edges(queries: Tensor, query_cloud: Tensor, points: Tensor, cloud: Tensor) -> Tensor:
    """Edges (2, Q * _DEGREE) to each query from its nearest points."""
    sources = nearest_in_clouds(queries, query_cloud, points, cloud, _DEGREE).flatten()
    return torch.stack([sources, torch.arange(len(sources), device=sources.device) // _DEGREE])


def _spread_out(position: Tensor, cloud: Tensor) -> Tensor:
    """The rows that farthest-point sampling keeps of each packed cloud."""
    parts = torch.arange(len(cloud), device=cloud.device).split(cloud.unique(return_counts=True)[1].tolist())
    return torch.cat([rows[farthest_points(position[rows][None], -(-len(rows) // _THINNING))[0]] for rows in parts])
