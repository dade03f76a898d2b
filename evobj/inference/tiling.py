"""Overlapping tiles, so that memory does not grow with a building."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

_CHUNK = 1 << 20
_CORE = 8  # cells along a tile, not counting the ring of cells that it shares


class Cells:
    """A scan's points below a height, indexed by storey and by square cell of the floor."""

    def __init__(self, local: np.ndarray, storey: np.ndarray, side: float, top: float) -> None:
        self.side = side
        self._points: dict[tuple[int, int, int], list[np.ndarray]] = defaultdict(list)
        for start in range(0, len(local), _CHUNK):
            part, level = local[start : start + _CHUNK], storey[start : start + _CHUNK]
            index = np.flatnonzero((part[:, 2] <= top) & (level >= 0))
            if not len(index):
                continue
            cell = [level[index].astype(np.int64), *(np.floor(part[index, a] / side).astype(np.int64) for a in (0, 1))]
            lows = [int(axis.min()) for axis in cell]
            shape = [int(axis.max()) - low + 1 for axis, low in zip(cell, lows, strict=True)]
            key = ((cell[0] - lows[0]) * shape[1] + cell[1] - lows[1]) * shape[2] + cell[2] - lows[2]
            key = key.astype(np.min_scalar_type(key.max()))  # narrow keys sort by radix
            order = np.argsort(key, kind="stable")
            cuts = np.flatnonzero(np.diff(key[order])) + 1
            groups = np.split((index[order] + start).astype(np.int32), cuts)
            for first, group in zip(order[np.append(0, cuts)], groups, strict=True):
                self._points[int(cell[0][first]), int(cell[1][first]), int(cell[2][first])].append(group)

    def around(self, storey: int, xy: np.ndarray, radius: float) -> np.ndarray:
        """The indices of the points in all cells that a circle's bounding square touches."""
        low, high = (np.floor((xy + sign * radius) / self.side).astype(int) for sign in (-1, 1))
        return self._within(storey, low, high + 1)

    def tiles(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield each tile's point indices, and the low and high corners (2,) of the part that it answers for."""
        for storey in sorted({key[0] for key in self._points}):
            cells = np.array([key[1:] for key in self._points if key[0] == storey])
            first, span = cells.min(0), np.ptp(cells, axis=0) + 1
            size = -(-span // -(-np.maximum(span - 2, 1) // _CORE))  # equal tiles, and one only if a ring would do
            for low in np.unique((cells - first) // size, axis=0) * size + first:
                yield self._within(storey, low - 1, low + size + 1), low * self.side, (low + size) * self.side

    def _within(self, storey: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        cells = product([storey], range(low[0], high[0]), range(low[1], high[1]))
        return np.concatenate([np.zeros(0, np.int32), *(part for key in cells for part in self._points.get(key, ()))])
