"""The completer, after AdaPoinTr (Yu et al., 2023): a partial cloud in, the whole shape out."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from evobj.geometry.neighbours import farthest_points, nearest_neighbours
from evobj.models.layers import Attention, feed_forward, mlp, take
from evobj.settings import CompleterSettings, Limits

_GROUP, _NEARBY = 12, 6  # points a proxy, and proxies a graph step


@dataclass(frozen=True)
class Completion:
    """Shapes in the input's frame: `coarse` (B, Q, 3), `fine` (B, Q * patch, 3), and `denoised` (B, D, patch, 3)."""

    coarse: Tensor
    fine: Tensor
    denoised: Tensor


class Completer(nn.Module):
    """Point proxies, a geometry-aware transformer, adaptive queries, and a denoising task in training.

    Clouds are in metres with the floor at zero. They are centred on the partial cloud, in training and in use alike,
    and scaled by the category's size, not their own: a fragment then stays a small thing, and missing legs have a
    known length.
    """

    def __init__(self, sizes: CompleterSettings, limits: Limits) -> None:
        super().__init__()
        self.sizes, self.scale, width = sizes, limits.max_radius, sizes.width
        self.local, self.proxy, self.position = mlp(3, 32, 32), nn.Linear(32, width), mlp(3, width, width)
        self.encoder_graph, self.decoder_graph = _GraphStep(width), _GraphStep(width)
        self.encoder = nn.ModuleList(_Block(width, sizes.heads, cross=False) for _ in range(sizes.encoder_layers))
        self.norm, self.summary = nn.LayerNorm(width), nn.Linear(width, 2 * width)
        self.guess = mlp(2 * width, 2 * width, 3 * sizes.queries)
        self.rank, self.query, self.context = mlp(width, 32, 1), mlp(3, width, width), nn.Linear(2 * width, width)
        self.decoder = nn.ModuleList(_Block(width, sizes.heads, cross=True) for _ in range(sizes.decoder_layers))
        self.rebuild = nn.Sequential(nn.LayerNorm(width), mlp(width, width, 3 * sizes.patch))

    def forward(self, partial: Tensor, noisy: Tensor | None = None) -> Completion:
        """Complete clouds (B, points, 3). `noisy` (B, D, 3) are jittered points of the true shape, to denoise."""
        origin = torch.cat([partial[..., :2].mean(1), partial.new_full((len(partial), 1), self.scale / 2)], 1)[:, None]
        points = (partial - origin) / self.scale
        centres = points.take_along_dim(farthest_points(points, self.sizes.proxies)[..., None], 1)
        groups = take(points.flatten(0, 1), nearest_neighbours(centres, points, _GROUP)) - centres[:, :, None]
        memory = self.proxy(self.local(5 * groups).max(2).values) + self.position(2 * centres)
        memory = memory + self.encoder_graph(memory, centres, memory, centres)
        for block in self.encoder:
            memory = block(memory)
        memory = self.norm(memory)
        summary = self.summary(memory).max(1).values

        # Adaptive queries: the best of guessed and observed positions. The rank scales each query, so it is learned.
        count = self.sizes.queries
        bank = torch.cat([0.5 * self.guess(summary).unflatten(1, (-1, 3)), centres[:, : count // 3]], 1)
        extra = bank[:, :0] if noisy is None else (noisy - origin) / self.scale
        embedded = self.query(2 * torch.cat([bank, extra], 1)) + self.context(summary)[:, None]
        ranks, chosen = self.rank(embedded[:, : bank.shape[1]]).sigmoid().topk(count, 1)
        anchors = torch.cat([bank.take_along_dim(chosen, 1), extra], 1)
        x = torch.cat([embedded.take_along_dim(chosen, 1) * (0.5 + ranks), embedded[:, bank.shape[1] :]], 1)
        denoising = torch.arange(x.shape[1], device=x.device) >= count
        visible = denoising[:, None] | ~denoising  # the true shape must not leak into the real queries
        x = x + self.decoder_graph(x, anchors.detach(), memory, centres)
        for block in self.decoder:
            x = block(x, memory, visible)
        patches = (anchors[:, :, None] + 0.2 * self.rebuild(x).unflatten(2, (-1, 3))) * self.scale + origin[:, None]
        coarse = bank[:, :count] * self.scale + origin
        return Completion(coarse, patches[:, :count].flatten(1, 2), patches[:, count:])


class _GraphStep(nn.Module):
    """The geometry-aware branch: an edge convolution from the nearest proxies."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own, self.other = nn.Linear(width + 3, width), nn.Linear(width + 3, width)

    def forward(self, x: Tensor, at: Tensor, proxies: Tensor, centres: Tensor) -> Tensor:
        others = self.other(torch.cat([proxies, centres], 2)).flatten(0, 1)
        nearby = take(others, nearest_neighbours(at, centres, _NEARBY)).max(2).values
        return (self.own(torch.cat([x, at], 2)) + nearby).relu()


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, cross: bool) -> None:
        super().__init__()
        self.among, self.feed_forward = Attention(width, heads), feed_forward(width)
        self.across = Attention(width, heads) if cross else None

    def forward(self, x: Tensor, memory: Tensor | None = None, visible: Tensor | None = None) -> Tensor:
        x = x + self.among(x, mask=visible)
        if self.across is not None:
            x = x + self.across(x, memory)
        return x + self.feed_forward(x)
