"""Clean up another segmenter's masks."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from evobj.data.masks import as_masks
from evobj.geometry.boxes import turn_about_z
from evobj.geometry.voxels import voxelize
from evobj.inference.found import Found
from evobj.inference.model import Model
from evobj.inference.rooms import Rooms, Units, Up, as_points
from evobj.inference.tiling import Cells
from evobj.ranks import pick_device

_TURNS = (0.0, 2.4)
_FEWEST_POINTS = 20
_KNOWN_QUALITY, _KNOWN_OVERLAP = 0.4, 0.15
_ALREADY_GOOD, _CLOSE, _DUPLICATE = 0.9, 0.7, 0.6  # IoU


class Refiner:
    """Gives each mask to the discerner as a hint, and takes the object that it marks.

    Attributes:
        identity: The model's name, category and digest.
    """

    def __init__(self, model: Model, device: torch.device) -> None:
        self.identity = [model.identity("discerner")]
        self._category, self._limits, self._net = model.category, model.limits, model.load("discerner", device)

    @classmethod
    def load(cls, model: str | Path = "chair", device: str | torch.device = "auto") -> "Refiner":
        """Open a model folder or a shipped model, on CUDA if there is one."""
        return cls(Model.open(model), pick_device(device))

    def refine(
        self,
        points: Any,
        masks: Any,
        scores: Any = None,
        *,
        up: Up = None,
        units: Units = None,
        surface: np.ndarray | None = None,
    ) -> Found:
        """Refine K masks. Mask k of the result answers input mask k; one that shows no known object is unchanged.

        Args:
            points: As `Segmenter.segment` takes them.
            masks: An (N,) label vector, a (K, N) or (N, K) matrix, a list of masks or index arrays, or a `Found`.
            scores: (K,), which the result keeps. Without them, it has the refiner's own confidence.
            up: A signed axis such as "+y", or a vector. Inferred if None.
            units: "m", "cm", "mm", "ft", "in", or the metres in one unit. Inferred if None.
            surface: (M, 3) more points to look at, such as samples on a mesh's large faces.
        """
        points = as_points(points)
        given = as_masks(masks, len(points), scores)
        rooms = Rooms.of(points, up, units, surface)
        cells = Cells(rooms.local, rooms.storey, self._limits.max_radius, self._limits.top)
        answers = [self._refine(rooms, cells, mask) for mask in given.indices]
        refined, quality = [mask for mask, _ in answers], np.array([quality for _, quality in answers])
        score = quality if given.scores is None else np.asarray(given.scores)
        own = [mask[mask < rooms.count] for mask in refined]
        duplicate_of = _duplicates(own, np.lexsort((-quality, -score)), rooms.count)
        status = tuple(
            "duplicate" if other >= 0 else "unchanged" if np.array_equal(old, new) else "refined"
            for old, new, other in zip(given.indices, own, duplicate_of, strict=True)
        )
        category = [self._category if value else "unknown" for value in quality]
        return rooms.found(refined, score, category, status=status, duplicate_of=duplicate_of)

    def _refine(self, rooms: Rooms, cells: Cells, mask: np.ndarray) -> tuple[np.ndarray, float]:
        """Return a mask's ascending indices into `rooms.local` and its quality, which is 0 for an unknown thing."""
        radius, valid = 1.2 * self._limits.max_radius, mask[rooms.storey[mask] >= 0]
        if len(valid) < _FEWEST_POINTS:
            return mask, 0.0
        storey = int(np.bincount(rooms.storey[valid]).argmax())
        own = rooms.local[valid[rooms.storey[valid] == storey]]
        raised = own[own[:, 2] > 0.1 * self._limits.min_height]
        axis = np.median((raised if len(raised) else own)[:, :2], axis=0)
        for _ in range(2):  # a mask that is cut short or spills over is off centre, so look again from the object's
            index = cells.around(storey, axis, radius)
            index = np.sort(index[np.linalg.norm(rooms.local[index, :2] - axis, axis=1) <= radius])
            given = np.isin(index, mask, assume_unique=True)
            if given.sum() < max(_FEWEST_POINTS, _KNOWN_OVERLAP * len(mask)):
                return mask, 0.0
            chance, quality = self._discern(rooms.local[index] - np.append(axis, 0), given, index < rooms.count)
            if (chance > 0.5).sum() < _FEWEST_POINTS:
                return mask, 0.0
            axis, before = rooms.local[index[chance > 0.5], :2].mean(0), axis
            if np.linalg.norm(axis - before) < 0.2 * radius:
                break
        close = (given & (chance > 0.5)).sum() > _CLOSE * (given | (chance > 0.5)).sum()
        marked = chance + np.where(given, 1, -1) * (0.3 if close else 0.05) > 0.5  # in doubt, a close input stands
        shared = (marked & given).sum()
        iou = shared / (len(mask) + (marked & (index < rooms.count)).sum() - shared)
        if quality < _KNOWN_QUALITY or iou < _KNOWN_OVERLAP:
            return mask, 0.0
        clearly_wrong = (given & (chance < 0.02)).any() or given.sum() < len(mask)
        return (mask if iou > _ALREADY_GOOD and not clearly_wrong else index[marked]), quality

    def _discern(self, crop: np.ndarray, given: np.ndarray, labelled: np.ndarray) -> tuple[np.ndarray, float]:
        """Each point's foreground probability, and the quality, averaged over turns of the crop."""
        atoms = voxelize(crop, self._net.voxel / 2)
        hint = atoms.mean((2.0 * given - 1) * labelled)
        chances, qualities = self._net.predict(
            [atoms.centroids @ turn_about_z(a) for a in _TURNS], [hint] * len(_TURNS)
        )
        return np.mean(chances, 0)[atoms.of_point], float(qualities.mean())


def _duplicates(masks: list[np.ndarray], order: np.ndarray, count: int) -> np.ndarray:
    """For each mask, the one before it in `order` that it repeats, or -1."""
    duplicate_of, marked = np.full(len(masks), -1, np.int32), np.zeros(count, bool)
    covered, sizes, kept = np.zeros(count, bool), np.array([len(mask) for mask in masks]), list[int]()
    for k in order[sizes[order] > 0]:
        if covered[masks[k]].mean() > _DUPLICATE:
            marked[masks[k]] = True
            for other in kept:
                if _DUPLICATE < sizes[other] / sizes[k] < 1 / _DUPLICATE:
                    shared = np.count_nonzero(marked[masks[other]])
                    if shared > _DUPLICATE * (sizes[k] + sizes[other] - shared):
                        duplicate_of[k] = other
                        break
            marked[masks[k]] = False
        if duplicate_of[k] < 0:
            covered[masks[k]] = True
            kept.append(k)
    return duplicate_of
