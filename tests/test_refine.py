from pathlib import Path

import numpy as np
import pytest

import evobj
from evobj import refine
from evobj.data.masks import as_masks, read_masks
from evobj.data.submission import write_scannet
from evobj.data.write import write_ply
from evobj.inference.results import read_result
from tests.fakes import FakeNetworks, contents, room, rough_masks

POINTS, INSTANCE = room()
ROUGH = rough_masks(POINTS, INSTANCE)


@pytest.fixture(autouse=True)
def networks(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_ply("room.ply", POINTS)
    np.save("masks.npy", ROUGH)
    monkeypatch.setitem(vars(evobj), "Refiner", fake := FakeNetworks())
    return fake


def run(line):
    return refine.main(line.split())


def test_every_input_mask_is_kept_with_its_fate(networks, capsys):
    assert run("room.ply --masks masks.npy --out out --up -y") == 0
    assert "4 masks (1 duplicate, 1 refined, 2 unchanged)" in capsys.readouterr().out
    assert networks.calls == [{"up": "-y", "units": None}]
    result = read_result("out")
    assert [mask.tolist() for mask in result.input_masks] == [np.flatnonzero(mask).tolist() for mask in ROUGH]
    np.testing.assert_array_equal(result.found.masks, [k == INSTANCE for k in (0, 1, 0, 9)])
    assert result.found.status == ("refined", "unchanged", "duplicate", "unchanged")
    objects = result.record["objects"]
    assert [entry["duplicate_of"] for entry in objects] == [None, None, 0, None]
    assert {entry["input_score"] for entry in objects} == {None} and objects[3]["box"] is objects[3]["storey"] is None


def test_a_submission_comes_back_with_its_scores_and_labels(capsys):
    masks = as_masks(ROUGH, len(POINTS), [0.7, 0.2, 0.1, 0.0001])
    write_scannet(Path("theirs"), "room", masks, len(POINTS), ["chair", "bed", "chair", "chair"])
    line = "room.ply --masks theirs --out out --scannet"
    assert run(line) == run(line) == 0
    assert [entry["input_score"] for entry in read_result("out").record["objects"]] == [0.7, 0.2, 0.1, 0.0001]
    back = read_masks(Path("out/scannet"), len(POINTS))
    assert back.label_ids.tolist() == [5, 4, 5, 5] and back.scores == pytest.approx(masks.scores)
    np.testing.assert_array_equal(back.indices[0], np.flatnonzero(INSTANCE == 0))

    before = contents(Path("out"))
    for masks in ("out/scannet --scannet", "out/scannet/room.txt", "out/room.npz", "out"):
        run(f"room.ply --masks {masks} --out out --overwrite")
        assert contents(Path("out")) == before and "is an input" in capsys.readouterr().err


def test_a_scannet_mesh_gets_the_index_name_that_the_benchmark_wants():
    write_ply("scene0011_00_vh_clean_2.ply", POINTS)
    line = "scene0011_00_vh_clean_2.ply --masks masks.npy --out out --scannet"
    assert run(line) == run(line) == 0
    assert [file.name for file in Path("out/scannet").glob("*.txt")] == ["scene0011_00.txt"]


def test_other_masks_need_overwrite(networks, capsys):
    run("room.ply --masks masks.npy --out out --scannet")
    np.save("masks.npy", ROUGH[:2])
    assert run("room.ply --masks masks.npy --out out --scannet") == 1
    assert "other masks" in capsys.readouterr().err and len(networks.calls) == 1
    assert run("room.ply --masks masks.npy --out out --scannet --overwrite") == 0
    assert len(list(Path("out/scannet/predicted_masks").iterdir())) == 2


def test_no_masks_give_an_empty_result():
    np.save("masks.npy", np.full(len(POINTS), -1))
    assert run("room.ply --masks masks.npy --out out --scannet") == 0
    assert read_result("out").input_masks == []


def test_folders_are_matched_by_name(capsys):
    Path("masks").mkdir()
    for name in "abc":
        write_ply(f"scans/{name}.ply", POINTS)
    np.save("masks/b.npy", ROUGH[:, :500])
    np.save("masks/c.npy", ROUGH)
    assert run("scans --masks masks --out out") == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "no masks for a" in first and "500" in second and f"{len(POINTS):,}" in second
    assert read_result("out").path.name == "c.json"
    assert run("scans --masks masks.npy --out out") == 1 and "holds 3 scans" in capsys.readouterr().err
