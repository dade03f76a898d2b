"""The way from a user's points to metres and floors, and from masks back to a result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from evobj.geometry.boxes import upright_box
from evobj.geometry.frame import Frame, check_points, infer_frame
from evobj.inference.found import Found

Up = str | Sequence[float] | np.ndarray | None
Units = str | float | None


def as_points(points: Any) -> np.ndarray:
    """An (N, 3) array from an array, a tensor, or an Open3D cloud of either kind."""
    if type(points).__module__.startswith("open3d"):
        points = points.point.positions.cpu().numpy() if hasattr(points, "point") else points.points
    if isinstance(points, torch.Tensor):
        points = (points if points.dtype == torch.float32 else points.double()).numpy(force=True)
    return check_points(points)


@dataclass(frozen=True)
class Rooms:
    """A scan as the networks see it.

    Attributes:
        frame: How it was converted.
        local: (M, 3) float32 metres, Z up, each storey's floor at zero. A mesh's surface samples follow its vertices.
        storey: (M,) int16, -1 for NaNs and strays.
        count: N, the number of the scan's own points.
    """

    frame: Frame
    local: np.ndarray
    storey: np.ndarray
    count: int

    @classmethod
    def of(
        cls,
        points: Any,
        up: Up = None,
        units: Units = None,
        surface: np.ndarray | None = None,
        infer: Callable[[np.ndarray, Up, Units], Frame] = infer_frame,
    ) -> "Rooms":
        """Convert a scan, with `infer` settling what is not given."""
        points = as_points(points)
        joined = points if surface is None else np.concatenate([points, as_points(surface)])
        frame = infer(joined, up, units)
        return cls(frame, *frame.to_rooms(joined), len(points))

    def found(self, masks: Sequence[np.ndarray], scores: np.ndarray, category: Sequence[str], **more: Any) -> Found:
        """Make the result for K masks of ascending indices into `local`."""
        own = [mask[: np.searchsorted(mask, self.count)].astype(np.int32, copy=False) for mask in masks]
        instance = np.full(self.count, -1, np.int32)
        for k in np.argsort(-scores, kind="stable")[::-1]:
            instance[own[k]] = k
        boxes, storeys = np.full((len(masks), 7), np.nan), np.full(len(masks), -1, np.int32)
        for k, mask in enumerate(masks):
            if len(mask := mask[self.storey[mask] >= 0]):
                storeys[k] = storey = int(np.bincount(self.storey[mask]).argmax())
                points = self.local[mask]
                points[:, 2] += self.frame.floors[self.storey[mask]] - self.frame.floors[storey]
                box = upright_box(points)
                boxes[k] = *self.frame.to_scan(box[:3], storey), *box[3:6] / self.frame.scale, box[6]
        return Found(
            instance=instance,
            score=scores.astype(np.float32),
            mask_points=np.concatenate([np.zeros(0, np.int32), *own]),
            mask_offsets=np.cumsum([0, *map(len, own)], dtype=np.int64),
            boxes=boxes,
            category=tuple(category),
            storey=storeys,
            frame=self.frame,
            **more,
        )
