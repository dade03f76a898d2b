import pytest
import torch

from evobj.geometry.chamfer import chamfer, nearest_distance
from evobj.geometry.neighbours import farthest_points, nearest_in_clouds, nearest_neighbours, resample


def clouds(*shapes, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(*shape, 3, generator=generator) for shape in shapes]


def distances(a, b):
    return (a[:, :, None].double() - b[:, None].double()).norm(dim=3)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(("pairs", "n", "m"), [(1, 1, 1), (3, 7, 5), (2, 300, 530), (1, 256, 257)])
def test_chamfer_and_its_gradients_match_brute_force(pairs, n, m, count, threads):
    threads(count)
    a, b = (cloud.requires_grad_() for cloud in clouds((pairs, n), (pairs, m)))
    table, weight = distances(a, b), torch.arange(1.0, pairs + 1)
    expected, got = table.amin(2).mean(1) + table.amin(1).mean(1), chamfer(a, b)
    torch.testing.assert_close(got, expected.float())
    torch.testing.assert_close(chamfer(a.detach(), b.detach()), got)
    torch.testing.assert_close(chamfer(a.double(), b.double()), expected)
    torch.testing.assert_close(nearest_distance(a, b), table.amin(2).float())
    slopes = [torch.autograd.grad((value * weight).sum(), (a, b)) for value in (got, expected)]
    torch.testing.assert_close(*slopes)


def test_chamfer_far_from_the_origin_at_equal_points_and_with_nan():
    a, b = clouds((1, 50), (1, 60))
    torch.testing.assert_close(chamfer(a + 1000, b + 1000), chamfer(a, b), atol=1e-3, rtol=0)
    same = chamfer(a.requires_grad_(), a.detach())
    assert same == 0 and not torch.autograd.grad(same, a)[0].any()
    assert not chamfer(b * torch.nan, a).isfinite()
    with pytest.raises(ValueError, match="expected clouds"):
        chamfer(a, b[:, :0])


@pytest.mark.parametrize("size", [9, 1500])
def test_farthest_points_match_the_definition(size):
    (points,) = clouds((2, size))
    for table, picked in zip(distances(points, points), farthest_points(points, 9).tolist(), strict=True):
        expected = [0]
        while len(expected) < 9:
            expected.append(int(table[expected].amin(0).argmax()))
        assert picked == expected


def test_nearest_neighbours_match_sorting():
    queries, points = clouds((3, 20), (3, 70))
    expected = distances(queries, points).argsort(2)[..., :5] + 70 * torch.arange(3)[:, None, None]
    assert torch.equal(nearest_neighbours(queries, points, 5), expected)


def test_the_nearest_point_stands_in_for_far_and_missing_ones():
    points, cloud = torch.tensor([[0.0, 0, 0], [1, 0, 0], [5, 0, 0], [0, 0, 0]]), torch.tensor([0, 0, 0, 1])
    assert nearest_in_clouds(points, cloud, points, cloud, 3, 2.0).tolist() == [[0, 1, 0], [1, 0, 1], [2] * 3, [3] * 3]


def test_resampling_keeps_every_point_of_a_small_cloud():
    small, large = (cloud.numpy() for cloud in clouds((5,), (900,)))
    out = resample([small, large], 16)
    assert {*map(tuple, out[0].numpy())} == {*map(tuple, small)} and len(out[1].unique(dim=0)) == 16


@pytest.mark.parametrize("seed", range(12))
def test_skipping_slabs_loses_no_neighbour_in_flat_far_or_clumped_clouds(seed):
    a, b = clouds((2, 33 + 50 * seed), (2, 700 - 41 * seed), seed=seed)
    a = a ** (1 + 2 * (seed % 2)) * torch.tensor([seed % 3, 1, seed % 4])
    b = (b.round() if seed % 5 == 0 else b) + 6 * (seed % 6 == 1)
    torch.testing.assert_close(nearest_distance(a, b), distances(a, b).amin(2).float())
