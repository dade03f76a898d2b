"""Each format, written by its own library or byte by byte, reads back exactly and in order."""

import json
import struct

import laspy
import numpy as np
import pye57
import pyproj
import pytest
import trimesh
from pye57 import libe57
from pypcd4 import Encoding, PointCloud

from evobj.data.formats import common
from evobj.data.read import read_scan
from evobj.errors import UserError

RNG = np.random.default_rng(0)
ROOM = RNG.uniform(0, 5, (50, 3))
SURVEY = ROOM + np.array([500_000, 5_800_000, 100])
COLORS = RNG.integers(0, 256, (50, 3), dtype=np.uint8)
LABELS = np.arange(50) % 4 - 1
ENCODINGS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}
CORNERS = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0), (0, 0, 2), (2, 0, 0), (9, 9, 9)]  # one repeated, one unused


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    for module in ("common", "las", "e57", "arrays", "meshes"):
        monkeypatch.setattr(f"evobj.data.formats.{module}.CHUNK", 16)


def ply(path, encoding, header, rows):
    """Write `rows` of (struct codes, values) under the header lines."""
    order = ENCODINGS[encoding]
    body = [struct.pack(order + c, *v) if order else " ".join(map(str, v)).encode() + b"\n" for c, v in rows]
    path.write_bytes("\n".join(["ply", f"format {encoding} 1.0", *header, "end_header\n"]).encode() + b"".join(body))
    return path


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("color", ["red green blue", "diffuse_red diffuse_green diffuse_blue", "r g b"])
def test_ply_keeps_survey_coordinates_colour_aliases_and_scalar_fields(tmp_path, encoding, color):
    header = ["comment by CloudCompare", "obj_info café", "element vertex 50", "property float32 scalar_instance"]
    header += [f"property double {axis}" for axis in "xyz"] + [f"property uchar {name}" for name in color.split()]
    rows = [("fdddBBB", (label, *xyz, *rgb)) for label, xyz, rgb in zip(LABELS, SURVEY, COLORS, strict=True)]
    path = ply(tmp_path / "Room.PLY", encoding, header, rows)
    scan = read_scan(path, fields=True)
    assert np.array_equal(scan.points, SURVEY) and scan.points.dtype.isnative and scan.points.flags.writeable
    assert np.array_equal(scan.colors, COLORS)
    assert list(scan.fields) == ["scalar_instance"] and np.array_equal(scan.fields["scalar_instance"], LABELS)
    assert read_scan(path).fields == {} and (scan.surface, scan.up, scan.units) == (None, None, None)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "faces", [[(0, 1, 2, 3), (0, 5, 4)], [(0, 5, 4), (0, 1, 2, 3)], [(0, 1, 2), (0, 2, 3), (0, 5, 4)]]
)
def test_ply_mesh_with_mixed_polygons_and_further_elements(tmp_path, encoding, faces):
    header = ["element camera 1", "property float focal", "element vertex 7", *(f"property float {a}" for a in "xyz")]
    header += [f"element face {len(faces)}", "property uchar flag", "property list uchar int vertex_index"]
    header += ["property list uchar float texcoord"]
    rows = [("f", (1,)), *(("fff", corner) for corner in CORNERS)]
    rows += [(f"BB{len(face)}iBff", (7, len(face), *face, 2, 0.5, 0.5)) for face in faces]
    path = ply(tmp_path / "mesh.ply", encoding, header, rows)
    assert_floor_and_wall(read_scan(path))
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(UserError, match="cut short"):
        read_scan(path)


def assert_floor_and_wall(scan):
    """The scan has CORNERS in order, and samples on a square floor and on a triangular wall of half its area."""
    assert np.array_equal(scan.points, CORNERS)
    floor, wall = scan.surface[:, 2] == 0, scan.surface[:, 1] == 0
    assert (floor | wall).all() and floor.mean() == pytest.approx(2 / 3, abs=0.01)
    assert scan.surface[floor].mean(axis=0) == pytest.approx([1, 1, 0], abs=0.03)


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_ply_agrees_with_trimesh(tmp_path, encoding):
    mesh = trimesh.creation.icosphere(2)
    mesh.visual.vertex_colors = np.resize(COLORS, (len(mesh.vertices), 3))
    mesh.export(tmp_path / "ball.ply", encoding=encoding)
    scan, theirs = read_scan(tmp_path / "ball.ply"), trimesh.load(tmp_path / "ball.ply", process=False)
    assert np.array_equal(scan.points.astype("f4"), theirs.vertices)
    assert np.array_equal(scan.colors, theirs.visual.vertex_colors[:, :3])


