"""Written scans, as other libraries read them."""

import laspy
import numpy as np
import pytest
import trimesh
from laspy.vlrs.vlrlist import VLRList

from evobj.data.read import read_scan
from evobj.data.write import write_las, write_ply
from evobj.errors import UserError

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(0, 5, (50, 3)) + np.array([500_000, 5_800_000, 100])
INSTANCE = RNG.integers(-1, 70_000, 50)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("evobj.data.write.CHUNK", 16)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ply_is_exact(tmp_path, dtype):
    points, colors = POINTS.astype(dtype), RNG.integers(0, 256, (50, 3), dtype=np.uint8)
    fields = {"scalar_instance": INSTANCE, "time": INSTANCE + 2**40, "kept": INSTANCE > 9, "score": points[:, 2]}
    write_ply(tmp_path / "new/a.ply", points, colors, fields)
    theirs = trimesh.load(tmp_path / "new/a.ply", process=False)
    assert np.array_equal(theirs.vertices, points) and np.array_equal(theirs.colors[:, :3], colors)
    scan = read_scan(tmp_path / "new/a.ply", fields=True)
    assert scan.points.dtype == dtype and scan.fields["scalar_instance"].dtype == np.int32
    assert all(np.array_equal(scan.fields[name], values) for name, values in fields.items())


def test_ply_refuses_a_field_of_another_length(tmp_path):
    with pytest.raises(ValueError, match="50 values"):
        write_ply(tmp_path / "a.ply", POINTS, fields={"scalar_instance": INSTANCE[1:]})
    assert not list(tmp_path.iterdir())


def source_las(path, point_format=7):
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = [0.0001] * 3, [500_000, 5_800_000, 0]
    header.add_extra_dim(laspy.ExtraBytesParams("range", "u2", scales=[0.1], offsets=[0]))
    header.vlrs.append(laspy.VLR("site", 1, record_data=b"early"))
    data = laspy.LasData(header)
    data.x, data.y, data.z = POINTS.T
    data.intensity = data.classification = data.gps_time = data["range"] = np.arange(50) % 20
    if point_format > 5:
        data.evlrs = VLRList([laspy.VLR("site", 2, record_data=b"late")])
    data.write(path)
    return path


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("point_format", [3, 7])
def test_las_keeps_everything_and_adds_then_replaces_instance(tmp_path, suffix, point_format):
    source = source_las(tmp_path / f"in{suffix}", point_format)
    write_las(tmp_path / f"once{suffix}", source, INSTANCE[::-1])
    write_las(tmp_path / f"twice{suffix}", tmp_path / f"once{suffix}", INSTANCE)
    before, after = laspy.read(source), laspy.read(tmp_path / f"twice{suffix}")
    assert list(after.point_format.extra_dimension_names) == ["range", "instance"]
    assert np.array_equal(after["instance"], INSTANCE) and np.array_equal(after.xyz, before.xyz)
    assert all(np.array_equal(before[name], after[name]) for name in before.point_format.dimension_names)
    records = [record.record_data for record in (*after.vlrs, *(after.evlrs or ())) if record.user_id == "site"]
    assert records == ([b"early", b"late"] if point_format > 5 else [b"early"])
    assert after.header.are_points_compressed == (suffix == ".laz")
    assert np.array_equal(read_scan(tmp_path / f"twice{suffix}", fields=True).fields["instance"], INSTANCE)


def test_las_never_replaces_its_source_or_takes_another_count(tmp_path):
    source = source_las(tmp_path / "in.las")
    with pytest.raises(UserError, match="the scan itself"):
        write_las(source, source, INSTANCE)
    with pytest.raises(UserError, match="50 points, but 49"):
        write_las(tmp_path / "out.las", source, INSTANCE[1:])
    assert list(tmp_path.iterdir()) == [source]
