"""The submission formats of the ScanNet and ScanNet++ benchmarks.

A scan has an index file with one line a mask: its relative path, label id and confidence. A ScanNet mask is one 0 or 1
a line. A ScanNet++ mask is run-length coded JSON.
"""

import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from evobj.data.masks_arrays import Masks, check_count
from evobj.data.text import open_text
from evobj.errors import UserError
from evobj.files import atomic, write_json
from evobj.metrics.classes import NYU40, canonical

_INDEX_LINE = re.compile(r"\s*(\S.*\.(?:txt|json))\s+(-?\d+)(?:\.0*)?\s+(\S+)\s*", re.IGNORECASE)


def write_scannet(
    folder: Path, name: str, masks: Masks, point_count: int, category: str | Sequence[str] = "chair"
) -> Path:
    """Write one scan's masks in ScanNet's format, and return the path of its index file.

    Args:
        folder: The top of the submission.
        name: The scan's name.
        masks: Their `label_ids` are kept, if they have any. Without scores, each gets 1.
        point_count: The scan's N.
        category: Of all masks or of each. One that is no NYU40 class becomes otherprop, which is not scored.
    """
    label_ids = masks.label_ids
    if label_ids is None:
        names = map(canonical, [category] * len(masks) if isinstance(category, str) else category)
        label_ids = np.array([NYU40.index(each if each in NYU40 else "otherprop") for each in names])
    return write_scan(folder, name, masks, label_ids, point_count, run_length=False)


def write_scan(
    folder: Path, name: str, masks: Masks, label_ids: np.ndarray, point_count: int, *, run_length: bool
) -> Path:
    """Write one scan's mask files and then its index, whose path is returned. `run_length` is for ScanNet++."""
    scores = np.ones(len(masks)) if masks.scores is None else masks.scores
    lines = []
    for k, (points, label, score) in enumerate(zip(masks.indices, label_ids, scores, strict=True)):
        relative = f"predicted_masks/{name}_{k:03d}.{'json' if run_length else 'txt'}"
        mask = np.zeros(point_count, bool)
        mask[points] = True
        if run_length:
            runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)) + 1
            runs[1::2] -= runs[::2]
            write_json(folder / relative, {"length": point_count, "counts": " ".join(map(str, runs))})
        else:
            with atomic(folder / relative) as partial:
                partial.write_bytes(np.where(mask, b"1\n", b"0\n").tobytes())
        lines.append(f"{relative} {label} {score:.9g}\n")
    index = folder / f"{name}.txt"
    with atomic(index) as partial:
        partial.write_bytes("".join(lines).encode())
    return index


def is_index(path: Path) -> bool:
    """Whether a text file is an index, and not a table of numbers. An empty one lists no masks."""
    with open_text(path) as file:
        first = next((line for line in file if line.strip()), None)
    return first is None or re.search(r"\.(txt|json)\b", first, re.IGNORECASE) is not None


def read_index(index: Path, point_count: int) -> Masks:
    """The masks that an index file lists, with their scores and label ids."""
    listed = _listed(index)
    indices = []
    for path, _, _ in listed:
        try:
            indices.append((_read_runs if path.suffix.lower() == ".json" else _read_flags)(path, point_count))
        except UserError as error:
            raise UserError(f"{path.name}: {error}") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise UserError(f"{path.name} is not a benchmark mask ({error}). Export it again") from error
    return Masks(indices, np.array([row[2] for row in listed]), np.array([row[1] for row in listed], np.int64))


def pack(folder: Path, point_counts: Mapping[str, int], label_ids: Sequence[int]) -> Path:
    """Check a written submission as the server will, and return the zip made of it, which has no enclosing folder.

    Args:
        folder: The top of the submission.
        point_counts: Each scan's N, by name.
        label_ids: The ids that the benchmark scores.
    """
    archive, top = folder / "submission.zip", folder.resolve()
    with atomic(archive) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, point_count in point_counts.items():
            index = top / f"{name}.txt"
            if name.split() != [name]:
                raise UserError(f"the servers take no space in a name. Rename the scan {name!r}")
            read_index(index, point_count)
            zipped.write(index, index.name)
            for path, label, score in _listed(index):
                if label not in label_ids or not 0 <= score <= 1:
                    raise UserError(
                        f"a mask of {name} has label id {label} and confidence {score:g}. "
                        "The servers take their own classes only, and confidences from 0 to 1"
                    )
                zipped.write(path, path.relative_to(top).as_posix())
    return archive


def _listed(index: Path) -> list[tuple[Path, int, float]]:
    """The mask file, label id and confidence on each line of an index."""
    top, rows = index.parent.resolve(), []
    with open_text(index) as file:
        lines = file.read().splitlines()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        match = _INDEX_LINE.fullmatch(line)
        try:
            relative, label, score = match.groups() if match else ()
            path = (top / relative.replace("\\", "/")).resolve()
            rows.append((path, int(label), float(score)))
        except ValueError as error:
            raise UserError(f"line {number} is {line[:80]!r}, not 'masks/name.txt 5 0.9' (path, id, score)") from error
        if not path.is_relative_to(top):
            raise UserError(f"line {number} names {relative!r}, outside the index's folder. Keep masks in a subfolder")
        if not path.is_file():
            raise UserError(f"line {number} names {relative!r}, which is missing. Copy the masks with their index")
    return rows


def _read_flags(path: Path, point_count: int) -> np.ndarray:
    data = path.read_bytes()
    if len(data) == 2 * point_count and not data[::2].strip(b"01") and not data[1::2].strip(b"\n"):
        return np.flatnonzero(np.frombuffer(data, np.uint8)[::2] == ord("1"))  # The usual form, read without parsing.
    with open_text(path) as file:
        flags = np.array(file.read().split(), np.float64)
    check_count(len(flags), point_count)
    if not (flags == np.round(flags)).all():
        raise ValueError("it should hold one whole number a line")
    return np.flatnonzero(flags)


def _read_runs(path: Path, point_count: int) -> np.ndarray:
    coded = json.loads(path.read_bytes())
    check_count(int(coded["length"]), point_count)
    mask = np.zeros(point_count, bool)
    numbers = list(map(int, coded["counts"].split()))
    for start, length in zip(numbers[::2], numbers[1::2], strict=True):
        if not 1 <= start <= start + length <= point_count + 1:
            raise ValueError(f"the run {start} {length} lies outside the scan")
        mask[start - 1 : start - 1 + length] = True
    return np.flatnonzero(mask)
