"""Masks in memory: label vectors, matrices and lists, as lists of point indices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evobj.errors import UserError
from evobj.metrics.labels import group_points

_SAME_SCAN = "Use the very points that the masks were made from, in the same order"


@dataclass(frozen=True)
class Masks:
    """K masks over one scan. They may overlap, and be empty.

    Attributes:
        indices: The ascending, distinct point indices of each mask.
        scores: (K,) confidences, if the source has them.
        label_ids: (K,) class ids, if the source is a benchmark submission.
        categories: Each mask's category, if the source is a result of evobj.
    """

    indices: list[np.ndarray]
    scores: np.ndarray | None = None
    label_ids: np.ndarray | None = None
    categories: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.indices)

    def select(self, keep: Sequence[bool] | np.ndarray) -> "Masks":
        """The masks for which (K,) `keep` is true."""
        chosen = np.flatnonzero(keep)
        return Masks(
            [self.indices[k] for k in chosen],
            None if self.scores is None else self.scores[chosen],
            None if self.label_ids is None else self.label_ids[chosen],
            None if self.categories is None else tuple(self.categories[k] for k in chosen),
        )


def as_masks(masks: Any, point_count: int, scores: Any = None) -> Masks:
    """Turn any usual form of masks into checked lists of point indices.

    Args:
        masks: `Masks`; a `Found`; an (N,) label vector (see `instance_ids`), whose masks come in the order of their
            ids; an (N,) bool mask; a (K, N) or (N, K) matrix of flags, or of probabilities, which are cut at 0.5; or
            a list of (N,) bool masks or of index arrays. Tensors serve as arrays.
        point_count: The scan's N.
        scores: (K,) confidences. They replace any that `masks` carries.
    """
    if hasattr(masks, "mask_offsets"):
        masks = from_offsets(masks.mask_points, masks.mask_offsets, len(masks.instance), point_count, masks.score)
    if isinstance(masks, Masks):
        result = replace(masks, indices=[_index_list(to_array(mask), point_count) for mask in masks.indices])
    elif isinstance(masks, list | tuple) and not (masks and to_array(masks[0]).ndim == 0):
        result = Masks([_list_item(to_array(mask), point_count) for mask in masks])
    else:
        result = Masks(_from_array(to_array(masks), point_count))
    scores = result.scores if scores is None else scores
    if scores is None:
        return result
    scores = to_array(scores).astype(np.float64).ravel()
    if len(scores) != len(result):
        raise UserError(f"there are {len(result)} masks but {len(scores)} scores. Give one score a mask")
    if not np.isfinite(scores).all():
        raise UserError(f"mask {np.argmin(np.isfinite(scores))} has a score that is not finite. Fix or remove it")
    return replace(result, scores=scores)


def from_offsets(points: np.ndarray, offsets: np.ndarray, length: int, point_count: int, scores: Any) -> Masks:
    """Masks from evobj's own packed form, made for a scan of `length` points."""
    check_count(length, point_count)
    if offsets.ndim != 1 or not len(offsets) or offsets[-1] != len(points) or (np.diff(offsets) < 0).any():
        raise UserError("mask_offsets does not divide mask_points. Make the result again")
    return Masks(np.split(points, offsets)[1:-1], scores)


def instance_ids(values: np.ndarray, *, keep_zero: bool = False) -> np.ndarray:
    """A label vector as (N,) int64 with -1 for background.

    Negative values and NaN are background. In a vector that has neither, 0 is background, unless `keep_zero`.
    """
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), -1, values)
        if not (whole := np.isfinite(values) & (values == np.round(values))).all():
            raise UserError(f"object numbers must be whole, but point {np.argmin(whole):,} has {values[~whole][0]:g}")
    ids = values.astype(np.int64)
    return np.where(ids < 0 if keep_zero or (ids < 0).any() else ids == 0, -1, ids)


def find_field(fields: Mapping[str, Any], names: Sequence[str]) -> Any:
    """The first of `names` in `fields`, whatever its case, separators and CloudCompare prefix; or None."""
    plain = {"".join(filter(str.isalnum, key.lower())).removeprefix("scalar"): key for key in map(str, fields)}
    return next((fields.get(plain[key]) for name in names if (key := name.replace("_", "")) in plain), None)


