"""Clean up another segmenter's masks."""

from collections.abc import Iterator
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
from evobj.inference.search import cells_for, find_objects
from evobj.inference.tiling import Cells
from evobj.metrics.ap import index_iou
from evobj.ranks import pick_device

_TURNS = (0.0, 2.4)
_VIEWS = 2
_FEWEST_POINTS = 20
_KNOWN_QUALITY, _KNOWN_OVERLAP = 0.4, 0.15
_ALREADY_GOOD, _CLOSE, _DUPLICATE, _FAR = 0.9, 0.7, 0.6, 0.5  # IoU


class Refiner:
    """Gives each mask to the discerner as a hint, and takes the object that it marks.

    A mask that is far from that object misleads as a hint. It becomes the segmenter's object there, if there is one.

    Attributes:
        identity: The model's name, category and digest.
    """

    def __init__(self, model: Model, device: torch.device) -> None:
        both = model.holder("segmenter") is not None  # a model that is still being pretrained may have none
        self.identity = [model.identity("discerner", "segmenter") if both else model.identity("discerner")]
        self._segmenter: Any = model.load("segmenter", device) if both else None
        self._min_score = model.min_score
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
        doubtful = [
            k
            for k, (mask, (new, quality)) in enumerate(zip(given.indices, answers, strict=True))
            if self._segmenter and (not quality or index_iou(mask, new[new < rooms.count]) < _FAR)
        ]
        for k, answer in self._segment_near(rooms, cells, {k: given.indices[k] for k in doubtful}):
            answers[k] = answer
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
        radius, (storey, own) = 1.2 * self._limits.max_radius, _place(rooms, mask)
        if len(own) < _FEWEST_POINTS:
            return mask, 0.0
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

    def _segment_near(
        self, rooms: Rooms, cells: Cells, masks: dict[int, np.ndarray]
    ) -> Iterator[tuple[int, tuple[np.ndarray, float]]]:
        """Segment the masks' surroundings once. Yields the key of each mask that has an object, with that answer."""
        storeys = np.full_like(rooms.storey, -1)  # of the points to look at
        for mask in masks.values():
            storey, own = _place(rooms, mask)
            low = own[own[:, 2] <= self._limits.top, :2]
            if len(low) >= max(_FEWEST_POINTS, _KNOWN_OVERLAP * len(mask)):
                reach = np.ptp(low, axis=0).max() / 2 + 0.5 * self._limits.max_radius
                storeys[cells.around(storey, (low.min(0) + low.max(0)) / 2, reach)] = storey
        if storeys.max(initial=-1) < 0:
            return
        found = find_objects(self._segmenter, rooms.local, cells_for(self._segmenter, rooms.local, storeys), _VIEWS)
        found, number = [item for item in found if item.score >= self._min_score], np.zeros(len(storeys), np.int32)
        for k, item in enumerate(found):
            number[item.index] = k + 1
        sizes = np.bincount(number[: rooms.count], minlength=len(found) + 1)[1:]
        for key, mask in masks.items() if found else ():
            shared = np.bincount(number[mask], minlength=len(found) + 1)[1:]
            iou = shared / np.maximum(len(mask) + sizes - shared, 1)
            if iou.max() >= _KNOWN_OVERLAP:
                best = found[iou.argmax()]
                yield key, (mask if iou.max() > _ALREADY_GOOD else best.index, best.score)

    def _discern(self, crop: np.ndarray, given: np.ndarray, labelled: np.ndarray) -> tuple[np.ndarray, float]:
        """Each point's foreground probability, and the quality, averaged over turns of the crop."""
        atoms = voxelize(crop, self._net.voxel / 2)
        hint = atoms.mean((2.0 * given - 1) * labelled)
        chances, qualities = self._net.predict(
            [atoms.centroids @ turn_about_z(a) for a in _TURNS], [hint] * len(_TURNS)
        )
        return np.mean(chances, 0)[atoms.of_point], float(qualities.mean())


def _place(rooms: Rooms, mask: np.ndarray) -> tuple[int, np.ndarray]:
    """The storey that holds most of a mask, and the mask's local points (n, 3) there."""
    storey = int(np.bincount(rooms.storey[mask] + 1, minlength=2)[1:].argmax())
    return storey, rooms.local[mask[rooms.storey[mask] == storey]]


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
