"""The objects found in one scan."""

from dataclasses import dataclass

import numpy as np

from evobj.errors import UserError
from evobj.geometry.frame import Frame


@dataclass(frozen=True)
class Found:
    """K masks over a scan's N points, in the scan's own point order and coordinates.

    Attributes:
        instance: (N,) int32, each point's mask, or -1. A shared point goes to the higher score.
        score: (K,) float32.
        mask_points: int32 point indices of all masks, ascending within each.
        mask_offsets: (K + 1,) int64. Mask k is `mask_points[mask_offsets[k]:mask_offsets[k + 1]]`.
        boxes: (K, 7) float64 upright boxes: centre x, y, z in the scan's coordinates; length, width and height in its
            units; and the heading of the length about the up axis, in radians. NaN for an empty mask.
        category: Each mask's category. "unknown" for a mask that refinement did not recognise.
        storey: (K,) int32 index into `frame.floors`, or -1 for an empty mask.
        frame: The up axis, units and floors that were used.
        status: After refinement, each mask's "refined", "unchanged" or "duplicate".
        duplicate_of: After refinement, (K,) int32: the mask that a duplicate repeats, else -1.
        z_what: From SPAIR3D, (K, latent) float32: each object's shape code.
        reconstruction_points: From SPAIR3D, (R, 3) float64 in the scan's coordinates: all objects as it redraws them.
        reconstruction_offsets: (K + 1,) int64, which split them as `mask_offsets` splits the masks.
    """

    instance: np.ndarray
    score: np.ndarray
    mask_points: np.ndarray
    mask_offsets: np.ndarray
    boxes: np.ndarray
    category: tuple[str, ...]
    storey: np.ndarray
    frame: Frame
    status: tuple[str, ...] | None = None
    duplicate_of: np.ndarray | None = None
    z_what: np.ndarray | None = None
    reconstruction_points: np.ndarray | None = None
    reconstruction_offsets: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.score)

    def indices(self, k: int) -> np.ndarray:
        """The ascending indices of the points in mask `k`."""
        k = range(len(self))[k]
        return self.mask_points[self.mask_offsets[k] : self.mask_offsets[k + 1]]

    def mask(self, k: int) -> np.ndarray:
        """Mask `k` as (N,) bool."""
        mask = np.zeros(len(self.instance), bool)
        mask[self.indices(k)] = True
        return mask

    def reconstruction(self, k: int) -> np.ndarray:
        """Object `k` as SPAIR3D redraws it from its `z_what`: (n, 3) in the scan's coordinates."""
        if self.reconstruction_points is None or self.reconstruction_offsets is None:
            raise UserError("only a SPAIR3D model, such as spair3d-uor, gives reconstructions")
        k = range(len(self))[k]
        return self.reconstruction_points[self.reconstruction_offsets[k] : self.reconstruction_offsets[k + 1]]

    @property
    def masks(self) -> np.ndarray:
        """All masks as (K, N) bool, made on each access."""
        masks = np.zeros((len(self), len(self.instance)), bool)
        masks[np.repeat(np.arange(len(self)), np.diff(self.mask_offsets)), self.mask_points] = True
        return masks
