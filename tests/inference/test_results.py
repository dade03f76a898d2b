import csv
import json
import os
from dataclasses import fields
from pathlib import Path

import laspy
import numpy as np
import pytest
from PIL import Image

from evobj.data.read import read_scan
from evobj.data.write import write_ply
from evobj.errors import UserError
from evobj.inference import results_folder
from evobj.inference.results import describe_source, read_result
from evobj.inference.results_folder import ResultsFolder
from tests.fakes import FakeNetworks, building, contents, room


@pytest.fixture
def scan(tmp_path):
    write_ply(tmp_path / "room.ply", room()[0])
    return tmp_path / "room.ply"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def write(path, out, name="room", model="chair", units=None, min_score=None, overwrite=False):
    networks, scan = FakeNetworks().load(model, device="cpu"), read_scan(path)
    found = networks.segment(scan.points, min_score=min_score, up=None, units=units, surface=None)
    ResultsFolder(out, [path], overwrite=overwrite).write(name, describe_source(path, networks.identity), scan, found)
    return found


def table(out):
    return list(csv.DictReader((out / "objects.csv").read_text(encoding="utf-8").splitlines()))


def test_files_keep_the_order_and_exact_coordinates(scan, out):
    points, instance = room()
    points += [500_000.123456, 5_800_000.654321, 80]
    points[5] = np.nan
    write_ply(scan, points)
    found = write(scan, out)
    assert set(contents(out)) == {"room.json", "room.npz", "room.ply", "room.png", "objects.csv"}
    assert {key: array.dtype.name for key, array in np.load(out / "room.npz").items()} == {
        "instance": "int32", "score": "float32", "mask_points": "int32", "mask_offsets": "int64",
    }  # fmt: skip
    cloud = read_scan(out / "room.ply", fields=True)
    np.testing.assert_array_equal(cloud.points, points)
    np.testing.assert_array_equal(*cloud.fields.values(), instance)
    assert len(np.unique(cloud.colors, axis=0)) == 3
    loaded = read_result(out).found
    for field in fields(found):
        if field.name != "frame":
            np.testing.assert_array_equal(getattr(loaded, field.name), getattr(found, field.name))
    np.testing.assert_array_equal(loaded.frame.to_rooms(points)[0], found.frame.to_rooms(points)[0])


def test_version_1_is_written_and_read_as_documented(scan, out):
    """The example in the manual is the contract. Keys may be added to it, and never changed."""
    manual = (Path(__file__).parents[2] / "docs" / "results-format.md").read_text(encoding="utf-8")
    example = json.loads(manual.split("```json")[1].split("```")[0])
    write(scan, out)
    record = read_result(out).record
    for part in (lambda r: r, lambda r: r["scan"], lambda r: r["frame"], lambda r: r["objects"][0]):
        assert part(record).keys() == part(example).keys()
    (out / "old.json").write_text(json.dumps(example | {"added_later": 1}))
    size, count = example["objects"][0]["points"], example["scan"]["points"]
    instance = np.where(np.arange(count) < size, 0, -1)
    np.savez(out / "old.npz", instance=instance, score=[0.97], mask_points=np.arange(size), mask_offsets=[0, size])
    found = read_result(out / "old.npz").found
    assert found.category == ("chair",) and found.boxes.tolist() == [[1.02, 0.98, 0.44, 0.56, 0.52, 0.88, 0.31]]


def test_a_newer_version_is_neither_read_nor_replaced(scan, out):
    write(scan, out)
    (out / "room.json").write_text('{"format": "evobj-result", "version": 2}')
    for action in (lambda: read_result(out / "room.ply"), lambda: write(scan, out, overwrite=True)):
        with pytest.raises(UserError, match=r"version 2.*Upgrade"):
            action()


def test_damaged_or_mixed_up_arrays_are_refused(scan, out):
    write(scan, out)
    write(scan, out, "fewer", min_score=0.8)
    for content in (b"", (out / "room.npz").read_bytes()[:200], (out / "fewer.npz").read_bytes()):
        (out / "room.npz").write_bytes(content)
        with pytest.raises(UserError, match="damaged or do not belong"):
            read_result(out / "room.json")


def test_nothing_found_is_a_result(scan, out):
    write(scan, out, min_score=1)
    assert table(out) == [] and read_result(out).found.masks.shape == (0, len(room()[0]))


