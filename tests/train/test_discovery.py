import json
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import evobj
from evobj.agents.ppo import Agent
from evobj.checkpoints import load_checkpoint, save_checkpoint
from evobj.data.datasets import open_dataset
from evobj.data.write import write_ply
from evobj.envs.batched import DiscoveryVectorEnv
from evobj.envs.reward import Verdict
from evobj.envs.rules import Rules
from evobj.inference.model import STAGES, Model
from evobj.settings import load_recipe, updated
from evobj.train.__main__ import main
from evobj.train.evolution import guard
from evobj.train.memory import Knowledge, MaskMemory, Stored, pack, trusted_outline, unpack
from evobj.train.run import run_discovery

RECIPE = """[discovery]
epochs = 6
episodes = 6
steps = 5
replay_rooms = 1
evolve_every = 4
evolve_steps = 2
evolve_batch = 2
check_rooms = 4
checkpoint_every = 3
patience = 3
"""
TRAIN = ["--env", "folder", "--data", "scans", "--config", "quick.toml", "--device", "cpu", "--up", "z", "--units", "m"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, furnished):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quick.toml").write_text(RECIPE)
    for number, room in enumerate(furnished[:3]):
        write_ply(tmp_path / "scans" / f"{number}.ply", room.points[::2])


def weights(run):
    return Model.open(run).digest(*STAGES)


def assert_same(a, b):
    if isinstance(a, dict):
        assert a.keys() == b.keys()
        a, b = list(a.values()), [b[key] for key in a]
    if isinstance(a, list | tuple):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    else:
        assert np.array_equal(a, b)


def test_a_killed_run_ends_where_an_unbroken_one_does(tmp_path, furnished, chair_model, capsys):
    assert main([*TRAIN, "--out", "whole"]) == 0
    checkpoint = tmp_path / "killed" / "checkpoints" / "discovery.safetensors"
    with subprocess.Popen([sys.executable, "-m", "evobj.train", *TRAIN, "--out", "killed"]) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    waiting = load_checkpoint(checkpoint)["run"]
    assert waiting["epoch"] == 3 and waiting["candidates"] and waiting["memory"]
    assert main([*TRAIN, "--out", "killed"]) == 0
    assert weights("killed") == weights("whole")
    assert_same(load_checkpoint(checkpoint), load_checkpoint(tmp_path / "whole" / "checkpoints" / checkpoint.name))

    report = json.loads((tmp_path / "whole" / "report.json").read_text())
    assert report["objects"] > 0 and set(report["rounds"][0]["networks"]) == {"discerner", "completer", "segmenter"}
    curves = EventAccumulator("whole/logs").Reload().Tags()["scalars"]
    assert {"discovery/objects", "ppo/approx_kl", "segmenter/masks"} <= set(curves)
    assert len(evobj.Segmenter.load("whole").segment(furnished[3].points)) >= 2

    capsys.readouterr()
    assert main([*TRAIN, "--out", "whole", "--epochs", "7"]) == 0 and "after epoch 6" in capsys.readouterr().out
    assert main([*TRAIN, "--out", "whole", "--seed", "1"]) == 1 and "seed was 0" in capsys.readouterr().err
    write_ply(tmp_path / "scans" / "1.ply", furnished[3].points)
    assert main([*TRAIN, "--out", "whole"]) == 1 and "scans.1 was" in capsys.readouterr().err


