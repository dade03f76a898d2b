"""Where the segmenter's queries start, and which voxels each one sees."""

from dataclasses import dataclass

import numpy as np

from evobj.geometry.kernels import serial
from evobj.geometry.voxels import neighbour_table, unpack, voxelize

CHUNK = 64
_BLUR = np.exp(-0.7 * np.abs(np.indices((3, 3, 3)) - 1).sum(0).ravel()).astype(np.float32)


@dataclass(frozen=True)
class Regions:
    """The voxels around each of Q queries, in rows of `CHUNK`, so that queries of any size batch with little padding.

    Attributes:
        seeds: (Q, 3) float32 positions in metres.
        cloud: (Q,) each query's cloud.
        owner: (R,) ascending, the query of each row.
        voxel: (R, CHUNK) voxel indices, -1 for padding.
    """

    seeds: np.ndarray
    cloud: np.ndarray
    owner: np.ndarray
    voxel: np.ndarray


def vote_peaks(
    votes: np.ndarray, weight: np.ndarray, cloud: np.ndarray, cell: float, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """Find the local maxima in the density of weighted votes (V, 3), on a grid of side `cell`, from `least` up.

    Returns:
        Their positions (Q, 3) and clouds (Q,), densest first.
    """
    cells = voxelize(votes, cell, cloud)
    table = neighbour_table(cells.keys)
    mass = np.bincount(cells.of_point + 1, weight, len(cells.keys) + 1)[1:]
    around = np.append(mass, 0)[table] * _BLUR[:, None]
    density = around.sum(0)
    peaks = np.flatnonzero((density >= np.append(density, 0)[table].max(0)) & (density >= least))
    peaks = peaks[np.argsort(-density[peaks], kind="stable")]
    seeds = (around[:, peaks, None] * cells.centroids[table[:, peaks]]).sum(0) / density[peaks, None]
    return seeds.astype(np.float32), unpack(cells.keys[peaks])[0]


def regions(
    seeds: np.ndarray, seed_cloud: np.ndarray, xyz: np.ndarray, cloud: np.ndarray, offered: np.ndarray, reach: float
) -> Regions:
    """Give each seed the `offered` (V,) voxels of its cloud that lie within `reach` of it horizontally."""
    index = np.flatnonzero(offered)
    starts, ends = np.searchsorted(cloud[index], seed_cloud), np.searchsorted(cloud[index], seed_cloud, "right")
    return Regions(seeds, seed_cloud, *_rows(seeds, xyz[index], index, starts, ends, reach))


@serial
def _rows(
    seeds: np.ndarray, xyz: np.ndarray, index: np.ndarray, starts: np.ndarray, ends: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    owner, voxel = np.empty(0, np.int64), np.empty((0, CHUNK), np.int64)
    for fill in (False, True):  # count first
        place = 0
        for q in range(len(seeds)):
            for i in range(starts[q], ends[q]):
                if (xyz[i, 0] - seeds[q, 0]) ** 2 + (xyz[i, 1] - seeds[q, 1]) ** 2 < reach * reach:
                    if fill:
                        owner[place // CHUNK], voxel[place // CHUNK, place % CHUNK] = q, index[i]
                    place += 1
            place += -place % CHUNK
        if not fill:
            owner, voxel = np.empty(place // CHUNK, np.int64), np.full((place // CHUNK, CHUNK), -1, np.int64)
    return owner, voxel