def check_count(length: int, point_count: int) -> None:
    """Raise a UserError if masks for `length` points are used on a scan of `point_count`."""
    if length != point_count:
        raise UserError(f"the masks are for {length:,} points, but the scan has {point_count:,}. {_SAME_SCAN}")


def to_array(value: Any) -> np.ndarray:
    """An array, tensor or nested list as an array of numbers."""
    if hasattr(value, "detach"):
        value = value.detach().cpu().to_dense()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
        value = value.numpy()
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise UserError("the masks are lists of uneven depth. Pass a label vector, a matrix or flat lists") from error
    if array.dtype.kind not in "biuf":
        raise UserError(f"expected an array of numbers, got {type(value).__name__} of {array.dtype}")
    return array


def _from_array(array: np.ndarray, point_count: int) -> list[np.ndarray]:
    if array.ndim == 3 and len(array) == 1:
        array = array[0]
    if array.ndim not in (1, 2):
        raise UserError(f"the masks have shape {array.shape}. Pass an (N,) label vector, or a (K, N) or (N, K) matrix")
    if array.ndim == 1:
        check_count(len(array), point_count)
        return [np.flatnonzero(array)] if array.dtype == bool else group_points(instance_ids(array))[1]
    if point_count not in array.shape:
        raise UserError(
            f"the masks are for {max(array.shape):,} points (shape {array.shape}), but the scan has {point_count:,}. "
            + _SAME_SCAN
        )
    if array.shape[0] == array.shape[1] and not np.array_equal(array, array.T):
        raise UserError(f"a {array.shape} matrix could hold its masks either way round. Pass a list of masks")
    rows = array if array.shape[1] == point_count else array.T
    if len(rows) == 1 and not _is_mask(rows):
        return _from_array(rows[0], point_count)
    if len(rows) > 1 and rows.flags.f_contiguous and _is_mask(rows):  # mask by mask would sweep all memory K times
        point, mask = np.divmod(np.flatnonzero(rows.T if rows.dtype == bool else rows.T > 0.5), len(rows))
        return np.split(point[np.argsort(mask, kind="stable")], np.bincount(mask, minlength=len(rows)).cumsum())[:-1]
    return [_mask_points(row) for row in rows]


def _is_mask(values: np.ndarray) -> bool:
    """Whether the values are flags, probabilities, or an image's 0 and 255."""
    if values.dtype == bool or (values.min() >= 0 and values.max() <= 1):
        return True
    return bool(((values == 0) | (values == 255)).all())


def _mask_points(values: np.ndarray) -> np.ndarray:
    if not _is_mask(values):
        if not np.isfinite(values).all():
            raise UserError("a mask holds values that are not finite. Give every point a flag or a probability")
        raise UserError(
            f"a mask holds values from {values.min():g} to {values.max():g}, not flags or probabilities. "
            "If they are logits, pass logits > 0"
        )
    return np.flatnonzero(values > 0.5)


def _list_item(item: np.ndarray, point_count: int) -> np.ndarray:
    """One mask of a list: a value for each point, or indices. Three or more distinct indices are never all 0 or 1."""
    if item.ndim == 1 and (item.dtype == bool or (len(item) > 2 and _is_mask(item))):
        check_count(len(item), point_count)
        return _mask_points(item)
    return _index_list(item, point_count)


def _index_list(item: np.ndarray, point_count: int) -> np.ndarray:
    if item.ndim != 1 or (item.size and item.dtype.kind not in "iu"):
        raise UserError(f"a mask is {item.dtype} of shape {item.shape}. Pass (N,) flags, or whole point indices")
    if item.size and not 0 <= item.min() <= item.max() < point_count:
        raise UserError(
            f"a mask has indices from {item.min():,} to {item.max():,}, but the scan has {point_count:,} points. "
            + _SAME_SCAN
        )
    return (item if (item[1:] > item[:-1]).all() else np.unique(item)).astype(np.int64)
