"""A folder of a user's own scans, with any labels in scalar fields."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from evobj.data.datasets.base import Entry, folder_split, parsing, split_instances
from evobj.data.masks import INSTANCE_FIELDS
from evobj.data.masks_arrays import find_field, instance_ids
from evobj.data.names import unique_names
from evobj.data.read import find_scans, read_scan
from evobj.errors import UserError
from evobj.metrics.labels import Labels

HELP = """\
  scan files of any supported format, in any subfolders; train/, val/ and test/ are splits
To try evobj without scans, pass --env simulated, or write some with `evobj simulate rooms`"""

_CLASS_FIELDS = ("class", "class_id", "category", "semantic", "semantic_label", "label")


@dataclass(frozen=True, kw_only=True)
class File(Entry):
    """One scan file.

    Attributes:
        class_file: Where a JSON object from class number to name would be.
    """

    class_file: Path
    declared: ClassVar[dict[str, Any]] = {}

    def labels(self) -> Labels:
        scan = read_scan(self.path, fields=True)
        names = self._class_names()
        values = find_field(scan.fields, INSTANCE_FIELDS)
        # Every LAS file has a classification, so it counts only where the user has named its numbers.
        label = find_field(scan.fields, (*_CLASS_FIELDS, "classification") if names else _CLASS_FIELDS)
        if values is None:
            raise UserError(
                f"{self.path} has no labels: its fields are {', '.join(scan.fields) or 'only the points'}. "
                "Save each point's object number in a scalar field named instance"
            )
        try:
            instance = instance_ids(values, keep_zero=label is not None)
        except UserError as error:
            raise UserError(f"{self.path}: {error}") from error
        if label is None:
            return Labels.from_instances(instance)
        members, numbers = split_instances(instance, np.nan_to_num(label, nan=-1))
        classes = [names.get(number, str(number)) for number in numbers]
        known = [*names.values(), *classes] if names else None
        return Labels(len(instance), members, classes, known=known, complete=True)

    def _class_names(self) -> dict[int, str]:
        if not self.class_file.exists():
            return {}
        with parsing(self.class_file, 'an object such as {"5": "chair"}'):
            return {int(number): name.strip() for number, name in json.loads(self.class_file.read_bytes()).items()}


def find(root: Path) -> list[Entry]:
    """Every scan file under `root`."""
    paths = find_scans([root])
    splits = [folder_split(Path(path.relative_to(root).parts[0])) if path != root else None for path in paths]
    rest = "unlisted" if any(splits) else "all"
    class_file = (root if root.is_dir() else root.parent) / "classes.json"
    return [
        File(path, name, (split or rest,), class_file=class_file)
        for path, name, split in zip(paths, unique_names(paths), splits, strict=True)
    ]
