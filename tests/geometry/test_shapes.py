import numpy as np
import pytest
from scipy.spatial import KDTree

from evobj.geometry.boxes import turn_about_z, upright_box
from evobj.geometry.superpoints import _merge, snap, superpoints


@pytest.mark.parametrize("heading", [0.0, 0.5, 1.9, 3.0])
def test_a_turned_box_is_recovered(heading):
    corners = (np.indices((5, 5, 5)).reshape(3, -1).T / 4 - 0.5) * [2, 1, 0.5]
    box = upright_box(corners @ turn_about_z(heading).T + [3, 4, 5])
    assert np.allclose(box, [3, 4, 5, 2, 1, 0.5, heading], atol=0.03)


def test_superpoints_part_a_floor_from_a_wall():
    u, v = np.indices((30, 30)).reshape(2, -1) * 0.025
    points = np.vstack([np.stack([u, v, 0 * u], 1), np.stack([0 * u, v, u + 0.025], 1)])
    patch = superpoints(points + np.random.default_rng(0).normal(0, 3e-4, points.shape))
    away = KDTree(points[(points[:, 0] == 0) & (points[:, 2] == 0)]).query(points)[0] > 0.1
    floor, wall = set(patch[:900][away[:900]]), set(patch[900:][away[900:]])
    assert len(floor) == len(wall) == 1 and floor != wall


@pytest.mark.parametrize("seed", range(4))
def test_merging_matches_relabelling(seed):
    rng = np.random.default_rng(seed)
    (a, b), bend = rng.integers(40, size=(2, 90)), np.sort(rng.random(90))
    label, allowed = np.arange(40), np.full(40, 0.4)
    for small in (False, True):
        for i, j, weight in zip(a, b, bend, strict=True):
            p, q = label[i], label[j]
            sizes = (label == p).sum(), (label == q).sum()
            if p != q and (min(sizes) < 3 if small else weight <= min(allowed[p], allowed[q])):
                label[label == q], allowed[p] = p, weight + 0.4 / sum(sizes)
    assert np.array_equal(_merge(a, b, bend, 40, 0.4, 3), label)


def test_snapping_takes_patches_by_half():
    assert snap(np.array([0, 2]), np.array([0, 0, 1, 1, 1])).tolist() == [0, 1]
