"""PLY clouds and meshes, as text or in either byte order.

NumPy decodes the records in chunks. trimesh's loader holds the whole file, refuses binary meshes that mix triangles
and quads, and is slow on text; docs/scans.md has the figures.
"""

import struct
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from evobj.data.formats.common import (
    AGAIN,
    BadFile,
    binary_chunks,
    bytes_left,
    check_count,
    check_limit,
    gather,
    text_chunks,
)
from evobj.data.scan import Scan
from evobj.data.surface import sample_large_faces

TYPE_NAMES = {
    "i1": "char",
    "u1": "uchar",
    "i2": "short",
    "u2": "ushort",
    "i4": "int",
    "u4": "uint",
    "f4": "float",
    "f8": "double",
}
_TYPES = {name: code for code, name in TYPE_NAMES.items()}
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_CORNERS = ("vertex_indices", "vertex_index")


@dataclass
class _Element:
    """A table in the file. Each property is a name, a dtype, and for a list the dtype of its length."""

    name: str
    count: int
    properties: list[tuple[str, np.dtype, np.dtype | None]] = field(default_factory=list)


def read(path: Path, fields: bool) -> Scan:
    """Read the vertices in file order, and sample the large faces."""
    scan, faces = None, None
    with path.open("rb") as file:
        order, elements = _header(file)
        text = order == "="
        for element in elements:
            if element.name == "vertex":
                if any(length is not None for _, _, length in element.properties):
                    raise BadFile("has a list among its vertex properties: export it with plain numbers only")
                dtype = np.dtype([(name, kind) for name, kind, _ in element.properties])
                scan = gather(path, (text_chunks if text else binary_chunks)(file, dtype, element.count), fields)
            elif element.count:
                polygons = _by_size(_text_polygons(file, element)) if text else _binary_polygons(file, element, order)
                if element.name == "face" and polygons:
                    faces = np.concatenate([_triangles(group) for group in polygons])
        if file.read(4096).strip():
            raise BadFile(f"has a false count. It holds more than its header declares: {AGAIN}")
    if scan is None:
        raise BadFile(f"holds no points: {AGAIN}")
    return scan if faces is None else replace(scan, surface=sample_large_faces(scan.points, faces))


def _header(file: BinaryIO) -> tuple[str, list[_Element]]:
    """The byte order ("=" for text) and the elements."""
    if file.readline(64).decode("utf-8-sig", "replace").strip().lower() != "ply":
        raise BadFile('does not start with "ply", so it is not a PLY file: check its suffix')
    order, elements = "=", []
    while line := file.readline(1 << 16):
        match line.decode("utf-8", "replace").split():
            case ["format", encoding, *_]:
                order = _ORDERS[encoding]
            case ["element", name, count]:
                elements.append(_Element(name, int(count)))
                if name == "vertex":
                    check_limit(int(count))
            case ["property", "list", length, kind, name]:
                elements[-1].properties.append((name, _dtype(kind, order), _dtype(length, order)))
            case ["property", kind, *words]:
                elements[-1].properties.append((" ".join(words), _dtype(kind, order), None))
            case ["end_header"]:
                return order, elements
    raise BadFile(f"is cut short in its header: {AGAIN}")


def _dtype(name: str, order: str) -> np.dtype:
    return np.dtype(_TYPES.get(name, name)).newbyteorder(order)  # type: ignore[arg-type]


def _by_size(polygons: Iterable[list[int]]) -> list[np.ndarray]:
    """One (F, K) array for each size K of polygon."""
    groups: defaultdict[int, array] = defaultdict(lambda: array("q"))
    for polygon in polygons:
        groups[len(polygon)].extend(polygon)
    return [np.asarray(corners).reshape(-1, size) for size, corners in groups.items() if size]


def _triangles(polygons: np.ndarray) -> np.ndarray:
    """(F, K) polygons as fans of triangles."""
    fan = [[0, i, i + 1] for i in range(1, polygons.shape[1] - 1)]
    return polygons[:, np.array(fan, int)].reshape(-1, 3)


def _text_polygons(file: BinaryIO, element: _Element) -> Iterator[list[int]]:
    """Read past an element, and yield its vertex lists."""
    held = 0
    for line in islice(filter(bytes.strip, file), element.count):
        words, at = line.split(), 0
        for name, _, length in element.properties:
            size = 0 if length is None else int(words[at])
            at += 1 + size
            if name in _CORNERS:
                yield [int(word) for word in words[at - size : at]]
        held += at == len(words)
    check_count(element.count, held, f"{element.name} records")


def _binary_polygons(file: BinaryIO, element: _Element, order: str) -> list[np.ndarray]:
    """Read past an element, and return its vertex lists by size. Records that are all alike take one call."""
    start, what = file.tell(), f"{element.name} records"
    least = sum((kind if length is None else length).itemsize for _, kind, length in element.properties)
    check_count(element.count, min(element.count, bytes_left(file) // least), what)
    first = _record(file, element, order)
    layout: list[tuple] = []
    for name, kind, length in element.properties:
        layout += [(name, kind)] if length is None else [(f"{name} size", length), (name, kind, (len(first[name]),))]
    file.seek(start)
    if np.dtype(layout).itemsize * element.count <= bytes_left(file):
        records = np.fromfile(file, np.dtype(layout), element.count)
        if all((records[f"{name} size"] == len(items)).all() for name, items in first.items()):
            return [records[name] for name in first if name in _CORNERS]
    file.seek(start)
    each = (_record(file, element, order) for _ in range(element.count))
    return _by_size(items for lists in each for name, items in lists.items() if name in _CORNERS)


def _record(file: BinaryIO, element: _Element, order: str) -> dict[str, list[int]]:
    """Read one binary record, and return its lists."""
    lists = {}
    for name, kind, length in element.properties:
        (size,) = (1,) if length is None else struct.unpack(order + length.char, file.read(length.itemsize))
        items = struct.unpack(f"{order}{size}{kind.char}", file.read(min(size * kind.itemsize, 1 << 24)))
        if length is not None:
            lists[name] = list(items)
    return lists
