"""The format of a result's JSON and NPZ files, which docs/results-format.md fixes.

Later releases must read what this one writes: add keys freely, but raise `VERSION` to change or remove one.
"""

import hashlib
import json
import math
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evobj.data.masks import Masks
from evobj.errors import UserError
from evobj.geometry.frame import Frame
from evobj.inference.found import Found

FORMAT, VERSION = "evobj-result", 1
Record = dict[str, Any]
_SPAIR3D_ARRAYS = ("z_what", "reconstruction_points", "reconstruction_offsets")


@dataclass(frozen=True)
class Result:
    """One scan's result, as read from its files.

    Attributes:
        path: The JSON file.
        record: Its content.
        found: The masks, as `Segmenter.segment` or `Refiner.refine` returned them.
        input_masks: After refinement, the point indices of each mask that went in.
    """

    path: Path
    record: Record
    found: Found
    input_masks: list[np.ndarray] | None


def digest(path: Path) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def mask_arrays(masks: Masks) -> dict[str, Any]:
    """The arrays that keep the masks which went into refinement."""
    arrays: dict[str, Any] = {
        "input_mask_points": np.concatenate([np.empty(0, np.int32), *masks.indices], dtype=np.int32),
        "input_mask_offsets": np.cumsum([0, *map(len, masks.indices)], dtype=np.int64),
    }
    return arrays if masks.scores is None else arrays | {"input_score": np.asarray(masks.scores, np.float32)}


def describe_source(scan: Path, models: list[dict[str, str]], masks: tuple[Path, Masks] | None = None) -> Record:
    """The part of a record that says what the result is made from, which is known before the networks run."""
    source = {"command": "segment", "scan": {"path": str(scan), "digest": digest(scan)}, "models": models}
    if masks is None:
        return source
    content = hashlib.sha256()
    for array in mask_arrays(masks[1]).values():
        content.update(array.data)
    return source | {"command": "refine", "masks": {"path": str(masks[0]), "digest": content.hexdigest()}}


def describe(source: Record, found: Found, masks: Masks | None = None) -> Record:
    """A result's record, but for its list of files."""
    objects = []
    for k, box in enumerate(found.boxes.tolist()):
        entry = {
            "id": k,
            "category": found.category[k],
            "score": _shortest(found.score[k]),
            "points": len(found.indices(k)),
            "storey": int(found.storey[k]) if found.storey[k] >= 0 else None,
            "box": None if math.isnan(sum(box)) else {"centre": box[:3], "size": box[3:6], "heading": box[6]},
        }
        if masks is not None and found.status is not None and found.duplicate_of is not None:
            entry["status"] = found.status[k]
            entry["duplicate_of"] = int(found.duplicate_of[k]) if found.duplicate_of[k] >= 0 else None
            entry["input_score"] = None if masks.scores is None else _shortest(masks.scores[k])
            entry["input_points"] = len(masks.indices[k])
        objects.append(entry)
    return {
        "format": FORMAT,
        "version": VERSION,
        **source,
        "scan": source["scan"] | {"points": len(found.instance)},
        "frame": found.frame.describe() | {"bounds": found.frame.bounds.tolist()},
        "objects": objects,
    }


def write_arrays(path: Path, found: Found, masks: Masks | None = None) -> None:
    """Write a result's NPZ file."""
    arrays: dict[str, Any] = {
        "instance": found.instance.astype(np.int32, copy=False),
        "score": found.score.astype(np.float32, copy=False),
        "mask_points": found.mask_points.astype(np.int32, copy=False),
        "mask_offsets": found.mask_offsets.astype(np.int64, copy=False),
    }
    arrays |= {key: getattr(found, key) for key in _SPAIR3D_ARRAYS if getattr(found, key) is not None}
    np.savez_compressed(path, **arrays, **({} if masks is None else mask_arrays(masks)))


def read_record(path: Path) -> Record | None:
    """The content of a result's JSON file, or None if the file is absent or something else.

    Raises:
        UserError: It is a result, but in a newer format or damaged.
    """
    try:
        record = json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError:
        return None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        return None
    if record.get("version") != VERSION:
        raise UserError(
            f"{path}: this result has format version {record.get('version')}, "
            f"and this evobj reads up to {VERSION}. Upgrade evobj."
        )
    if missing := {"command", "scan", "models", "frame", "objects", "files"} - set(record):
        raise UserError(f"{path}: this result lacks {', '.join(sorted(missing))}. Delete it and make it again.")
    return record


def read_result(path: str | Path) -> Result:
    """Read a result, given its JSON, NPZ or PLY file, or a folder that holds only one."""
    path = Path(path)
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    candidates = sorted(path.glob("*.json")) if path.is_dir() else [path.with_suffix(".json")]
    records = {file: record for file in candidates if (record := read_record(file))}
    if not records:
        raise UserError(f"{path}: not a result. Name the JSON file that `evobj segment` or `evobj refine` wrote.")
    if len(records) > 1:
        raise UserError(f"{path} holds {len(records)} results. Name one, such as {next(iter(records))}.")
    path, record = records.popitem()
    arrays = path.with_suffix(".npz")
    if not arrays.is_file():
        raise UserError(f"{arrays} is missing. Keep it beside {path.name}.")
    try:
        with arrays.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return _assemble(path, record, dict(stored))
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{arrays} and {path.name} are damaged or do not belong together. Make them again.") from error


def _assemble(path: Path, record: Record, arrays: dict[str, np.ndarray]) -> Result:
    objects, frame, refined = record["objects"], record["frame"], record["command"] == "refine"
    sizes = np.diff(arrays["mask_offsets"]).tolist()
    if len(arrays["instance"]) != record["scan"]["points"] or sizes != [entry["points"] for entry in objects]:
        raise ValueError("the point counts differ")

    def numbers(key: str) -> np.ndarray:
        return np.array([-1 if entry[key] is None else entry[key] for entry in objects], np.int32)

    boxes = np.full((len(objects), 7), np.nan)
    for row, entry in zip(boxes, objects, strict=True):
        if box := entry["box"]:
            row[:] = *box["centre"], *box["size"], box["heading"]
    found = Found(
        **{key: arrays[key] for key in ("instance", "score", "mask_points", "mask_offsets")},
        boxes=boxes,
        category=tuple(entry["category"] for entry in objects),
        storey=numbers("storey"),
        frame=Frame(
            rotation=np.array(frame["rotation"]),
            scale=frame["metres_per_unit"],
            origin=np.array(frame["origin"]),
            floors=np.array(frame["floors"]),
            bounds=np.array(frame["bounds"]),
            up_given=frame["up_given"],
            units_given=frame["units_given"],
        ),
        status=tuple(entry["status"] for entry in objects) if refined else None,
        duplicate_of=numbers("duplicate_of") if refined else None,
        **{key: arrays[key] for key in _SPAIR3D_ARRAYS if key in arrays},
    )
    before = np.split(arrays["input_mask_points"], arrays["input_mask_offsets"][1:])[:-1] if refined else None
    return Result(path, record, found, before)


def _shortest(score: float) -> float:
    """The shortest decimal that reads back as the same float32."""
    return float(str(np.float32(score)))
