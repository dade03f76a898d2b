"""One small room, written in every layout, reads back the same."""

import json
import shutil

import numpy as np
import pytest

from evobj.data.datasets import open_dataset
from evobj.data.datasets.base import digest
from evobj.data.write import write_ply
from evobj.errors import UserError

# A chair, a table, another chair and a lamp, of 150 points each.
POINTS = (np.random.default_rng(0).integers(8 * 64, size=(600, 3)) / 8).astype(np.float32)
COLORS = np.full((600, 3), 90, np.uint8)
INSTANCE = np.repeat(np.arange(4), 150)
RAW_NAMES = ["office chair", "table", "chair", "table lamp"]
NYU, SCANNET20, S3DIS, TOP100 = (
    np.array(ids)[INSTANCE] for ids in ([5, 7, 5, 35], [4, 6, 4, -1], [8, 7, 8, 12], [2, 0, 1, -1])
)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)


def mesh(path, segments, groups, extra=()):
    write(path.with_name(segments), json.dumps({"segIndices": (np.arange(600) // 75 * 11).tolist()}))
    objects = [{"label": name, "segments": [22 * k, 22 * k + 11]} for k, name in enumerate(RAW_NAMES)]
    write(path.with_name(groups), json.dumps({"segGroups": [*objects, *extra]}))
    write_ply(path, POINTS, COLORS)


def scannet_raw(root, name="scene0011_00"):
    path = root / "scans" / name / f"{name}_vh_clean_2.ply"
    mesh(path, f"{name}_vh_clean_2.0.010000.segs.json", f"{name}.aggregation.json")
    rows = [f"{name}\t{number}" for name, number in zip(RAW_NAMES, NYU[::150], strict=True)]
    write(root / "scannetv2-labels.combined.tsv", "\n".join(["raw_category\tnyu40id", *rows]))


def scannet_without_table(root):
    scannet_raw(root)
    (root / "scannetv2-labels.combined.tsv").unlink()
    path = root / "scans/scene0011_00/scene0011_00_vh_clean_2.labels.ply"
    write_ply(path, POINTS, fields={"label": NYU.astype(np.uint16)})


def pointcept(folder, **labels):
    for name, array in {"coord": POINTS, "color": COLORS, "instance": INSTANCE, **labels}.items():
        save(folder / f"{name}.npy", array)


def mask3d(path, classes):
    save(path, np.column_stack([POINTS, COLORS, np.ones((600, 4)), classes, INSTANCE]).astype(np.float32))


def rows(points):
    return "".join(f"{x:.3f} {y:.3f} {z:.3f} 90 90 90\n" for x, y, z in points)


def s3dis_raw(root, room="Stanford3dDataset_v1.2/Area_6/copyRoom_1"):
    write(root / room / "copy_Room_1.txt", rows(POINTS))
    for k, name in enumerate(["chair_2", "table_1", "chair_1", "stairs_1"]):
        write(root / room / f"Annotations/{name}.txt", rows(POINTS[k == INSTANCE][::-1]))
    write(root / room / "Annotations/chair_1 (1).txt", rows(POINTS[:400]))
    write(root / room / "../Area_6_alignmentAngle.txt", "copyRoom_1 0")
    write(root / room / "../.DS_Store", "")
    return root / room


def scannetpp_raw(root, name="0a5c013435"):
    cushion = {"label": "chair cushion", "segments": [0]}
    mesh(root / "data" / name / "scans/mesh_aligned_0.05.ply", "segments.json", "segments_anno.json", [cushion])


def scannetpp_pointcept(root):
    instance, segment = (np.column_stack([column, np.full((600, 2), -1)]) for column in (INSTANCE, TOP100))
    instance[:50], segment[:50] = (9, 0, -1), (3, 2, -1)
    pointcept(root / "val/0a5c013435", instance=instance, segment=segment)
    write(root / "metadata/semantic_benchmark/top100.txt", "table\nchair\noffice chair\ncushion\n")


def own_folder(root):
    per_class = np.array([0, 0, 1, 0], np.float32)[INSTANCE]
    write(root / "classes.json", '{"5": "Chair", "7": "table"}')
    write_ply(root / "kitchen.ply", POINTS, COLORS, {"scalar_Instance": per_class, "scalar_class": np.float32(NYU)})


LAYOUTS = [
    ("scannet", "scene0011_00", scannet_raw),
    ("scannet", "scene0011_00", scannet_without_table),
    ("scannet", "scene0011_00", lambda root: pointcept(root / "val/scene0011_00", segment20=SCANNET20)),
    ("scannet", "scene0011_00", lambda root: mask3d(root / "validation/0011_00.npy", NYU)),
    ("s3dis", "Area_6_copyRoom_1", s3dis_raw),
    ("s3dis", "Area_1_office_1", lambda root: pointcept(root / "Area_1/office_1", segment=S3DIS[:, None])),
    ("s3dis", "Area_1_office_1", lambda root: mask3d(root / "Area_1/office_1.npy", S3DIS)),
    ("scannetpp", "0a5c013435", scannetpp_raw),
    ("scannetpp", "0a5c013435", scannetpp_pointcept),
    ("folder", "kitchen", own_folder),
]


def objects(labels, category):
    ids = labels.targets(category)
    return sorted(np.flatnonzero(ids == k).tolist() for k in np.unique(ids[ids >= 0]))


@pytest.mark.parametrize(("env", "name", "make"), LAYOUTS)
def test_layout(tmp_path, env, name, make):
    make(tmp_path)
    dataset = open_dataset(env, tmp_path, None, purpose="evaluate")
    scan, labels = dataset.scan(0), dataset.labels(0)
    assert dataset.names == [name]
    assert np.array_equal(scan.points, POINTS) and np.array_equal(scan.colors, COLORS)
    assert (scan.up, scan.units) == ((None, None) if env == "folder" else ("+z", "m"))
    assert objects(labels, "chair") == [list(range(150)), list(range(300, 450))]
    assert objects(labels, "table") == [list(range(150, 300))]
    assert not labels.void("chair", "strict").any()
    assert np.array_equal(labels.void("chair", "scannet"), (INSTANCE == 3) & (env != "folder"))


@pytest.mark.parametrize(("env", "name", "make"), LAYOUTS)
def test_scan_and_fingerprint_survive_a_copy_without_labels(tmp_path, env, name, make):
    make(tmp_path / "a")
    labels = shutil.ignore_patterns("*.json", "*.tsv", "*.labels.ply", "instance.npy", "segment*", "Annotations")
    shutil.copytree(tmp_path / "a", tmp_path / "b", ignore=labels, copy_function=shutil.copyfile)
    first, second = (open_dataset(env, tmp_path / folder, None, purpose="train") for folder in "ab")
    assert np.array_equal(second.scan(0).points, POINTS)
    assert first.fingerprint() == second.fingerprint()

    path = second.entries[0].path
    old, new = (
        f"{x:.3f}".encode() if path.suffix == ".txt" else x.tobytes() for x in POINTS[300, 0] + np.float32([0, 1])
    )
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    assert first.fingerprint()[name] != second.fingerprint()[name]


def test_digest_of_a_large_file_sees_its_end(tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(bytes(9 << 20) + name.encode())
    assert digest(tmp_path / "a") != digest(tmp_path / "b")


def names(env, root, split=None, purpose="evaluate"):
    dataset = open_dataset(env, root, split, purpose=purpose)
    return dataset.split, dataset.names


def test_scannet_splits_need_no_lists_but_obey_them(tmp_path):
    train, val, test = "scene0000_00", "scene0011_01", "scene0707_00"
    for name in (train, val, test):
        scannet_raw(tmp_path, name)
    assert names("scannet", tmp_path) == names("scannet", tmp_path / "scans") == ("val", [val])
    assert names("scannet", tmp_path, purpose="train") == ("train", [train])
    assert names("scannet", tmp_path, "Validation,test")[1] == [val, test]
    write(tmp_path / "mine.txt", f"{test}\n\n{train}\n")
    assert names("scannet", tmp_path, str(tmp_path / "mine.txt"))[1] == [train, test]
    write(tmp_path / "Tasks/Benchmark/scannetv2_val.txt", train)
    assert names("scannet", tmp_path) == ("val", [train])


def test_s3dis_validates_on_area_5_and_names_a_lone_split(tmp_path):
    for area in (1, 2):
        pointcept(tmp_path / f"Area_{area}/office_1")
    assert names("s3dis", tmp_path) == ("train", ["Area_1_office_1", "Area_2_office_1"])
    with pytest.raises(UserError, match=r"no split 'val'.*Area_1, Area_2, all, train"):
        names("s3dis", tmp_path, "val")
    pointcept(tmp_path / "Area_5/office_1")
    assert names("s3dis", tmp_path) == ("val", ["Area_5_office_1"])
    assert names("s3dis", tmp_path, "area_2")[1] == names("s3dis", tmp_path / "Area_2")[1] == ["Area_2_office_1"]


def test_scannetpp_splits(tmp_path):
    for name, split in (("aa", "nvs_sem_train"), ("bb", "nvs_sem_val"), ("cc", "sem_test")):
        scannetpp_raw(tmp_path, name)
        write(tmp_path / f"splits/{split}.txt", f"{name}\nnot_downloaded_{name}\n")
    assert [names("scannetpp", tmp_path, split)[1] for split in ("train", None, "test")] == [["aa"], ["bb"], ["cc"]]


def test_folder_has_splits_and_passes_over_results(tmp_path):
    for name in ("train/a", "val/b", "val/out/b"):
        write_ply(tmp_path / f"{name}.ply", POINTS, fields={"instance": np.int32(INSTANCE - 1)})
    write(tmp_path / "val/out/b.json", '{"format": "evobj-result"}')
    assert names("folder", tmp_path) == ("val", ["b"])
    assert len(objects(open_dataset("folder", tmp_path, None, purpose="train").labels(0), "anything")) == 3


@pytest.mark.parametrize("damage", ["1.0 2.0 3.0 185\x00187 182", "1.0 2.0 3.0 185187 182", "1.0 2.\x100 3.0 1 1 1"])
def test_damaged_s3dis_rows_are_left_out_and_named(tmp_path, caplog, damage):
    room = s3dis_raw(tmp_path)
    write(room / "copy_Room_1.txt", rows(POINTS[:7]) + f"{damage}\n" + rows(POINTS[7:]))
    write(room / "Annotations/table_1.txt", f"{damage}\n" + rows(POINTS[150:300]))
    dataset = open_dataset("s3dis", tmp_path, None, purpose="evaluate")
    assert np.array_equal(dataset.scan(0).points, POINTS)
    assert "copy_Room_1.txt" in caplog.text and "line 8" in caplog.text
    assert objects(dataset.labels(0), "table") == [list(range(150, 300))]


def test_s3dis_room_with_annotations_only(tmp_path):
    (s3dis_raw(tmp_path) / "copy_Room_1.txt").unlink()
    dataset = open_dataset("s3dis", tmp_path, None, purpose="evaluate")
    (table,) = objects(dataset.labels(0), "table")
    assert np.array_equal(dataset.scan(0).points[table], POINTS[150:300][::-1])


def test_missing_data_says_where_it_goes_and_comes_from(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=r"(?s)data.scannet does not exist.*_vh_clean_2.*Pointcept.*Mask3D.*https://"):
        open_dataset("scannet", None, None, purpose="train")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "instance.npy").unlink(), "has no labels"),
        (lambda folder: write(folder / "instance.npy", "<html>"), "instance.npy is damaged"),
        (lambda folder: save(folder / "instance.npy", np.array([{}])), "instance.npy is damaged"),
        (lambda folder: save(folder / "instance.npy", INSTANCE[:5]), "labels 5 points, but .* has 600"),
        (lambda folder: save(folder / "segment20.npy", NYU), "does not fit"),
        (lambda folder: pointcept(folder.parents[1] / "train" / folder.name), "are both scene0011_00"),
    ],
)
def test_spoiled_files_are_named(tmp_path, spoil, message):
    pointcept(tmp_path / "val/scene0011_00", segment20=SCANNET20)
    spoil(tmp_path / "val/scene0011_00")
    with pytest.raises(UserError, match=message):
        open_dataset("scannet", tmp_path, None, purpose="evaluate").labels(0)
