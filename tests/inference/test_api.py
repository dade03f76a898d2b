"""The shipped models, through the Python interface and the commands."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import evobj
from evobj.data.write import write_ply
from evobj.inference.model import SHIPPED
from evobj.inference.tiling import Cells
from evobj.metrics.ap import match_scan, summarize
from evobj.metrics.labels import Labels


@pytest.fixture(scope="module")
def segmenter():
    return evobj.Segmenter.load("chair")


@pytest.fixture(scope="module")
def refiner():
    return evobj.Refiner.load("chair")


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def matches(found, instance):
    return match_scan([*map(found.indices, range(len(found)))], found.score, Labels.from_instances(instance))


def test_chairs_are_found_and_the_result_is_consistent(segmenter, furnished):
    results = [segmenter.segment(room.points) for room in furnished]
    assert summarize([matches(found, room.instance) for found, room in zip(results, furnished, strict=True)]).ap50 > 85
    found, points = results[0], furnished[0].points
    assert found.instance.dtype == np.int32 and (np.diff(found.score) <= 0).all()
    assert np.array_equal(found.masks, found.instance == np.arange(len(found))[:, None])
    for k, box in enumerate(found.boxes):
        assert np.abs(points[found.mask(k)] - box[:3]).max() <= np.linalg.norm(box[3:6]) / 2 < 1
    everything = segmenter.segment(torch.from_numpy(points).requires_grad_(), min_score=0)
    assert np.array_equal(everything.masks[: len(found)], found.masks)


def test_the_frame_does_not_change_the_objects(segmenter, furnished):
    points = furnished[1].points.astype(np.float64)
    usual = segmenter.segment(points)
    moved = np.vstack([points[:, [0, 2, 1]] * [1000, 1000, -1000] + [5e8, 0, 5.8e9], [[np.nan] * 3]])
    other = segmenter.segment(moved)
    assert len(other) == len(usual) and other.instance[-1] == -1
    assert all(max(iou(mask, again[:-1]) for again in other.masks) > 0.9 for mask in usual.masks)
    assert np.allclose(np.sort(other.boxes[:, 5]), 1000 * np.sort(usual.boxes[:, 5]), atol=60)


def test_a_tiled_building_scores_like_its_rooms(segmenter, furnished):
    alone = summarize([matches(segmenter.segment(room.points, min_score=0), room.instance) for room in furnished])
    parts = [(furnished[i % 4], [7.3 * (i % 4), 0, 3.4 * (i // 4)], 100 * i) for i in range(8)]
    points = np.vstack([room.points + shift for room, shift, _ in parts])
    instance = np.concatenate([np.where(room.instance >= 0, room.instance + first, -1) for room, _, first in parts])
    found = segmenter.segment(points, min_score=0, up="z", units="m")
    assert set(found.storey) == {0, 1} and len(found.mask_points) == len(set(found.mask_points))
    assert summarize([matches(found, instance)]).ap > alone.ap - 4


def test_tiles_answer_for_each_point_once_and_overlap():
    rng = np.random.default_rng(0)
    points, storey = rng.uniform(-14, 19, (5000, 3)) * [1, 0.6, 0.1], rng.integers(-1, 2, 5000)
    answered, seen = np.zeros(5000, int), np.zeros(5000, int)
    for index, low, high in Cells(points, storey, 1.0, 1.5).tiles():
        near = (points[:, :2] >= low - 1).all(1) & (points[:, :2] < high + 1).all(1) & (points[:, 2] <= 1.5)
        assert set(index) == set(np.flatnonzero(near & (storey == storey[index[0]])))
        answered[index[(points[index, :2] >= low).all(1) & (points[index, :2] < high).all(1)]] += 1
        seen[index] += 1
    assert np.array_equal(answered, (storey >= 0) & (points[:, 2] <= 1.5)) and seen.max() > 1


@pytest.mark.parametrize("points", [np.zeros((1, 3)), np.random.default_rng(0).random((9000, 3)) * [4, 4, 0]])
def test_nothing_is_found_in_nothing(segmenter, refiner, points):
    found = segmenter.segment(points, up="z", units="m")
    assert found.masks.shape == (0, len(points)) and found.boxes.shape == (0, 7) and (found.instance == -1).all()
    assert len(refiner.refine(points, found, up="z", units="m")) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_worker_segments_after_its_parent_used_threads(tmp_path, furnished):
    np.save(tmp_path / "room.npy", furnished[0].points)
    code = """import multiprocessing, numpy, torch, evobj