def test_the_table_covers_the_folder_in_metres_and_keeps_text_as_text(scan, out):
    write(scan, out, "a, b")
    write(scan, out, "gone")
    for file in out.glob("gone.*"):
        file.unlink()
    write_ply(scan, room()[0] * 1000)
    write(scan, out, "=1+1", model="@chair", units="mm")
    rows = table(out)
    assert [(row["scan"], row["category"]) for row in rows] == [("'=1+1", "'@chair")] * 2 + [("a, b", "chair")] * 2
    assert {(row["length_m"], row["heading_deg"], row["storey"]) for row in rows} == {("0.500", "28.648", "0")}
    assert float(rows[1]["x"]) == pytest.approx(3000, abs=30) and rows[1]["score"] == "0.45"


def test_a_building_has_a_picture_a_storey_and_stale_ones_go(scan, out):
    write_ply(scan, building(2))
    write(scan, out)
    assert [row["storey"] for row in table(out)] == ["0", "0", "1", "1"]
    assert {file.name for file in out.glob("*.png")} == {"room.png", "room.storey-0.png", "room.storey-1.png"}
    red, green, blue = np.asarray(Image.open(out / "room.png"), int).transpose(2, 0, 1)
    assert (red > 2 * green)[:, :800].sum() > 500 and (green > 2 * blue)[:, 800:].sum() > 500
    write_ply(scan, room()[0])
    write(scan, out, overwrite=True)
    assert [file.name for file in out.glob("*.png")] == ["room.png"]


@pytest.mark.parametrize("suffix", [".las", ".LAZ"])
def test_las_in_gives_las_out(tmp_path, out, suffix):
    points, instance = room()
    source = laspy.create()
    source.header.scales = [0.001] * 3
    source.xyz = points
    source.intensity = np.arange(len(points))
    source.write(tmp_path / f"room{suffix}")
    write(tmp_path / f"room{suffix}", out)
    written = laspy.read(out / f"room{suffix.lower()}")
    np.testing.assert_array_equal([written.instance, written.intensity], [instance, source.intensity])


def test_only_the_same_scan_and_model_replace_a_result(scan, out):
    write(scan, out)
    write(scan.rename(scan.with_name("moved.ply")), out, min_score=0.8)
    assert len(table(out)) == 1
    before = contents(out)
    write_ply(scan, room(seed=1)[0])
    with pytest.raises(UserError, match=r"another scan.*--overwrite"):
        write(scan, out)
    with pytest.raises(UserError, match="another model"):
        write(scan.with_name("moved.ply"), out, model="table")
    assert contents(out) == before
    write(scan, out, model="table", overwrite=True)
    assert table(out)[0]["category"] == "table"


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("name", ["room.json", "room.ply", "room.png", "objects.csv"])
def test_the_users_files_and_edits_are_kept(scan, out, name, earlier):
    out.mkdir()
    if earlier:
        write(scan, out)
    (out / name).write_text("mine")
    before = contents(out)
    with pytest.raises(UserError, match=f"{name} was edited, or not written by evobj"):
        write(scan, out)
    assert contents(out) == before


def test_an_edited_cell_is_kept(scan, out):
    write(scan, out)
    (out / "objects.csv").write_bytes((out / "objects.csv").read_bytes().replace(b"chair", b"stool", 1))
    with pytest.raises(UserError, match="edited"):
        write(scan, out, "other")


def test_no_input_is_replaced_under_any_name(scan, out):
    out.mkdir()
    os.link(scan, out / "room.npz")
    for folder in (scan.parent, out):
        with pytest.raises(UserError, match="is an input"):
            write(scan, folder, overwrite=True)
    np.testing.assert_array_equal(read_scan(scan).points, room()[0])


@pytest.mark.parametrize(("owner", "step"), [(results_folder, "write_ply"), (os, "replace")])
def test_the_call_can_be_repeated_after_a_failure(scan, out, monkeypatch, owner, step):
    write(scan, out)
    before, real = contents(out), getattr(owner, step)

    def failing(*args):
        if step == "write_ply" or args[1] == out / "room.ply":
            raise OSError("disk full")
        return real(*args)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr(owner, step, failing)
        write(scan, out, min_score=0.8)
    assert step == "replace" or contents(out) == before
    write(scan, out, min_score=0.8)
    assert contents(out).keys() == before.keys() and len(table(out)) == 1
