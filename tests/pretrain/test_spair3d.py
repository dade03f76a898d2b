import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

import evobj
from evobj.data.write import write_ply
from evobj.inference.decompose import decompose
from evobj.inference.model import Model
from evobj.inference.rooms import Rooms
from evobj.inference.support import support_frame
from evobj.metrics.partition import compare
from evobj.models.spair3d.foreground import Foreground
from evobj.models.spair3d.scene import Spair3d
from evobj.pretrain import spair3d
from evobj.pretrain.__main__ import main
from evobj.pretrain.clusters import Clustered, push_together
from evobj.pretrain.stream import Stream
from evobj.pretrain.trainer import Trainer, seeded
from evobj.settings import Spair3dSchedule, Spair3dSettings
from evobj.simulate.tabletop import make_scene

SMALL = Spair3dSettings(1.0, latent=8, grid_widths=(8, 12), encoder_widths=(8, 12, 12), decoder_widths=(12,))
RECIPE = """spair3d = { latent = 8, grid_widths = [8], encoder_widths = [8, 8], presence_graph = false }
spair3d_training = { steps = 4, batch = 2, warm_steps = 2, anneal_steps = 1 }
"""


def clustered(index):
    points = make_scene("uor", (1, index)).points
    return Clustered.of(Foreground.of(points, np.ones(len(points), bool)))


@pytest.fixture
def pretrain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quick.toml").write_text(RECIPE)
    return lambda *args: main(["spair3d", "--config", "quick.toml", "--device", "cpu", *args])


def test_clusters_that_are_pushed_together_touch_and_do_not_overlap():
    singles, gaps = [one for index in range(6) for one in clustered(index).clusters if one.single], []
    for k in range(len(singles) - 1):
        a, b = (one.points[one.own] for one in push_together(singles[k : k + 2], seeded(k)))
        gaps.append(KDTree(a).query(b)[0].min())
        assert np.linalg.norm(a.mean(0) - b.mean(0)) > 0.6
    assert np.median(gaps) < 0.2


def test_the_warm_start_learns_to_segment_unseen_scenes():
    torch.manual_seed(0)
    net, stream, plan = Spair3d(SMALL).eval(), Stream(clustered), Spair3dSchedule(60, 2)
    trainer, scenes = Trainer(net, 0.01), [make_scene("uor", (2, number), "crowded") for number in range(4)]

    def covering():
        found = [decompose(net, Rooms.of(scene.points, infer=support_frame), 0, "object") for scene in scenes]
        return np.mean([compare(scene.instance, one.instance).sc for scene, one in zip(scenes, found, strict=True)])

    before = covering()
    for step in range(plan.steps):
        examples = spair3d.draw_examples(stream, plan.batch, True, seeded(0, step))
        trainer.step(lambda: spair3d.loss(net, examples, plan, step))  # noqa: B023
    assert covering() > max(0.8, before + 0.05)


def test_the_papers_loss_alone_falls_and_reaches_every_part():
    torch.manual_seed(0)
    net, plan = Spair3d(SMALL), replace(Spair3dSchedule(1, 1), warm_steps=0, anneal_steps=1, cluster_weight=0)
    examples, trainer = spair3d.draw_examples(Stream(clustered), 1, True, seeded(0)), Trainer(net, 0.005)
    spair3d.loss(net, examples, plan, 1)["mixture"].backward()
    for name, part in net.named_children():
        assert any(p.grad is not None and p.grad.any() for p in part.parameters()), name
    losses = [trainer.step(lambda: spair3d.loss(net, examples, plan, 1))["mixture"] for _ in range(20)]
    assert np.mean(losses[-3:]) < 0.5 * np.mean(losses[:3])


def test_a_run_resumes_as_if_unbroken_and_refuses_changes(pretrain, capsys, monkeypatch):
    assert pretrain("--out", "whole") == 0
    loss = spair3d.loss

    def interrupted(net, examples, schedule, done):
        if done == 3:
            raise KeyboardInterrupt
        return loss(net, examples, schedule, done)

    with monkeypatch.context() as patch:
        patch.setattr("evobj.pretrain.stages._CHECKPOINT_SECONDS", -1)
        patch.setattr(spair3d, "loss", interrupted)
        assert pretrain() == 130
    with pytest.raises(evobj.UserError, match="pretrain spair3d --out"):
        evobj.Segmenter.load("models/spair3d")
    assert pretrain() == 0
    assert Model.open("models/spair3d").digest("spair3d") == Model.open("whole").digest("spair3d")
    for args, message in [
        (["--scenes", "uot"], "scenes was uor"),
        (["--seed", "3"], "seed was 0"),
        (["--category", "chair"], "--category is not an option"),
        (["--out", "new", "--up", "y"], "--data"),
        (["--out", "new", "--data", "absent"], "does not exist"),
        (["--data", ".", "--scenes", "uor"], "not both"),
    ]:
        assert pretrain(*args) == 1 and message in capsys.readouterr().err
    assert main(["discern", "--out", "whole"]) == 1 and "SPAIR3D" in capsys.readouterr().err
    assert main(["discern", "--data", "."]) == 1 and "--data is not an option" in capsys.readouterr().err


def test_a_folder_gives_its_object_size_and_its_labels_change_nothing(pretrain, tmp_path, capsys):
    for number in range(4):
        scene = make_scene("uot", (number,))
        points = 80 * scene.points[:, [1, 2, 0]] + 500  # objects of 8 cm, in millimetres with Y up
        write_ply(tmp_path / "labelled" / f"{number}.ply", points, fields={"scalar_instance": scene.instance})
        write_ply(tmp_path / "plain" / f"{number}.ply", points)
    for name in ("labelled", "plain"):
        (tmp_path / name / "broken.ply").write_text("ply\n")
        assert pretrain("--data", name, "--units", "mm", "--out", f"{name}-model") == 0
    printed = capsys.readouterr()
    assert printed.err.count("skipping") == 2 and printed.out.endswith("--model plain-model --units=mm\n")
    assert Model.open("plain-model").digest("spair3d") == Model.open("labelled-model").digest("spair3d")
    stored = json.loads((tmp_path / "plain-model" / "model.json").read_text())
    assert stored["category"] == "object" and 0.065 < stored["sizes"]["spair3d"]["object_size"] < 0.1


def test_a_folder_without_objects_is_refused(pretrain, tmp_path, capsys):
    scene = make_scene("uor", (0,))
    write_ply(tmp_path / "bare" / "floor.ply", scene.points[scene.points[:, 2] < 1e-3])
    assert pretrain("--data", "bare") == 1 and "nothing stands" in capsys.readouterr().err
