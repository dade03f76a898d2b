"""From the cells' boxes to glimpses: which boxes are looked at, the points in each, and the soft boundary."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import scatter

from evobj.models.layers import turns_about_z
from evobj.models.spair3d.grid import Proposals

_SAME_PLACE = 0.55  # object sizes between two centres
_POINTS_A_GLIMPSE = 60  # a scene has at most one glimpse for this many points, and a few more
_MOST_MEMBERS = 2048


class Glimpses(NamedTuple):
    """G glimpses, and their E memberships: a point has one for each glimpse that holds it.

    Attributes:
        cell: (G,) the proposal of each glimpse, by ascending scene.
        glimpse: (E,) ascending. No glimpse is empty.
        point: (E,).
    """

    cell: Tensor
    glimpse: Tensor
    point: Tensor


def take_glimpses(proposals: Proposals, position: Tensor, scene: Tensor, boundary: float) -> Glimpses:
    """Look at the most confident of each group of boxes that share a centre, out to the edge of its soft boundary."""
    centre, apothem, confidence, home, points, scenes = (
        tensor.numpy(force=True)
        for tensor in (proposals.centre, proposals.apothem, proposals.confidence, proposals.scene, position, scene)
    )
    cells, members = [], []
    for number in np.unique(home):
        start, end = np.searchsorted(scenes, [number, number + 1])
        waiting, own = np.flatnonzero(home == number), np.ascontiguousarray(points[start:end].T)
        waiting = waiting[np.argsort(-confidence[waiting], kind="stable")]
        for _ in range((end - start) // _POINTS_A_GLIMPSE + 4):
            if not len(waiting):
                break
            cell = waiting[0]
            waiting = waiting[np.linalg.norm(centre[waiting] - centre[cell], axis=1) > _SAME_PLACE]
            reach = (np.abs(own - centre[cell, :, None]) / apothem[cell, :, None]).max(0)
            inside = np.flatnonzero(reach < 1 + boundary)
            if len(inside) > _MOST_MEMBERS:
                inside = np.sort(inside[np.argsort(reach[inside])[:_MOST_MEMBERS]])
            cells.append(cell)
            members.append(start + (inside if len(inside) else reach.argmin(keepdims=True)))
    glimpse = np.repeat(np.arange(len(cells)), [len(inside) for inside in members])
    return Glimpses(*(torch.from_numpy(a).to(scene) for a in (np.array(cells), glimpse, np.concatenate(members))))


def boundary_weight(offset: Tensor, apothem: Tensor, boundary: float) -> Tensor:
    """The weight b (E,) at offsets (E, 3) from a box's centre: 1 inside, and a parabola down to 0 across the boundary.

    The boundary's width is `boundary` times the apothem (E, 3).
    """
    return (1 - ((offset.abs() / apothem).amax(1) - 1) / boundary).clamp(0, 1).square()


def masked_shapes(position: Tensor, mask: Tensor, glimpse: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Draw `count` points from each glimpse by their mask values, centred and turned so that the length is along X.

    Args:
        position: (E, 3) each membership's point.
        mask: (E,) from 0 to 1.
        glimpse: (E,) ascending.
        count: Points a shape.

    Returns:
        Shapes (G, count, 3), and their poses (G, 4, 3): the axes as rows, then the origin.
    """
    weight = (mask + 1e-4).double()
    weight = weight / scatter(weight, glimpse)[glimpse]
    origin = scatter(position * weight.float()[:, None], glimpse)
    x, y, z = (position - origin[glimpse]).T
    stretch, shear, lean_x, lean_y = scatter(
        torch.stack([x * x - y * y, 2 * x * y, x * z, y * z], 1) * weight.float()[:, None], glimpse
    ).T
    angle = 0.5 * torch.atan2(shear, stretch)
    turn = turns_about_z(angle + torch.pi * (lean_x * angle.cos() + lean_y * angle.sin() < 0))
    steps = (torch.arange(len(origin) * count).to(weight) + 0.5) / count  # each glimpse's weights add up to 1
    drawn = position[torch.searchsorted(weight.cumsum(0), steps)].unflatten(0, (-1, count))
    return (drawn - origin[:, None]) @ turn, torch.cat([turn.mT, origin[:, None]], 1)
