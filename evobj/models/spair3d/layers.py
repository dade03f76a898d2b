"""PointConv and PointGNN as SPAIR3D uses them (Wang et al., 2021, appendix C), on torch-geometric.

Clouds are packed: positions (N, 3), features (N, C), and each point's cloud (N,) in ascending order.
"""

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter

from evobj.geometry.neighbours import nearest_in_clouds
from evobj.geometry.voxels import unpack, voxelize
from evobj.models.layers import mlp

_DEGREE = 6


def voxel_pool(position: Tensor, cloud: Tensor, size: float) -> tuple[Tensor, Tensor, Tensor]:
    """Spawn a point at each voxel's centre of mass. Returns their positions and clouds, and each point's parent."""
    voxels = voxelize(position.detach().cpu().numpy(), size, cloud.cpu().numpy())
    parent = torch.from_numpy(voxels.of_point).to(cloud).clamp(min=0)
    return scatter(position, parent, reduce="mean"), torch.from_numpy(unpack(voxels.keys)[0]).to(cloud), parent


class PointConv(MessagePassing):
    """A continuous convolution: weights made from relative positions, averaged over the neighbours."""

    def __init__(self, inputs: int, outputs: int, middle: int = 8) -> None:
        super().__init__(aggr="mean")
        self.kernel = nn.Sequential(nn.Linear(3, 16), nn.CELU(), nn.Linear(16, middle), nn.CELU())
        self.out = nn.Linear(inputs * middle, outputs)

    def forward(self, x: Tensor, position: Tensor, target: Tensor, parent: Tensor, extent: float) -> Tensor:
        """Gather features (N, C) at the targets (T, 3), each from the points that name it as `parent` (N,)."""
        edges = torch.stack([torch.arange(len(x), device=x.device), parent])
        offset = (position - target.index_select(0, parent)) * (4 / extent)
        return self.out(self.propagate(edges, x=x, offset=offset, size=(len(x), len(target))))

    def message(self, x_j: Tensor, offset: Tensor) -> Tensor:
        return (x_j[:, :, None] * self.kernel(offset)[:, None]).flatten(1)


class PointGNN(MessagePassing):
    """`g(max_j f(x_j - x_i + h(s_i), s_j), s_i)` over each point's nearest neighbours within a radius."""

    def __init__(self, inputs: int, hidden: int, outputs: int, radius: float, degree: int = _DEGREE) -> None:
        super().__init__(aggr=None)
        self.radius, self.degree, edge = radius, degree, min(hidden, 32)
        self.h, self.g = mlp(inputs, 32, 3), mlp(edge + inputs, 2 * hidden, 2 * hidden, outputs)
        # f's first layer is linear, so its terms are computed once a point and added on the edges.
        self.f_state, self.f_offset, self.f_out = (
            nn.Linear(inputs, edge),
            nn.Linear(3, edge, False),
            nn.Linear(edge, edge),
        )

    def forward(self, x: Tensor, position: Tensor, cloud: Tensor) -> Tensor:
        """Map features (N, inputs) to (N, outputs)."""
        sources = nearest_in_clouds(position, cloud, position, cloud, self.degree, self.radius).flatten()
        edges = torch.stack([sources, torch.arange(len(sources), device=x.device) // self.degree])
        scaled = position / self.radius
        sent, met = self.f_state(x) + self.f_offset(scaled), self.f_offset(self.h(x) - scaled)
        return self.g(torch.cat([self.propagate(edges, sent=sent, met=met), x], 1))

    def message(self, sent_j: Tensor, met_i: Tensor) -> Tensor:
        return self.f_out((sent_j + met_i).relu_())

    def aggregate(self, inputs: Tensor) -> Tensor:
        """Every point has the same number of edges, in order, so the maximum needs no scatter."""
        return inputs.unflatten(0, (-1, self.degree)).amax(1)
