import numpy as np
import pytest

from evobj.simulate.dice import Dice, waves
from evobj.simulate.generators import FAMILIES
from evobj.simulate.parts import MATERIALS, Parts


@pytest.mark.parametrize("name", FAMILIES)
def test_families_give_varied_grounded_meshes(name):
    meshes = [FAMILIES[name].make(Dice(seed)) for seed in range(15)]
    for mesh in meshes:
        low, high = mesh.vertices.min(0), mesh.vertices.max(0)
        np.testing.assert_allclose([*(low + high)[:2], low[2]], 0, atol=1e-5)
        assert 0.05 < max(mesh.size) < 4
        assert mesh.faces.min() >= 0 and mesh.faces.max() < len(mesh.vertices)
        assert mesh.material.shape == (len(mesh.faces),) and mesh.material.max() < MATERIALS
    assert len({mesh.size for mesh in meshes}) == 15


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.kind == "chair"])
def test_chairs_are_chair_sized_with_the_back_behind(name):
    for seed in range(25):
        mesh = FAMILIES[name].make(Dice(seed))
        assert 0.35 < mesh.size[0] < 1.35 and 0.6 < mesh.size[2] < 1.55
        assert mesh.vertices[mesh.vertices[:, 2] > mesh.size[2] - 0.03, 1].max() > 0.02 or name == "tablet_arm"


def test_sofas_are_wide_enough_for_two():
    assert min(FAMILIES["sofa"].make(Dice(seed)).size[0] for seed in range(60)) > 1.05


def test_primitives_have_their_stated_extent():
    rod, slab, ball = Parts(), Parts(), Parts()
    rod.rod((0, 0, 0), (1, -2, 2), 0.1)
    ends = rod.mesh().vertices.reshape(2, -1, 3)
    np.testing.assert_allclose(ends.mean(1), [(0, 0, 0), (1, -2, 2)], atol=1e-6)
    np.testing.assert_allclose(ends[0] @ (1, -2, 2), 0, atol=1e-6)
    slab.slab((0, 0, 0), (0, 0.3, 0.4), 2, 1e-6)
    np.testing.assert_allclose(
        [slab.mesh().vertices.min(0), slab.mesh().vertices.max(0)], [(-1, 0, 0), (1, 0.3, 0.4)], atol=1e-5
    )
    ball.box((1, 2, 3), (2, 2, 2), 1)
    np.testing.assert_allclose(np.linalg.norm(ball.mesh().vertices - (1, 2, 3), axis=1), 1, atol=1e-6)


def test_waves_are_smooth_with_unit_variance():
    points = np.random.default_rng(0).uniform(0, 30, (5000, 3)).astype(np.float32)
    here, close = (waves(points + np.float32(shift), np.random.default_rng(1), 1.0, 3) for shift in (0, 0.005))
    np.testing.assert_allclose(here.std(0), 1, atol=0.1)
    assert (here - close).std() < 0.1
