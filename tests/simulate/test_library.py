import json
import pickle

import numpy as np
import pytest
import trimesh

from evobj.errors import UserError
from evobj.simulate.dice import Dice
from evobj.simulate.generators import FAMILIES
from evobj.simulate.library import Library
from evobj.simulate.parts import rotation
from evobj.simulate.rooms import make_room

Y_UP = rotation(pitch=np.pi / 2)  # takes +Z to +Y


def save(path, family="wooden", seed=0, matrix=None, normalise=False):
    mesh = FAMILIES[family].make(Dice(seed))
    vertices = mesh.vertices if matrix is None else mesh.vertices @ matrix.T
    if normalise:
        vertices = (vertices - vertices.mean(0)) / max(mesh.size)
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.Trimesh(vertices, mesh.faces, process=False).export(path)
    return mesh


def assert_upright_chair(mesh):
    assert mesh.size[2] == max(mesh.size)
    assert mesh.vertices[mesh.vertices[:, 2] > 0.9 * mesh.size[2], 1].min() > 0.05


@pytest.mark.parametrize("suffix", ["obj", "off", "PLY", "stl", "glb"])
def test_a_flat_folder_in_each_format_keeps_real_sizes_and_faces_front(tmp_path, suffix):
    turn = (Y_UP if suffix == "glb" else np.eye(3)) @ rotation(np.pi / 2)
    original = save(tmp_path / f"one.{suffix}", matrix=turn)
    (mesh,) = Library.load("chair", tmp_path).meshes["chair"]
    assert mesh.size == pytest.approx(original.size, abs=0.005)
    assert_upright_chair(mesh)


@pytest.mark.parametrize("tail", ["model.obj", "models/model_normalized.obj"])
def test_shapenet_is_y_up_and_gets_typical_sizes(tmp_path, tail):
    for seed in range(2):
        save(tmp_path / f"03001627/id{seed}" / tail, seed=seed, matrix=Y_UP, normalise=True)
    save(tmp_path / "04256520/id" / tail, "sofa", matrix=Y_UP, normalise=True)
    library = Library.load("chair", tmp_path)
    assert library.source["meshes"] == {"chair": 2, "sofa": 1}
    assert [max(library.meshes[kind][0].size) for kind in ("chair", "sofa")] == pytest.approx([0.9, 2.0], abs=0.01)
    assert_upright_chair(library.meshes["chair"][1])
    assert Library.load("chair", tmp_path / "03001627").source["meshes"] == {"chair": 2}


def test_modelnet_with_mixed_units_and_fused_headers(tmp_path):
    save(tmp_path / "chair/train/chair_0001.off", matrix=np.eye(3) * 39)
    save(fused := tmp_path / "chair/test/chair_0002.off", matrix=np.eye(3) * 1000)
    fused.write_text(fused.read_text().replace("OFF\n", "OFF"))
    (tmp_path / "__MACOSX").mkdir()
    (tmp_path / "__MACOSX/junk.off").write_text("junk")
    assert [mesh.size[2] for mesh in Library.load("chair", tmp_path).meshes["chair"]] == pytest.approx([0.9, 0.9])


@pytest.mark.parametrize("up", ["+x", "-x", "y", "-y", "+Z", "-z"])
def test_up_and_size_are_asked_for_and_obeyed(tmp_path, up):
    axis = np.eye(3)["xyz".index(up[-1].lower())] * (-1 if up[0] == "-" else 1)
    save(tmp_path / "a.ply", matrix=trimesh.geometry.align_vectors((0, 0, 1), axis)[:3, :3], normalise=True)
    with pytest.raises(UserError, match="--shapes-up"):
        Library.load("throne", tmp_path)
    with pytest.raises(UserError, match="--shapes-size"):
        Library.load("throne", tmp_path, up=up)
    assert Library.load("throne", tmp_path, up=up, size=1.4).meshes["throne"][0].size[2] == pytest.approx(1.4)
    assert_upright_chair(Library.load("chair", tmp_path, up=up).meshes["chair"][0])


