import numpy as np
import pytest
from scipy.spatial import cKDTree

from evobj.data.read import read_scan
from evobj.errors import UserError
from evobj.simulate.__main__ import main
from evobj.simulate.library import Library
from evobj.simulate.rooms import make_room
from evobj.simulate.scanners import SCANNERS, _melt

CHAIRS = Library.load()


@pytest.fixture(scope="module")
def rooms():
    return [make_room(CHAIRS, (3, seed), top=1.7) for seed in range(80)]


def test_rooms_keep_their_contract(rooms):
    for room in rooms:
        assert (room.points.dtype, room.shapes.dtype) == (np.float32, np.float32)
        assert (room.instance.dtype, room.thing.dtype) == (np.int32, np.int32)
        assert np.isfinite(room.points).all() and room.points[:, 2].max() <= 1.7
        assert room.shapes.shape[1:] == (1024, 3)
        assert np.unique(room.instance).tolist() == list(range(-1, len(room.shapes)))
        for k in range(len(room.shapes)):
            thing = room.thing[room.instance == k][0]
            assert thing >= 0 and np.array_equal(room.thing == thing, room.instance == k)


def test_the_mix_suits_training(rooms):
    counts = np.array([len(room.shapes) for room in rooms])
    assert 2.8 < counts.mean() < 5.5 and 0.03 < (counts == 0).mean() < 0.25
    assert 15_000 < np.mean([len(room.points) for room in rooms]) < 42_000
    assert abs(np.median([np.percentile(room.points[:, 2], 3) for room in rooms])) < 0.04


@pytest.mark.parametrize("scanner", SCANNERS)
@pytest.mark.parametrize("category", ["chair", "table"])
def test_observed_points_lie_on_the_complete_shapes(scanner, category):
    library, errors = Library.load(category), []
    for seed in range(5):
        room = make_room(library, seed, scanner=scanner, top=1.7)
        for k, shape in enumerate(room.shapes):
            errors.append(np.median(cKDTree(shape).query(room.points[room.instance == k])[0]))
    assert len(errors) >= 4 and np.median(errors) < 0.04 and max(errors) < 0.1


def test_a_seed_decides_the_room_and_the_scanner_leaves_the_furniture_alone(rooms):
    again = make_room(Library.load(), [3, 5], top=1.7)
    for name in ("points", "instance", "thing", "shapes"):
        np.testing.assert_array_equal(getattr(again, name), getattr(rooms[5], name))
    laser, tablet = (make_room(CHAIRS, 2, scanner=name).shapes.mean(1) for name in ("laser", "tablet"))
    assert len(laser) and np.median(cKDTree(tablet).query(laser)[0]) < 0.05


def test_large_rooms_are_full_height_and_well_filled():
    rooms = [make_room(CHAIRS, seed, size=(5, 8), scanner="tripod") for seed in range(4)]
    assert min(room.points[:, 2].max() for room in rooms) > 2.3
    assert min(len(np.unique(room.thing)) for room in rooms) > 20


def test_melting_matches_a_dense_weighted_mean():
    points = np.random.default_rng(0).uniform(0, 3, (60, 3)).astype(np.float32)
    nodes = np.array(list(np.ndindex(4, 4, 4)))
    weights = (1 - np.abs(points[:, None] - nodes)).clip(0).prod(2)
    affinity = weights @ weights.T
    expected = (points + affinity @ points / affinity.sum(1, keepdims=True)) / 2
    _melt(points, points.copy(), np.zeros((4, 4, 4), np.int32), 0.5)
    np.testing.assert_allclose(points, expected, atol=1e-5)


@pytest.mark.parametrize("arguments", [{"scanner": "sonar"}, {"size": (4, 3)}, {"size": (5, 500)}])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(UserError):
        make_room(CHAIRS, 0, **arguments)


def test_the_command_writes_the_true_instances_and_keeps_existing_files(tmp_path, capsys):
    command = ["rooms", "--count", "2", "--out", str(tmp_path), "--size", "3", "4"]
    assert main([*command, "--seed", "9"]) == 0
    path, room = tmp_path / "room_00001.ply", make_room(CHAIRS, (9, 1), size=(3, 4))
    scan, written = read_scan(path, fields=True), path.read_bytes()
    np.testing.assert_array_equal(scan.points, room.points)
    np.testing.assert_array_equal(*scan.fields.values(), room.instance)
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err and path.read_bytes() == written
    assert main([*command, "--overwrite"]) == 0
    assert path.read_bytes() != written


@pytest.mark.parametrize(
    "options", [["--count", "0"], ["--count", "1", "--seed", "-1"], ["--count", "1", "--category", "x"]]
)
def test_the_command_explains_mistakes(tmp_path, capsys, options):
    assert main(["rooms", "--out", str(tmp_path / "new"), *options]) == 1
    assert capsys.readouterr().err.startswith("evobj: ") and not (tmp_path / "new").exists()
