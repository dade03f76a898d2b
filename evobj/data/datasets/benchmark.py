"""A whole split's predictions: read from a folder, or exported for a benchmark's server."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from evobj.data.datasets import Dataset, Env, scannetpp
from evobj.data.datasets.base import some, visible
from evobj.data.masks import MaskFolder, Masks, read_masks
from evobj.data.submission import pack, write_scan
from evobj.errors import UserError
from evobj.metrics.classes import NYU40, SCANNET18, canonical


class Predictions:
    """A folder with a mask file for each scan of a data set.

    Args:
        folder: The folder, or the one mask file of a data set with one scan.
        env: Which data set, since ScanNet++ has label ids of its own.
        dataset: The scans.
        predicted_class: The label id or category of the masks to take, or "any". By default, the class scored.
    """

    def __init__(self, folder: Path, env: Env, dataset: Dataset, predicted_class: str | None = None) -> None:
        self.folder, self.env, self.dataset, self.predicted_class = folder, env, dataset, predicted_class
        self._paths = {dataset.names[0]: folder} if folder.is_file() and len(dataset) == 1 else self._locate()
        self._classes: Counter[str] = Counter()
        self._taken = self._unscored = self._repeated = 0

    def read(self, dataset: Dataset, i: int, point_count: int, categories: Sequence[str]) -> dict[str, Masks]:
        """The masks of each category in scan `i`. A mask that states no class counts for every category."""
        masks = read_masks(self._paths[dataset.entries[i].name], point_count)
        classes = self._class_names(masks)
        self._classes.update(names[0] if names else "" for names in classes)
        taken = {}
        for category in categories:
            wanted = canonical(self.predicted_class or category)
            taken[category] = masks.select([wanted == "any" or not names or wanted in names for names in classes])
            indices = taken[category].indices
            self._taken += len(indices)
            self._unscored += len(indices) * (masks.scores is None)
            filled = [points.tobytes() for points in indices if len(points)]
            self._repeated += len(filled) - len(set(filled))
        return taken

    def notes(self) -> list[str]:
        """What a reader of the scores should know about the masks read. Raises if all were of other classes."""
        total = self._classes.total()
        if total and not self._taken:
            raise UserError(
                f"no mask in {self.folder} is of the class scored: they are of class {', '.join(sorted(self._classes))}"
                ". Pass --category, or --predicted-class with one of those or with 'any'"
            )
        counted = {
            "of other classes were left out": max(total - self._taken, 0),
            "have no score, and tie at 1": self._unscored,
            "repeat another mask exactly, and count as false positives": self._repeated,
        }
        return [f"{count:,} of the {total:,} masks {remark}." for remark, count in counted.items() if count]

    def _locate(self) -> dict[str, Path]:
        if not self.folder.is_dir():
            raise UserError(f"{self.folder} is not a folder. --predictions takes one with a mask file for each scan")
        files = MaskFolder(self.folder)
        # Tools name results after a scan's file, which serves as long as no two scans share that name.
        stems = [
            each.path.parent.name if each.path.stem == "coord" else each.path.stem for each in self.dataset.entries
        ]
        others = stems if len(set(stems)) == len(stems) else self.dataset.names
        found = zip(self.dataset.names, others, strict=True)
        paths = {name: path for name, other in found if (path := files.find(name) or files.find(other))}
        if absent := [name for name in self.dataset.names if name not in paths]:
            raise UserError(
                f"{self.folder} has no masks for {some(absent)}. Give each scan a file named after it (an empty .txt "
                "if nothing was found), or list the scans to score in a file and pass --split FILE.txt"
            )
        return paths

    def _class_names(self, masks: Masks) -> list[tuple[str, ...]]:
        """For each mask, the names that its class answers to."""
        if masks.label_ids is None or self.predicted_class == "any":
            return [
                () if name == "unknown" else (canonical(name),) for name in masks.categories or ["unknown"] * len(masks)
            ]
        names: dict[int, tuple[str, ...]]
        if self.env == "scannetpp":
            classes = scannetpp.benchmark_classes(self.dataset.entries[0].path)
            kinds = scannetpp.kinds(classes)
            names = {i: (canonical(name), kinds[name]) for i, name in enumerate(classes)}
        else:
            names = {i: (name,) for i, name in enumerate(NYU40)}
        return [(str(i), *names.get(i, ())) for i in masks.label_ids]


class Export:
    """A submission that is being written. Made by `exporting`."""

    def __init__(self, folder: Path, label_ids: Mapping[str, int], run_length: bool) -> None:
        self._folder, self._label_ids, self._run_length = folder, label_ids, run_length
        self.point_counts: dict[str, int] = {}

    def add(self, name: str, found: Mapping[str, Masks], point_count: int) -> None:
        """Write one scan's masks of each category, best first, without the empty ones."""
        rows = [
            (1.0 if masks.scores is None else masks.scores[k], self._label_ids[category], points)
            for category, masks in found.items()
            for k, points in enumerate(masks.indices)
            if len(points)
        ]
        rows.sort(key=lambda row: -row[0])
        masks = Masks([row[2] for row in rows], np.array([row[0] for row in rows]))
        label_ids = np.array([row[1] for row in rows])
        write_scan(self._folder, name, masks, label_ids, point_count, run_length=self._run_length)
        self.point_counts[name] = point_count


@contextmanager
def exporting(folder: Path, env: Env, dataset: Dataset, categories: Sequence[str]) -> Iterator[Export]:
    """Collect a submission. `folder` gets the files and their checked zip only if the block ends well."""
    if env not in ("scannet", "scannetpp"):
        raise UserError(f"--export is for the servers of --env scannet and scannetpp, and {env} has none")
    if folder.exists() and (not folder.is_dir() or visible(folder, "*")):
        raise UserError(f"{folder} exists already. Pass --export a new or empty folder")
    classes: Sequence[str] = NYU40
    scored: Sequence[str] = SCANNET18
    if env == "scannetpp":
        classes = scannetpp.benchmark_classes(dataset.entries[0].path)
        scored = scannetpp.benchmark_classes(dataset.entries[0].path, "top100_instance.txt")
    ids = {canonical(name): classes.index(name) for name in scored if name in classes}
    if unknown := [category for category in categories if canonical(category) not in ids]:
        raise UserError(
            f"the {env} benchmark has no class {unknown[0]!r}. Pass --category with one of: {', '.join(ids)}"
        )

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as partial:
        export = Export(Path(partial), {name: ids[canonical(name)] for name in categories}, env == "scannetpp")
        yield export
        pack(Path(partial), export.point_counts, list(ids.values()))
        for path in Path(partial).iterdir():
            path.rename(folder / path.name)
