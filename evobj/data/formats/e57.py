"""E57 files with any number of posed scans."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pye57 import E57, ScanHeader, libe57
from pye57.utils import convert_spherical_to_cartesian
from pyquaternion import Quaternion

from evobj.data.formats.common import CHUNK, Columns, check_count, check_limit, gather
from evobj.data.scan import Scan

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLORS = ("colorRed", "colorGreen", "colorBlue")


def read(path: Path, fields: bool) -> Scan:
    """Read all scans one after another, in the file's common frame. A point marked invalid becomes NaN."""
    with E57(str(path)) as file:
        scans = [scan for scan in map(file.get_header, range(file.scan_count)) if scan.point_count]
        check_limit(count := sum(scan.point_count for scan in scans))
        wanted = (*_COLORS, "intensity") if fields else _COLORS
        extras = [name for name in wanted if all(name in scan.point_fields for scan in scans)]
        result = gather(path, (chunk for scan in scans for chunk in _chunks(file, scan, extras)), fields)
    check_count(count, len(result.points))
    return replace(result, units="m")


def _chunks(file: E57, scan: ScanHeader, extras: list[str]) -> Iterator[Columns]:
    """pye57's own `read_scan` holds several copies of a scan, drops points, and fails on 16-bit colour."""
    spherical = _CARTESIAN[0] not in scan.point_fields
    axes, state = (_SPHERICAL, "sphericalInvalidState") if spherical else (_CARTESIAN, "cartesianInvalidState")
    arrays = {name: np.empty(CHUNK) for name in (*axes, state, *extras) if name in scan.point_fields}
    buffers = libe57.VectorSourceDestBuffer()
    for name, array in arrays.items():
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, array, CHUNK, True, True))
    turn = [_value(scan.node, "pose", "rotation", part) for part in "wxyz"]
    rotation = Quaternion(turn).rotation_matrix if any(turn) else np.eye(3)
    shift = np.array([_value(scan.node, "pose", "translation", axis) for axis in "xyz"])
    prototype = libe57.StructureNode(scan.points.prototype())
    reader = scan.points.reader(buffers)
    try:
        while size := reader.read():
            xyz = np.stack([arrays[name][:size] for name in axes], axis=1)
            xyz = (convert_spherical_to_cartesian(xyz) if spherical else xyz) @ rotation.T + shift
            if state in arrays:
                xyz[arrays[state][:size] != 0] = np.nan
            columns = dict(zip("xyz", xyz.T, strict=True))
            for name in extras:
                values = arrays[name][:size]
                if name in _COLORS:
                    top = _value(scan.node, "colorLimits", f"{name}Maximum") or prototype[name].maximum()
                    columns[name] = (values * (255 / (top or 255))).round().clip(0, 255).astype(np.uint8)
                else:
                    columns[name] = values.astype(np.float32)
            yield columns
    finally:
        reader.close()


def _value(node: Any, *names: str) -> float:
    """The number at a path below `node`, or 0 if there is none."""
    for name in names:
        if not node.isDefined(name):
            return 0.0
        node = node[name]
    return float(node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value())
