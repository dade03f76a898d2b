"""What every data set shares: lazy scans, the choice of a split, and fingerprints."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from evobj.data.read import read_scan
from evobj.data.scan import Scan
from evobj.data.text import open_text
from evobj.errors import UserError
from evobj.metrics.labels import Labels, group_points

_BLOCK, _BLOCKS = 1 << 16, 64


class Unlabelled(UserError):
    """A scan's labels were asked for, and it has none."""


@dataclass(frozen=True)
class Entry:
    """One scan of a data set. Each on-disk layout is a subclass.

    Attributes:
        path: The file that holds the points.
        name: Unique in the data set, and fit for a file name.
        splits: The splits that it belongs to. The first is train, val or test where the data set has those.
        room: Shared by the scans of one room.
    """

    path: Path
    name: str
    splits: tuple[str, ...]
    room: str | None = None

    # The three benchmarks are Z up and in metres.
    declared: ClassVar[dict[str, Any]] = {"up": "+z", "units": "m"}

    def scan(self) -> Scan:
        """Read the points, and no label file."""
        return read_scan(self.path)

    def labels(self) -> Labels:
        """Read the true instances, in the point order of `scan`."""
        raise NotImplementedError

    def fingerprint(self) -> str:
        """A digest of the points, whatever the folder is called and whenever it was written."""
        return digest(self.path)

    def require(self, *paths: Path) -> None:
        """Raise a UserError if one of the scan's label files is absent."""
        for path in paths:
            if not path.exists():
                raise self.unlabelled(f"{path} is missing")

    def unlabelled(self, cause: str) -> Unlabelled:
        """The error for a scan that has no labels."""
        return Unlabelled(
            f"{self.name} has no labels: {cause}. Choose a labelled --split, or for a test split pass --export DIR"
        )

    def check_length(self, path: Path, length: int, point_count: int) -> None:
        """Raise a UserError if the label file `path` is for another number of points."""
        if length != point_count:
            raise UserError(
                f"{path} labels {length:,} points, but {self.path} has {point_count:,}. Get both from one release"
            )


@dataclass(frozen=True)
class Dataset:
    """The scans of one split, read on request.

    Attributes:
        root: The folder that was opened.
        split: The name of the split in use.
        entries: The scans, in the order of their names.
    """

    root: Path
    split: str
    entries: Sequence[Entry]

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def names(self) -> list[str]:
        """Each scan's name, such as scene0000_00 or Area_1_office_4."""
        return [entry.name for entry in self.entries]

    def scan(self, i: int) -> Scan:
        """Scan `i`, with the up axis and units that the data set declares. Needs no label file."""
        return replace(self.entries[i].scan(), **self.entries[i].declared)

    def labels(self, i: int) -> Labels:
        """The true instances of scan `i`."""
        entry = self.entries[i]
        return replace(entry.labels(), room=entry.room or entry.name)

    def fingerprint(self) -> dict[str, str]:
        """Each scan's digest, by name. It survives a copy of the folder, and needs no label file."""
        return {entry.name: entry.fingerprint() for entry in self.entries}


def choose_split(root: Path, entries: Sequence[Entry], split: str | None, default: str) -> Dataset:
    """Keep the entries of `split`: a name, several with commas, "all", or a .txt file that lists scans."""
    present = sorted({name for entry in entries for name in entry.splits})
    if split is None:
        main = {entry.splits[0] for entry in entries}
        split = main.pop() if len(main) == 1 else default
    if split.lower().endswith(".txt"):
        wanted = set(read_list(Path(split)))
        absent = wanted - {entry.name for entry in entries}
        if absent or not wanted:
            raise UserError(
                f"{split} lists {some(sorted(absent)) or 'nothing'}, and {root} has no such scan. "
                f"List one name a line, such as {entries[0].name}"
            )
        return Dataset(root, split, [entry for entry in entries if entry.name in wanted])
    wanted = {split_name(part.strip()) for part in split.split(",")}
    if absent := wanted - {split_name(name) for name in present} - {"all"}:
        raise UserError(
            f"{root} has no split {min(absent)!r}. Pass --split with one of: {', '.join(sorted({*present, 'all'}))}"
        )
    return Dataset(root, split, [entry for entry in entries if wanted & {"all", *map(split_name, entry.splits)}])


def split_name(name: str) -> str:
    """The form in which two spellings of a split are equal."""
    return {"validation": "val", "valid": "val", "training": "train"}.get(name.lower(), name.lower())


def folder_split(folder: Path) -> str | None:
    """The split that a folder is named after, if any."""
    name = split_name(folder.name)
    return name if name in ("train", "val", "test") else None


def visible(folder: Path, pattern: str) -> list[Path]:
    """The sorted matches of a glob pattern, without hidden files and those that macOS adds to archives."""
    matches = sorted(folder.glob(pattern))
    return [
        path for path in matches if not any(p.startswith((".", "__MACOSX")) for p in path.relative_to(folder).parts)
    ]


def some(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


@contextmanager
def parsing(path: Path, expected: str) -> Iterator[None]:
    """Turn a failure to make sense of `path` into a UserError."""
    try:
        yield
    except UserError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, EOFError) as error:
        raise UserError(f"{path} is damaged, or is not {expected} ({error}). Replace it with a good copy") from error


def read_list(path: Path) -> list[str]:
    """The lines of a text file that are not blank."""
    with open_text(path) as file:
        return [line.strip() for line in file if line.strip()]


def read_segment_groups(entry: Entry, segments: Path, groups: Path) -> tuple[int, list[np.ndarray], list[str]]:
    """The point count, members and raw labels in the pair of JSON files that ScanNet and ScanNet++ use."""
    entry.require(segments, groups)
    with parsing(segments, "a list of each vertex's segment"):
        segment = np.array(json.loads(segments.read_bytes())["segIndices"], np.int64)
        values, points = group_points(segment)
    entry.check_length(segments, len(segment), len(entry.scan().points))
    members, names = [], []
    with parsing(groups, "a list of annotated objects"):
        for group in json.loads(groups.read_bytes())["segGroups"]:
            if parts := [points[k] for k in np.flatnonzero(np.isin(values, group["segments"]))]:
                members.append(np.sort(np.concatenate(parts)))
                names.append(group["label"].strip())
    return len(segment), members, names


def split_instances(instance: np.ndarray, label: np.ndarray) -> tuple[list[np.ndarray], list[int]]:
    """The members and class number of each instance, from two (N,) vectors. Ids may start again in each class."""
    members, classes = [], []
    for points in group_points(instance)[1]:
        for number in np.unique(label[points]):
            members.append(points[label[points] == number])
            classes.append(int(number))
    return members, classes


def digest(*paths: Path) -> str:
    """Hash the size and bytes of files: all of one up to 4 MiB, and 64 evenly spaced blocks of a larger one."""
    state = hashlib.sha256()
    for path in paths:
        size = path.stat().st_size
        state.update(str(size).encode())
        with path.open("rb") as file:
            for start in np.linspace(0, max(size - _BLOCK, 0), min(-(-size // _BLOCK), _BLOCKS), dtype=np.int64):
                file.seek(start)
                state.update(file.read(_BLOCK))
    return state.hexdigest()[:32]
