"""The NumPy arrays that Pointcept's and Mask3D's preprocessing make of the benchmarks."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evobj.data.datasets.base import Entry, parsing, split_instances
from evobj.data.scan import Scan
from evobj.errors import UserError
from evobj.metrics.labels import Labels


@dataclass(frozen=True, kw_only=True)
class Pointcept(Entry):
    """A folder with coord.npy, color.npy, instance.npy and a file of classes.

    Attributes:
        classes: The name of each class number. Class -1 is an instance of some other class.
        class_file: The name of the file of classes.
    """

    classes: Sequence[str]
    class_file: str = "segment.npy"

    def scan(self) -> Scan:
        points, color_path = _load(self.path, (3,)), self.path.with_name("color.npy")
        colors = _load(color_path, (3,)) if color_path.exists() else None
        if colors is not None:
            self.check_length(color_path, len(colors), len(points))
        return _scan(self.path, points, colors)

    def labels(self) -> Labels:
        paths = self.path.with_name("instance.npy"), self.path.with_name(self.class_file)
        self.require(*paths)
        point_count = len(_load(self.path, (3,)))
        instance, label = (_load(path, (1, 3)) for path in paths)  # ScanNet++ gives a point up to three instances.
        for path, array in zip(paths, (instance, label), strict=True):
            self.check_length(path, len(array), point_count)
        return _labels(paths[1], instance, label, self.classes)


@dataclass(frozen=True, kw_only=True)
class Mask3D(Entry):
    """One array whose columns are xyz, rgb, normal, superpoint and, unless it is a test scan, class and instance.

    Attributes:
        classes: The name of each class number.
    """

    classes: Sequence[str]

    def scan(self) -> Scan:
        table = _load(self.path, (10, 12))
        return _scan(self.path, table[:, :3], table[:, 3:6])

    def labels(self) -> Labels:
        table = _load(self.path, (10, 12))
        if table.shape[1] == 10:
            raise self.unlabelled(f"{self.path} has ten columns")
        return _labels(self.path, table[:, 11:], table[:, 10:11], self.classes)

    def fingerprint(self) -> str:
        return hashlib.sha256(self.scan().points.tobytes()).hexdigest()[:32]


def _load(path: Path, widths: tuple[int, ...]) -> np.ndarray:
    """Map an array of numbers as (N, C), where C is one of `widths`."""
    with parsing(path, "a NumPy array of numbers"):
        array = np.lib.format.open_memmap(path, mode="r")
    table = array[:, None] if array.ndim == 1 else array
    if table.ndim != 2 or table.shape[1] not in widths or table.dtype.kind not in "iuf" or not len(table):
        expected = " or ".join(map(str, widths))
        raise UserError(f"{path} holds {array.dtype} {array.shape}, not rows of {expected} numbers. Prepare it again")
    return table


def _scan(path: Path, points: np.ndarray, colors: np.ndarray | None) -> Scan:
    points = np.array(points, np.promote_types(points.dtype, np.float32))
    return Scan(path, points, None if colors is None else np.array(colors, np.uint8))


def _labels(path: Path, instance: np.ndarray, label: np.ndarray, classes: Sequence[str]) -> Labels:
    """Labels from two (N, C) arrays, in which each column can put a point in one instance."""
    if instance.shape != label.shape or not label.max() < len(classes):
        raise UserError(
            f"{path} does not fit this data set's {len(classes)} classes: it holds class {label.max():g} in shape "
            f"{label.shape}. Check --env. For ScanNet, prepare the 20-class labels, not ScanNet200"
        )
    cells, numbers = split_instances(instance.ravel(), label.ravel())
    members = [np.unique(cell // instance.shape[1]) for cell in cells]
    return Labels(len(instance), members, [classes[n] if n >= 0 else "" for n in numbers], known=classes)
