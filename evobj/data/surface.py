"""Samples on a mesh's large faces, where its vertices alone would leave holes."""

import numpy as np

from evobj.data.formats.common import AGAIN, CHUNK, BadFile

SPACING = 0.02  # metres between samples
LARGE_EDGE = 0.10  # metres: a face with a longer edge is sampled
HOLE_EDGE = 0.25  # metres: the same, in a mesh that is mostly fine
MAX_SAMPLES = 4_000_000  # past this, the spacing grows
_STOREY = 2.5  # metres


def sample_large_faces(points: np.ndarray, faces: np.ndarray, metre: float | None = None) -> np.ndarray | None:
    """Sample large faces evenly by area. The same mesh always gives the same samples.

    Args:
        points: (N, 3) vertices. Faces that touch a NaN are left out.
        faces: (F, 3) vertex indices.
        metre: The length of a metre in the mesh's units. By default it is estimated from the mesh's proportions, so
            that a mesh gives the same samples in any unit.

    Returns:
        (M, 3) samples in the coordinates and dtype of `points`, or None if no face is large.
    """
    if not len(faces):
        return None
    if faces.min() < 0 or faces.max() >= len(points):
        raise BadFile(f"has faces that refer to vertices beyond its {len(points):,}: {AGAIN}")
    area, longest = _measure(points, faces)
    if not area.any():
        return None
    metre = metre or _estimate_metre(_sample(points, faces, area, 4096), area.sum())
    large = longest > LARGE_EDGE * metre
    if area[large].sum() < area.sum() / 3:  # a scanner's mesh, whose vertices are what the networks learn from
        large = longest > HOLE_EDGE * metre
    count = int(min(area[large].sum() / (SPACING * metre) ** 2, MAX_SAMPLES))
    return _sample(points, faces[large], area[large], count) if count else None


def _measure(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each face's area and longest edge, from the squared lengths of its edges."""
    area, longest = np.empty(len(faces)), np.empty(len(faces))
    for start in range(0, len(faces), CHUNK):
        part = slice(start, start + CHUNK)
        a, b, c = (points.take(corner, axis=0) for corner in faces[part].T)
        with np.errstate(invalid="ignore", over="ignore"):
            p, q, r = (np.einsum("ij,ij->i", edge, edge, dtype=float) for edge in (a - b, b - c, c - a))
            area[part] = np.sqrt(4 * p * q - (p + q - r) ** 2) / 4
        longest[part] = np.sqrt(np.maximum(np.maximum(p, q), r))
    return np.where(np.isfinite(area), area, 0), longest


def _estimate_metre(samples: np.ndarray, area: float) -> float:
    """A metre, within a factor of about two, taking the free space between surfaces to be one storey high.

    That is a room's thinnest extent, and in a building of many rooms the mean chord, 4 x volume / area.
    """
    extent = np.ptp(np.percentile(samples, [0.5, 99.5], axis=0), axis=0)
    return float(max(min(extent.min(), 4 * extent.prod() / area) / _STOREY, extent.max() / 200))


def _sample(points: np.ndarray, faces: np.ndarray, area: np.ndarray, count: int) -> np.ndarray:
    """`count` points, of which each face gets its share to within one."""
    rng, total = np.random.default_rng(0), np.cumsum(area)
    samples = np.empty((count, 3), points.dtype)
    for start in range(0, count, CHUNK):
        ranks = np.arange(start, min(start + CHUNK, count))
        a, b, c = (points[corner] for corner in faces[np.searchsorted(total, (ranks + 0.5) * total[-1] / count)].T)
        u, v = rng.random((2, len(ranks), 1))
        samples[ranks] = a + np.sqrt(u) * ((b - a) + v * (c - b))
    return samples
