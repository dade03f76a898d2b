from dataclasses import replace

import numpy as np
import pytest
import torch

import evobj
from evobj.checkpoints import load_checkpoint
from evobj.geometry.chamfer import chamfer
from evobj.inference.model import Model, sizes_of
from evobj.models.diffusion import LatentDiffusion
from evobj.models.discerner import Discerner
from evobj.models.reconstructor import Reconstructor
from evobj.pretrain import discern, reconstruct
from evobj.pretrain.__main__ import main
from evobj.pretrain.stages import STAGES, pretrain
from evobj.pretrain.stream import RoomStream
from evobj.pretrain.trainer import Trainer, rate, seeded
from evobj.settings import DiscernerSettings, ReconstructorSettings, load_recipe

BACKBONES = ["pointnet2", "point-transformer"]


def small(backbone):
    torch.manual_seed(0)
    return Discerner(DiscernerSettings(0.1, (16, 16, 32), (0, 0, 0), backbone=backbone))


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_point_backbone_learns_to_mark_unseen_crops(backbone, chair_library):
    net, stream = small(backbone), RoomStream(chair_library, (1, 0, 0))
    unseen = discern.simulated_examples(RoomStream(chair_library, (2, 0, 0)), 24, seeded(0))
    trainer = Trainer(net, 0.005)
    before = discern.loss(net.eval(), unseen, seeded(0))["dice"].item()
    for step in range(80):
        rng, stream.position = seeded(2, step), step / 2
        crops = discern.simulated_examples(stream, 6, rng)
        trainer.step(lambda: discern.loss(net, crops, rng), rate(step, 80))  # noqa: B023
    assert discern.loss(net, unseen, seeded(0))["dice"].item() < 0.8 * before


@pytest.mark.parametrize("backbone", BACKBONES)
def test_crops_of_a_batch_do_not_see_each_other(backbone):
    rng, net = np.random.default_rng(0), small(backbone).eval()
    crops = [rng.uniform(-0.6, 0.6, (count, 3)).astype(np.float32) for count in (500, 1, 60)]
    for crop, together in zip(crops, net.predict(crops)[0], strict=True):
        np.testing.assert_allclose(net.predict([crop])[0][0], together, atol=1e-5)


def test_diffusion_picks_one_of_two_possible_latents_and_not_their_mean():
    torch.manual_seed(0)
    prior = LatentDiffusion(8)
    trainer = Trainer(prior, 0.01)
    for step in range(300):
        code = torch.randn(16, 8)
        trainer.step(lambda: {"loss": prior.loss(code + torch.randn(16, 1).sign(), code)}, 1 - step / 300)  # noqa: B023
    prior.start.copy_(torch.ones(8) * 0.35)
    code = torch.randn(32, 8)
    assert (prior(code) - code - 1).abs().mean() < 0.3


def test_the_diffusion_prior_learns_to_redraw_unseen_shapes(chair_library):
    torch.manual_seed(0)
    net = Reconstructor(ReconstructorSettings(points=96, prior="diffusion"), chair_library.limits).eval()
    trainer, stream = Trainer(net, 0.005), RoomStream(chair_library, (1, 0, 0))
    unseen = torch.from_numpy(
        np.stack(reconstruct.simulated_examples(RoomStream(chair_library, (2, 0, 0)), 8, seeded(0)))
    )
    before = chamfer(net(unseen[:, :96])[0], unseen).mean()
    for step in range(40):
        rng, stream.position = seeded(2, step), step / 4
        shapes = reconstruct.simulated_examples(stream, 4, rng)
        assert "denoising" in trainer.step(lambda: reconstruct.loss(net, shapes, rng))  # noqa: B023
    assert chamfer(net(unseen[:, :96])[0], unseen).mean() < 0.8 * before


@pytest.mark.parametrize("name", STAGES)
def test_the_papers_networks_take_a_step_on_the_papers_data(name, tmp_path, chair_library):
    settings, network, cpu = load_recipe("paper"), STAGES[name].network, torch.device("cpu")
    model = Model(tmp_path, "chair", chair_library.limits, sizes_of(settings), {})
    schedule = replace(getattr(settings, name), steps=1, batch=2)
    assert pretrain(name, model, chair_library, schedule, 0, cpu, settings.simulation.single_objects)
    assert model.networks[network]["origin"].get("single_objects", False) == (name != "segment")
    moments = load_checkpoint(model.checkpoint(name))["trainer"]["optimizer"]["state"].values()
    assert any(state["mean"].any() for state in moments) and all(state["mean"].isfinite().all() for state in moments)


def test_variants_are_options_that_the_model_keeps(tmp_path, monkeypatch, capsys, furnished):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quick.toml").write_text("discern.batch = 2\nreconstruct.batch = 2\ndiscovery.check_rooms = 3\n")
    quick = ["--config", "quick.toml", "--device", "cpu", "--steps", "2", "--out", "m"]
    assert main(["reconstruct", "--prior", "diffusion", *quick]) == 0
    assert main(["discern", "--backbone", "pointnet2", *quick]) == 0
    sizes = Model.open("m").sizes
    assert (sizes["discerner"].backbone, sizes["reconstructor"].prior) == ("pointnet2", "diffusion")
    assert len(evobj.Refiner.load("m").refine(furnished[0].points, [furnished[0].instance == 0])) == 1
    assert main(["discern", "--backbone", "sparse-unet", *quick]) == 1
    assert "backbone was pointnet2" in capsys.readouterr().err