def test_two_ranks_stay_equal_and_resume(tmp_path):
    (tmp_path / "ranked.py").write_text("""
import sys
from evobj import ranks
from evobj.checkpoints import save_checkpoint
from evobj.settings import load_recipe
from evobj.train.__main__ import main
from evobj.train.loop import Discovery
from pathlib import Path
run_epoch = Discovery.run_epoch
def recorded(self):
    scans, logged = self._batches(), run_epoch(self)
    shared = {k: v for k, v in self.state().items() if k not in ("samples", "replay")}
    save_checkpoint(Path(f"rank{ranks.rank()}"), {"shared": shared, "scans": scans})
    return logged
Discovery.run_epoch = recorded
sys.exit(main())
""")
    (tmp_path / "quick.toml").write_text(
        RECIPE.replace("every = 4", "every = 3") + "scans_per_epoch = 1\nscans_per_batch = 1\n"
    )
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
    for out, epochs in (("resumed", "2"), ("resumed", "3"), ("whole", "3")):
        command = [*launch, "ranked.py", *TRAIN, "--out", out, "--epochs", epochs]
        done = subprocess.run(command, capture_output=True, text=True, timeout=400)
        assert done.returncode == 0, done.stderr
    first, second = (load_checkpoint(tmp_path / f"rank{rank}") for rank in (0, 1))
    assert first["scans"] != second["scans"] and first["shared"]["rounds"]
    assert_same(first["shared"], second["shared"])
    assert weights("resumed") == weights("whole")


def test_a_run_that_accepts_nothing_stops_early_and_says_why(tmp_path, capsys):
    for path in (tmp_path / "scans").iterdir():
        write_ply(path, np.random.default_rng(0).random((9000, 3)) * [3, 3, 0])
    assert main([*TRAIN, "--epochs", "500"]) == 1
    assert "stopped after 3 epochs" in capsys.readouterr().err and not (tmp_path / "runs/folder/model.json").exists()


def test_a_bad_scan_is_named_and_the_rest_are_used_from_a_model_with_one_network(tmp_path, capsys, chair_model):
    (tmp_path / "scans" / "bad.ply").write_text("<html>")
    limits = replace(chair_model.limits, max_radius=0.6)
    own = replace(chair_model, folder=tmp_path / "own", limits=limits, networks={}, calibration=None)
    own.store("discerner", chair_model.load("discerner", torch.device("cpu")), {})
    own.save()
    assert main([*TRAIN, "--model", "own", "--epochs", "3"]) == 1
    assert capsys.readouterr().err.count("bad.ply") == 1
    stored = Model.open("runs/folder")
    assert stored.limits == limits and stored.build("completer").scale == chair_model.limits.max_radius


@pytest.mark.parametrize(
    ("mask", "quality", "result", "kept"),
    [
        (range(10, 105), 0.7, "new", range(105)),  # the segmenter agrees
        (range(10, 105), 0.7, "failed", None),
        (range(30), 0.95, "known", None),  # a fragment of what it saw
        (range(200, 300), 0.7, "new", None),  # it saw nothing
        (range(200, 300), 0.95, "new", range(200, 300)),
    ],
)
def test_only_agreed_or_sure_masks_are_learned_from(mask, quality, result, kept):
    seen = np.arange(300) < 100
    site = SimpleNamespace(proposal=seen - 1, belief=0.8 * seen)
    step = SimpleNamespace(site=site, mask=np.array(mask), verdict=SimpleNamespace(quality=quality), result=result)
    outline = trusted_outline(step)
    assert outline is None if kept is None else outline.tolist() == list(kept)


def test_masks_of_an_earlier_simulators_rooms_are_not_learned_from(tmp_path):
    command = ["--env", "simulated", "--config", "quick.toml", "--device", "cpu", "--out", "run", "--epochs"]
    assert main([*command, "1"]) == 0
    state = load_checkpoint(path := tmp_path / "run/checkpoints/discovery.safetensors")
    assert state["run"]["memory"] and state.pop("simulator")  # version 0.1.0 did not store it
    save_checkpoint(path, state)
    assert main([*command, "2"]) == 0
    now = load_checkpoint(path)["run"]
    assert now["history"][:1] == state["run"]["history"] and not now["memory"].keys() & state["run"]["memory"].keys()


def test_missing_data_is_explained(capsys):
    assert main(["--env", "scannet"]) == 1
    message = capsys.readouterr().err
    assert "scannet" in message and "Layouts" in message and "https://" in message


