"""The segmenter's loss, on simulated rooms or on real ones with accepted masks."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from evobj.models.batch import BACKGROUND, UNKNOWN, VoxelBatch
from evobj.models.mask_transformer import Decoded, MaskTransformer
from evobj.models.queries import Regions
from evobj.pretrain.stream import RoomStream, augment
from evobj.pretrain.trainer import Losses, device_of

_QUERIES_A_ROOM = 14
_FEWEST_VOXELS = 12


def simulated_examples(stream: RoomStream, count: int, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """Draw rooms as (points, labels) pairs for `loss`."""
    rooms = [augment(stream.draw(rng), rng) for _ in range(count)]
    return [(room.points, room.instance) for room in rooms]


def loss(net: MaskTransformer, examples: Sequence[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator) -> Losses:
    """Score the network on clouds (N, 3) whose labels (N,) are object numbers, BACKGROUND or UNKNOWN."""
    device = device_of(net)
    batch = VoxelBatch.of([points for points, _ in examples], net.voxel, device)
    labels, centres, homes = _targets(batch, [labels for _, labels in examples])
    voxels = net(batch)

    label = torch.from_numpy(labels).to(device)
    inside, known = (label >= 0).float(), (label != UNKNOWN).float()
    chance = voxels.foreground.sigmoid() * known
    foreground = cross_entropy(voxels.foreground, inside, known, reduction="sum") / (0.3 * known.sum() + 1)
    dice = 1 - (2 * (chance * inside).sum() + 1) / (chance.sum() + inside.sum() + 1)
    wanted = torch.from_numpy(np.vstack([centres, np.zeros((2, 3), np.float32)])[labels]).to(device)
    votes = ((voxels.votes - wanted).abs().sum(1) * inside).sum() / (inside.sum() + 1) / net.reach
    losses = {"foreground": foreground + dice, "votes": 3 * votes}

    seeds, cloud, offered = net.peaks(batch, voxels)
    seeds, cloud = seeds[: _QUERIES_A_ROOM * len(examples)], cloud[: _QUERIES_A_ROOM * len(examples)]
    served = (np.linalg.norm(centres[:, None] - seeds, axis=2) < 2 * net.cell) & (homes[:, None] == cloud)
    missed = ~served.any(1)  # these get a query too, so that masks are learned before votes are
    extra = (centres[missed] + rng.normal(0, 0.7 * net.cell, (missed.sum(), 3))).astype(np.float32)
    queries = net.propose(batch, np.vstack([seeds, extra]), np.append(cloud, homes[missed]), offered | (labels >= 0))
    if len(queries.owner):
        losses |= _query_losses(net.decode(batch, voxels, queries), queries, labels, len(centres))
    return losses


def _targets(batch: VoxelBatch, labels: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number the batch's K objects. Returns each voxel's label (V,), and their centres (K, 3) and clouds (K,)."""
    firsts = np.cumsum([0] + [part.max(initial=-1) + 1 for part in labels])
    label = np.empty(len(batch.cloud), np.int64)
    label[batch.voxels.of_point] = np.concatenate(  # a voxel takes the label of one of its points
        [np.where(part >= 0, part + first, part) for part, first in zip(labels, firsts, strict=False)]
    )
    sizes = np.bincount(label[label >= 0], minlength=firsts[-1])
    kept = np.flatnonzero(sizes >= _FEWEST_VOXELS)
    number = np.append(np.full(len(sizes) + 1, UNKNOWN), BACKGROUND)
    number[kept] = np.arange(len(kept))
    label = number[label]
    sums = np.stack([np.bincount(label + 2, axis, len(kept) + 2)[2:] for axis in batch.voxels.centroids.T], 1)
    return label, (sums / sizes[kept, None]).astype(np.float32), np.searchsorted(firsts, kept, "right") - 1


def _query_losses(answers: list[Decoded], queries: Regions, labels: np.ndarray, objects: int) -> Losses:
    """Match queries to objects one to one (Hungarian), and teach each its object's mask and its own IoU.

    A spare query on a matched object learns that mask too, but no score, since inference drops duplicates anyway.
    A query that lies mostly on unknown voxels learns nothing.
    """
    device, count = answers[0].masks.device, len(queries.seeds)
    row_label = np.where(queries.voxel >= 0, labels[queries.voxel], UNKNOWN)
    sizes = np.bincount(labels[labels >= 0], minlength=objects)

    def overlaps(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each query's IoU with each object (Q, K), and its share of unknown voxels (Q,)."""
        bins = queries.owner[:, None] * (objects + 2) + row_label + 2
        table = np.bincount(bins.ravel(), weights.ravel(), count * (objects + 2)).reshape(count, -1)
        union = table[:, 1:].sum(1, keepdims=True) + sizes - table[:, 2:]
        return table[:, 2:] / union, table[:, 0] / (table.sum(1) + 1e-6)

    chance = answers[-1].masks.detach().sigmoid().nan_to_num().cpu().numpy()
    soft, unknown = overlaps(chance)
    iou, _ = overlaps(chance > 0.5)
    rows, columns = linear_sum_assignment(soft, maximize=True)
    rows, columns = rows[soft[rows, columns] > 0.02], columns[soft[rows, columns] > 0.02]
    target = np.where(soft.max(1, initial=0) > 0.3, np.pad(soft, ((0, 0), (0, 1))).argmax(1), -3)
    quality, scored = np.zeros(count), (iou.max(1, initial=0) < 0.5) & (unknown < 0.3)
    target[rows], quality[rows], scored[rows] = columns, iou[rows, columns], True

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(device)

    truth = tensor(row_label == target[queries.owner, None])
    weight = tensor((row_label != UNKNOWN) & (target[queries.owner, None] >= 0))
    size, taught = tensor(np.append(sizes, [1, 1, 1])[target]), tensor(target >= 0)
    owner = torch.from_numpy(queries.owner).to(device)

    def total(values: Tensor) -> Tensor:
        return values.new_zeros(count).index_add_(0, owner, values.sum(1))

    masks = scores = torch.zeros((), device=device)
    for answer in answers:
        inside = answer.masks.sigmoid() * weight
        dice = 1 - (2 * total(inside * truth) + 1) / (total(inside) + size + 1)
        entropy = total(cross_entropy(answer.masks, truth, weight, reduction="none")) / (size + 100)
        masks = masks + ((2 * dice + entropy) * taught).sum() / (taught.sum() + 1)
        scores = scores + cross_entropy(answer.scores, tensor(quality), tensor(scored), reduction="sum") / (count + 4)
    return {"masks": masks / len(answers), "scores": 1.5 * scores / len(answers)}
