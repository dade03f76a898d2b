"""A small stand-in for a scan of unknown units and orientation: a sample without strays, and its flat patches."""

from dataclasses import dataclass

import numpy as np

from evobj.errors import UserError

_SAMPLE_LIMITS = (32_000, 1_000_000)  # between these, the sample is a tenth of the scan
_GOLDEN = (5**0.5 - 1) / 2
_POINTS_A_CELL = 12
_PATCHES_ACROSS = 24  # enough for a scan's thinnest side
_FULL_PATCH = 7  # points that a normal needs
_OUTLYING_SHARE = 0.02  # a distant cluster with this share of the points is more of the scan, not strays


@dataclass(frozen=True)
class Survey:
    """Coordinates are relative to `centre`, in the scan's own axes and units, one point a column.

    Attributes:
        centre: (3,) a point in the midst of the scan, in its coordinates.
        sample: (3, n) distinct points of the scan's main body.
        outlying: (3, k) points of sizeable parts far from the main body.
        even: (3, m) the sample thinned to one point in each cube of side `spacing`, so that counts measure area.
        spacing: About the distance between neighbours in `even`.
        facing: (3, m) the normal of the patch round each point of `even`, or zero where that is not flat.
        normals: (3, p) unit normals, of either sign, of the flat patches. A patch is two spacings wide.
        flat_share: The share of all patches that are flat: near 0 for a cloud without surfaces.
    """

    centre: np.ndarray
    sample: np.ndarray
    outlying: np.ndarray
    even: np.ndarray
    spacing: float
    facing: np.ndarray
    normals: np.ndarray
    flat_share: float


def survey_scan(points: np.ndarray) -> Survey:
    """Survey (N, 3) points. The result scales with their units and does not depend on their offset."""
    sample = _draw_sample(points)
    centre = np.median(sample, axis=1)
    sample, outlying = _drop_strays(sample - centre[:, None])
    part, cell = sample, _patch_side(sample)
    if sample.shape[1] > _SAMPLE_LIMITS[0]:
        # A building needs the whole sample. In one room, it would give patches no larger than the scanner's noise.
        finest = np.sqrt(12 * abs(np.linalg.eigvalsh(np.cov(sample))[0])) / _PATCHES_ACROSS
        if cell < finest:
            part = sample[:, : max(_SAMPLE_LIMITS[0], int(sample.shape[1] * (cell / finest) ** 2))]
            cell = _patch_side(part)
    _, patch, counts = np.unique(cell_keys(part, cell), return_inverse=True, return_counts=True)
    crowded = counts[patch] > 2
    body = np.flatnonzero(crowded | (crowded.mean() <= 0.5))
    even = body[np.unique(cell_keys(part, cell / 2)[body], return_index=True)[1]]
    normals = _flat_normals(part / cell, patch, counts)
    flat = normals.any(0)
    share = flat.sum() / max(np.count_nonzero(counts >= _FULL_PATCH), 1)
    facing = normals.take(patch[even], axis=1)
    return Survey(centre, sample, outlying, part.take(even, axis=1), cell / 2, facing, normals[:, flat], share)


def cell_keys(points: np.ndarray, side: float) -> np.ndarray:
    """One int64 for the grid cell of each of (2 or 3, n) points. Cells a million sides apart may share a key."""
    cells = np.clip(np.rint(points / side), -1e12, 1e12).astype(np.int64)
    keys = cells[0]
    for row in cells[1:]:
        keys = keys * 2_097_143 + row
    return keys


def _patch_side(points: np.ndarray) -> float:
    """The side of the cubes that hold about a dozen of the (3, n) centred points each."""
    size = 2 * float(np.linalg.norm(points, axis=0).mean()) or 1.0
    side = size * min(0.5, 8 / points.shape[1] ** 0.5)
    for _ in range(2):  # on surfaces, the points in a cell grow with the square of its side
        keys = np.sort(cell_keys(points, side))
        side *= (_POINTS_A_CELL * (1 + np.count_nonzero(np.diff(keys))) / len(keys)) ** 0.5
    return min(side, size)


def _draw_sample(points: np.ndarray) -> np.ndarray:
    """(3, n) distinct finite points. Golden-ratio steps do not fall in time with a scanner's rows, as a stride can."""
    count = int(np.clip(len(points) // 10, *_SAMPLE_LIMITS))
    sample = points
    if len(points) > count:
        steps = np.arange(count) * _GOLDEN
        sample = points[((steps - np.floor(steps)) * len(points)).astype(np.intp)]
    sample = np.array(sample.T, np.float64, order="C")
    usable = (np.abs(sample) < 1e30).all(0)  # some writers mark a missing point with the largest float
    if len(points) > count and usable.mean() < 0.25:
        return _draw_sample(points[((points > -1e30) & (points < 1e30)).all(1)])
    if not usable.any():
        raise UserError("the scan has no finite points; check how it was exported")
    sample = sample.compress(usable, axis=1)
    # Scanners write thousands of missed returns as one point, often (0, 0, 0).
    fingerprint = sample[0] + _GOLDEN * sample[1] + np.pi * sample[2]
    if np.diff(np.sort(fingerprint)).all():
        return sample
    return sample.take(np.sort(np.unique(fingerprint, return_index=True)[1]), axis=1)


def _drop_strays(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split centred points into the main body and sizeable distant parts, leaving out whatever is lonely or small."""
    radius = np.linalg.norm(sample, axis=0)
    reach = float(np.partition(radius, len(radius) * 3 // 4)[len(radius) * 3 // 4])
    far = np.flatnonzero(radius > 2 * reach)
    if not len(far) or not reach:
        return sample, sample[:, :0]
    _, cell, counts = np.unique(cell_keys(sample[:, far], reach / 2), return_inverse=True, return_counts=True)
    crowded = far[counts[cell] > 3]
    crowded = crowded[np.argsort(radius[crowded])]
    steps = np.append(2 * reach, radius[crowded])
    gaps = np.flatnonzero(steps[1:] > 2 * steps[:-1])
    joined, apart = np.split(crowded, [gaps[0] if len(gaps) else len(crowded)])
    keep = radius <= 2 * reach
    keep[joined] = True
    return sample.compress(keep, axis=1), sample[:, apart if len(apart) >= _OUTLYING_SHARE * len(radius) else []]


def _flat_normals(points: np.ndarray, patch: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each patch's normal as a column, zero unless it is flat, given (3, n) points in cell sides and their patches."""
    full = counts >= _FULL_PATCH
    offsets = points - np.rint(points)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(patch, values)[full] / counts[full]

    centres = [mean(row) for row in offsets]
    xx, yy, zz, xy, xz, yz = (
        mean(offsets[i] * offsets[j]) - centres[i] * centres[j]
        for i, j in ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
    )
    # A covariance's adjugate is dominated by the direction of least spread, and is far cheaper than `eigh`.
    a, b, c = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    adjugate = np.array([[yy * zz - yz**2, a, b], [a, xx * zz - xz**2, c], [b, c, xx * yy - xy**2]])
    trace = np.trace(adjugate)
    normals = adjugate[:, np.diagonal(adjugate).argmax(1), np.arange(len(trace))]
    normals = np.einsum("ijp,jp->ip", adjugate, normals)
    normals /= np.linalg.norm(normals, axis=0) + 1e-300
    flat = (np.einsum("ip,ijp,jp->p", normals, adjugate, normals) > 0.93 * trace) & (trace > 1e-4)
    every = np.zeros((3, len(counts)))
    every[:, full] = normals * flat
    return every
