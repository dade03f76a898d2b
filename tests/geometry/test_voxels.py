import itertools

import numpy as np
import pytest

from evobj.geometry.voxels import coarsen, neighbour_table, unpack, voxelize


def random_voxels(seed, count=600):
    rng = np.random.default_rng(seed)
    points, cloud = rng.normal(0, 0.4, (count, 3)).astype(np.float32), rng.integers(-1, 3, count)
    return points, cloud, voxelize(points, 0.125, cloud)


def rows(keys):
    return [(c, *xyz) for c, xyz in zip(*(part.tolist() for part in unpack(keys)), strict=True)]


@pytest.mark.parametrize("count", [1, 600, 20_000])  # the last outgrows the first hash table
def test_voxels_match_unique(count):
    points, cloud, voxels = random_voxels(count, count)
    used = cloud >= 0
    cells, inverse = np.unique(np.column_stack([cloud, np.floor(points * 8)])[used], axis=0, return_inverse=True)
    assert rows(voxels.keys) == [tuple(cell) for cell in cells]
    assert np.array_equal(voxels.of_point[used], inverse) and (voxels.of_point[~used] == -1).all()
    for v in range(min(len(cells), 50)):
        assert np.allclose(voxels.centroids[v], points[used][inverse == v].mean(0), atol=1e-6)
    assert np.allclose(voxels.mean(points[:, 1]), voxels.centroids[:, 1], atol=1e-6)


def test_points_that_no_key_can_hold_are_left_out():
    points = np.array([[0, 0, 0], [np.nan, 0, 0], [1e9, 0, 0], [0, 0, -np.inf]])
    assert voxelize(points, 0.05).of_point.tolist() == [0, -1, -1, -1]
    assert len(voxelize(np.zeros((0, 3)), 0.05).keys) == 0


@pytest.mark.parametrize("seed", range(3))
def test_neighbours_match_a_dictionary(seed):
    keys = random_voxels(seed)[2].keys
    index = {row: i for i, row in enumerate(rows(keys))}
    offsets = itertools.product((-1, 0, 1), repeat=3)
    expected = [[index.get((c, x + i, y + j, z + k), -1) for c, x, y, z in index] for i, j, k in offsets]
    assert neighbour_table(keys).tolist() == expected


@pytest.mark.parametrize("seed", range(3))
def test_coarsening_halves_coordinates(seed):
    keys = random_voxels(seed)[2].keys
    coarse, children, parents = coarsen(keys)
    assert rows(coarse) == sorted({(c, x // 2, y // 2, z // 2) for c, x, y, z in rows(keys)})
    coarse_rows = rows(coarse)
    for i, (c, x, y, z) in enumerate(rows(keys)):
        octant = x % 2 * 4 + y % 2 * 2 + z % 2
        assert coarse_rows[parents[octant, i]] == (c, x // 2, y // 2, z // 2)
        assert children[octant, parents[octant, i]] == i
    assert (children >= 0).sum() == (parents >= 0).sum() == len(keys)
