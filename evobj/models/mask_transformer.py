"""The segmenter: a query transformer in the manner of Mask3D (Schult et al., 2023) on a sparse U-Net.

It departs from Mask3D so as to train in an hour and to scale to buildings. Queries start at peaks of the voxels' votes
for their object's centre, not at learned or farthest points. Each sees only the likely voxels within one object's
reach, in coordinates relative to itself. Its score predicts its mask's IoU.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from evobj.models.batch import FEATURES, VoxelBatch
from evobj.models.layers import Attention, feed_forward, mlp, take
from evobj.models.queries import Regions, regions, vote_peaks
from evobj.models.unet import SparseUNet
from evobj.settings import Limits, SegmenterSettings

_OFFERED_FROM = 0.02  # foreground probability
_GEOMETRY = 16


@dataclass(frozen=True)
class Voxelwise:
    """The U-Net's answer for V voxels: features (V, C), foreground logits (V,) and votes for the centre (V, 3)."""

    features: Tensor
    foreground: Tensor
    votes: Tensor


@dataclass(frozen=True)
class Decoded:
    """One layer's answer: mask logits (R, CHUNK) over the regions' rows, and score logits (Q,)."""

    masks: Tensor
    scores: Tensor


class MaskTransformer(nn.Module):
    """Call it for the voxels' answers, `peaks` and `propose` for the queries, and `decode` for their masks."""

    def __init__(self, sizes: SegmenterSettings, limits: Limits) -> None:
        super().__init__()
        self.voxel, self.limits, self.reach = sizes.voxel, limits, 1.15 * limits.max_radius + sizes.voxel
        self.cell = max(sizes.voxel, 0.1 * limits.max_radius)
        fine, width = sizes.widths[0], sizes.width
        self.unet = SparseUNet(FEATURES, sizes)
        self.head = nn.Linear(fine, 4)
        self.content, self.position = nn.Linear(fine, width), nn.Linear(_GEOMETRY, width, bias=False)
        self.pair = nn.Linear(width, width)
        self.layers = nn.ModuleList(_Layer(width, sizes.heads) for _ in range(sizes.layers))
        self.mask_head = nn.Sequential(nn.LayerNorm(width), mlp(width, width, width))
        self.score_head = nn.Sequential(nn.LayerNorm(width), mlp(width, width, 1))
        nn.init.zeros_(self.head.weight)

    def forward(self, batch: VoxelBatch) -> Voxelwise:
        features = self.unet(batch.features, batch.voxels.keys)
        out = self.head(features)
        return Voxelwise(features, 2 * out[:, 0] - 1.5, batch.xyz + out[:, 1:] * (0.25 * self.reach))

    def peaks(self, batch: VoxelBatch, voxels: Voxelwise) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return seeds (Q, 3) and their clouds (Q,), strongest first, and the voxels (V,) that may join a mask."""
        chance = voxels.foreground.detach().sigmoid().cpu().numpy()
        votes_from, least = (0.1, 1.5) if self.training else (0.03, 0.4)  # real objects can leave only a faint trace
        voting = chance > votes_from
        votes = voxels.votes.detach().cpu().numpy()[voting]
        return *vote_peaks(votes, chance[voting], batch.cloud[voting], self.cell, least), chance > _OFFERED_FROM

    def propose(self, batch: VoxelBatch, seeds: np.ndarray, cloud: np.ndarray, offered: np.ndarray) -> Regions:
        """Make a query of each seed, from what `peaks` returns."""
        return regions(seeds, cloud, batch.voxels.centroids, batch.cloud, offered, self.reach)

    def decode(self, batch: VoxelBatch, voxels: Voxelwise, queries: Regions) -> list[Decoded]:
        """Return the masks and scores before the first layer and after each."""
        arrays = queries.seeds, queries.cloud, queries.owner, queries.voxel
        seeds, cloud, owner, voxel = (torch.from_numpy(array).to(batch.xyz.device) for array in arrays)
        real, voxel = voxel >= 0, voxel.clamp(min=0)
        foreground = take(voxels.foreground, voxel)
        with torch.no_grad():
            place, vote = ((take(at, voxel) - seeds[owner, None]) / self.reach for at in (batch.xyz, voxels.votes))
            miss, chance = vote.norm(dim=2, keepdim=True), foreground.sigmoid()[..., None]
            agrees = torch.exp(-((miss * 5) ** 2))
            waves = (place * 5).sin(), (place * 5).cos()
            geometry = torch.cat([2 * place, 3 * vote, 3 * miss, 2 * agrees, chance, agrees * chance, *waves], 2)
            between = torch.cdist(seeds, seeds, compute_mode="donot_use_mm_for_euclid_dist") / self.reach
            nearby = (-2 * between).masked_fill((between > 2) | (cloud != cloud[:, None]), -torch.inf)
        pairs = (take(self.content(voxels.features), voxel) + self.position(geometry)).relu_()
        pairs = self.pair(pairs).relu_()
        query = _pool(pairs, (agrees * chance * real[..., None]).mT, owner, len(seeds))[:, 0]

        def answer(query: Tensor) -> Decoded:
            learned = (pairs @ take(self.mask_head(query), owner)[..., None])[..., 0] * 0.5
            masks = (learned + foreground + 2 - 8 * miss[..., 0]).masked_fill(~real, -30)
            return Decoded(masks, self.score_head(query)[:, 0])

        answers = [answer(query)]
        for layer in self.layers:
            query = layer(query, pairs, owner, real, answers[-1].masks.detach(), nearby)
            answers.append(answer(query))
        return answers


class _Layer(nn.Module):
    """Masked cross-attention to a query's voxels, self-attention among nearby queries, and a feed-forward block."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        # Keys and values are projected on the queries' side, where there are a thousand times fewer rows.
        self.probe, self.read = nn.Linear(width, heads * width), nn.Linear(heads * width + 2, width)
        self.among, self.feed_forward = Attention(width, heads), feed_forward(width)

    def forward(
        self, query: Tensor, pairs: Tensor, owner: Tensor, real: Tensor, masks: Tensor, nearby: Tensor
    ) -> Tensor:
        probes = take(self.probe(self.norm(query)), owner).unflatten(1, (self.heads, -1))
        weights = (8 * torch.tanh(probes @ pairs.mT / 64)).exp()  # bounded, so the softmax needs no maximum
        inside = masks.sigmoid()
        gate = torch.stack([inside] * (self.heads - 1) + [(1 - inside) * real], 1)  # one head looks at what is left out
        seen = _pool(pairs, weights * gate, owner, len(query)).flatten(1)
        counts = torch.stack([inside.sum(1), (inside * (1 - inside)).sum(1)], 1)
        size = 0.5 * query.new_zeros(len(query), 2).index_add_(0, owner, counts).log1p() - 2
        query = query + self.read(torch.cat([seen, size], 1))
        query = query + self.among(query[None], mask=nearby)[0]
        return query + self.feed_forward(query)


def _pool(pairs: Tensor, weights: Tensor, owner: Tensor, queries: int) -> Tensor:
    """Average pairs (R, CHUNK, C) with weights (R, H, CHUNK) over each query's rows, giving (Q, H, C)."""
    sums = torch.cat([weights @ pairs, weights.sum(2, keepdim=True)], 2)
    sums = sums.new_zeros(queries, *sums.shape[1:]).index_add_(0, owner, sums)
    return sums[..., :-1] / (sums[..., -1:] + 1e-3)
