import numpy as np
import pytest
import torch

from evobj import UserError
from evobj.inference.model import Model, sizes_of
from evobj.models.batch import UNKNOWN
from evobj.pretrain import segment
from evobj.pretrain.optimizer import _orthogonalize
from evobj.pretrain.stages import STAGES
from evobj.pretrain.stream import RoomStream
from evobj.pretrain.trainer import Trainer, seeded
from evobj.settings import Settings, updated

NARROW = {"widths": [16, 16, 32], "down_blocks": [0, 1, 1]}
SMALL = updated(Settings(), {"segmenter": NARROW | {"width": 32}, "discerner": NARROW, "completer": {"width": 32}})


def build(network, library):
    torch.manual_seed(0)
    return Model(None, "chair", library.limits, sizes_of(SMALL), {}).build(network)


@pytest.mark.parametrize(("name", "batch"), [("segment", 1), ("discern", 6), ("complete", 8), ("reconstruct", 4)])
def test_each_network_learns_what_carries_over_to_unseen_rooms(name, batch, chair_library):
    stage, stream = STAGES[name], RoomStream(chair_library, (1, 0, 0))
    net = build(stage.network, chair_library)
    unseen = stage.task.simulated_examples(RoomStream(chair_library, (2, 0, 0)), 3 * batch, seeded(0))
    trainer = Trainer(net, 0.005)

    def measure():
        with torch.no_grad():
            return float(sum(stage.task.loss(net.train(), unseen, seeded(1)).values()))

    before = measure()
    for step in range(60):
        rng, stream.position = seeded(2, step), step / 2
        examples = stage.task.simulated_examples(stream, batch, rng)
        trainer.step(lambda: stage.task.loss(net, examples, rng))  # noqa: B023
    assert measure() < 0.8 * before


def test_unknown_points_carry_no_loss(chair_library, furnished):
    net, points = build("segmenter", chair_library), furnished[0].points[::4]
    losses = segment.loss(net, [(points, np.full(len(points), UNKNOWN))], seeded(0))
    sum(losses.values()).backward()
    assert not any(losses.values()) and not any(p.grad.any() for p in net.parameters() if p.grad is not None)


def test_a_loss_that_is_not_finite_changes_nothing_and_ends_the_run():
    net = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    trainer, before = Trainer(net, 0.1), {key: value.clone() for key, value in net.state_dict().items()}

    def broken():
        return {"loss": net(torch.full((3, 2), torch.nan)).sum()}

    assert [trainer.step(broken) for _ in range(9)] == [{}] * 9
    with pytest.raises(UserError, match="not finite"):
        trainer.step(broken)
    torch.testing.assert_close(dict(net.state_dict()), before, atol=0, rtol=0)


@pytest.mark.parametrize("shape", [(200, 16), (16, 40)])
def test_the_optimiser_orthogonalises(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    core = left.T @ _orthogonalize(matrix) @ right.T
    assert core.diag().min() > 0.6 and core.diag().max() < 1.3 and (core - core.diag().diag()).abs().max() < 1e-3