def test_ppo_learns_to_go_to_the_objects(furnished):
    """A quick judge that accepts crops centred on a proposal stands in for the networks."""
    rules = Rules.load([room.points for room in furnished], up="z", units="m", device="cpu")
    settle = rules._settle
    rules.judge.assess = lambda crops: [None] * len(crops)

    def by_place(episode, rows, _):
        hit = episode.site.plan[-1][tuple(episode.cell)] > 0.5 and len(rows) > 0
        return settle(episode, rows, Verdict(np.ones(len(rows)), 1, 0, "accepted" if hit else "no object"))

    rules._settle, rng = by_place, np.random.default_rng(0)
    torch.manual_seed(0)
    agent = Agent(DiscoveryVectorEnv(8, rules=rules), 8, 0.003, torch.device("cpu"))
    hits = [np.mean([step.result != "failed" for step in agent.explore([0, 1, 2, 3], rng)[0]]) for _ in range(40)]
    assert np.mean(hits[-5:]) > max(0.3, 3 * np.mean(hits[:3]))


def test_the_memory_keeps_the_best_mask_of_each_object():
    def stored(start, end, quality):
        return Stored(pack(np.arange(start, end)), 0, 0, quality, 0.05)

    memory = MaskMemory()
    memory.add({3: Knowledge([stored(0, 100, 0.8), stored(200, 300, 0.7)], pack(np.array([150])))})
    memory.add({3: Knowledge([stored(10, 110, 0.9), stored(0, 300, 0.65)], pack(np.array([160])))})
    assert [unpack(mask.rows)[0] for mask in memory.scans[3].masks] == [10, 200]
    assert unpack(memory.scans[3].background).tolist() == [150, 160]


@pytest.mark.parametrize(("after", "kept"), [(0.9, True), (0.5, False), (float("nan"), False)])
def test_the_guard_puts_back_weights_that_got_worse(after, kept):
    net = torch.nn.Linear(1, 1, bias=False)
    report = guard(net, {"weight": torch.full((1, 1), 7.0)}, {"a": 0.8, "b": -1.0}, lambda: {"a": after, "b": -1.0})
    assert report["kept"] == kept == (net.weight.item() != 7)


@pytest.mark.cuda
def test_discovery_runs_on_a_gpu():
    assert main([arg.replace("cpu", "cuda") for arg in TRAIN]) == 0 and weights("runs/folder")


def test_the_baseline_runs_without_the_discerner_and_the_completer(tmp_path, monkeypatch, chair_model):
    def unused(*_):
        raise AssertionError("this network is switched off")

    rules = Rules.load(tmp_path / "scans", reward=load_recipe("grabs").reward, up="z", units="m")
    monkeypatch.setattr(rules.judge.discerner, "forward", unused)
    monkeypatch.setattr(rules.judge.completer, "forward", unused)
    site, judge = rules.sites[0], rules.judge
    own = site.proposal == 0
    rows, crop = site.crop(site.points[own, :2].mean(0), 0.8 * judge.limits.max_radius)
    marked = judge.assess([crop])[0].chance > 0.5
    assert (marked & own[rows]).sum() > 0.4 * (marked | own[rows]).sum()

    (tmp_path / "quick.toml").write_text(RECIPE + "[reward]\ndiscern = false\ncomplete = false\n")
    assert main([*TRAIN, "--out", "run"]) == 0
    run, frozen = Model.open("run"), ("discerner", "completer")
    assert run.digest(*frozen) == chair_model.digest(*frozen)
    assert run.digest("segmenter") != chair_model.digest("segmenter")


def test_the_papers_schedule_takes_a_full_pass_and_shows_its_rollouts(tmp_path, chair_model):
    small = {"epochs": 1, "episodes": 8, "steps": 3, "check_rooms": 2}
    settings, seen = updated(load_recipe("paper"), {"discovery": small}), []
    scans, options = open_dataset("folder", tmp_path / "scans", purpose="train"), {"seed": 0, "up": "z", "units": "m"}
    run = run_discovery(chair_model, scans, tmp_path / "run", settings, options, "cpu", lambda _, s: seen.extend(s))
    assert len(seen) == 24 and {step.scan for step in seen} == {0, 1, 2}
    assert run.digest("segmenter") != chair_model.digest("segmenter")
