"""The discerner, which marks the one object at the centre of a crop."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from evobj.models.batch import FEATURES, VoxelBatch
from evobj.models.layers import mlp
from evobj.models.unet import SparseUNet
from evobj.settings import DiscernerSettings


class Discerner(nn.Module):
    """A backbone with two heads: each voxel's foreground, and the IoU that it expects with a whole object."""

    def __init__(self, sizes: DiscernerSettings) -> None:
        super().__init__()
        self.voxel, fine = sizes.voxel, sizes.widths[0]
        if sizes.backbone == "sparse-unet":
            self.unet: nn.Module = SparseUNet(FEATURES, sizes)
        else:
            from evobj.models.point_unet import PointUNet  # torch-geometric is slow to import

            self.unet = PointUNet(FEATURES, sizes)
        self.head = nn.Linear(fine, 1)
        self.quality = mlp(2 * fine + 2, 64, 1)

    def forward(self, batch: VoxelBatch, crops: int) -> tuple[Tensor, Tensor]:
        """Return foreground logits (V,) and quality logits (crops,)."""
        features = self.unet(batch.features, batch.voxels.keys)
        logits = 2 * self.head(features)[:, 0] - 1
        cloud, inside = torch.from_numpy(batch.cloud).to(logits.device), logits.detach().sigmoid()[:, None]
        summary = []
        for weight in (inside, inside * (1 - inside)):  # the mask, and its doubtful edge
            weighted = torch.cat([features * weight, weight], 1)
            sums = weighted.new_zeros(crops, weighted.shape[1]).index_add_(0, cloud, weighted)
            summary += [sums[:, :-1] / (sums[:, -1:] + 1), 0.5 * sums[:, -1:].log1p() - 2]
        return logits, self.quality(torch.cat(summary, 1))[:, 0]

    @torch.inference_mode()
    def predict(
        self, crops: Sequence[np.ndarray], hints: Sequence[np.ndarray] | None = None
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return each point's foreground probability, and each crop's quality, for crops as `VoxelBatch` takes them."""
        hints = [np.zeros(len(crop)) for crop in crops] if hints is None else hints
        batch = VoxelBatch.of(crops, self.voxel, self.head.weight.device, hints)
        chance, quality = (logits.sigmoid().cpu().numpy() for logits in self(batch, len(crops)))
        return np.split(
            chance[batch.voxels.of_point], np.cumsum([len(crop) for crop in crops[:-1]], dtype=int)
        ), quality
