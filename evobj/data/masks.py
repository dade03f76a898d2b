"""Mask files, as evobj and other segmenters write them. No reader runs code from a file."""

import json
import re
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from evobj.data.masks_arrays import Masks, as_masks, find_field, from_offsets, to_array
from evobj.data.read import read_scan
from evobj.data.submission import is_index, read_index
from evobj.data.text import read_table
from evobj.errors import UserError

__all__ = ["MaskFolder", "Masks", "as_masks", "read_masks"]

INSTANCE_FIELDS = ("instance", "instance_id", "instances", "instance_label", "object", "object_id")
_MASK_FIELDS = ("masks", "pred_masks", *INSTANCE_FIELDS, "mask", "cluster", "labels", "label")
_SCORE_FIELDS = ("scores", "score", "pred_scores")
_ARRAYS, _TORCH, _TEXT, _CLOUDS = (".npy", ".npz"), (".pt", ".pth"), (".txt", ".csv", ".tsv"), (".ply", ".las", ".laz")
_SUFFIXES = (*_ARRAYS, *_TORCH, *_TEXT, *_CLOUDS)


def read_masks(path: Path, point_count: int, *, name: str | None = None) -> Masks:
    """Read one scan's masks.

    Args:
        path: A mask file, or a folder of them such as a benchmark submission.
        point_count: The scan's N.
        name: The scan's stem, which picks its file in a folder.
    """
    path = Path(path)
    if path.is_dir():
        path = MaskFolder(path).pick(name)
    if not path.exists():
        raise UserError(f"{path} does not exist. Pass a mask file, or a folder of them")
    try:
        return _read(path, point_count)
    except UserError as error:
        message = str(error) if str(path) in str(error) else f"{path}: {error}"
        cloud = path.with_name(f"{path.stem.removesuffix('_masks')}_cloud.npy")
        raise UserError(f"{message} (see {cloud})" if cloud.exists() else message) from error


class MaskFolder:
    """The mask files at the top of a folder, by the scan that each is named after."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[str, list[Path]] = {}
        for path in sorted(folder.iterdir()):
            beside_masks = path.name.startswith(".") or path.name == "objects.csv" or path.name.endswith("_cloud.npy")
            if path.suffix.lower() in _SUFFIXES and path.is_file() and not beside_masks:
                self._files.setdefault(_scan_key(path.stem), []).append(path)

    def find(self, name: str) -> Path | None:
        """The file of the scan `name`, if any. A point cloud counts only where there is nothing else."""
        paths = self._files.get(_scan_key(name), [])
        paths = [path for path in paths if path.suffix.lower() not in _CLOUDS] or paths
        if len(paths) > 1:
            raise UserError(f"both {paths[0]} and {paths[1]} could be the masks of {name}. Pass one, or move the other")
        return paths[0] if paths else None

    def pick(self, name: str | None) -> Path:
        """The file of the scan `name`, or else the only file, unless that is named after another ScanNet scan."""
        path = self.find(name) if name else None
        if path is None and len(self._files) == 1:
            (only,) = self._files
            if not all(re.fullmatch(r"\d{4}_\d\d", key) for key in (only, _scan_key(name or ""))):
                path = self.find(self._files[only][0].stem)
        if path is None:
            held = ", ".join(paths[0].name for paths in list(self._files.values())[:3]) or "no mask file"
            raise UserError(f"{self.folder} has no masks for {name or 'one scan alone'} (it has {held}). Pass the file")
        return path


def _scan_key(stem: str) -> str:
    """What is left of a stem without the parts that data sets and segmenters add to a scan's name."""
    key = re.sub(r"(_vh_clean_2|_scans_mesh_aligned_0\.05|_coord)?(_masks|_freemasks)?$", "", stem, count=1)
    key = re.sub(r"^(Area_\d)-", r"\1_", key)
    return re.sub(r"^scene(?=\d{4}_\d\d$)", "", key)


def _read(path: Path, point_count: int) -> Masks:
    suffix = path.suffix.lower()
    cloud = suffix in _CLOUDS
    content: Any
    if suffix in _ARRAYS:
        content = _load_numpy(path)
    elif suffix in _TORCH:
        content = _load_torch(path)
    elif suffix == ".txt" and is_index(path):
        content = read_index(path, point_count)
    elif suffix in _TEXT:
        content = read_table(path)
        if content.shape[1] > 3 and np.any(content[:, :3] % 1 > 0) and np.ptp(content[:, :3]) > 1:
            content, cloud = read_scan(path, fields=True).fields, True  # Those are coordinates, not probabilities.
    elif cloud:
        content = read_scan(path, fields=True).fields
    else:
        raise UserError(f"masks are read from {', '.join(_SUFFIXES)} and from folders. Unpack or convert this file")
    if not isinstance(content, Mapping):
        return as_masks(content, point_count)
    if {"instance", "score", "mask_points", "mask_offsets"} <= content.keys():
        return _own_result(path, content, point_count)
    masks = find_field(content, _MASK_FIELDS)
    if masks is None and len(content) == 1 and not cloud:
        (masks,) = content.values()
    if masks is None:
        held = ", ".join(map(str, content)) or "none"
        raise UserError(f"no field is named instance or masks (its fields: {held}). Rename the one with the masks")
    return as_masks(masks, point_count, None if cloud else find_field(content, _SCORE_FIELDS))


def _own_result(path: Path, content: Mapping[str, Any], point_count: int) -> Masks:
    """A result of `segment` or `refine`, with the categories from the JSON file beside it."""
    points, offsets, instance = (to_array(content[key]) for key in ("mask_points", "mask_offsets", "instance"))
    masks = as_masks(from_offsets(points, offsets, instance.size, point_count, content["score"]), point_count)
    description = path.with_suffix(".json")
    if not description.exists():
        return masks
    try:
        objects = json.loads(description.read_bytes())["objects"]
        categories = tuple(str(each["category"]) for each, _ in zip(objects, masks.indices, strict=True))
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(f"{description.name} does not describe these masks. Make the result again") from error
    return replace(masks, categories=categories)


def _load_numpy(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            return dict(content) if isinstance(content, Mapping) else content
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError("it is damaged, or holds pickled objects. Save plain arrays with numpy.save") from error


def _load_torch(path: Path) -> Any:
    """Load tensors, and the NumPy arrays that OpenMask3D and Part2Object save, under NumPy 1's name and NumPy 2's."""
    import torch

    rebuild: Any = np.empty(0).__reduce__()[0]
    allowed: list[Any] = [np.ndarray, np.dtype, rebuild, (rebuild, "numpy.core.multiarray._reconstruct")]
    allowed += {type(np.dtype(code)) for code in "?bBhHiIlLqQefd"}
    with path.open("rb") as file, torch.serialization.safe_globals(allowed):
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # The unpickler raises whatever a damaged file leads it to.
            raise UserError(
                "it is damaged, or holds objects that only running its code could load. Save tensors or plain arrays"
            ) from error
