"""The glimpse VAE's other two branches: the mask decoder, and the multi-layer PointGNN that gives z_pres."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import celu

from evobj.models.layers import mlp, take
from evobj.models.spair3d.glimpse import Level
from evobj.models.spair3d.layers import PointConv, PointGNN

_LARGEST_LOGIT = 8.8


class MaskDecoder(nn.Module):
    """Goes down the glimpse encoder's pyramid with PointConv as a deconvolution, adding the encoder's features."""

    def __init__(self, latent: int, widths: Sequence[int], extras: int) -> None:
        super().__init__()
        falling = widths[-2::-1]
        self.spreads = nn.ModuleList(PointConv(coarse, fine, 4) for coarse, fine in pairwise((latent, *falling)))
        self.mixes = nn.ModuleList(mlp(2 * width, width, width) for width in falling[:-1])
        self.out = mlp(2 * widths[0] + extras, 32, 32, 1)

    def forward(self, z_mask: Tensor, levels: Sequence[Level], extras: Tensor) -> Tensor:
        """Decode latents (G, latent) to the logit of pi (E,) for each point of the finest level, given its `extras`."""
        x, above = z_mask, z_mask.new_zeros(len(z_mask), 3)
        for depth, (level, spread) in enumerate(zip(reversed(levels), self.spreads, strict=True)):
            each = torch.arange(len(level.x), device=x.device)
            x = spread(take(x, level.parent), take(above, level.parent), level.position, each, 0.7**depth)
            x, above = torch.cat([celu(x), level.x], 1), level.position
            x = self.mixes[depth](x) if depth < len(self.mixes) else self.out(torch.cat([x, extras], 1))
        return 3 * x[:, 0]


class Presence(nn.Module):
    """Lets nearby glimpses settle which of them holds an object. Without `graph`, each decides alone."""

    def __init__(self, inputs: int, graph: bool) -> None:
        super().__init__()
        widths = (inputs, 32, 16, 8)
        self.alone = mlp(inputs, 64, 1)
        self.graphs = nn.ModuleList(PointGNN(a, b, b, 1.5, 4) for a, b in pairwise(widths) if graph)
        self.together = nn.Linear(widths[-1], 1) if graph else None

    def forward(self, x: Tensor, centre: Tensor, scene: Tensor) -> Tensor:
        """The logit (G,) of z_pres, from glimpses' features (G, inputs), centres (G, 3) and scenes (G,)."""
        logit = self.alone(x)
        for graph in self.graphs:
            x = graph(x, centre, scene)
        logit = logit if self.together is None else logit + self.together(x)
        return _LARGEST_LOGIT * (logit[:, 0] / 4).tanh()
