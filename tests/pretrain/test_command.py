import json
import subprocess
import sys

import pytest
import torch

import evobj
from evobj.checkpoints import claim
from evobj.inference.model import SHIPPED, Model
from evobj.pretrain import stages
from evobj.pretrain.__main__ import main

RECIPE = """discern = { steps = 4, batch = 2 }
segment.batch = 1
complete.batch = 2
reconstruct.batch = 2
discovery.check_rooms = 4
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quick.toml").write_text(RECIPE)


def pretrain(*args):
    return main([*args, "--config", "quick.toml", "--device", "cpu"])


def test_one_stage_makes_a_model_that_borrows_the_rest(capsys, chair_model):
    assert pretrain("discern") == 0
    assert "Next: python -m evobj.train" in capsys.readouterr().out
    model = Model.open("models/chair")
    assert list(model.networks) == ["discerner"] and model.networks["discerner"]["origin"]["steps"] == 4
    assert model.digest("segmenter") == chair_model.digest("segmenter")
    assert model.digest("segmenter") in model.networks["discerner"]["origin"]["from"]
    assert (
        model.calibration["digest"].startswith(model.digest("discerner")) and model.min_score == chair_model.min_score
    )
    assert pretrain("discern") == 0 and "already trained" in capsys.readouterr().out
    assert pretrain("discern", "--steps", "6") == 0
    assert Model.open("models/chair").networks["discerner"]["origin"]["steps"] == 6
    assert len(list(model.folder.glob("*.safetensors"))) == 1


def test_an_interrupted_stage_ends_like_an_unbroken_one(monkeypatch):
    assert pretrain("discern", "--out", "whole") == 0
    save, count = stages.save_checkpoint, iter(range(9))

    def save_then_die(*args):
        save(*args)
        if next(count) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(stages, "_CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(stages, "save_checkpoint", save_then_die)
    assert pretrain("discern", "--out", "broken") == 130
    with pytest.raises(evobj.UserError, match="pretrain discern --out broken"):
        evobj.Refiner.load("broken")
    assert pretrain("discern", "--out", "broken") == 0
    assert Model.open("broken").digest("discerner") == Model.open("whole").digest("discerner")


def test_stages_add_up_for_a_category_that_is_not_shipped(capsys):
    assert pretrain("complete", "--category", "sofa", "--out", "my sofa", "--steps", "2") == 0
    assert "pretrain segment --out 'my sofa'" in capsys.readouterr().out
    with pytest.raises(evobj.UserError, match="no finished segmenter"):
        evobj.Segmenter.load("my sofa")
    assert main(["all", "--out", "my sofa", "--steps", "2"]) == 0
    model = Model.open("my sofa")
    assert model.category == "sofa" and len(model.networks) == 4 and model.calibration
    assert "segmenter" in model.networks["discerner"]["origin"]["from"]


def test_single_objects_are_other_data_than_rooms(tmp_path, capsys):
    assert pretrain("complete", "--out", "rooms", "--steps", "2") == 0
    (tmp_path / "quick.toml").write_text(RECIPE + "simulation.single_objects = true\n")
    assert pretrain("complete", "--out", "single", "--steps", "2") == 0
    assert Model.open("single").digest("completer") != Model.open("rooms").digest("completer")
    assert pretrain("complete", "--out", "rooms") == 1 and "single_objects is new" in capsys.readouterr().err


def test_other_runs_and_other_files_are_refused(capsys, tmp_path):
    assert pretrain("discern", "--out", "m") == 0
    before = (tmp_path / "m" / "model.json").read_text()
    for args, message in [
        (["--out", "m", "--seed", "5"], "seed was 0 and is now 5"),
        (["--out", "m", "--category", "table"], "category was chair"),
        (["--out", "."], "holds other files"),
        (["--out", str(SHIPPED / "chair")], "never overwritten"),
        (["--out", "n", "--steps", "0"], "above 0"),
        (["--out", "n", "--shapes", "absent"], "absent"),
    ]:
        assert pretrain("discern", *args) == 1 and message in capsys.readouterr().err
    with claim(tmp_path / "m"):
        assert pretrain("discern", "--out", "m") == 1 and "another run is live" in capsys.readouterr().err
    assert (tmp_path / "m" / "model.json").read_text() == before


def test_two_ranks_write_one_model_and_resume(tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
    ]
    for steps in "24":
        args = ["discern", "--config", "quick.toml", "--device", "cpu", "--out", "m", "--steps", steps]
        done = subprocess.run([*launch, "-m", "evobj.pretrain", *args], capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        assert done.stdout.count("Stored in") == 1 and f"discern {int(steps) - 1}/{steps}" in done.stdout
    origin = json.loads((tmp_path / "m" / "model.json").read_text())["networks"]["discerner"]["origin"]
    assert (origin["ranks"], origin["steps"]) == (2, 4)


@pytest.mark.cuda
def test_all_stages_train_on_a_gpu():
    assert main(["all", "--config", "quick.toml", "--device", "cuda", "--steps", "3"]) == 0
    assert next(Model.open("models/chair").load("segmenter", torch.device("cuda")).parameters()).isfinite().all()
