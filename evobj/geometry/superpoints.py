"""Superpoints: patches of smooth surface, by Felzenszwalb and Huttenlocher's graph segmentation on normals."""

import numpy as np

from evobj.geometry.kernels import serial
from evobj.geometry.normals import NEIGHBOURS, local_normals

_COARSENESS = 0.05  # a larger one gives larger patches
_SMALLEST = 12  # points in a patch


def superpoints(points: np.ndarray) -> np.ndarray:
    """Label (N, 3) evenly spaced points with patch numbers (N,) from 0."""
    if len(points) <= NEIGHBOURS:
        return np.zeros(len(points), np.int64)
    normals, near = local_normals(points)
    a, b = np.arange(len(points)).repeat(6), near[:, 1:7].ravel()
    bend = 1 - np.abs((normals[a] * normals[b]).sum(1), dtype=np.float64)
    order = np.argsort(bend, kind="stable")
    root = _merge(a[order], b[order], bend[order], len(points), _COARSENESS, _SMALLEST)
    return np.unique(root, return_inverse=True)[1]


def snap(mask: np.ndarray, patch: np.ndarray) -> np.ndarray:
    """The indices of all points whose patch has at least half its points among the indices `mask`."""
    sizes = np.bincount(patch)
    return np.flatnonzero((2 * np.bincount(patch[mask], minlength=len(sizes)) >= sizes)[patch])


@serial
def _root(parent: np.ndarray, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@serial
def _merge(a: np.ndarray, b: np.ndarray, bend: np.ndarray, count: int, coarseness: float, smallest: int) -> np.ndarray:
    parent, size, allowed = np.arange(count), np.ones(count), np.full(count, coarseness)
    for absorb_small in (False, True):
        for edge in range(len(a)):
            p, q = _root(parent, a[edge]), _root(parent, b[edge])
            joins = min(size[p], size[q]) < smallest if absorb_small else bend[edge] <= min(allowed[p], allowed[q])
            if p != q and joins:
                parent[q], size[p] = p, size[p] + size[q]
                allowed[p] = bend[edge] + coarseness / size[p]
    for i in range(count):
        parent[i] = _root(parent, i)
    return parent
