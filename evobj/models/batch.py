"""Clouds as a sparse U-Net takes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from evobj.geometry.voxels import Voxels, unpack, voxelize

FEATURES = 8
BACKGROUND, UNKNOWN = -1, -2  # labels beside the object numbers; UNKNOWN carries no loss


@dataclass(frozen=True)
class VoxelBatch:
    """The V voxels of several clouds, in metres with Z up and the floor at zero.

    Attributes:
        voxels: Their keys, and the voxel of each point of the joined clouds.
        cloud: (V,) ascending.
        xyz: (V, 3) centroids, on the device.
        features: (V, FEATURES): a constant, the centroid's place in its voxel and its height, and for crops the
            position beside the crop's axis and a hint. Colour is never used.
    """

    voxels: Voxels
    cloud: np.ndarray
    xyz: Tensor
    features: Tensor

    @classmethod
    def of(
        cls, clouds: Sequence[np.ndarray], size: float, device: torch.device, hints: Sequence[np.ndarray] | None = None
    ) -> "VoxelBatch":
        """Voxelise (N, 3) clouds.

        Clouds with `hints` are crops centred on their axis. A hint is (N,): 1 inside a rough mask, -1 outside it, and 0
        where there is no mask.
        """
        number = np.repeat(np.arange(len(clouds), dtype=np.int16), [len(cloud) for cloud in clouds])
        voxels = voxelize(np.concatenate(clouds), size, number)
        cloud, cells = unpack(voxels.keys)
        features = np.zeros((len(cloud), FEATURES), np.float32)
        features[:, 0] = 1
        features[:, 1:4] = 2 * (voxels.centroids / size - cells) - 1
        features[:, 4] = 2 * voxels.centroids[:, 2] - 1
        if hints is not None:
            features[:, 5:7] = 2 * voxels.centroids[:, :2]
            features[:, 7] = voxels.mean(np.concatenate(hints))
        return cls(voxels, cloud, torch.from_numpy(voxels.centroids).to(device), torch.from_numpy(features).to(device))
