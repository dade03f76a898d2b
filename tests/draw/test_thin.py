import numpy as np
import pytest

from evobj.draw.thin import sample, sample_objects, spread, union


@pytest.mark.parametrize("count", [0, 7, 101, 40_000_000])
def test_a_sample_is_distinct_and_in_range(count):
    index = sample(count, 100)
    assert len(index) == min(count, 100) and (np.diff(index) > 0).all() and ((index >= 0) & (index < count)).all()


def test_small_objects_stay_whole_and_large_ones_share_the_rest():
    instance = np.random.default_rng(0).permutation(np.repeat([-1, 0, 1, 3, 4], [900_000, 400_000, 30_000, 50, 1]))
    counts = np.bincount(instance[sample_objects(instance, 4000)])
    assert counts[2:].tolist() == [0, 50, 1]
    assert counts[:2] == pytest.approx(1975, rel=0.1)


def test_spreading_keeps_sparse_parts():
    random = np.random.default_rng(0)
    points = np.vstack([random.random((500, 3)) * [10, 10, 0], random.random((50_000, 3)) * [1, 1, 0]])
    index = spread(points, 2000)
    assert 1500 < len(index) <= 2000 and (index < 500).sum() > 480


@pytest.mark.parametrize("count", [0, 1, 300])
def test_the_union_is_numpys(count):
    a, b = np.random.default_rng(0).integers(count + 1, size=(2, count))
    np.testing.assert_array_equal(union(a, b), np.union1d(a, b))
