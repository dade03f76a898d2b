"""Bad files, the size limit, and finding and naming scans."""

import json
import pickle
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import laspy
import numpy as np
import pye57
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud

from evobj.data.names import unique_names
from evobj.data.read import SUFFIXES, find_scans, read_scan
from evobj.data.write import write_ply
from evobj.errors import UserError

POINTS = np.random.default_rng(0).uniform(0, 5, (1000, 3)).round(2)
NAMES = ["a.ply", "text.ply", "a.pcd", "text.pcd", "packed.pcd", "a.las", "a.laz", "a.npy", "a.e57", "a.npz", "a.glb"]


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    """The bytes of one cloud in every format that declares its size."""
    folder = tmp_path_factory.mktemp("good")
    write_ply(folder / "a.ply", POINTS)
    trimesh.PointCloud(POINTS).export(folder / "text.ply", encoding="ascii")
    trimesh.PointCloud(POINTS).export(folder / "a.glb")
    for name, encoding in (("a", Encoding.BINARY), ("text", Encoding.ASCII), ("packed", Encoding.BINARY_COMPRESSED)):
        PointCloud.from_xyz_points(POINTS).save(folder / f"{name}.pcd", encoding=encoding)
    data = laspy.create(point_format=0, file_version="1.2")
    data.x, data.y, data.z = POINTS.T
    data.write(folder / "a.las")
    data.write(folder / "a.laz")
    np.save(folder / "a.npy", POINTS)
    np.savez(folder / "a.npz", points=POINTS)
    with pye57.E57(str(folder / "a.e57"), "w") as file:
        file.write_scan_raw({f"cartesian{a}": POINTS[:, i].astype("f4").astype("f8") for i, a in enumerate("XYZ")})
    for name in NAMES:
        np.testing.assert_allclose(read_scan(folder / name).points, POINTS, atol=1e-6)
    return {name: (folder / name).read_bytes() for name in NAMES}


def refusal(path, content=None):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError) as caught:
        read_scan(path)
    message = str(caught.value)
    assert message.startswith(str(path)) and message.isprintable()
    return message.removeprefix(str(path))


