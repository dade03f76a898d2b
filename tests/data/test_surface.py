"""Samples on large faces."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from evobj.data.surface import sample_large_faces

ROOM = trimesh.creation.box([5, 4, 2.5])


def test_samples_lie_on_the_faces_and_leave_no_holes():
    samples = sample_large_faces(ROOM.vertices + 5e6, ROOM.faces, metre=1) - 5e6
    assert len(samples) == pytest.approx(ROOM.area / 0.02**2, abs=1)
    np.testing.assert_allclose(np.abs(samples / [2.5, 2, 1.25]).max(axis=1), 1, atol=1e-6)
    assert KDTree(samples).query(trimesh.sample.sample_surface(ROOM, 2000, seed=1)[0])[0].max() < 0.05


@pytest.mark.parametrize("unit", [0.001, 0.3048])
def test_any_unit_gives_the_same_samples(unit):
    expected = sample_large_faces(ROOM.vertices, ROOM.faces)
    np.testing.assert_allclose(sample_large_faces(ROOM.vertices / unit, ROOM.faces) * unit, expected, atol=1e-3)


def test_spacing_suits_a_building_as_it_does_a_room():
    cells = [ROOM.copy().apply_translation(np.multiply(cell, [5, 4, 2.5])) for cell in np.ndindex(2, 2, 4)]
    for mesh in (ROOM, trimesh.util.concatenate(cells)):
        assert 0.015 < (mesh.area / len(sample_large_faces(mesh.vertices, mesh.faces))) ** 0.5 < 0.03


def test_a_fine_mesh_needs_no_samples():
    vertices, faces = ROOM.vertices, ROOM.faces
    for _ in range(7):
        vertices, faces = trimesh.remesh.subdivide(vertices, faces)
    assert sample_large_faces(vertices, faces) is None


def test_samples_are_bounded_and_skip_broken_faces(monkeypatch):
    monkeypatch.setattr("evobj.data.surface.MAX_SAMPLES", 1000)
    vertices = np.array([[0, 0, 0], [900, 0, 0], [0, 900, 0], [np.nan, 0, 0], [np.inf, 0, 0]], np.float32)
    samples = sample_large_faces(vertices, np.array([[0, 1, 3], [0, 1, 2], [0, 0, 1], [0, 1, 4]]))
    assert samples.shape == (1000, 3) and samples.dtype == np.float32 and np.isfinite(samples).all()
    assert sample_large_faces(vertices, np.array([[0, 0, 1]])) is None


def test_a_fine_mesh_is_sampled_only_on_faces_that_are_far_larger():
    vertices, faces = trimesh.remesh.subdivide_to_size(ROOM.vertices / 2, ROOM.faces, 0.09)
    corners = np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0], [0, 0, 0.5], [1, 0, 0.5], [0, 1, 0.5]])
    faces = np.vstack([faces, len(vertices) + np.arange(6).reshape(2, 3)])
    samples = sample_large_faces(np.vstack([vertices, corners]), faces, metre=1)
    assert len(samples) == pytest.approx(0.5 / 0.02**2, abs=1) and (samples[:, 2] == 0.5).all()
