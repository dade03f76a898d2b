"""SPAIR3D's voxel-grid encoder, in which each occupied cell proposes a box. Lengths are in object sizes."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import celu

from evobj.models.layers import mlp
from evobj.models.spair3d.latents import Gaussian
from evobj.models.spair3d.layers import PointConv, PointGNN, voxel_pool
from evobj.settings import Spair3dSettings


class Proposals(NamedTuple):
    """The boxes of C cells.

    Attributes:
        scene: (C,) ascending.
        centre: (C, 3).
        apothem: (C, 3) half of each side.
        confidence: (C,) the logit that the centre is right.
        where: The posterior of z_where.
        size: The posterior of z_apothem.
        of_point: (N,) each point's cell.
    """

    scene: Tensor
    centre: Tensor
    apothem: Tensor
    confidence: Tensor
    where: Gaussian
    size: Gaussian
    of_point: Tensor


class VoxelGridEncoder(nn.Module):
    """A voxel pyramid of PointConv and PointGNN pairs, whose top level is the cells. It sees no place but height."""

    def __init__(self, sizes: Spair3dSettings) -> None:
        super().__init__()
        self.sizes, widths = sizes, sizes.grid_widths
        self.voxels = [sizes.cell / 2**level for level in reversed(range(len(widths)))]
        self.pools = nn.ModuleList(PointConv(fine + 2, coarse, 4) for fine, coarse in pairwise((0, *widths)))
        self.graphs = nn.ModuleList(
            nn.ModuleList(PointGNN(width, width // 2 + 1, width, 2 * voxel, 10) for _ in range(2 if level else 1))
            for level, (width, voxel) in enumerate(zip(widths, self.voxels, strict=True))
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in widths)
        self.out = mlp(widths[-1], widths[-1], 13)

    def forward(self, position: Tensor, scene: Tensor) -> Proposals:
        """Propose boxes for packed points (N, 3) of scenes (N,)."""
        x, of_point = position[:, :0], torch.arange(len(position), device=position.device)
        for voxel, pool, graphs, norm in zip(self.voxels, self.pools, self.graphs, self.norms, strict=True):
            pooled, scene, parent = voxel_pool(position, scene, voxel)
            x = torch.cat([x, position[:, 2:], torch.ones_like(position[:, 2:])], 1)
            x, position, of_point = celu(pool(x, position, pooled, parent, voxel)), pooled, parent[of_point]
            for graph in graphs.children():
                x = x + graph(x, position, scene)
            x = norm(x)
        code, sizes = self.out(x), self.sizes
        where, size = Gaussian.of(code[:, :6], self.training), Gaussian.of(code[:, 6:12], self.training)
        centre = position + where.value.tanh() * sizes.max_offset
        apothem = sizes.min_apothem + size.value.sigmoid() * (sizes.max_apothem - sizes.min_apothem)
        return Proposals(scene, centre, apothem, code[:, 12], where, size, of_point)