torch.set_num_threads(2)
segmenter = evobj.Segmenter.load(device="cpu")
def count():
    return len(segmenter.segment(numpy.load("room.npy")))
first = count()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(count).get(100) == first > 0)"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "True"


def test_mistakes_get_messages(segmenter, tmp_path):
    with pytest.raises(evobj.UserError, match=r"\(N, 3\)"):
        segmenter.segment(np.zeros((3, 100)))
    with pytest.raises(evobj.UserError, match=r"shipped model .*chair"):
        evobj.Segmenter.load("chairs")
    with pytest.raises(evobj.UserError, match="no device"):
        evobj.Segmenter.load(device="cuda:99")
    copy = shutil.copytree(SHIPPED / "chair", tmp_path / "copy")
    next(copy.glob("segmenter*")).write_bytes(b"cut short")
    with pytest.raises(evobj.UserError, match="damaged"):
        evobj.Segmenter.load(copy)
    (copy / "model.json").write_text(json.dumps({"format": "evobj-model", "version": 99}))
    with pytest.raises(evobj.UserError, match="Upgrade"):
        evobj.Segmenter.load(copy)


def test_a_cluster_of_several_things_becomes_its_chair(refiner, furnished, monkeypatch):
    """The mask's middle lies between its parts, where the discerner sees nothing."""
    room = furnished[0]
    points, chair = room.points, room.instance == np.bincount(room.instance + 1)[1:].argmax()
    distance = np.linalg.norm(points[:, :2] - points[chair, :2].mean(0), axis=1) * (room.thing < 0)
    cluster = chair | (distance >= np.sort(distance)[-2 * chair.sum()])
    assert iou(refiner.refine(points, [cluster]).mask(0), chair) > 0.85
    monkeypatch.setattr(refiner, "_segmenter", None)
    assert refiner.refine(points, [cluster]).status == ("unchanged",)


def test_refinement_mends_chairs_and_leaves_other_things(refiner, furnished):
    room, rng = furnished[0], np.random.default_rng(0)
    points, chair = room.points, room.instance == np.bincount(room.instance + 1)[1:].argmax()
    around = np.linalg.norm(points[:, :2] - points[chair, :2].mean(0), axis=1) < 0.5
    rough = (chair & (points[:, 2] > 0.35)) | (around & (points[:, 2] < 0.03)) | (rng.random(len(points)) < 0.002)
    building, empty = room.thing < 0, np.zeros(len(points), bool)
    better = refiner.refine(points, [rough, building, empty, chair], [0.9, 0.1, 0.3, 0.8])
    assert better.status == ("refined", "unchanged", "unchanged", "duplicate") and better.duplicate_of[3] == 0
    assert iou(better.mask(0), chair) > max(0.85, iou(rough, chair) + 0.2) and iou(better.mask(3), chair) > 0.95
    assert np.array_equal(better.mask(1), building) and not better.mask(2).any()
    assert np.allclose(better.score, [0.9, 0.1, 0.3, 0.8]) and (better.instance[better.mask(0)] == 0).all()
    with pytest.raises(evobj.UserError, match="17"):
        refiner.refine(points, np.zeros((2, 17), bool))


def test_the_commands_chain_and_segmenting_loads_no_training_library(tmp_path, furnished):
    def evobj_command(*args):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "evobj", *args], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-2000:]
        return done

    room = furnished[2]
    write_ply(tmp_path / "scans" / "room.ply", room.points, fields={"scalar_instance": room.instance})
    imported = evobj_command("segment", "scans", "--out", "found").stderr
    assert not any(f" {name}\n" in imported for name in ("torch_geometric", "stable_baselines3", "open3d"))
    assert {path.name for path in (tmp_path / "found").glob("[!.]*")} == {
        "objects.csv",
        *(f"room.{e}" for e in ("npz", "json", "ply", "png")),
    }
    evobj_command("refine", "scans/room.ply", "--masks", "found/room.npz", "--out", "better")
    assert (
        len(np.load(tmp_path / "better" / "room.npz")["score"])
        == len(np.load(tmp_path / "found" / "room.npz")["score"])
        > 0
    )
    assert (
        json.loads(evobj_command("evaluate", "--env", "folder", "--data", "scans", "--json").stdout)["overall"]["ap50"]
        > 70
    )


@pytest.mark.cuda
def test_a_gpu_finds_what_the_cpu_does(furnished):
    cpu, gpu = (evobj.Segmenter.load(device=device).segment(furnished[0].points) for device in ("cpu", "cuda"))
    assert len(cpu) == len(gpu) and iou(cpu.instance >= 0, gpu.instance >= 0) > 0.98
