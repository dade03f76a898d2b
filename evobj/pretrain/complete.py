"""The completer's loss on simulated objects, whose whole shape is known."""

from collections.abc import Sequence

import numpy as np
import torch

from evobj.geometry.chamfer import chamfer
from evobj.geometry.neighbours import nearest_neighbours, resample
from evobj.models.completer import Completer
from evobj.models.layers import take
from evobj.pretrain.stream import RoomStream, random_turn
from evobj.pretrain.trainer import Losses, device_of
from evobj.simulate.crops import hide_part

_NOISY_QUERIES = 8


def simulated_examples(stream: RoomStream, count: int, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """Draw pairs of an object as scanned (N, 3) and its whole surface (M, 3)."""
    pairs: list[tuple[np.ndarray, np.ndarray]] = []
    while len(pairs) < count:
        room = stream.draw_with_objects(rng)
        k, turn = rng.integers(len(room.shapes)), random_turn(rng)
        partial = room.points[np.flatnonzero(room.instance == k)]
        if len(partial) < 30 and rng.random() < 0.95:
            continue
        if rng.random() < 0.3:
            partial = partial[hide_part(partial, rng, 0.4)]
        pairs.append((partial @ turn, room.shapes[k] @ turn))
    return pairs


def loss(net: Completer, pairs: Sequence[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator) -> Losses:
    """AdaPoinTr's three Chamfer terms, in units of the category's radius."""
    partial = resample([partial for partial, _ in pairs], net.sizes.points).to(device_of(net))
    whole = torch.from_numpy(np.stack([whole for _, whole in pairs])).to(partial)
    spots = whole[:, rng.integers(whole.shape[1], size=_NOISY_QUERIES)]
    patches = take(whole.flatten(0, 1), nearest_neighbours(spots, whole, 2 * net.sizes.patch))
    out = net(partial, spots + 0.05 * net.scale * torch.randn_like(spots))
    terms = {
        "coarse": 0.5 * chamfer(out.coarse, whole),
        "fine": chamfer(out.fine, whole),
        "denoising": 0.25 * chamfer(out.denoised.flatten(0, 1), patches.flatten(0, 1)),
    }
    return {name: term.mean() / net.scale for name, term in terms.items()}
