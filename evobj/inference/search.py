"""From the segmenter network's queries to objects: several views of a tile, their consensus, and the seams."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from evobj.geometry.boxes import turn_about_z
from evobj.geometry.voxels import voxelize
from evobj.inference.tiling import Cells
from evobj.models.batch import VoxelBatch
from evobj.models.mask_transformer import MaskTransformer

VIEWS = 3
_SAME_OBJECT = 0.4  # IoU
_LEAST_SCORE, _FEWEST_VOXELS = 0.002, 12
_CONTEXT = 0.3  # metres around an object's reach
_SEAM = 0.25  # metres past its edge for which a tile still reports objects


@dataclass(frozen=True)
class Proposal:
    """A soft mask: point indices (n,) with their probabilities (n,), a score, and a centre (3,) in metres."""

    index: np.ndarray
    chance: np.ndarray
    score: float
    centre: np.ndarray
    view: int = 0


def cells_for(net: MaskTransformer, local: np.ndarray, storey: np.ndarray) -> Cells:
    """Index points in cells wide enough that a ring of them holds any object with its surroundings."""
    return Cells(local, storey, net.reach + 1.0, net.limits.top)


def find_objects(net: MaskTransformer, local: np.ndarray, cells: Cells, views: int = VIEWS) -> list[Proposal]:
    """Find disjoint objects among local points (N, 3), by falling score. Indices are ascending."""
    found = []
    for index, low, high in cells.tiles():
        # Half-size voxels stand in for the points, which bounds the work on dense scans and keeps edges fine.
        atoms = voxelize(local.take(index, axis=0), net.voxel / 2)
        proposals = _propose(net, atoms.centroids, 0)
        if proposals and views > 1:  # further views go only where the first saw a trace of something
            near = _around(atoms.centroids, np.array([item.centre for item in proposals]), net.reach + _CONTEXT)
            for view in range(1, views):
                proposals += [replace(p, index=near[p.index]) for p in _propose(net, atoms.centroids[near], view)]
        objects = _consensus(proposals, len(atoms.keys), views, net.reach)
        members = _Members(atoms.of_point, len(atoms.keys), [item.index for item in objects])
        for item in objects:
            if ((item.centre[:2] > low - _SEAM) & (item.centre[:2] < high + _SEAM)).all():
                points, chance = members.of(item.index, item.chance)
                order = np.argsort(index[points])
                found.append(Proposal(index[points][order], chance[order], item.score, item.centre))
    taken, kept = np.zeros(len(local), bool), []
    for item in sorted(found, key=lambda item: -item.score):
        free = ~taken[item.index]
        if free.mean() > 0.5:  # else the next tile saw it too
            taken[item.index] = True
            kept.append(Proposal(item.index[free], item.chance[free], item.score, item.centre))
    return kept


def find_in_room(net: MaskTransformer, points: np.ndarray, views: int = VIEWS) -> list[Proposal]:
    """`find_objects` for one storey of local points (N, 3)."""
    return find_objects(net, points, cells_for(net, points, np.zeros(len(points), np.int16)), views)


def _around(points: np.ndarray, centres: np.ndarray, radius: float) -> np.ndarray:
    """The indices of the points within about `radius` of any centre, horizontally."""
    side = radius / 5
    x, y = (np.floor(points[:, axis] / side).astype(np.int32) for axis in (0, 1))
    grid_x, grid_y = ((np.arange(cells.min(), cells.max() + 1) + 0.5) * side for cells in (x, y))
    near = np.zeros((len(grid_x), len(grid_y)), bool)
    for centre in centres:
        near |= (grid_x[:, None] - centre[0]) ** 2 + (grid_y - centre[1]) ** 2 < radius**2
    return np.flatnonzero(near[x - x.min(), y - y.min()])


class _Members:
    """Looks up the points of voxels, among the voxels in `wanted`."""

    def __init__(self, of_point: np.ndarray, voxels: int, wanted: list[np.ndarray]) -> None:
        live = np.zeros(voxels + 1, bool)
        for index in wanted:
            live[index] = True
        points = np.flatnonzero(live[of_point])
        self._points = points[np.argsort(of_point[points])]
        self._counts = np.bincount(of_point[points], minlength=voxels)
        self._ends = self._counts.cumsum()

    def of(self, voxels: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points of these voxels, each with its voxel's value."""
        counts = self._counts[voxels]
        places = np.arange(counts.sum()) + (self._ends[voxels] - counts.cumsum()).repeat(counts)
        return self._points[places], values.repeat(counts)


