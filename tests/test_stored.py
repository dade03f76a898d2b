"""What users stored must open whole in every later release.

`stored/v1` is format version 1, as evobj 0.1.0 wrote it with the recipe `tiny.toml`:

    scans/room.ply   3,000 points of a simulated room, with its true chairs
    model            `pretrain all`, then `pretrain discern --steps 203`, interrupted after step 201
    spair3d          `pretrain spair3d`
    run              `train --env folder --data scans --model model`
    results          `segment --min-score 0` of the room, and `refine --masks masks.npz` of a copy named rough.ply
    answers.npz      a cloud and a scene, and what the networks gave for them

All scans had `--up z --units m`. Pictures, logs and the checkpoints of finished stages are left out.

These files are never regenerated or edited. If a test here fails, make the code read them again. A new format version
gets a new folder beside them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import evobj
from evobj import evaluate, refine, segment, view
from evobj.checkpoints import load_checkpoint
from evobj.data.read import read_scan
from evobj.inference.model import STAGES, Model
from evobj.inference.results import read_result
from evobj.models.batch import VoxelBatch
from evobj.pretrain.__main__ import main as pretrain
from evobj.train.__main__ import main as train

STORED = Path(__file__).parent / "stored" / "v1"
CPU, UPRIGHT = torch.device("cpu"), "--up z --units m --device cpu"


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "v1"))


@pytest.fixture(scope="module")
def answers():
    with np.load(STORED / "answers.npz") as file:
        return dict(file)


@pytest.mark.parametrize("folder", ["model", "run"])
@torch.no_grad()
def test_each_network_gives_its_stored_answer(answers, folder):
    segmenter, discerner, completer, reconstructor = (Model.open(folder).load(name, CPU) for name in STAGES)
    cloud = answers["cloud"]
    batch, shapes = VoxelBatch.of([cloud], segmenter.voxel, CPU), torch.from_numpy(cloud[None, :64])
    now = {
        "segmenter": segmenter(batch).foreground[batch.voxels.of_point],
        "discerner": discerner.predict([cloud])[0][0],
        "completer": completer(shapes).fine,
        "reconstructor": reconstructor(shapes)[0],
    }
    for name, answer in now.items():
        np.testing.assert_allclose(np.asarray(answer), answers[f"{folder}/{name}"], atol=1e-3, err_msg=name)


def test_the_model_finds_its_stored_objects():
    points, stored = read_scan("scans/room.ply").points, read_result("results/room.json").found.masks
    found = evobj.Segmenter.load("model", device="cpu").segment(points, min_score=0, up="z", units="m").masks
    iou = (stored[:, None] & found).sum(2) / (stored[:, None] | found).sum(2)
    assert len(stored) == 6 and iou.max(1).min() > 0.7  # the search around the network is free to improve


def test_the_spair3d_model_gives_its_stored_answer(answers):
    found = evobj.Segmenter.load("spair3d", device="cpu").segment(answers["scene"], min_score=0, up="z")
    np.testing.assert_allclose(found.score, answers["spair3d/score"], atol=0.01)
    np.testing.assert_allclose(found.z_what, answers["spair3d/z_what"], atol=0.05)


def test_pretraining_resumes_and_extends(capsys):
    for first, steps in ((202, 203), (204, 205)):
        assert pretrain(f"discern --out model --config tiny.toml --device cpu --steps {steps}".split()) == 0
        assert capsys.readouterr().out.startswith(f"discern {first}/{steps}")
        assert Model.open("model").networks["discerner"]["origin"]["steps"] == steps
    moments = load_checkpoint(Path("model/checkpoints/discern.safetensors"))["trainer"]["optimizer"]["state"]
    assert {state["count"] for state in moments.values()} == {205}


def test_discovery_resumes_and_extends(capsys):
    line = f"--env folder --data scans --model model --config tiny.toml --out run {UPRIGHT}"
    checkpoint, report = Path("run/checkpoints/discovery.safetensors"), Path("run/report.json")
    before, reported = load_checkpoint(checkpoint)["run"], json.loads(report.read_text())
    assert train(line.split()) == 0
    assert Model.open("run").digest(*STAGES) == Model.open(STORED / "run").digest(*STAGES)
    assert all(json.loads(report.read_text())[key] == reported[key] for key in ("objects", "crops", "rounds"))

    assert train(f"{line} --epochs 4".split()) == 0 and "Resuming after epoch 3" in capsys.readouterr().out
    after = load_checkpoint(checkpoint)["run"]
    assert after["history"][:-1] == before["history"] and after["rounds"][:-1] == before["rounds"]


def test_discovery_goes_on_after_its_start_got_newer_weights(capsys):
    line = f"--env folder --data scans --model model --config tiny.toml --out run --epochs 4 {UPRIGHT}".split()
    model, before = Model.open("model"), load_checkpoint(Path("run/checkpoints/discovery.safetensors"))["run"]
    released = model.digest("segmenter")
    model.store("segmenter", Model.open("run").load("segmenter", CPU), {})
    model.save()
    assert train(line) == 1 and "model was" in capsys.readouterr().err
    model.networks["segmenter"]["replaces"] = [released]
    model.save()
    assert train(line) == 0 and "Resuming after epoch 3" in capsys.readouterr().out
    assert load_checkpoint(Path("run/checkpoints/discovery.safetensors"))["run"]["history"][:-1] == before["history"]


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("chair", "9ff8dab07efc-e2fffdb55250-bba8cf466d7f-731216369778"),
        ("table", "26c475b3f9a5-df7f26d71787-4c5721512641-6c3466470efd"),
    ],
)
def test_shipped_models_answer_to_their_released_digests(name, digest):
    assert Model.open(name).answers_to(digest) and not Model.open(name).answers_to(digest[::-1])


@pytest.mark.parametrize("name", ["room", "rough"])
def test_a_result_is_read_whole_and_viewed(name):
    result = read_result(f"results/{name}.json")
    found, objects = result.found, json.loads(Path(f"results/{name}.json").read_text())["objects"]
    with np.load(f"results/{name}.npz") as arrays:
        for key in ("instance", "score", "mask_points", "mask_offsets"):
            np.testing.assert_array_equal(getattr(found, key), arrays[key])
    box = objects[0]["box"]
    assert found.boxes[0].tolist() == [*box["centre"], *box["size"], box["heading"]]
    assert found.category == tuple(entry["category"] for entry in objects)
    if name == "rough":
        assert found.status == ("refined", "refined", "duplicate", "unchanged")
        assert found.duplicate_of.tolist() == [-1, -1, 1, -1]
        with np.load("masks.npz") as given:
            assert [*map(list, result.input_masks)] == [list(np.flatnonzero(mask)) for mask in given["masks"]]
    assert view.main([f"results/{name}.json"]) == 0
    assert "chair 0, score" in Path(f"results/{name}.html").read_text(encoding="utf-8")


def test_results_are_scored_and_refined(capsys):
    assert evaluate.main(["--env", "folder", "--data", "scans", "--predictions", "results", "--json"]) == 0
    overall = json.loads(capsys.readouterr().out)["overall"]
    assert (overall["objects"], overall["masks"], overall["ap50"]) == (6, 6, 100)
    assert refine.main(f"scans/room.ply --masks results --model model --out again {UPRIGHT}".split()) == 0
    np.testing.assert_array_equal(read_result("again").found.score, read_result("results/room.json").found.score)


def test_the_folder_takes_another_scan_and_knows_its_own_files():
    rows = Path("results/objects.csv").read_text().splitlines()
    shutil.copy("scans/room.ply", "second.ply")
    options = f"--model model --min-score 0 --out results {UPRIGHT}"
    assert segment.main(f"second.ply {options}".split()) == 0
    now = Path("results/objects.csv").read_text().splitlines()
    assert now[: len(rows)] == rows and now[-1].startswith("second,")
    assert segment.main(f"scans/room.ply {options}".split()) == 0  # its own earlier result needs no --overwrite
    shutil.copy("scans/room.ply", "rough.ply")
    assert refine.main(f"rough.ply --masks masks.npz --model model --out results {UPRIGHT}".split()) == 0
    assert refine.main(f"rough.ply --masks masks.npz --model run --out results {UPRIGHT}".split()) == 1
