import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import evobj
from evobj import refine, segment, view
from evobj.data.write import write_ply
from evobj.inference.model import Model
from evobj.inference.results import read_result
from evobj.metrics.partition import compare
from evobj.simulate.tabletop import make_scene, touching
from evobj.train.__main__ import main as train


@pytest.fixture(scope="module")
def segmenter():
    return evobj.Segmenter.load("spair3d-uor", device="cpu")


@pytest.fixture(scope="module")
def scene():
    return make_scene("uor", (9, 1))


def test_the_shipped_model_splits_touching_objects_and_redraws_them(segmenter):
    scores, errors = [], []
    for scene in (make_scene("uor", (9, number), "crowded") for number in range(8)):
        found = segmenter.segment(scene.points)
        scores += [compare(scene.instance, found.instance)] * touching(scene.points, scene.instance)
        errors += [KDTree(found.reconstruction(k)).query(scene.points[found.mask(k)])[0] for k in range(len(found))]
        assert found.z_what.shape == (len(found), 32) and (np.diff(found.score) <= 0).all()
    assert len(scores) > 3 and np.mean(scores, 0).min() > 0.95 and np.concatenate(errors).mean() < 0.12
    assert sum(path.stat().st_size for path in Model.open("spair3d-uor").folder.iterdir()) < 3e6


@pytest.mark.parametrize("turn", [(0, 0, 0), (-90, 0, 0), (180, 0, 0), (4, -3, 0), (50, 20, 70)])
def test_any_frame_density_and_missing_points_give_the_same_objects(segmenter, scene, turn):
    rng, turn = np.random.default_rng(0), Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    dense = scene.points.repeat(4, 0) + rng.normal(0, 0.005, (4 * len(scene.points), 3))
    points = np.vstack([100 * dense @ turn.T + 1e5, [[np.nan] * 3, [1e12] * 3]])
    found = segmenter.segment(points, units="cm")
    assert min(compare(np.append(scene.instance.repeat(4), [-1, -1]), found.instance)) > 0.93
    assert np.linalg.norm(found.reconstruction(0).mean(0) - points[found.mask(0)].mean(0)) < 20


def test_scenes_without_objects_and_scenes_that_are_too_large(segmenter, scene, caplog):
    for points in (scene.points[scene.instance < 0], scene.points / 100, scene.points[:1], scene.points[[0] * 50]):
        found = segmenter.segment(points)
        assert len(found) == 0 and (found.instance == -1).all() and found.z_what.shape == (0, 32)
    assert "--units" in caplog.text
    ground = np.random.default_rng(0).uniform(0, [60, 60, 0], (150_000, 3))
    with pytest.raises(evobj.UserError, match="takes 40,000"):
        segmenter.segment(np.vstack([ground, np.random.default_rng(1).uniform(0, [60, 60, 3], (60_000, 3))]))


def test_the_commands_take_the_model_or_say_why_not(segmenter, scene, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_ply(tmp_path / "scene.ply", scene.points)
    assert segment.main(["scene.ply", "--model", "spair3d-uor", "--out", "found"]) == 0
    stored, found = read_result("found").found, segmenter.segment(scene.points)
    assert stored.category == ("object",) * len(scene.names) and stored.frame.scale == 1
    np.testing.assert_array_equal(stored.z_what, found.z_what)
    np.testing.assert_array_equal(stored.reconstruction(-1), found.reconstruction(-1))
    assert view.main(["found"]) == 0 and (tmp_path / "found" / "scene.html").is_file()
    for command, args in [
        (refine.main, ["scene.ply", "--masks", "found/scene.npz", "--out", "better"]),
        (train, ["--env", "simulated"]),
    ]:
        assert command([*args, "--model", "spair3d-uor"]) == 1 and "only segments" in capsys.readouterr().err
