"""The six-class scenes, against section 5.5 of EvObj's supplement."""

from itertools import combinations

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import evobj
from evobj.data.read import read_scan
from evobj.metrics.ap import index_iou
from evobj.simulate.__main__ import main
from evobj.simulate.camera import outer_surface
from evobj.simulate.dice import Dice
from evobj.simulate.generators import FAMILIES
from evobj.simulate.library import Library
from evobj.simulate.rooms import make_room
from evobj.simulate.single import partly_seen
from evobj.simulate.six_class import make_six_class
from evobj.simulate.six_shapes import SYNSETS, Shapes


@pytest.fixture
def shapenet(tmp_path):
    """Six posts a class, which stand along Y."""
    for synset in SYNSETS.values():
        for k in range(6):
            path = tmp_path / "shapenet" / synset / f"model{k}/models/model_normalized.obj"
            path.parent.mkdir(parents=True)
            trimesh.creation.box((0.1 + 0.02 * k, 0.6, 0.2)).export(path)
    return tmp_path / "shapenet"


def objects(points, instance):
    return [points[instance == k] for k in range(instance.max() + 1)]


def test_rooms_hold_four_to_eight_separate_objects_within_walls():
    scenes = [make_six_class(Shapes.load("train"), (0, i)) for i in range(10)]
    assert {name for scene in scenes for name in scene.names} == SYNSETS.keys()
    for scene in scenes:
        clouds, shell = objects(scene.points, scene.instance), scene.points[scene.instance < 0]
        assert scene.points.shape == (20_000, 3) and 4 <= len(clouds) == len(scene.names) <= 8
        length, width, height = np.ptp(shell, axis=0)
        assert length == pytest.approx(4) and 2.4 <= width <= 4 and 1.39 < height <= 1.6
        assert np.ptp(scene.points, axis=0) == pytest.approx((length, width, height), abs=0.01)
        assert min(map(len, clouds)) >= 100
        for a, b in combinations(clouds, 2):
            assert ((a.min(0) > b.max(0) - 1e-3) | (b.min(0) > a.max(0) - 1e-3))[:2].any()


@pytest.mark.parametrize("name", SYNSETS)
def test_shapes_have_unit_size_and_are_seen_in_part(name):
    dice, hidden = Dice(0), []
    for _ in range(5):
        mesh = Shapes.load("test").draw(dice, name)
        assert max(mesh.size) == pytest.approx(1) and mesh.vertices[:, 2].min() == pytest.approx(0, abs=1e-6)
        hidden.append(
            np.mean(KDTree(partly_seen(mesh, dice, (2, 4))).query(outer_surface(mesh, 500, dice.arrays()))[0] > 0.015)
        )
    assert 0.01 < np.mean(hidden) < 0.7


def test_the_splits_share_no_shape(shapenet, monkeypatch):
    train, test = (Shapes.load(split, shapenet).files for split in ("train", "test"))
    assert all((len(train[n]), len(test[n]), len({*train[n], *test[n]})) == (4, 2, 6) for n in SYNSETS)
    drawn, draw = [], Shapes.draw
    monkeypatch.setattr(Shapes, "draw", lambda *arguments: drawn.append(draw(*arguments)) or drawn[-1])
    for split in ("train", "test"):
        make_six_class(Shapes.load(split), (0, 0))
    assert len({mesh.vertices.tobytes() for mesh in drawn}) == len(drawn) >= 8


def test_pretraining_rooms_hold_the_six_classes_and_no_test_shape(shapenet):
    library = Library.load("six-class")
    assert not {FAMILIES[key].kind for key in library.families} & SYNSETS.keys()
    rooms = [make_room(library, seed, top=library.limits.top) for seed in range(6)]
    sides = [np.ptp(shape, axis=0).max() for room in rooms for shape in room.shapes]
    assert len(sides) > 18 and min(sides) > 0.65 and max(sides) < 1.5
    own = Library.load("six-class", shapenet)
    assert own.six.files == Shapes.load("train", shapenet).files and own.source["meshes"]["rifle"] == 4
    assert own.source["digest"] != Library.load("six-class", shapenet, up="+z").source["digest"]


def test_the_shipped_model_finds_all_six_and_has_only_its_segmenter():
    segmenter, missed, seen = evobj.Segmenter.load("six-class"), [], set()
    for scene in (make_six_class(Shapes.load("test"), (9, i)) for i in range(5)):
        found = segmenter.segment(scene.points)
        for k, name in enumerate(scene.names):
            true = np.flatnonzero(scene.instance == k)
            matched = max(index_iou(found.indices(j), true) for j in range(len(found))) > 0.8
            seen.add(name) if matched else missed.append(name)
    assert seen == SYNSETS.keys() and len(missed) <= 2
    with pytest.raises(evobj.UserError, match="pretrain discern --category six-class"):
        evobj.Refiner.load("six-class")


def test_the_command_stands_shapenet_meshes_upright(shapenet, tmp_path):
    command = ["six-class", "--count", "1", "--out", str(tmp_path), "--split", "test", "--shapes", str(shapenet)]
    assert main(command) == 0
    scan = read_scan(tmp_path / "test/test_00000.ply", fields=True)
    np.testing.assert_array_equal(scan.points, make_six_class(Shapes.load("test", shapenet), (0, 0)).points)
    assert all(cloud[:, 2].max() > 0.95 for cloud in objects(scan.points, *scan.fields.values()))


@pytest.mark.parametrize(
    ("options", "message"),
    [("--shapes absent", "not a folder"), ("--shapes .", "0 chair meshes"), ("--shapes-up w", "not an axis")],
)
def test_mistakes_are_explained(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    assert main(["six-class", "--count", "1", "--out", "new", *options.split()]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "new").exists()
