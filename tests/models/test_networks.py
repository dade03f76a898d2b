import numpy as np
import torch

from evobj.geometry.boxes import turn_about_z
from evobj.geometry.chamfer import chamfer, nearest_distance
from evobj.geometry.neighbours import resample
from evobj.models.queries import regions, vote_peaks
from evobj.models.spair3d.layers import PointConv, PointGNN, voxel_pool

CPU = torch.device("cpu")


def test_point_gnn_matches_its_formula():
    torch.manual_seed(0)
    layer, x, position = PointGNN(5, 8, 4, radius=0.5), torch.randn(30, 5), torch.rand(30, 3)
    cloud, expected = torch.arange(30) // 18, []
    for i in range(30):
        distance = (position - position[i]).norm(dim=1) + 9 * (cloud != cloud[i])
        near = [j for j in distance.argsort()[:6] if distance[j] <= 0.5]
        offsets = [(position[j] - position[i]) / 0.5 + layer.h(x[i]) for j in near]
        messages = [
            layer.f_out((layer.f_state(x[j]) + layer.f_offset(o)).relu()) for j, o in zip(near, offsets, strict=True)
        ]
        expected.append(layer.g(torch.cat([torch.stack(messages).amax(0), x[i]])))
    torch.testing.assert_close(layer(x, position, cloud), torch.stack(expected))


def test_point_conv_matches_its_formula():
    torch.manual_seed(0)
    layer, x, position = PointConv(5, 4), torch.randn(30, 5), torch.rand(30, 3)
    pooled, _, parent = voxel_pool(position, torch.zeros(30, dtype=torch.long), 0.5)
    for t, got in enumerate(layer(x, position, pooled, parent, 4.0)):
        own = parent == t
        torch.testing.assert_close(pooled[t], position[own].mean(0))
        torch.testing.assert_close(
            got, layer.out((x[own].T @ layer.kernel(position[own] - pooled[t])).flatten() / own.sum())
        )


def test_votes_peak_once_an_object_and_regions_hold_what_is_in_reach():
    rng, centres = np.random.default_rng(0), np.array([[0, 0, 0.5], [0.5, 0, 0.5], [0, 0, 0.5]])
    votes = (centres.repeat(200, 0) + rng.normal(0, 0.03, (600, 3))).astype(np.float32)
    cloud, offered = np.arange(600) // 400, rng.random(600) < 0.7
    seeds, home = vote_peaks(votes, np.ones(600), cloud, 0.07, 1.5)
    assert np.allclose(seeds[np.lexsort((seeds[:, 0], home))], centres, atol=0.03)
    found = regions(seeds, home, votes, cloud, offered, 0.48)
    for q, seed in enumerate(seeds):
        within = offered & (cloud == home[q]) & (np.linalg.norm(votes[:, :2] - seed[:2], axis=1) < 0.48)
        assert [v for v in found.voxel[found.owner == q].ravel() if v >= 0] == np.flatnonzero(within).tolist()


@torch.no_grad()
def test_the_completer_restores_a_hidden_half_and_denoising_does_not_leak(chair_model, furnished):
    net = chair_model.load("completer", CPU)
    whole = torch.from_numpy(np.concatenate([room.shapes for room in furnished]))
    partial = resample([shape[shape[:, 2] > 0.35].numpy() for shape in whole], net.sizes.points)
    filled = net(partial).fine
    assert nearest_distance(whole, filled).mean() < 0.75 * nearest_distance(whole, partial).mean()
    assert (filled[..., 2].amin(1) < 0.15).all()
    torch.testing.assert_close(net(partial, whole[:, :4]).fine, filled, atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_reconstructor_knows_chairs_at_any_heading_but_not_upside_down(chair_model, furnished):
    net = chair_model.load("reconstructor", CPU)
    shapes = resample(np.concatenate([room.shapes for room in furnished]), net.sizes.points)
    turned, flipped = shapes @ torch.tensor(turn_about_z(1.0)).float() + 5, shapes * torch.tensor([1, 1, -1])
    usual, moved, wrong = (chamfer(net(cloud)[0], cloud).mean() for cloud in (shapes, turned, flipped))
    assert abs(moved - usual) < 0.05 * usual and wrong > 1.25 * usual
