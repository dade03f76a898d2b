import math
from dataclasses import astuple

import numpy as np
import pytest
import torch
from torch.distributions import Bernoulli, Normal, kl_divergence

from evobj.models.spair3d.attention import boundary_weight, masked_shapes
from evobj.models.spair3d.foreground import Foreground
from evobj.models.spair3d.latents import Gaussian, presence_divergence
from evobj.models.spair3d.mixture import Annealed, chamfer_mixture_loss, mixing_weights
from evobj.simulate.tabletop import make_scene


@pytest.fixture
def claims():
    """z_pres * pi * b of 3 glimpses at 30 points, zero where a glimpse lacks the point. No glimpse has point 0."""
    torch.manual_seed(0)
    claim = torch.rand(3, 30) * (torch.rand(3, 30) < 0.6)
    claim[:, 0], claim[:, 1], claim[0, 2] = 0, 1, 1e-30
    return claim


def test_mixing_weights_are_equation_1_and_sum_to_one(claims):
    glimpse, point = claims.nonzero().T
    log_claim = claims[glimpse, point].log().requires_grad_()
    log_alpha, log_rest = mixing_weights(log_claim, point, 30)
    total = log_rest.exp().index_add(0, point, log_alpha.exp())
    torch.testing.assert_close(total, torch.ones(30), atol=1e-5, rtol=0)
    for alpha, i, x in zip(log_alpha.exp().tolist(), glimpse, point, strict=True):
        w = claims[:, x].double()
        assert alpha == pytest.approx(float(w[i] ** 10 / (w**10).sum() * w[i]), abs=1e-5)
    (log_alpha.sum() + log_rest.sum()).backward()
    assert log_claim.grad.isfinite().all()


def test_the_loss_and_its_gradients_match_the_formulas_in_loops(claims):
    sigma, points = 0.3, torch.rand(30, 3)
    inside = torch.cat([torch.ones(1, 30, dtype=torch.bool), claims > 0])  # glimpse 0 is the layout
    alpha = ((torch.rand(4, 30) + 0.01) * inside).requires_grad_()
    drawn_glimpse = torch.repeat_interleave(torch.tensor([9, 4, 1, 6]))
    drawn = torch.rand(20, 3, requires_grad=True)

    def density(a, b):
        return torch.exp(-(a - b).square().sum() / (2 * sigma**2)) / (sigma * math.sqrt(2 * math.pi))

    forward = backward = 0
    for x in range(30):
        best = [max(density(y, points[x]) for y in drawn[drawn_glimpse == i]) for i in range(4)]
        forward -= torch.log(sum(alpha[i, x] * best[i] for i in range(4) if inside[i, x]))
    for y, i in zip(drawn, drawn_glimpse, strict=True):
        x = max((x for x in range(30) if inside[i, x]), key=lambda x: density(points[x], y))
        backward -= torch.log(density(points[x], y) ** alpha[i, x])

    glimpse, point = inside.nonzero().T
    fast = chamfer_mixture_loss(points[point], glimpse, point, alpha[inside].log(), drawn, drawn_glimpse, sigma)
    torch.testing.assert_close(fast, (forward, backward), atol=1e-4, rtol=1e-5)
    slopes = [torch.autograd.grad(total, (alpha, drawn)) for total in (sum(fast), forward + backward)]
    torch.testing.assert_close(*slopes, atol=1e-4, rtol=1e-4)


def test_divergences_match_torch():
    torch.manual_seed(0)
    latent, logit = Gaussian.of(torch.randn(5, 6), sample=False), 3 * torch.randn(5)
    expected = kl_divergence(Normal(latent.mean, latent.log_spread.exp()), Normal(2, 0.5)).sum(1)
    torch.testing.assert_close(latent.divergence(2, 0.5), expected)
    expected = kl_divergence(Bernoulli(logits=logit), Bernoulli(torch.tensor(0.01)))
    torch.testing.assert_close(presence_divergence(logit, 0.01), expected)


def test_schedules_follow_the_papers_tables():
    assert Annealed.at(-1) == Annealed.at(0) == Annealed(2, 0.01, 0.1, 2.5, 0)
    assert astuple(Annealed.at(0.75)) == pytest.approx((0.5, 0.0001, 0.05, 0.5, 1))
    assert Annealed.at(3) == Annealed(-1, 0.0001, 0.05, 0.5, 1)


def test_the_soft_boundary_is_a_parabola_that_pulls_the_box_outwards():
    apothem = torch.tensor([1.0, 2.0, 1.0], requires_grad=True)
    offset = torch.tensor([[0.9, -1.9, 0], [0, -2.75, 0.5], [1.8, 0, 0]])
    weight = boundary_weight(offset, apothem.expand(3, 3), 0.75)
    assert weight.tolist() == pytest.approx([1, 0.25, 0])
    assert torch.autograd.grad(weight.sum(), apothem)[0].sign().tolist() == [0, 1, 0]


def test_shapes_hold_only_masked_points_and_lie_along_x():
    line = torch.linspace(-1, 1, 50)[:, None] * torch.tensor([0.6, 0.8, 0]) + 3
    position, mask = torch.cat([line, line + 5, -line]), torch.tensor([1.0, 0, 1]).repeat_interleave(50)
    shapes, pose = masked_shapes(position, mask, (torch.arange(150) >= 100).long(), 16)
    assert shapes[..., 1:].abs().max() < 0.01 and 0.9 < shapes[..., 0].abs().max() < 1.01
    back = shapes @ pose[:, :3] + pose[:, 3:]
    assert torch.cdist(back[0], line).amin(1).max() < 0.01 and torch.cdist(back[1], -line).amin(1).max() < 0.01


@pytest.mark.parametrize(("kind", "variant"), [("uor", "walled"), ("uot", "walled"), ("uor", "matrix")])
@pytest.mark.parametrize("strays", [0, 1])
def test_the_foreground_keeps_objects_and_leaves_walls(kind, variant, strays):
    scene = make_scene(kind, (3,), variant)
    behind = np.float32([[9, 0, 1], [-9, 0, 1], [0, 9, 1], [0, -9, 1]])[: 4 * strays * (kind == "uor")]
    points = np.vstack([scene.points, behind])
    near = np.isin(np.arange(len(scene.points)), Foreground.of(points, np.ones(len(points), bool)).near)
    assert near[(scene.instance >= 0) & (scene.points[:, 2] > 0.1)].all() and near[scene.instance >= 0].mean() > 0.95
    assert near[(scene.instance < 0) & (scene.points[:, 2] > 0.1)].sum() < 10
