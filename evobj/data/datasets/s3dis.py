"""S3DIS, as downloaded and as Pointcept and Mask3D prepare it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evobj.data.datasets.base import Entry, digest, visible
from evobj.data.datasets.prepared import Mask3D, Pointcept
from evobj.data.scan import Scan
from evobj.data.text import read_table
from evobj.errors import UserError
from evobj.metrics.classes import S3DIS
from evobj.metrics.labels import Labels, group_points

HELP = """\
  as downloaded  Area_<n>/<room>/<room>.txt, with Annotations/<class>_<n>.txt
  Pointcept      Area_<n>/<room>/coord.npy
  Mask3D         Area_<n>/<room>.npy
S3DIS's owners give it out under their terms of use: http://buildingparser.stanford.edu/dataset.html"""

_AREA = re.compile(r"Area_\d+", re.IGNORECASE)
_ANNOTATION = re.compile(r"([A-Za-z]+)_\d+\.txt")  # Leaves out the stray copy "wall_3 (1).txt" in Area 5.
_LEAST_ANNOTATED = 0.9


@dataclass(frozen=True)
class Raw(Entry):
    """A room's folder as downloaded. Where the room's own file is absent, `path` is its Annotations folder."""

    def scan(self) -> Scan:
        rows = np.concatenate([_read_rows(path) for path in self._point_files()])
        return Scan(self.path, rows[:, :3].copy(), rows[:, 3:].astype(np.uint8))

    def labels(self) -> Labels:
        """Find each annotation's points in the room by their coordinates, since the two differ in order."""
        from scipy.spatial import KDTree

        folder = self.path.with_name("Annotations")
        paths = _annotations(folder)
        if not paths:
            raise self.unlabelled(f"{folder} holds no <class>_<n>.txt")
        parts = [_read_rows(path)[:, :3] for path in paths]
        owner = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        if self.path != folder:
            tree = KDTree(np.concatenate(parts), balanced_tree=False)
            owner = np.append(owner, -1)[tree.query(self.scan().points, distance_upper_bound=0.002)[1]]
        if (share := np.mean(owner >= 0)) < _LEAST_ANNOTATED:
            raise UserError(f"{folder} covers only {share:.0%} of {self.path}. Get both, whole, from one release")
        numbers, members = group_points(owner)
        names = [paths[number].stem.split("_")[0] for number in numbers]
        return Labels(len(owner), members, [name if name in S3DIS else "clutter" for name in names], known=S3DIS)

    def fingerprint(self) -> str:
        return digest(*self._point_files())

    def _point_files(self) -> list[Path]:
        return _annotations(self.path) if self.path.is_dir() else [self.path]


def find(root: Path, prefix: str) -> list[Entry]:
    """The rooms in the area folders that match the glob `prefix` under `root`."""
    entries: list[Entry] = []
    for area in visible(root, prefix) if prefix else [root]:
        if not _AREA.fullmatch(area.name):
            continue
        splits = ("val" if area.name.endswith("_5") else "train", area.name)
        for path in visible(area, "*"):
            name = f"{area.name}_{path.stem}"
            if path.suffix == ".npy":
                entries.append(Mask3D(path, name, splits, classes=S3DIS))
            elif (path / "coord.npy").exists():
                entries.append(Pointcept(path / "coord.npy", name, splits, classes=S3DIS))
            elif texts := [text for text in visible(path, "*.txt") if _same_room(text.stem, path.name)]:
                entries.append(Raw(texts[0], name, splits))
            elif _annotations(path / "Annotations"):
                entries.append(Raw(path / "Annotations", name, splits))
    return entries


def _same_room(first: str, second: str) -> bool:
    """Area 6 keeps copyRoom_1 in copy_Room_1.txt."""
    return first.replace("_", "") == second.replace("_", "")


def _annotations(folder: Path) -> list[Path]:
    return [path for path in visible(folder, "*.txt") if _ANNOTATION.fullmatch(path.name)]


def _read_rows(path: Path) -> np.ndarray:
    """(N, 6) float64 x y z r g b. The few rows that are damaged in the release are left out, with a warning."""
    rows = read_table(path)
    if rows.shape[1] != 6:
        raise UserError(f"{path} has {rows.shape[1]} columns, not x y z r g b. For other scans, use --env folder")
    return rows[np.isfinite(rows).all(1)]
