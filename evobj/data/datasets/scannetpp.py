"""ScanNet++, as downloaded and as Pointcept prepares it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from evobj.data.datasets.base import Entry, folder_split, read_list, read_segment_groups, visible
from evobj.data.datasets.prepared import Pointcept
from evobj.errors import UserError
from evobj.metrics.classes import canonical
from evobj.metrics.labels import Labels

HELP = """\
  as downloaded  data/<scan>/scans/mesh_aligned_0.05.ply, with splits/ and metadata/
  Pointcept      {train,val,test}/<scan>/coord.npy, with the download's metadata/
ScanNet++'s owners give it out under their terms of use: https://kaldir.vc.in.tum.de/scannetpp"""

_LISTS = {"train": "nvs_sem_train.txt", "val": "nvs_sem_val.txt", "test": "sem_test.txt"}
_NOT_CHAIRS = ("chair cushion", "chair leg", "stacked chairs")


@dataclass(frozen=True)
class Raw(Entry):
    """A scan's folder as downloaded."""

    def labels(self) -> Labels:
        paths = self.path.with_name("segments.json"), self.path.with_name("segments_anno.json")
        point_count, members, names = read_segment_groups(self, *paths)
        return Labels(point_count, members, names, kinds=kinds(names))


@dataclass(frozen=True, kw_only=True)
class Prepared(Pointcept):
    """A Pointcept folder, whose class numbers are lines of the benchmark's class list."""

    def labels(self) -> Labels:
        self.require(self.path.with_name("instance.npy"))
        classes = benchmark_classes(self.path)
        return replace(Pointcept.labels(replace(self, classes=classes)), kinds=kinds(classes))


def find(root: Path, prefix: str) -> list[Entry]:
    """The scans in the folders that match the glob `prefix` under `root`."""
    if meshes := visible(root, f"{prefix}*/scans/mesh_aligned_0.05.ply"):
        lists = {split: _above(meshes[0], f"splits/{name}") for split, name in _LISTS.items()}
        listed = {name: split for split, path in lists.items() if path for name in read_list(path)}
        rest = "unlisted" if listed else "all"
        return [Raw(path, path.parents[1].name, (listed.get(path.parents[1].name, rest),)) for path in meshes]
    return [
        Prepared(path, path.parent.name, (split,), classes=())
        for path in visible(root, f"{prefix}*/coord.npy")
        if (split := folder_split(path.parents[1]))
    ]


def benchmark_classes(scan: Path, name: str = "top100.txt") -> list[str]:
    """A class list from the download that holds the file `scan`. In top100.txt a line's number is its label id."""
    relative = f"metadata/semantic_benchmark/{name}"
    path = _above(scan, relative)
    if path is None:
        raise UserError(f"ScanNet++'s label ids are unknown without {relative}. Copy it from the download into --data")
    return read_list(path)


def kinds(names: Iterable[str]) -> dict[str, str]:
    """The category of each free-form label.

    That is its last word, so an "office table" is a table and a "table lamp" is not. Chairs follow the EvObj paper:
    every label that contains the word, except parts and stacks.
    """
    last_words = {name: canonical(name.split()[-1]) for name in names if name}
    return last_words | {name: "chair" for name in last_words if "chair" in name and name not in _NOT_CHAIRS}


def _above(scan: Path, relative: str) -> Path | None:
    return next((folder / relative for folder in scan.parents[:4] if (folder / relative).exists()), None)
