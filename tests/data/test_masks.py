"""Every form of masks gives the same index lists, and a bad one gives its cause."""

import json
import os
import zipfile

import numpy as np
import pytest
import torch

from evobj.data.masks import Masks, as_masks, read_masks
from evobj.data.submission import pack, write_scan, write_scannet
from evobj.data.write import write_ply
from evobj.errors import UserError

N = 10
VECTOR = np.array([-1, 0, 0, 0, -1, 1, 1, -1, -1, 1])
EXPECTED = [[1, 2, 3], [5, 6, 9]]
MATRIX = np.stack([VECTOR == 0, VECTOR == 1])
MASKS = Masks([np.array(points) for points in EXPECTED], np.array([0.75, 0.5]))


def lists(masks):
    return [points.tolist() for points in masks.indices]


@pytest.mark.parametrize(
    "masks",
    [
        VECTOR,
        VECTOR.tolist(),
        VECTOR[:, None],
        (VECTOR + 1).astype(np.uint8),
        np.where(VECTOR < 0, -2, VECTOR * 40),
        np.where(VECTOR < 0, np.nan, VECTOR),
        MATRIX,
        MATRIX.T,
        MATRIX[None],
        MATRIX * np.uint8(255),
        MATRIX.T * 0.6 + 0.1,
        list(MATRIX),
        MATRIX.astype(int).tolist(),
        torch.tensor(MATRIX).bfloat16().requires_grad_(),
        list(torch.tensor(MATRIX)),
        [[3, 1, 2, 2], torch.tensor([5, 6, 9])],
        MASKS,
    ],
)
def test_forms_in_memory(masks):
    assert lists(as_masks(masks, N)) == EXPECTED


@pytest.mark.parametrize("inside", [True, 0.6, np.uint8(255)])
def test_a_matrix_gives_the_same_masks_either_way_round_in_memory(inside):
    columns = (np.random.default_rng(0).random((N, 5)) < [0, 0.3, 0.6, 1, 0]) * inside
    expected = [np.flatnonzero(column).tolist() for column in columns.T]
    assert lists(as_masks(columns, N)) == lists(as_masks(columns.T.copy(), N)) == expected


def test_single_empty_and_overlapping_masks():
    assert lists(as_masks(MATRIX[0], N)) == EXPECTED[:1]
    assert lists(as_masks([[], [0, 1], [1], [*range(N)]], N)) == [[], [0, 1], [1], [*range(N)]]
    assert lists(as_masks([], N)) == lists(as_masks(np.zeros((0, N)), N)) == lists(as_masks(np.zeros(N), N)) == []


@pytest.mark.parametrize(
    ("masks", "scores", "message"),
    [
        (VECTOR[:8], None, "for 8 points, but the scan has 10"),
        (MATRIX[:, :8], None, "for 8 points .* has 10"),
        (list(MATRIX[:, :8]), None, "for 8 points, but the scan has 10"),
        ([[4, 10]], None, "from 4 to 10"),
        ([[-1, 4]], None, "from -1 to 4"),
        (MATRIX * 9.0 - 4, None, "logits"),
        (VECTOR / 2, None, "whole"),
        (np.tri(N), None, "either way round"),
        ("masks.npy", None, "array of numbers"),
        (MATRIX, [1], "2 masks but 1 scores"),
        (MATRIX, [1, np.nan], "mask 1 .* not finite"),
    ],
)
def test_bad_masks_in_memory(masks, scores, message):
    with pytest.raises(UserError, match=message):
        as_masks(masks, N, scores)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("scene0001_00_masks.npy", lambda path: np.save(path, MATRIX.T)),  # UnScene3D
        ("0001_00_freemasks.npy", lambda path: np.save(path, MATRIX.T.astype(np.float32))),
        ("scene0001_00.pth", lambda path: torch.save(VECTOR + 1.0, path)),  # Part2Object
        ("scene0001_00_masks.pt", lambda path: torch.save(MATRIX.T.astype(np.float16), path)),  # OpenMask3D
        ("scene0001_00.pt", lambda path: torch.save({"pred_masks": torch.tensor(MATRIX), "epoch": 3}, path)),
        ("scene0001_00.npz", lambda path: np.savez(path, MATRIX)),
        ("scene0001_00.txt", lambda path: np.savetxt(path, VECTOR)),
        ("scene0001_00.CSV", lambda path: np.savetxt(path, MATRIX.T, "%d", ",")),
        ("scene0001_00.csv", lambda path: np.savetxt(path, MATRIX, "%d", ";", newline="\r\n")),
        ("scene0001_00.txt", lambda path: np.savetxt(path, np.c_[np.eye(N, 3) * 2.5, VECTOR], header="X Y Z Instance")),
        ("scene0001_00.ply", lambda path: write_ply(path, np.eye(N, 3), fields={"scalar_Instance": VECTOR * 1.0})),
    ],
)
def test_files_alone_and_in_a_folder(tmp_path, name, save):
    save(tmp_path / name)
    np.save(tmp_path / "scene0001_00_cloud.npy", np.eye(N, 3))
    np.save(tmp_path / "scene0002_00.npy", MATRIX[:1])
    assert lists(read_masks(tmp_path / name, N)) == EXPECTED
    assert lists(read_masks(tmp_path, N, name="scene0001_00_vh_clean_2")) == EXPECTED
    with pytest.raises(UserError, match=r"0001_00.*for 10 points.* has 12"):
        read_masks(tmp_path / name, 12)


