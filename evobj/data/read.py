"""Finding and reading scan files of every supported format."""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

from evobj.data.formats.common import AGAIN, CHUNK, BadFile, reading
from evobj.data.scan import Scan
from evobj.data.text import holds_points
from evobj.errors import UserError

log = logging.getLogger(__name__)

# Each reader is imported on first use, with its library.
_READERS = {
    ".ply": ("formats.ply", "read"),
    ".pcd": ("formats.pcd", "read"),
    ".las": ("formats.las", "read"),
    ".laz": ("formats.las", "read"),
    ".e57": ("formats.e57", "read"),
    ".obj": ("formats.meshes", "read_obj"),
    ".glb": ("formats.meshes", "read_glb"),
    ".npy": ("formats.arrays", "read_npy"),
    ".npz": ("formats.arrays", "read_npz"),
    **dict.fromkeys((".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc", ".csv", ".tsv", ".txt"), ("text", "read_text")),
}
SUFFIXES = tuple(_READERS)


def read_scan(path: str | Path, *, fields: bool = False) -> Scan:
    """Read a scan in the file's own point order, coordinates and units.

    Args:
        path: A file with one of `SUFFIXES`, in any letter case.
        fields: Also read each point's other values, such as labels, under the names that the file gives them.

    Raises:
        UserError: With one line that names the file and the cause, if it cannot be read in full.
    """
    path = Path(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder, not a scan: name a file, or a folder that holds {' '.join(SUFFIXES)}")
    with reading(path):
        if path.suffix.lower() not in _READERS:
            raise BadFile(f"is not a kind of file that can be read: export it as one of {' '.join(SUFFIXES)}")
        module, function = _READERS[path.suffix.lower()]
        scan = getattr(import_module(f"evobj.data.{module}"), function)(path, fields)
        starts = range(0, len(scan.points), CHUNK)
        if not any(np.isfinite(scan.points[start : start + CHUNK]).all(axis=1).any() for start in starts):
            raise BadFile(f"holds no points with finite coordinates: {AGAIN}")
    return scan


def find_scans(paths: Iterable[str | Path]) -> list[Path]:
    """List each scan once: files as given, and the scan files below each folder in sorted order.

    A search leaves out hidden files, evobj's results, and what data sets keep beside their scans. A path that is
    absent stays in the list, so that `read_scan` reports it and the others are still done.
    """
    found: dict[str, Path] = {}
    for path in map(Path, paths):
        files = list(_search(path)) if path.is_dir() else [path]
        if not files:
            log.warning("%s holds no scan files", path)
        for file in files:
            found.setdefault(os.path.normcase(os.path.abspath(file)), file)
    return list(found.values())


def _search(folder: Path) -> Iterator[Path]:
    notes: list[Path] = []
    for root, folders, names in os.walk(folder, onerror=lambda error: log.warning("skipped a folder: %s", error)):
        files = [Path(root, name) for name in sorted(names) if not name.startswith(".")]
        scans: list[Path] = []
        for file in filter(_may_be_scan, files):
            plain = (
                file.suffix.lower() in (".txt", ".csv", ".tsv") and os.path.isfile(file) and os.access(file, os.R_OK)
            )
            (notes if plain and not holds_points(file) else scans).append(file)
        pieces = "Annotations" if any(scan.suffix == ".txt" for scan in scans) else None  # of an S3DIS room
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in ("__MACOSX", pieces))
        yield from scans
    if notes:
        log.warning("skipped %d text file(s) with no table of x, y and z, such as %s", len(notes), notes[0])


def _may_be_scan(path: Path) -> bool:
    if path.suffix.lower() not in _READERS or path.name == "objects.csv" or _is_result(path):
        return False
    if path.suffix == ".npy" and path.with_name("coord.npy").exists():  # Pointcept's colours, normals and labels
        return path.name == "coord.npy"
    original = path.with_name(path.name.replace(".labels.ply", ".ply"))  # ScanNet's labelled copy of a mesh
    return original == path or not original.exists()


def _is_result(path: Path) -> bool:
    if path.suffix not in (".npz", ".ply", ".las", ".laz"):
        return False
    try:
        description = json.loads(path.with_suffix(".json").read_bytes())
    except (OSError, ValueError):
        return False
    if not isinstance(description, dict) or description.get("format") != "evobj-result":
        return False
    return path.name in description.get("files", [path.name])  # the scan itself may lie beside its results
