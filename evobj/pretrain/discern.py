"""The discerner's loss, on simulated crops or on accepted candidates."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from evobj.models.batch import VoxelBatch
from evobj.models.discerner import Discerner
from evobj.pretrain.stream import RoomStream, augment
from evobj.pretrain.trainer import Losses, device_of
from evobj.simulate.crops import Crop, draw_crop

_HINTED = 0.4  # the share of crops that come with a rough mask, as in refinement


def simulated_examples(stream: RoomStream, count: int, rng: np.random.Generator) -> list[Crop]:
    """Cut two crops from each of several rooms."""
    rooms = [augment(stream.draw(rng), rng) for _ in range((count + 1) // 2)]
    return [draw_crop(rooms[i // 2], stream.library.limits, rng, rng.random() < _HINTED) for i in range(count)]


def loss(net: Discerner, crops: Sequence[Crop], rng: np.random.Generator) -> Losses:
    """Cross-entropy and Dice on the voxels, and the quality head against the IoU with the whole object."""
    device = device_of(net)
    batch = VoxelBatch.of([crop.points for crop in crops], net.voxel, device, [crop.hint for crop in crops])
    truth = torch.from_numpy(batch.voxels.mean(np.concatenate([crop.target for crop in crops]))).to(device)
    logits, quality = net(batch, len(crops))
    chance, cloud = logits.sigmoid(), torch.from_numpy(batch.cloud).to(device)
    marked = (chance > 0.5).float()
    columns = torch.stack([truth, chance, chance * truth, marked, marked * truth], 1)
    size, soft, soft_shared, hard, hard_shared = columns.new_zeros(len(crops), 5).index_add_(0, cloud, columns).T
    whole = torch.tensor([max(crop.whole, 1e-3) for crop in crops], dtype=torch.float32, device=device)
    iou = (hard_shared / (size / whole + hard - hard_shared + 1e-3)).detach()
    return {
        "foreground": 3 * cross_entropy(logits, truth),
        "dice": ((1 - 2 * soft_shared / (soft + size + 1)) * (size > 0)).mean(),
        "quality": 0.5 * cross_entropy(quality, iou.clamp(0, 1)),
    }
