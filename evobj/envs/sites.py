"""Scans as the agent explores them, loaded as needed."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from evobj.data.datasets import Dataset, open_dataset
from evobj.data.read import read_scan
from evobj.data.scan import Scan
from evobj.errors import UserError
from evobj.geometry.superpoints import superpoints
from evobj.geometry.voxels import voxelize
from evobj.inference.results_command import scan_options
from evobj.inference.rooms import Rooms, Units, Up, as_points
from evobj.inference.search import find_in_room
from evobj.models.mask_transformer import MaskTransformer
from evobj.simulate.library import Library
from evobj.simulate.rooms import make_room

BANDS = 4  # of height
_MOST_CELLS = 4_000_000
_SIMULATED_SEED = 1_000_037


@dataclass(frozen=True)
class Site:
    """One scan up to the objects' height, in metres, with its storeys side by side along X and X, Y from zero.

    Attributes:
        points: (A, 3) float32, one for each half-size voxel, in ascending order of that voxel's X.
        of_point: (N,) for each of the scan's own points, its row of `points`, or -1.
        belief: (A,) the frozen segmenter's confidence that a point is on an object.
        proposal: (A,) the number of that object, or -1.
        cell: The side of the floor plan's cells.
        plan: (BANDS + 2, X, Y) in [0, 1]: each cell's fill in bands of height, belief, and proposed centres.
    """

    points: np.ndarray
    of_point: np.ndarray
    belief: np.ndarray
    proposal: np.ndarray
    cell: float
    plan: np.ndarray

    @classmethod
    def of(cls, rooms: Rooms, segmenter: MaskTransformer) -> "Site":
        """Prepare a scan."""
        limits, local = segmenter.limits, rooms.local.copy()
        used, cell = (rooms.storey >= 0) & (local[:, 2] <= limits.top), 0.3 * limits.max_radius
        if used.any():
            local[:, :2] -= local[used, :2].min(0)
            local[:, 0] += rooms.storey * (local[used, 0].max() + 8 * limits.max_radius)
        atoms = voxelize(local, segmenter.voxel / 2, used.astype(np.int16) - 1)
        points = atoms.centroids
        cells = (points[:, :2] / cell).astype(np.int64)
        shape = cells.max(0, initial=0) + 1
        if shape.prod() > _MOST_CELLS:
            raise UserError(
                f"discovery takes up to {_MOST_CELLS * cell**2:,.0f} square metres a scan. Cut it into parts"
            )
        belief, plan = np.zeros(len(points), np.float32), np.zeros((BANDS + 2, *shape), np.float32)
        proposal = np.full(len(points), -1, np.int32)
        for number, item in enumerate(find_in_room(segmenter, points)):
            belief[item.index], proposal[item.index] = item.chance * item.score, number
            x, y = (points[item.index, :2].mean(0) / cell).astype(int)
            plan[-1, x, y] = max(plan[-1, x, y], item.score**0.5)
        band = np.digitize(points[:, 2] / limits.top, [0.05, 0.35, 0.65])
        np.add.at(plan, (band, *cells.T), 1)
        np.add.at(plan[BANDS], tuple(cells.T), belief)
        plan[:-1] = np.minimum(np.log1p(plan[:-1]) / np.log(4 * (2 * cell / segmenter.voxel) ** 2), 1)
        return cls(points, atoms.of_point[: rooms.count], belief, proposal, cell, plan)

    def crop(self, xy: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """The rows (n,) of `points` in an upright cylinder, and those points (n, 3) centred on its axis."""
        start, end = np.searchsorted(
            self._sorted_x, (xy[0] + np.array([-1, 1]) * (radius + self.cell)).astype(np.float32)
        )
        slab = self.points[start:end] - np.append(xy, 0).astype(np.float32)
        inside = np.flatnonzero(slab[:, 0] ** 2 + slab[:, 1] ** 2 <= radius**2)
        return inside + start, slab.take(inside, axis=0)

    def scan_indices(self, rows: np.ndarray) -> np.ndarray:
        """The indices of the scan's own points that rows of `points` stand for."""
        chosen = np.zeros(len(self.points) + 1, bool)
        chosen[rows] = True
        return np.flatnonzero(chosen[self.of_point])

    @cached_property
    def starts(self) -> np.ndarray:
        """(S, 2) the cells where episodes may start: those with something above the floor, if there are any."""
        filled = self.plan[1:BANDS].any(0)
        return np.argwhere(filled | ~filled.any())

    @cached_property
    def patches(self) -> np.ndarray:
        """(A,) each point's superpoint."""
        return superpoints(self.points)

    @cached_property
    def _sorted_x(self) -> np.ndarray:
        return np.maximum.accumulate(self.points[:, 0])


@dataclass(frozen=True)
class Scans:
    """A list of scans that are read on request: their names, and `read(i)`."""

    names: Sequence[str]
    read: Callable[[int], Scan]

    @classmethod
    def simulated(cls, library: Library, count: int) -> "Scans":
        """A fixed list of simulated rooms, without their labels."""

        def read(index: int) -> Scan:
            return Scan(Path(), make_room(library, (_SIMULATED_SEED, index), size=(4, 6)).points, up="+z", units="m")

        return cls([f"simulated_{index}" for index in range(count)], read)

    @classmethod
    def given(cls, scans: Any) -> "Scans":
        """Take a data set, a file or folder, an (N, 3) cloud, or a list of files and clouds."""
        if isinstance(scans, str | os.PathLike) and Path(scans).is_dir():
            scans = open_dataset("folder", Path(scans), "all", purpose="train")
        if isinstance(scans, Dataset):
            return cls(scans.names, scans.scan)
        items = list(scans) if isinstance(scans, list | tuple) else [scans]
        if not items:
            raise UserError("scans is empty. Give at least one scan, or None for simulated rooms")
        paths = [isinstance(item, str | os.PathLike) for item in items]
        return cls(
            [str(item) if paths[i] else f"scan {i}" for i, item in enumerate(items)],
            lambda i: read_scan(Path(items[i])) if paths[i] else Scan(Path(), as_points(items[i])),
        )


@dataclass
class Sites:
    """Prepares scans on request, and keeps only the most recent ones.

    Attributes:
        scans: The scans.
        segmenter: Gives their beliefs. It must not be trained meanwhile.
        keep: How many to keep.
        up: For all scans, in place of what they declare or suggest.
        units: Likewise.
        skip: Is told of a scan that cannot be used, which then counts as empty. If None, that is an error.
    """

    scans: Scans
    segmenter: MaskTransformer
    keep: int
    up: Up = None
    units: Units = None
    skip: Callable[[UserError], None] | None = None
    _cache: dict[int, Site] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.scans.names)

    def __getitem__(self, index: int) -> Site:
        site = self._cache.pop(index) if index in self._cache else self._prepare(index)
        self._cache[index] = site  # the most recent is last
        if len(self._cache) > self.keep:
            del self._cache[next(iter(self._cache))]
        return self._cache[index]

    def _prepare(self, index: int) -> Site:
        try:
            scan = self.scans.read(index)
            return Site.of(Rooms.of(scan.points, **scan_options(scan, self.up, self.units)), self.segmenter)
        except UserError as error:
            problem = UserError(f"{self.scans.names[index]}: {error}")
            if self.skip is None:
                raise problem from error
            self.skip(problem)
            return Site.of(Rooms.of(np.zeros((1, 3)), "+z", "m"), self.segmenter)
