import numpy as np
import pytest

from evobj.simulate.camera import Camera, View, outer_surface
from evobj.simulate.parts import Mesh, Parts

LOW, HIGH = (-5, -5, -5), (5, 5, 5)
AHEAD = [View((0, 0, 0), 0, 0)]


def boxes(*placed):
    parts = Parts()
    for at, size in placed:
        parts.box(at, size)
    return parts.mesh()


def cast(mesh, eye, direction):
    """The nearest hit along one ray, by solving for it in every triangle."""
    a, b, c = mesh.vertices[mesh.faces].astype(float).transpose(1, 0, 2)
    system = np.stack([b - a, c - a, np.broadcast_to(-direction, a.shape)], axis=-1)
    u, v, t = np.linalg.solve(system, (eye - a)[..., None])[..., 0].T
    t[(u < 0) | (v < 0) | (u + v > 1) | (t <= 0)] = np.inf
    return t.min(), t.argmin()


@pytest.mark.parametrize("seed", range(4))
def test_rasteriser_agrees_with_ray_casting_even_behind_the_eye(seed):
    rng = np.random.default_rng(seed)
    vertices = rng.uniform(-3, 3, (36, 3)).astype(np.float32)
    mesh = Mesh(vertices, np.arange(36, dtype=np.int32).reshape(-1, 3), np.ones(12, np.uint8))
    camera, view = Camera(20, 0.9, 0.01), View(rng.uniform(-1, 1, 3), rng.uniform(0, 6), rng.uniform(-1, 1))
    nearness, face = camera.render(mesh, view)
    rays = np.linalg.inv(camera.projection(view))
    assert nearness.any()
    for row, column in np.ndindex(20, 20):
        depth, nearest = cast(mesh, view.eye, rays @ (column, row, 1))
        assert nearness[row, column] == pytest.approx(1 / depth, rel=1e-4)
        assert np.isinf(depth) or face[row, column] == nearest


def test_a_view_is_centred_on_its_spot():
    view = View.towards((1, 2, 1.5), (-1, 3, 0.2))
    column, row, depth = Camera(101, 0.7, 0.01).projection(view) @ (-2, 1, -1.3)
    assert (column / depth, row / depth, depth) == pytest.approx((50, 50, np.linalg.norm((2, 1, 1.3))))


def test_capture_casts_shadows_and_keeps_one_point_a_cell():
    scene = boxes(((0, 1.05, 0), (0.4, 0.1, 0.4)), ((0, 2.06, 0), (4, 0.1, 4)))
    points, faces = Camera(200, 0.6, 0.04).capture(scene, AHEAD * 2, LOW, HIGH)
    wall = points[faces >= 12]
    np.testing.assert_allclose(wall[:, 1], 2.01, atol=1e-4)
    assert 0.39 < np.abs(wall[:, [0, 2]]).max(1).min() < 0.43
    assert len(wall) == pytest.approx((2.4**2 - 0.8**2) / 0.04**2, rel=0.1)


def test_faults_of_the_sensor():
    scene = boxes(((0, 1, 0), (0.02, 0.02, 1)), ((0, 1.65, 0), (4, 0.1, 4)))

    def depths(**faults):
        return Camera(300, 0.5, 0.005, **faults).capture(scene, AHEAD, LOW, HIGH)[0][:, 1]

    assert (depths() < 1.1).sum() > 500
    assert (depths(finest=0.06) > 1.5).all()
    assert depths(reach=1.3).max() < 1.1
    assert depths(swell=0.02).max() == pytest.approx(1.58, abs=1e-4)
    assert not (np.abs(depths() - 1.3) < 0.2).any()
    assert (np.abs(depths(streaks=1.0) - 1.3) < 0.2).sum() > 50


def test_outer_surface_covers_every_side_and_nothing_inside():
    nested = boxes(((0, 0, 0), (1, 1, 1)), ((0, 0, 0), (0.8, 0.8, 0.8)))
    points = outer_surface(nested, 1200, np.random.default_rng(0))
    np.testing.assert_allclose(np.abs(points).max(1), 0.5, atol=1e-4)
    sides = np.bincount(np.concatenate([points, -points], axis=1).argmax(1), minlength=6)
    assert sides.min() > 140
