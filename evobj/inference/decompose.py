"""Split a scene of objects on a floor or table with SPAIR3D."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from evobj.errors import UserError
from evobj.inference.found import Found
from evobj.inference.rooms import Rooms
from evobj.metrics.labels import group_points
from evobj.models.spair3d.foreground import RAISED, Foreground

if TYPE_CHECKING:
    from evobj.models.spair3d.scene import Parse, Spair3d

log = logging.getLogger(__name__)

MOST_POINTS = 40_000  # above the support, after pooling: some 150 objects
_FEWEST_POINTS = 12
_RAISED_LOGIT = -4.0  # a point that is clearly not the support's joins a glimpse at this mask logit


@dataclass(frozen=True)
class Objects:
    """K objects, by falling score.

    Attributes:
        instance: (N,) each point's object, or -1.
        score: (K,) the probability of z_pres.
        z_what: (K, latent) the posterior's mean.
        pose: (K, 4, 3) as in `Parse`.
    """

    instance: np.ndarray
    score: np.ndarray
    z_what: torch.Tensor
    pose: torch.Tensor


@torch.no_grad()
def decompose(net: "Spair3d", rooms: Rooms, min_score: float, category: str, density: float = 1.0) -> Found:
    """Find the objects of a scan in its support's frame, and redraw each with `density` times the points seen of it."""
    size = net.sizes.object_size
    scene = Foreground.of(rooms.local / np.float32(size), rooms.storey >= 0)
    if len(scene.near) > MOST_POINTS:
        raise UserError(
            f"{len(scene.near):,} points stand above the support after pooling, and SPAIR3D takes {MOST_POINTS:,}. "
            f"Cut the scene into parts, or check --units: this model's objects are about {size:g} m across"
        )
    objects = _objects(net, scene.points[scene.near], min_score)
    pooled = np.full(len(scene.points) + 1, -1, np.int32)
    pooled[scene.near] = objects.instance
    masks, count = group_points(pooled[scene.of_point])[1], len(objects.score)
    counts = np.ceil(density * np.bincount(objects.instance + 1, minlength=count + 1)[1:]).astype(np.int64)
    drawn = np.zeros((0, 3), np.float32)
    if count:
        wanted, seeds = torch.from_numpy(counts).to(objects.pose.device), torch.Generator().manual_seed(0)
        drawn = net.draw(objects.z_what, objects.pose, wanted, seeds).numpy(force=True)
    else:
        log.warning(
            "found no objects: this model's are about %g m across, and the scene measures %.5g m. Is --units right?",
            size,
            np.ptp(rooms.local, axis=0).max(),
        )
    return rooms.found(
        masks,
        objects.score,
        [category] * count,
        z_what=objects.z_what.numpy(force=True),
        reconstruction_points=rooms.frame.to_scan(drawn * size, 0),
        reconstruction_offsets=np.cumsum([0, *counts], dtype=np.int64),
    )


def _objects(net: "Spair3d", points: np.ndarray, min_score: float) -> Objects:
    """Give each of (N, 3) points to the present glimpse with the highest mask value there, or to the layout."""
    instance, raised = np.full(len(points), -1, np.int32), points[:, 2] > RAISED
    if not raised.any():
        return Objects(instance, np.zeros(0), torch.zeros(0, net.sizes.latent), torch.zeros(0, 4, 3))
    position = torch.from_numpy(points).to(next(net.parameters()).device)
    parse: Parse = net(position, torch.zeros_like(position[:, 0], dtype=torch.int64))
    glimpse, point, logit, score = (
        tensor.numpy(force=True) for tensor in (*parse.glimpses[1:], parse.mask_logit, parse.presence_logit.sigmoid())
    )
    starts, best = np.searchsorted(glimpse, np.arange(len(score) + 1)), np.where(raised, _RAISED_LOGIT, 0)
    kept: list[int] = []
    for k in np.argsort(-score, kind="stable"):
        members, value = point[starts[k] : starts[k + 1]], logit[starts[k] : starts[k + 1]]
        mask = members[value > 0]
        if len(mask) >= _FEWEST_POINTS and np.mean(best[mask] > 0) < 0.5:  # or it repeats a more present one
            won = value > best[members]
            instance[members[won]], best[members[won]] = len(kept), value[won]
            kept.append(k)
    chosen = (np.bincount(instance + 1, minlength=len(kept) + 1)[1:] > 0) & (score[kept] >= min_score)
    instance = np.append(np.where(chosen, np.cumsum(chosen) - 1, -1), -1)[instance]
    rows = np.array(kept, np.int64)[chosen]
    return Objects(instance, score[rows], parse.what.mean[rows], parse.pose[rows])
