"""Writing scans with labels, atomically and in chunks."""

import copy
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from evobj.data.formats.common import CHUNK
from evobj.data.formats.ply import TYPE_NAMES
from evobj.errors import UserError
from evobj.files import atomic


def write_ply(
    path: str | Path,
    points: np.ndarray,
    colors: np.ndarray | None = None,
    fields: Mapping[str, np.ndarray] | None = None,
) -> None:
    """Write a binary PLY cloud with exact coordinates.

    Args:
        path: The file to write.
        points: (N, 3). float32 stays float32; anything else is written as float64.
        colors: (N, 3) uint8.
        fields: (N,) numbers by property name. CloudCompare shows those named `scalar_...` without being asked.
    """
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"points must have shape (N, 3), not {points.shape}")
    columns = [(axis, "f4" if points.dtype == np.float32 else "f8", points[:, i]) for i, axis in enumerate("xyz")]
    if colors is not None:
        columns += [(name, "u1", colors[:, i]) for i, name in enumerate(("red", "green", "blue"))]
    columns += [(name, _ply_type(values), values) for name, values in (fields or {}).items()]
    for name, _, values in columns:
        if values.shape != (len(points),) or name.split() != [name]:
            raise ValueError(f"property {name!r} needs a one-word name and {len(points)} values, not {values.shape}")
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [*(f"property {TYPE_NAMES[code]} {name}" for name, code, _ in columns), "end_header\n"]
    dtype = np.dtype([(name, f"<{code}") for name, code, _ in columns])
    with atomic(Path(path)) as partial, partial.open("wb") as file:
        file.write("\n".join(header).encode())
        for start in range(0, len(points), CHUNK):
            file.write(np.rec.fromarrays([values[start : start + CHUNK] for _, _, values in columns], dtype).data)


def _ply_type(values: np.ndarray) -> str:
    """The PLY type that holds `values`. PLY has no booleans, half floats or 64-bit integers."""
    if values.dtype.str[1:] in TYPE_NAMES:
        return values.dtype.str[1:]
    if values.dtype.kind in "biu" and values.min(initial=0) >= -(2**31) and values.max(initial=0) < 2**31:
        return "i4"
    return "f8"


def write_las(path: str | Path, source_path: str | Path, instance: np.ndarray) -> None:
    """Copy a LAS or LAZ file with all its fields and records, and add or replace the int32 dimension `instance`.

    Args:
        path: The file to write. It is compressed if its suffix is `.laz`.
        source_path: The file that the points were read from.
        instance: (N,) object numbers, -1 for background.
    """
    import laspy
    from laspy.vlrs.vlrlist import VLRList

    path = Path(path)
    if path.exists() and path.samefile(source_path):
        raise UserError(f"{path} is the scan itself: choose another output folder")
    with atomic(path) as partial, laspy.open(source_path) as reader:
        if reader.header.point_count != len(instance):
            raise UserError(
                f"{source_path} has {reader.header.point_count:,} points, but {len(instance):,} are labelled"
            )
        # A COPC index describes the source's compressed chunks, so it would be false in the copy.
        reader.header.vlrs = [record for record in reader.header.vlrs if record.user_id != "copc"]
        late_records = VLRList(record for record in reader.header.evlrs or () if record.user_id != "copc")
        reader.header.evlrs = None
        header = copy.deepcopy(reader.header)
        if "instance" in header.point_format.extra_dimension_names:
            header.remove_extra_dim("instance")
        header.add_extra_dim(laspy.ExtraBytesParams("instance", "i4", "Object number, -1 for none"))
        with laspy.open(partial, "w", header=header, do_compress=path.suffix.lower() == ".laz") as writer:
            for index, source in enumerate(reader.chunk_iterator(CHUNK)):
                points = laspy.PackedPointRecord.zeros(len(source), header.point_format)
                for name in set(source.array.dtype.names) - {"instance"}:
                    points.array[name] = source.array[name]
                points.array["instance"] = instance[index * CHUNK : (index + 1) * CHUNK]
                writer.write_points(points)
            if late_records:
                writer.write_evlrs(late_records)
