"""Candidates without a discerner, as in GrabS: the points that lie on what the reconstructor draws."""

from collections.abc import Sequence

import numpy as np
import torch

from evobj.geometry.chamfer import nearest_distance
from evobj.geometry.neighbours import resample
from evobj.models.reconstructor import Reconstructor

_FLOOR = 0.05  # metres
_NEAR = (0.2, 0.12)  # in radii of the largest object, for the first drawing and the second


@torch.inference_mode()
def mark_by_prior(net: Reconstructor, crops: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """Draw each crop (N, 3), keep the points near the drawing, and repeat with those.

    Returns what `Discerner.predict` does. There is no measure of quality, so all get 1.
    """
    raised = marked = [crop[:, 2] > _FLOOR for crop in crops]
    for near in _NEAR:
        clouds = [crop[mask] if mask.any() else crop for crop, mask in zip(crops, marked, strict=True)]
        drawn = net(resample(clouds, net.sizes.points).to(net.seeds))[0]
        distances = [
            nearest_distance(torch.from_numpy(crop)[None].to(drawn), drawn[i : i + 1])[0].cpu().numpy()
            for i, crop in enumerate(crops)
        ]
        marked = [mask & (distance < near * net.scale) for mask, distance in zip(raised, distances, strict=True)]
    return [mask.astype(np.float32) for mask in marked], np.ones(len(crops), np.float32)