@torch.inference_mode()
def _propose(net: MaskTransformer, points: np.ndarray, view: int) -> list[Proposal]:
    """Run the network once, with the points turned and the grid shifted differently for each view."""
    turn = turn_about_z(2.4 * view).astype(np.float32)
    shift = np.array([0, 0, ((0.37 * view + 0.5) % 1 - 0.5) * 0.6 * net.voxel], np.float32)
    batch = VoxelBatch.of([points @ turn + shift], net.voxel, net.head.weight.device)
    voxels = net(batch)
    queries = net.propose(batch, *net.peaks(batch, voxels))
    if not len(queries.owner):
        return []
    answer = net.decode(batch, voxels, queries)[-1]
    chance, scores = answer.masks.sigmoid().cpu().numpy(), answer.scores.sigmoid().tolist()
    likely, rows = chance > 0.1, np.searchsorted(queries.owner, np.arange(len(scores) + 1))
    members, proposals = _Members(batch.voxels.of_point, len(batch.cloud), [queries.voxel[likely]]), []
    for q, score in enumerate(scores):
        own = slice(rows[q], rows[q + 1])
        if score >= _LEAST_SCORE and (chance[own] > 0.5).sum() >= _FEWEST_VOXELS:
            mask = members.of(queries.voxel[own][likely[own]], chance[own][likely[own]])
            proposals.append(Proposal(*mask, score, turn @ (queries.seeds[q] - shift), view))
    return proposals


def _consensus(proposals: list[Proposal], count: int, views: int, reach: float) -> list[Proposal]:
    """Average the proposals of each object over the views, and give each of `count` points to one object at most."""
    proposals = sorted(proposals, key=lambda item: -item.score)
    cores = [item.index[item.chance > 0.5] for item in proposals]
    centres, left = np.array([item.centre for item in proposals]), np.ones(len(proposals), bool)
    marked, total, merged = np.zeros(count, bool), np.zeros(count, np.float32), []
    for lead, core in enumerate(cores):
        if not left[lead]:
            continue
        marked[core] = True
        best: dict[int, Proposal] = {}
        for other in np.flatnonzero(left & (np.abs(centres - centres[lead]).max(1) < reach)):
            shared = np.count_nonzero(marked[cores[other]])
            if shared > _SAME_OBJECT * (len(core) + len(cores[other]) - shared):
                left[other] = False
                best.setdefault(proposals[other].view, proposals[other])
        marked[core] = False
        weight, reached = sum(item.score for item in best.values()), []
        for item in best.values():
            reached.append(item.index[total[item.index] == 0])
            total[item.index] += item.chance * (item.score / weight)
        index = np.concatenate(reached)
        inside = index[total[index] > 0.5]
        merged.append(Proposal(inside, total[inside], weight / views, centres[lead]))
        total[index] = 0

    kept = []
    for item in sorted(merged, key=lambda item: -item.score):
        if len(item.index) and marked[item.index].mean() < 0.6:  # else it is a part of better objects, or a blend
            marked[item.index] = True
            total[item.index] = np.maximum(total[item.index], item.chance * item.score)
            kept.append(item)
    wins = [item.chance * item.score >= total[item.index] for item in kept]
    return [
        Proposal(item.index[won], item.chance[won], item.score, item.centre)
        for item, won in zip(kept, wins, strict=True)
        if won.any()
    ]
