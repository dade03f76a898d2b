import numpy as np
import pytest
from scipy.spatial import cKDTree

from evobj.simulate.dice import Dice
from evobj.simulate.layout import furnish
from evobj.simulate.library import Library, Shape
from evobj.simulate.parts import Parts
from evobj.simulate.stage import CELL, Pose, Stage

LIBRARY = Library.load()


def block(width, depth, bottom, top, target=False):
    parts = Parts()
    parts.block(0, 0, bottom, top, width, depth)
    return Shape(parts.mesh(), target)


def bare(seed=0, side=4):
    return Stage(LIBRARY, Dice(seed), side, side, [True] * 4)


def test_collisions_agree_with_the_overlap_of_boxes():
    rng = np.random.default_rng(0)
    for _ in range(80):
        stage, offset = bare(), rng.uniform(-0.9, 0.9, 2)
        assert stage.put(block(0.8, 0.5, 0, 0.5), Pose(2, 2, 0))
        gap = (np.abs(offset) - (0.55, 0.55)).max()
        fits = stage.put(block(0.6, 0.3, 0, 0.7), Pose(*(2 + offset), np.pi / 2)) is not None
        assert fits == (gap > 0) or 0 < gap < CELL


def test_pushing_and_dropping_stop_at_contact():
    stage = bare()
    stage.put(block(1, 1, 0.7, 0.74), Pose(2, 2, 0))
    assert stage.put(block(0.3, 0.3, 0, 0.9), Pose(2, 3.5, 0), push=1.5).pose.y == pytest.approx(2.65, abs=1.5 * CELL)
    assert stage.put(block(0.3, 0.3, 0, 0.5), Pose(1, 2, 0), push=1, veer=np.pi / 2).pose.x == pytest.approx(
        2, abs=CELL
    )
    assert stage.put(block(0.2, 0.2, 0, 0.2), Pose(2, 2, 1), 1.3, drop=True).z == pytest.approx(0.74, abs=1.5 * CELL)


def test_walls_and_the_quota_hold():
    stage, target = bare(), block(0.5, 0.5, 0, 1, target=True)
    stage.quota = 1
    assert stage.put(target, Pose(0.1, 2, 0)) is None
    assert stage.put(target, Pose(1, 2, 0))
    assert stage.put(target, Pose(3, 2, 0)) is None


def test_furnished_rooms_have_touching_chairs_but_none_inside_another():
    gaps = []
    for seed in range(60):
        furnish(stage := bare(seed, 3.4))
        chairs = [thing for thing in stage.placed if thing.shape.target]
        if len(chairs) > 1:
            centres = [thing.pose[:2] for thing in chairs]
            gaps += list(cKDTree(centres).query(centres, 2)[0][:, 1])
    assert min(gaps) > 0.25
    assert np.mean(np.array(gaps) < 0.65) > 0.2
