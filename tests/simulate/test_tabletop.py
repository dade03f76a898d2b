"""The UOR and UOT scenes, against the paper's description."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, KDTree

from evobj.data.read import read_scan
from evobj.errors import UserError
from evobj.simulate.__main__ import main
from evobj.simulate.dice import Dice
from evobj.simulate.generators.props import IRREGULAR, REGULAR
from evobj.simulate.tabletop import POOL, WALL_HEIGHT, arrange, make_scene, touching


@pytest.mark.parametrize(("kind", "pool", "types"), [("uor", REGULAR, 8), ("uot", IRREGULAR, 9)])
@pytest.mark.parametrize(("variant", "counts"), [("standard", (2, 5)), ("crowded", (6, 12)), ("matrix", (16, 16))])
def test_scenes_hold_their_objects_on_level_ground(kind, pool, types, variant, counts):
    assert len(pool) == types
    for seed in range(4):
        scene = make_scene(kind, (seed,), variant)
        assert (scene.points.dtype, scene.instance.dtype) == (np.float32, np.int32)
        assert counts[0] <= len(scene.names) <= counts[1] and set(scene.names) <= pool.keys()
        assert np.bincount(scene.instance + 1, minlength=len(scene.names) + 1).min() > 30
        ground = scene.points[scene.instance < 0, 2]
        assert abs(np.median(ground)) < 1e-4 and np.abs(ground).max() < POOL
        assert np.median(KDTree(scene.points).query(scene.points, 2)[0][:, 1]) == pytest.approx(POOL, rel=0.25)


def test_walls_are_layout_around_the_same_objects():
    plain, walled = make_scene("uor", (5,)), make_scene("uor", (5,), "walled")
    assert walled.names == plain.names
    assert walled.points[walled.instance < 0, 2].max() == pytest.approx(WALL_HEIGHT, abs=POOL)


@pytest.mark.parametrize("kind", ["uor", "uot"])
@pytest.mark.parametrize(("variant", "scenes", "share"), [("standard", 300, 0.25), ("crowded", 60, 0.62)])
def test_neighbours_are_as_close_as_in_the_paper(kind, variant, scenes, share):
    centres = [[one.at for one in arrange(kind, variant, Dice(seed))] for seed in range(scenes)]
    nearest = np.concatenate([KDTree(at).query(at, 2)[0][:, 1] for at in centres])
    assert nearest.min() > 0.95 and np.mean(nearest < 2) == pytest.approx(share, abs=0.06)


def test_solids_touch_and_do_not_pass_through_each_other():
    def depth(a, b):
        """The radius of the largest ball inside two convex solids, which is negative if they are apart."""
        planes = np.concatenate([ConvexHull(one.mesh.vertices + np.append(one.at, 0)).equations for one in (a, b)])
        sides = np.c_[planes[:, :3], np.ones(len(planes))]
        return -linprog([0, 0, 0, -1], sides, -planes[:, 3], bounds=(None, None)).fun

    pairs = [pair for seed in range(12) for pair in combinations(arrange("uor", "crowded", Dice(seed)), 2)]
    depths = np.array([depth(a, b) for a, b in pairs if np.linalg.norm(a.at - b.at) < 2.6])
    assert depths.max() < 0.03 and np.sum(depths > -0.005) >= 5


def test_touching_is_between_two_objects():
    points = np.array([[0, 0, 0], [0.1, 0, 0], [0.25, 0, 0], [3, 0, 0]])
    assert touching(points, np.array([0, 0, 1, 1]))
    assert not touching(points, np.array([0, 0, -1, 1])) and not touching(points, np.full(4, -1))
    assert not touching(points, np.array([0, 0, 1, 1]), gap=0.1)


def test_unknown_scenes_are_refused():
    with pytest.raises(UserError, match="crowded"):
        make_scene("uor", (0,), "dense")


@pytest.mark.parametrize("kind", ["uor", "uot"])
def test_the_command_writes_each_seeds_scene(tmp_path, capsys, kind):
    command, path = [kind, "--count", "2", "--out", str(tmp_path), "--variant", "crowded"], f"{kind}_00001.ply"
    assert main([*command, "--seed", "9"]) == 0
    scan, scene = read_scan(tmp_path / path, fields=True), make_scene(kind, (9, 1), "crowded")
    np.testing.assert_array_equal(scan.points, scene.points)
    np.testing.assert_array_equal(*scan.fields.values(), scene.instance)
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 0
    assert not np.array_equal(read_scan(tmp_path / path).points, scene.points)