def test_array_pickled_by_numpy_1(tmp_path):
    path = tmp_path / "old.pth"
    torch.save(VECTOR, path, _use_new_zipfile_serialization=False)
    assert b"numpy._core." in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"numpy._core.", b"numpy.core."))
    assert lists(read_masks(path, N)) == EXPECTED


def test_own_result_keeps_overlaps_scores_and_categories(tmp_path):
    np.savez(tmp_path / "a.npz", instance=VECTOR, score=[0.5, 0, 1], mask_points=[1, 2, 2], mask_offsets=[0, 2, 2, 3])
    (tmp_path / "a.json").write_text(json.dumps({"objects": [{"category": name} for name in "xyz"]}))
    (tmp_path / "a.ply").touch()
    masks = read_masks(tmp_path, N)
    assert (lists(masks), masks.scores.tolist(), masks.categories) == ([[1, 2], [], [2]], [0.5, 0, 1], ("x", "y", "z"))


@pytest.mark.parametrize("name", ["masks.pt", "masks.npy"])
def test_pickled_code_is_not_run(tmp_path, name):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    payload = np.array([MakesFolder()], object)
    torch.save(payload, tmp_path / "masks.pt")
    np.save(tmp_path / "masks.npy", payload)
    with pytest.raises(UserError, match="objects"):
        read_masks(tmp_path / name, 1)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.pt", "a.txt", "a.ply", "a.zip"])
def test_web_page_in_place_of_masks(tmp_path, name):
    (tmp_path / name).write_text("<!DOCTYPE html><html>Sign in</html>")
    with pytest.raises(UserError, match=name):
        read_masks(tmp_path / name, N)


def test_folder_never_guesses_between_scans(tmp_path):
    np.save(tmp_path / "scene0002_00.npy", MATRIX)
    assert lists(read_masks(tmp_path, N, name="kitchen")) == EXPECTED
    with pytest.raises(UserError, match="no masks for scene0001_00"):
        read_masks(tmp_path, N, name="scene0001_00")
    write_scannet(tmp_path, "scene0002_00", MASKS, N, "chair")
    with pytest.raises(UserError, match="both"):
        read_masks(tmp_path, N, name="scene0002_00")


def test_scannet_submission_as_the_server_reads_it(tmp_path):
    index = write_scannet(tmp_path, "a", MASKS, N, ["chair", "unknown"])
    assert index.read_bytes() == b"predicted_masks/a_000.txt 5 0.75\npredicted_masks/a_001.txt 40 0.5\n"
    assert (tmp_path / "predicted_masks/a_000.txt").read_bytes() == b"0\n1\n1\n1\n" + b"0\n" * 6
    with pytest.raises(UserError, match="label id 40"):
        pack(tmp_path, {"a": N}, [5])
    with zipfile.ZipFile(pack(tmp_path, {"a": N}, [5, 40])) as archive:
        assert archive.namelist() == ["a.txt", "predicted_masks/a_000.txt", "predicted_masks/a_001.txt"]


def test_scannetpp_runs_start_at_one(tmp_path):
    write_scan(tmp_path, "a", MASKS, [9, 9], N, run_length=True)
    assert json.loads((tmp_path / "predicted_masks/a_001.json").read_text()) == {"length": 10, "counts": "6 2 10 1"}


@pytest.mark.parametrize("run_length", [False, True])
def test_random_submissions_come_back(tmp_path, run_length):
    rng = np.random.default_rng(0)
    masks = as_masks(rng.random((6, 50)) < np.linspace(0, 1, 6)[:, None], 50, rng.random(6, np.float32))
    back = read_masks(write_scan(tmp_path, "my room", masks, np.arange(6), 50, run_length=run_length), 50)
    assert (lists(back), back.label_ids.tolist()) == (lists(masks), list(range(6)))
    assert np.array_equal(np.float32(back.scores), masks.scores)
    with pytest.raises(UserError, match="for 50 points, but the scan has 51"):
        read_masks(tmp_path, 51)


def test_index_saved_on_windows(tmp_path):
    (tmp_path / "pred_mask").mkdir()
    np.savetxt(tmp_path / "pred_mask/m.txt", MATRIX[0] * 3, newline="\r\n")
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbf\r\npred_mask\\m.txt\t5  1e-4 \r\n\r\n")
    masks = read_masks(tmp_path, N)
    assert (lists(masks), masks.scores.tolist()) == (EXPECTED[:1], [0.0001])


@pytest.mark.parametrize(
    ("line", "message"),
    [("../m.txt 5 1", "outside"), ("{}/m.txt 5 1", "outside"), ("x/m.txt 5 1", "missing"), ("x/m.txt 5", "line 1")],
)
def test_bad_index(tmp_path, line, message):
    np.savetxt(tmp_path / "m.txt", MATRIX[0])
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.txt").write_text(line.format(tmp_path))
    with pytest.raises(UserError, match=message):
        read_masks(tmp_path / "sub", N)