def test_text_ply_keeps_digits_that_its_float_type_would_lose(tmp_path):
    header = ["element vertex 50", *(f"property float {a}" for a in "xyz")]
    path = ply(tmp_path / "a.ply", "ascii", header, [("", xyz) for xyz in SURVEY])
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n"))
    assert np.array_equal(read_scan(path).points, SURVEY)


@pytest.mark.parametrize("encoding", [Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_pcd_with_doubles_nans_packed_colour_and_labels(tmp_path, encoding):
    points = SURVEY.round(3)
    points[3] = np.nan
    packed = (COLORS.astype("u4") << np.array([16, 8, 0], "u4")).sum(axis=1, dtype="u4")
    rgb = packed if encoding == Encoding.ASCII else packed.view("f4")
    types = [np.float64] * 3 + [rgb.dtype, np.int32]
    cloud = PointCloud.from_points([*points.T, rgb, LABELS], ("x", "y", "z", "rgb", "label"), types)
    cloud.save(tmp_path / "a.pcd", encoding=encoding)
    scan = read_scan(tmp_path / "a.pcd", fields=True)
    assert np.array_equal(scan.points, points, equal_nan=True)
    assert np.array_equal(scan.colors, COLORS) and np.array_equal(scan.fields["label"], LABELS)


@pytest.mark.parametrize("rgb", ["4.2108e+06", "5.90058757e-39"])
def test_old_text_pcd_with_colour_as_a_float(tmp_path, rgb):
    header = "VERSION .5\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 1\nHEIGHT 1\nPOINTS 1\n"
    (tmp_path / "a.pcd").write_text(f"{header}DATA ascii\n1 2  3 {rgb} \n")
    scan = read_scan(tmp_path / "a.pcd")
    assert scan.points.tolist() == [[1, 2, 3]] and scan.colors.tolist() == [[64, 64, 112]]


def las(path, crs=None, version="1.4", gain=257):
    header = laspy.LasHeader(point_format=7 if version == "1.4" else 3, version=version)
    header.scales, header.offsets = [0.001] * 3, [500_000, 5_800_000, 0]
    if crs:
        header.add_crs(pyproj.CRS(crs))
    data = laspy.LasData(header)
    data.x, data.y, data.z = SURVEY.T
    data.red, data.green, data.blue = COLORS.T.astype("u2") * gain
    data.classification = LABELS + 1
    data.write(path)
    return path


@pytest.mark.parametrize("name", ["a.las", "a.LAZ"])
@pytest.mark.parametrize("gain", [0, 1, 257])
def test_las_with_no_colour_or_8_or_16_bits(tmp_path, name, gain):
    scan = read_scan(las(tmp_path / name, gain=gain), fields=True)
    assert np.array_equal(scan.points, laspy.read(tmp_path / name).xyz)
    assert np.array_equal(scan.colors, COLORS) if gain else scan.colors is None
    assert np.array_equal(scan.fields["classification"], LABELS + 1) and (scan.up, scan.units) == (None, None)


@pytest.mark.parametrize("version", ["1.2", "1.4"])
@pytest.mark.parametrize(("crs", "units"), [("EPSG:32633", "m"), ("EPSG:2263", "ft"), ("EPSG:2222", "ft")])
def test_las_declares_the_units_of_its_coordinate_system(tmp_path, version, crs, units):
    assert read_scan(las(tmp_path / "a.las", crs, version)).units == units


def test_las_in_mixed_units_or_degrees_is_refused(tmp_path):
    with pytest.raises(UserError, match="positions in ft and heights in m"):
        read_scan(las(tmp_path / "a.las", "EPSG:2263+5703"))
    data = laspy.read(las(tmp_path / "a.las", "EPSG:4326"))
    data.X, data.Y = data.X // 1000, data.Y // 1000
    data.write(tmp_path / "a.las")
    with pytest.raises(UserError, match="degrees"):
        read_scan(tmp_path / "a.las")


def test_e57_joins_posed_scans_and_keeps_invalid_points_in_place(tmp_path):
    local = ROOM.astype("f4").astype("f8")
    data = {f"cartesian{axis}": local[:, i].copy() for i, axis in enumerate("XYZ")} | {"intensity": local[:, 0]}
    data |= {f"color{name}": COLORS[:, i] for i, name in enumerate(("Red", "Green", "Blue"))}
    with pye57.E57(str(tmp_path / "two.e57"), "w") as file:
        file.write_scan_raw(data | {"cartesianInvalidState": np.arange(50) // 49 * 2})
        file.write_scan_raw(data, rotation=np.array([1, 0, 0, 1]) / 2**0.5, translation=np.array([5e5, 5.8e6, 1]))
    scan = read_scan((tmp_path / "two.e57").rename(tmp_path / "Büro 室.E57"), fields=True)
    expected = np.vstack([local, local[:, [1, 0, 2]] * [-1, 1, 1] + [5e5, 5.8e6, 1]])
    expected[49] = np.nan
    np.testing.assert_allclose(scan.points, expected, rtol=0, atol=1e-8)
    assert np.array_equal(scan.colors, np.vstack([COLORS, COLORS])) and scan.units == "m"
    assert np.array_equal(scan.fields["intensity"], np.tile(local[:, 0], 2))


def test_e57_with_scaled_spherical_coordinates_16_bit_colour_and_no_pose(tmp_path):
    columns = {"sphericalRange": [2, 3], "sphericalAzimuth": [np.pi / 2, 0], "sphericalElevation": [0, np.pi / 2]}
    columns |= {"colorRed": [65535, 0], "colorGreen": [0, 257], "colorBlue": [0, 0]}
    arrays = {name: np.array(values, float) for name, values in columns.items()}
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        image, buffers = file.image_file, libe57.VectorSourceDestBuffer()
        prototype, node = libe57.StructureNode(image), libe57.StructureNode(image)
        for name, array in arrays.items():
            scaled = libe57.ScaledIntegerNode(image, 0, 0, 10**7, 1e-6, 0.0)
            prototype.set(name, libe57.IntegerNode(image, 0, 0, 65535) if "color" in name else scaled)
            buffers.append(libe57.SourceDestBuffer(image, name, array, 2, True, True))
        points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
        node.set("points", points)
        file.data3d.append(node)
        writer = points.writer(buffers)
        writer.write(2)
        writer.close()
    scan = read_scan(tmp_path / "a.e57")
    np.testing.assert_allclose(scan.points, [[0, 2, 0], [0, 0, 3]], atol=1e-5)
    assert scan.colors.tolist() == [[255, 0, 0], [0, 1, 0]]


def test_obj_keeps_every_vertex_in_order_whatever_its_faces_refer_to(tmp_path):
    v = [f"v {x} {y}\t{z} 1 0.2 0" for x, y, z in CORNERS]
    lines = ["mtllib ../absent.mtl", "o floor", *v[:4], "vt 0 0", "vt 1 1", "vn 0 0 1", "usemtl a"]
    lines += ["f -4/2/1 -3/1/1 \\", " -2/2/1 -1/1/1 # a quad", "g wall", *v[4:], "usemtl b", "f 1//1 6//1 5//1"]
    (tmp_path / "a.obj").write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")
    scan = read_scan(tmp_path / "a.obj")
    assert_floor_and_wall(scan)
    assert scan.colors.tolist() == [[255, 51, 0]] * 7


def test_obj_without_faces_is_an_exact_cloud(tmp_path):
    (tmp_path / "a.obj").write_text("".join(f"v {x} {y} {z}\n" for x, y, z in SURVEY))
    assert np.array_equal(read_scan(tmp_path / "a.obj").points, SURVEY)


@pytest.mark.parametrize("line", ["v 1 2", "v 1 two 3", "v 1,5 2,5 3,5", "f 1 2 9", "f 1 2 0", "f 1 2 -9", "f 1 2 x"])
def test_damaged_obj_is_refused(tmp_path, line):
    (tmp_path / "a.obj").write_text(f"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n{line}\n")
    with pytest.raises(UserError, match=r"a\.obj"):
        read_scan(tmp_path / "a.obj")


def test_glb_applies_nested_transforms_to_every_instance(tmp_path):
    box, move = trimesh.creation.box(), trimesh.transformations.translation_matrix
    turn = trimesh.transformations.rotation_matrix(0.5, [0, 1, 0]) @ np.diag([2, 2, 2, 1])
    scene = trimesh.Scene()
    scene.graph.update("group", matrix=turn)
    scene.add_geometry(box, "first", "box", "group", move([3, 0, 0]))
    scene.graph.update("second", matrix=move([0, 9, 0]), geometry="box")
    scene.add_geometry(trimesh.PointCloud(ROOM, COLORS))
    scene.export(tmp_path / "a.glb")
    scan = read_scan(tmp_path / "a.glb")
    boxes = [trimesh.transform_points(box.vertices, matrix) for matrix in (turn @ move([3, 0, 0]), move([0, 9, 0]))]
    np.testing.assert_allclose(np.sort(scan.points[:16], axis=0), np.sort(np.vstack(boxes), axis=0), atol=1e-9)
    assert np.array_equal(scan.points[16:], ROOM.astype("f4")) and np.array_equal(scan.colors[16:], COLORS)
    assert (scan.up, scan.units) == ("+y", "m")
    assert len(scan.surface) == pytest.approx((24 + 6) / 0.02**2, rel=0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"buffers": [{"uri": "other.bin", "byteLength": 36}]}, "other files"),
        ({"accessors": [{"count": 3, "componentType": 5126, "type": "VEC3"}]}, "Draco"),
        ({"accessors": [{"count": common.MAX_POINTS + 1}]}, "past the limit"),
    ],
)
def test_glb_that_cannot_be_read_in_full_is_refused(tmp_path, change, cause):
    text = json.dumps({"meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}]} | change).encode()
    (tmp_path / "a.glb").write_bytes(struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text)
    with pytest.raises(UserError, match=cause):
        read_scan(tmp_path / "a.glb")


def test_npy_layouts(tmp_path):
    points = np.tile(SURVEY, (2, 1))
    records = np.rec.fromarrays([*points.T[::-1]], names="Z,Y,X")
    for array in (
        points,
        points.T,
        np.asfortranarray(points),
        points.astype(">f8"),
        points.reshape(10, 10, 3),
        records,
    ):
        np.save(tmp_path / "a.npy", array)
        assert np.array_equal(read_scan(tmp_path / "a.npy").points, points)
    np.save(tmp_path / "a.npy", np.column_stack([ROOM, COLORS / 255, LABELS]).astype("f4"))
    scan = read_scan(tmp_path / "a.npy", fields=True)
    assert scan.points.dtype == np.float32 and np.array_equal(scan.colors, COLORS)
    assert np.array_equal(scan.fields["column7"], LABELS)
    np.save(tmp_path / "a.npy", LABELS)
    with pytest.raises(UserError, match=r"shape \(50,\)"):
        read_scan(tmp_path / "a.npy")


def test_npz_layouts(tmp_path):
    path = tmp_path / "a.npz"
    for arrays in ({"arr_0": SURVEY}, dict(zip("xyz", SURVEY.T, strict=True)), {"normal": ROOM, "Coord": SURVEY}):
        np.savez_compressed(path, **arrays, rgb=COLORS, instance=LABELS)
        scan = read_scan(path, fields=True)
        assert np.array_equal(scan.points, SURVEY) and np.array_equal(scan.colors, COLORS)
        assert list(scan.fields) == ["instance"]
    np.savez(path, before=ROOM, after=ROOM)
    with pytest.raises(UserError, match="before, after"):
        read_scan(path)
