"""The reconstructor's loss, on whole shapes."""

from collections.abc import Sequence

import numpy as np
import torch

from evobj.geometry.chamfer import chamfer
from evobj.geometry.neighbours import resample
from evobj.models.reconstructor import Reconstructor
from evobj.pretrain.stream import RoomStream, random_turn
from evobj.pretrain.trainer import Losses, device_of
from evobj.simulate.crops import hide_part

_DIVERGENCE_WEIGHT = 1e-4


def simulated_examples(stream: RoomStream, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Draw whole surfaces (M, 3) of targets, at any heading."""
    rooms = (stream.draw_with_objects(rng) for _ in range(count))
    return [rng.permutation(rng.choice(room.shapes)) @ random_turn(rng) for room in rooms]


def loss(net: Reconstructor, shapes: Sequence[np.ndarray], rng: np.random.Generator) -> Losses:
    """Chamfer error and KL divergence. The input is thinned and jittered, as a completion is."""
    whole = torch.from_numpy(np.stack(shapes)).to(device_of(net))
    given = resample([shape[: rng.integers(len(shape) // 3, len(shape))] for shape in shapes], net.sizes.points).to(
        whole
    )
    noise = 0.025 * net.scale * torch.rand_like(given[:, :1, :1]) * torch.randn_like(given)
    points, divergence = net(given + noise)
    error = chamfer(points, whole).mean() / net.scale
    losses = {"chamfer": error, "divergence": _DIVERGENCE_WEIGHT * divergence.mean()}
    if net.diffusion:
        damaged = resample([shape[hide_part(shape, rng, 0.3)] for shape in shapes], net.sizes.points).to(whole)
        losses["denoising"] = 0.1 * net.denoising_loss(given, damaged + noise)
    return losses
