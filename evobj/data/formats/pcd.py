"""The Point Cloud Library's PCD files: text, binary and compressed."""

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from evobj.data.formats.common import (
    AGAIN,
    BadFile,
    Columns,
    binary_chunks,
    by_name,
    bytes_left,
    check_count,
    check_limit,
    gather,
    text_chunks,
)
from evobj.data.scan import Scan


def read(path: Path, fields: bool) -> Scan:
    """Read the points as stored. The viewpoint describes the sensor, so it is not applied."""
    with path.open("rb") as file:
        header = _header(file)
        count, dtype = header.points, header.build_dtype()
        check_limit(count)
        chunks: Iterable[Columns]
        if header.data in (Encoding.ASCII, Encoding.BINARY):
            chunks = (text_chunks if header.data == Encoding.ASCII else binary_chunks)(file, dtype, count)
        else:
            packed, unpacked = struct.unpack("<II", file.read(8))
            check_count(count, unpacked // dtype.itemsize)
            check_count(packed, min(packed, bytes_left(file)), "compressed bytes")
            file.seek(packed, 1)
            chunks = [by_name(PointCloud.from_path(path).pc_data)]
        scan = gather(path, map(_unpack, chunks), fields)
        if file.read(1 << 16).strip(b"\0 \t\r\n"):  # PCL pads its files with zeros
            raise BadFile(f"has a false count. It holds more than the {count:,} points that it declares: {AGAIN}")
    return scan


def _header(file: BinaryIO) -> MetaData:
    lines: list[str] = []
    while len(lines) < 1000 and (line := file.readline(1 << 16)):
        lines.append(line.decode("utf-8-sig", "replace").strip())
        if lines[-1].startswith("DATA"):
            return MetaData.parse_header([line for line in lines if not line.startswith("VERSION")])
    raise BadFile(f"has no DATA line, so it is cut short or not a PCD file: {AGAIN}")


def _unpack(chunk: Columns) -> Columns:
    """Split a packed colour into channels, and drop padding."""
    columns = {name: values for name, values in chunk.items() if not name.startswith("#")}
    packed = columns.pop("rgb", columns.pop("rgba", None))
    if packed is not None:
        if packed.dtype == np.float64:  # text gives the bits as a whole number, or the float that they spell
            whole = (packed >= 1) & (packed < 2**32)
            packed = np.where(whole, np.where(whole, packed, 0).astype("u4"), packed.astype("f4").view("u4"))
        bits = packed.view("u4") if packed.dtype.kind == "f" else packed.astype("u4")
        columns |= {name: (bits >> shift).astype("u1") for name, shift in (("red", 16), ("green", 8), ("blue", 0))}
    return columns
