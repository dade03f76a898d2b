"""LAS and LAZ files."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np

from evobj.data.formats.common import CHUNK, BadFile, Columns, check_count, check_limit, gather
from evobj.data.scan import Scan
from evobj.geometry.upright import UNITS

_GEOTIFF_UNITS = {9001: "m", 9002: "ft", 9003: "ft", 1033: "cm", 1025: "mm"}  # a survey foot is 2 ppm longer
_LINEAR_UNITS_KEY, _VERTICAL_UNITS_KEY = 3076, 4099


def read(path: Path, fields: bool) -> Scan:
    """Read the scaled coordinates, with the units of the coordinate system if there is one. Up is left open."""
    with laspy.open(path) as reader:
        header = reader.header
        check_limit(header.point_count)
        if not header.are_points_compressed:
            ends = path.stat().st_size, header.start_of_first_evlr, header.start_of_waveform_data_packet_record
            end = min(filter(None, ends))
            check_count(header.point_count, max(end - header.offset_to_point_data, 0) // header.point_format.size)
        units = _units(header)
        scan = gather(path, _chunks(reader, fields), fields)
    check_count(header.point_count, len(scan.points))
    return replace(scan, units=units)


def _chunks(reader: laspy.LasReader, fields: bool) -> Iterator[Columns]:
    others = [name for name in reader.header.point_format.dimension_names if name not in ("X", "Y", "Z")]
    names = ["x", "y", "z", *(name for name in others if fields or name in ("red", "green", "blue"))]
    for points in reader.chunk_iterator(CHUNK):
        columns = {name: np.asarray(points[name]) for name in names}
        yield {name: values for name, values in columns.items() if values.ndim == 1}


def _units(header: laspy.LasHeader) -> str | None:
    """The one unit of all three axes, from the GeoTIFF unit keys or else the coordinate system."""
    records = [record for record in (*header.vlrs, *(header.evlrs or ())) if record.user_id == "LASF_Projection"]
    if not records:
        return None
    from pyproj.exceptions import CRSError

    try:
        crs = header.parse_crs()
    except CRSError:  # a site's own system: the scan's size will tell
        crs = None
    units: list[str | None] = [None, None, None]
    if crs is not None and crs.is_geographic:
        if (header.maxs - header.mins)[:2].max() < 0.1:
            raise BadFile("is in degrees of longitude and latitude: project it first, for example to UTM")
    elif crs is not None:
        for i, axis in enumerate(crs.axis_info[:3]):
            factor = axis.unit_conversion_factor
            units[i] = next((name for name, size in UNITS.items() if math.isclose(size, factor, rel_tol=1e-4)), None)
    keys = {key.id: key.value_offset for record in records for key in getattr(record, "geo_keys", ())}
    across = _GEOTIFF_UNITS.get(keys.get(_LINEAR_UNITS_KEY, 0), units[0])
    vertical = _GEOTIFF_UNITS.get(keys.get(_VERTICAL_UNITS_KEY, 0), units[2])
    if across and vertical and across != vertical:
        raise BadFile(f"has positions in {across} and heights in {vertical}: export it in one unit")
    return across
