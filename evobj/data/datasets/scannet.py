"""ScanNet v2, as downloaded and as Pointcept and Mask3D prepare it."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evobj.data.datasets.base import Entry, folder_split, parsing, read_list, read_segment_groups, visible
from evobj.data.datasets.prepared import Mask3D, Pointcept
from evobj.data.read import read_scan
from evobj.errors import UserError
from evobj.metrics.classes import NYU40, SCANNET20
from evobj.metrics.labels import Labels

HELP = """\
  as downloaded  scans/<scan>/<scan>_vh_clean_2.ply, and scans_test/
  Pointcept      {train,val,test}/<scan>/coord.npy
  Mask3D         {train,validation,test}/0000_00.npy
ScanNet's owners give it out under their terms of use: https://github.com/ScanNet/ScanNet"""

_MESH = "_vh_clean_2.ply"
_TABLE = "scannetv2-labels.combined.tsv"
_ID = "[0-9][0-9][0-9][0-9]_[0-9][0-9]"

# The download has no split lists. The benchmark splits by room: these validate, and those from 707 on test.
_FIRST_TEST_ROOM = 707
_VAL_ROOMS = frozenset((
    11, 15, 19, 25, 30, 46, 50, 63, 64, 77, 81, 84, 86, 88, 95, 100, 131, 139, 144, 146, 149, 153, 164,
    169, 187, 193, 196, 203, 207, 208, 217, 221, 222, 231, 246, 249, 251, 256, 257, 277, 278, 300, 304, 307, 314, 316,
    328, 329, 334, 338, 342, 343, 351, 353, 354, 355, 356, 357, 377, 378, 382, 389, 406, 412, 414, 423, 426, 427, 430,
    432, 435, 441, 458, 461, 462, 474, 488, 490, 494, 496, 500, 518, 527, 535, 549, 550, 552, 553, 558, 559, 565, 568,
    574, 575, 578, 580, 583, 591, 593, 595, 598, 599, 606, 607, 608, 609, 616, 618, 621, 629, 633, 643, 644, 645, 647,
    648, 651, 652, 653, 655, 658, 660, 663, 664, 665, 670, 671, 678, 684, 685, 686, 689, 690, 693, 695, 696, 697, 699,
    700, 701, 702, 704,
))  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Raw(Entry):
    """A scan's folder as downloaded.

    Attributes:
        table: The table from raw labels to NYU40 classes, if it is there.
    """

    table: Path | None

    def labels(self) -> Labels:
        segments = self.path.with_name(f"{self.name}_vh_clean_2.0.010000.segs.json")
        groups = self.path.with_name(f"{self.name}.aggregation.json")
        point_count, members, names = read_segment_groups(self, segments, groups)
        if self.table is None:
            return Labels(point_count, members, self._classes_on_mesh(members, point_count), known=NYU40)
        with parsing(self.table, "ScanNet's label table"):
            rows = csv.DictReader(read_list(self.table), delimiter="\t")
            classes = {row["raw_category"]: NYU40[int(row["nyu40id"])] for row in rows}
        return Labels(point_count, members, [classes.get(name, "") for name in names], known=NYU40)

    def _classes_on_mesh(self, members: list[np.ndarray], point_count: int) -> list[str]:
        path = self.path.with_suffix(".labels.ply")
        if not path.exists():
            raise UserError(f"the classes of {self.name} are unknown. Put {_TABLE} beside the scans folder")
        with parsing(path, "a mesh with NYU40 labels"):
            label = read_scan(path, fields=True).fields["label"].astype(np.int64)
            self.check_length(path, len(label), point_count)
            return [NYU40[np.bincount(label[points]).argmax()] for points in members]


def find(root: Path, prefix: str) -> list[Entry]:
    """The scans in the folders that match the glob `prefix` under `root`."""
    if meshes := visible(root, f"{prefix}*/scene{_ID}{_MESH}"):
        top = meshes[0].parents[2]
        table = _beside(top, _TABLE)
        lists = {split: _beside(top, f"scannetv2_{split}.txt") for split in ("train", "val", "test")}
        listed = {name: split for split, path in lists.items() if path for name in read_list(path)}
        entries: list[Entry] = []
        for path in meshes:
            name = path.name.removesuffix(_MESH)
            official = _official_split(name)
            split = listed.get(name, "unlisted" if lists[official] else official)
            entries.append(Raw(path, name, (split,), name[:9], table=table))
        return entries
    if paths := visible(root, f"{prefix}scene{_ID}/coord.npy"):
        return [
            Pointcept(
                path, *_identity(path.parent.name, path.parents[1]), classes=SCANNET20, class_file="segment20.npy"
            )
            for path in paths
        ]
    paths = visible(root, f"{prefix}{_ID}.npy")
    return [Mask3D(path, *_identity(f"scene{path.stem}", path.parent), classes=NYU40) for path in paths]


def _identity(name: str, folder: Path) -> tuple[str, tuple[str], str]:
    """The name, splits and room of a prepared scan that lies in `folder`."""
    return name, (folder_split(folder) or _official_split(name),), name[:9]


def _official_split(name: str) -> str:
    room = int(name[5:9])
    return "test" if room >= _FIRST_TEST_ROOM else "val" if room in _VAL_ROOMS else "train"


def _beside(top: Path, name: str) -> Path | None:
    """A metadata file in the download's top folder, in a subfolder, or where ScanNet's repository keeps it."""
    return next(iter(visible(top, name) or visible(top, f"*/{name}") or visible(top, f"Tasks/Benchmark/{name}")), None)
