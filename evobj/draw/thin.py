"""Choosing which points of a large scan to show. The same input always gives the same choice."""

import numpy as np

_CHUNK = 1 << 20


def sample(count: int, budget: int) -> np.ndarray:
    """At most `budget` ascending indices below `count`: one from each equal stretch, so scan lines do not alias."""
    if count <= budget:
        return np.arange(count)
    edges = np.arange(budget + 1) * count // budget
    return edges[:-1] + (np.random.default_rng(0).random(budget) * np.diff(edges)).astype(np.int64)


def union(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The ascending indices that are in either list. `np.union1d` hashes them, which is many times slower."""
    joined = np.sort(np.concatenate([a, b]))
    return joined[np.diff(joined, prepend=-1) > 0]


def sample_objects(instance: np.ndarray, budget: int) -> np.ndarray:
    """Ascending indices of about `budget` object points, shared equally so that small objects stay whole.

    Args:
        instance: (N,) each point's object, or -1.
        budget: How many points to keep. Each object keeps at least one.
    """
    starts = range(0, len(instance), _CHUNK)
    counts = np.zeros(instance.max(initial=-1) + 1, np.int64)
    for start in starts:
        ids = instance[start : start + _CHUNK]
        counts += np.bincount(ids[ids >= 0], minlength=len(counts))
    if counts.sum() <= budget:
        return np.flatnonzero(instance >= 0)
    ordered = np.sort(counts)
    quota = ((budget - np.cumsum(ordered) + ordered) / np.arange(len(counts), 0, -1)).max()
    chance, random = quota / np.maximum(counts, 1), np.random.default_rng(0)
    kept, some = [], np.full(len(counts), -1)
    for start in starts:
        index = start + np.flatnonzero(instance[start : start + _CHUNK] >= 0)
        some[instance[index]] = index
        kept.append(index[random.random(len(index)) < chance[instance[index]]])
    return union(np.concatenate(kept), some[some >= 0])


def spread(points: np.ndarray, budget: int) -> np.ndarray:
    """Ascending indices of at most `budget` of (N, 3) finite points in metres, one a voxel, to even out density."""
    index, size = np.arange(len(points)), 0.01
    while len(index) > budget:
        cells = np.floor((points[index] - points[index].min(axis=0)) / size).astype(np.int64)
        index = index[np.unique(cells @ [1 << 42, 1 << 21, 1], return_index=True)[1]]
        size *= max((len(index) / budget) ** 0.4, 1.15)
    return np.sort(index)