@pytest.fixture
def collection(tmp_path):
    for name, family in [("Chairs", "wooden"), ("office_chair", "office"), ("desk", "desk"), ("table", "dining_table")]:
        save(tmp_path / name / "a.ply", family)
    save(tmp_path / "stool/backless.ply", "ottoman")
    save(tmp_path / "stool/with_back.ply", "stacking")
    return tmp_path


def test_the_target_kind_is_never_background(collection):
    chairs, tables, desks = (Library.load(name, collection) for name in ("chair", "table", "desk"))
    assert chairs.source["meshes"] == {"chair": 2, "desk": 1, "table": 1, "stool": 1}
    assert tables.source["meshes"] == {"table": 2, "chair": 1, "office_chair": 1, "stool": 2}
    assert "table" not in desks.source["meshes"] and "round_table" not in desks.families
    dice = Dice(0)
    for kind in {family.kind for family in FAMILIES.values()}:
        assert {tables.draw(dice, kind).target for _ in range(5)} == {kind == "table"}


def test_meshes_make_about_a_third_of_the_draws(collection):
    library, dice = Library.load("chair", collection), Dice(0)
    drawn = [library.draw(dice, "chair").mesh.faces for _ in range(300)]
    assert 0.27 < np.mean([any(faces is mesh.faces for mesh in library.meshes["chair"]) for faces in drawn]) < 0.43


def test_source_follows_content_and_holds_no_path(collection, tmp_path_factory):
    before = Library.load("chair", collection)
    moved = collection.rename(tmp_path_factory.mktemp("elsewhere") / "shapes")
    assert json.loads(json.dumps(before.source)) == Library.load("chair", moved).source
    assert pickle.loads(pickle.dumps(before)).limits == before.limits
    save(moved / "Chairs/a.ply", seed=1)
    assert Library.load("chair", moved).source["digest"] != before.source["digest"]


def test_limits_follow_the_families():
    others = tuple(name for name, family in FAMILIES.items() if family.kind == "chair" and name != "folding")
    every, folding = Library.load().limits, Library.load(without=others).limits
    assert 0.2 < every.min_radius < 0.35 < 0.55 < every.max_radius < 0.8
    assert folding.max_radius < 0.5 and folding.max_height < 1 < every.max_height
    assert Library.load("table").limits.max_radius > 1.3


@pytest.mark.parametrize("size", [0.15, 1.0, 4.5])
def test_any_category_of_any_size_turns_up_in_rooms(tmp_path, size):
    save(tmp_path / "a.ply", "sofa")
    library = Library.load("widget", tmp_path, size=size)
    shapes = np.concatenate([make_room(library, seed, top=2.0).shapes for seed in range(8)])
    assert len(shapes) >= 3
    assert np.ptp(shapes, axis=1).max(1) == pytest.approx(size, rel=0.3)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ply", b""),
        ("a.glb", b"<html>"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\n"),
        ("a.off", b"OFF\n9 9 0\n0 0"),
        ("a.stl", b"x"),
    ],
)
def test_a_bad_mesh_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=name):
        Library.load("chair", tmp_path)


def test_mistakes_name_their_remedy(collection, tmp_path_factory):
    for arguments, remedy in [
        ({"category": "piano"}, "--shapes"),
        ({"category": "piano", "shapes": collection}, "--category"),
        ({"shapes": collection / "table"}, "--category"),
        ({"shapes": collection / "absent"}, "not a folder"),
        ({"shapes": tmp_path_factory.mktemp("empty")}, "no meshes"),
        ({"shapes": collection, "up": "sideways"}, "--shapes-up"),
        ({"shapes": collection, "size": 900}, "in metres"),
        ({"without": ("ofice",)}, "office"),
    ]:
        with pytest.raises(UserError, match=remedy):
            Library.load(**arguments)