def test_an_absent_library_is_named(tmp_path, good, monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    monkeypatch.delitem(sys.modules, "evobj.data.formats.e57")
    assert "pip install pye57" in refusal(tmp_path / "a.e57", good["a.e57"])


def recount(name, content, count):
    if name.endswith((".las", ".laz")):
        return content[:107] + struct.pack("<I", count) + content[111:]
    if name.endswith(".npy"):
        return content[:128].replace(b"(1000, 3), }" + b" " * 8, f"({count}, 3), }}".ljust(20).encode()) + content[128:]
    return content.replace(b" 1000\n", f" {count}\n".encode())


@pytest.mark.parametrize("name", NAMES)
def test_a_file_cut_anywhere_is_refused(tmp_path, capfd, good, name):
    for share in (0.002, 0.01, 0.3, 0.9, 0.99):
        assert "cut short" in refusal(tmp_path / name, good[name][: int(len(good[name]) * share)])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", NAMES[:8])
def test_a_false_count_is_refused_without_allocating(tmp_path, good, name):
    assert "past the limit of 200,000,000" in refusal(tmp_path / name, recount(name, good[name], 200_000_001))
    tracemalloc.start()
    message = refusal(tmp_path / name, recount(name, good[name], 150_000_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "cut short" in message and peak < 20e6
    if name != "a.laz":  # nothing else in a LAZ file counts the points of its last chunk
        assert "false count" in refusal(tmp_path / name, recount(name, good[name], 900))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_is_no_scan_is_named_for_what_it_is(tmp_path, suffix):
    path = tmp_path / f"room{suffix}"
    assert "does not exist" in refusal(path)
    assert "empty" in refusal(path, b"")
    assert "web page" in refusal(path, b"\n<!DOCTYPE html>\n<title>Sign in</title>\n1 2 3\n")
    assert "git lfs pull" in refusal(path, b"version https://git-lfs.github.com/spec/v1\n")
    assert "pickled" in refusal(path, pickle.dumps(POINTS))
    for seed in range(3):
        assert refusal(path, np.random.default_rng(seed).bytes(5000))
    assert refusal(path, bytes(5000))


def test_arrays_of_objects_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", {"points": POINTS})
    np.savez(tmp_path / "a.npz", points=np.array([POINTS, None], object))
    assert "pickled" in refusal(tmp_path / "a.npy") and "pickled" in refusal(tmp_path / "a.npz")


def test_no_points_no_known_suffix_and_a_folder(tmp_path):
    for points in (np.empty((0, 3)), np.full((4, 3), np.nan)):
        write_ply(tmp_path / "a.ply", points)
        assert "no points" in refusal(tmp_path / "a.ply")
    assert ".e57" in refusal(tmp_path / "a.rcp", b"data") and "folder" in refusal(tmp_path)


def test_the_limit_holds_for_files_with_no_header(tmp_path, monkeypatch):
    monkeypatch.setattr("evobj.data.formats.common.MAX_POINTS", 2)
    assert "past the limit" in refusal(tmp_path / "a.xyz", b"1 2 3\n" * 3)


def test_reading_and_writing_peak_little_above_the_points(tmp_path):
    points = np.tile(POINTS, (2000, 1))
    tracemalloc.start()
    write_ply(tmp_path / "a.ply", points)
    writing = tracemalloc.get_traced_memory()[1]
    read_scan(tmp_path / "a.ply")
    reading = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert writing < 0.2 * points.nbytes and reading < 1.4 * points.nbytes


def test_ply_needs_no_heavy_library(tmp_path):
    trimesh.creation.box().export(tmp_path / "a.ply")
    code = "import sys; from evobj.data.read import read_scan; read_scan(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.ply"], text=True).split()
    assert "numpy" in modules and not {"trimesh", "pandas", "scipy", "laspy", "torch"} & set(modules)


def test_a_search_finds_scans_and_nothing_else(tmp_path):
    scans = ["a.PLY", "a.xyz", "b.ply", "out/room.laz", "pointcept/coord.npy", "s3dis/office_1/office_1.txt"]
    others = [
        ".a.ply",
        ".git/a.ply",
        "__MACOSX/a.ply",
        "a.jpg",
        "b.labels.ply",
        "pointcept/color.npy",
        "out/objects.csv",
    ]
    others += ["out/room.ply", "out/room.npz", "out/hall.las", "s3dis/office_1/Annotations/chair_1.txt"]
    for name in scans + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1 2 3\n")
    (tmp_path / "README.txt").write_text("Scanned on 3 May.\n")
    (tmp_path / "scene0000_00.txt").write_text("axisAlignment = 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1\nnumFrames = 5\n")
    (tmp_path / "b.json").write_text("[1]")
    (tmp_path / "out/hall.json").write_text(json.dumps({"format": "evobj-result"}))
    (tmp_path / "out/room.json").write_text(json.dumps({"format": "evobj-result", "files": ["room.ply", "room.npz"]}))
    assert find_scans([tmp_path]) == [tmp_path / name for name in scans]
    given = [tmp_path / "out/room.ply", tmp_path / "absent.ply"]
    assert find_scans([*given, tmp_path / "out/../out/room.ply"]) == given


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("x/a.ply y/b.ply", "a b"),
        ("d/1/scans/mesh.ply d/2/scans/mesh.ply d/hall.ply", "1_scans_mesh 2_scans_mesh hall"),
        ("x/room.ply x/room.las", "room_ply room_las"),
        ("x/Room.ply y/room.ply", "x_Room y_room"),
        ("x/room.ply y/room.ply x_room.ply", "x_room_2 y_room x_room"),
    ],
)
def test_names_are_lengthened_only_where_stems_collide(paths, names):
    assert unique_names(paths.split()) == names.split()


def test_names_never_collide():
    rng = np.random.default_rng(0)
    for _ in range(200):
        paths = [Path(*rng.choice(["a", "A", "a_a", "a_ply", "a.ply", "a_2"], rng.integers(1, 4))) for _ in range(8)]
        assert len({name.lower() for name in unique_names(paths)}) == 8
