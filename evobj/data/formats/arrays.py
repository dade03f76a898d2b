"""NumPy's NPY and NPZ files, without pickle."""

import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from evobj.data.formats.common import (
    CHUNK,
    BadFile,
    by_name,
    check_count,
    check_limit,
    find_axes,
    gather,
    positional_names,
    quoted,
)
from evobj.data.scan import Scan

_POINT_KEYS = ("points", "xyz", "coord", "coords", "coordinates", "vertices", "pos", "positions", "cloud")
_COLOR_KEYS = ("colors", "color", "colours", "colour", "rgb")
_MAX_COLUMNS = 64


def read_npy(path: Path, fields: bool) -> Scan:
    """Read (N, C) rows that start with x, y, z; their transpose; an (H, W, C) grid; or records with named axes."""
    with path.open("rb") as file:
        return _scan(path, _columns(_load(file, path.stat().st_size)), fields)


def read_npz(path: Path, fields: bool) -> Scan:
    """Read an array with a name such as `points`, or `x`, `y` and `z`, or the only array there is."""
    with zipfile.ZipFile(path) as archive:
        members = {info.filename[:-4]: info for info in archive.infolist() if info.filename.endswith(".npy")}
        if any(name.endswith(".pkl") for name in archive.namelist()):
            raise BadFile("holds pickled objects, which could run code: save plain arrays with numpy.savez")

        def load(key: str) -> np.ndarray:
            with archive.open(members[key]) as file:
                return _load(file, members[key].file_size)

        def header(key: str) -> tuple[tuple[int, ...], np.dtype]:
            with archive.open(members[key]) as file:
                return _header(file)

        lower, headers = {key.lower(): key for key in members}, {key: header(key) for key in members}
        named = [lower[key] for key in _POINT_KEYS if key in lower][:1]
        wide = [key for key, (shape, dtype) in headers.items() if math.prod(shape[1:]) > 1 or dtype.kind in "VO"]
        tables = named or [key for key in wide if key.lower() not in _COLOR_KEYS]
        if not named and (axes := find_axes(members)):
            columns = {key: load(key).reshape(-1) for key in axes}
        elif len(tables) == 1:
            columns = _columns(load(tables[0]))
        else:
            raise BadFile(f'has no array named "points" among {quoted(", ".join(members))}: save it under that name')
        count = len(next(iter(columns.values())))
        for key, (shape, dtype) in headers.items():
            if key.lower() in _COLOR_KEYS and shape in ((count, 3), (count, 4)):
                columns |= dict(zip(("red", "green", "blue"), load(key).T, strict=False))
            elif fields and shape in ((count,), (count, 1)) and dtype.kind in "biuf" and key not in columns:
                columns[key] = load(key).reshape(-1)
    return _scan(path, columns, fields)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    parse = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = parse(file)
    return shape, dtype


def _load(file: IO[bytes], size: int) -> np.ndarray:
    """Load an array of `size` bytes, once its header has been checked."""
    shape, dtype = _header(file)
    if dtype.hasobject:
        raise BadFile("holds pickled objects, which could run code: save a plain array of numbers")
    check_limit(max(*shape, math.prod(shape[:-1]), 0))
    check_count(math.prod(shape), (size - file.tell()) // dtype.itemsize, "values")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _columns(array: np.ndarray) -> dict[str, np.ndarray]:
    if array.dtype.names:
        return {name: v for name, v in by_name(array.reshape(-1)).items() if v.ndim == 1 and v.dtype.kind in "biuf"}
    rows = array[0] if array.ndim == 3 and len(array) == 1 else array
    if rows.ndim == 2 and len(rows) <= _MAX_COLUMNS < rows.shape[1]:
        rows = rows.T
    if rows.ndim not in (2, 3) or not 3 <= rows.shape[-1] <= _MAX_COLUMNS or rows.dtype.kind not in "iuf":
        raise BadFile(f"holds a {array.dtype} array of shape {array.shape}, not points: save (N, 3) numbers")
    rows = rows.reshape(-1, rows.shape[-1])
    return dict(zip(positional_names(rows[:: len(rows) // 4096 + 1]), rows.T, strict=True))


def _scan(path: Path, columns: dict[str, np.ndarray], fields: bool) -> Scan:
    starts = range(0, max(map(len, columns.values())), CHUNK)
    return gather(path, ({name: v[start : start + CHUNK] for name, v in columns.items()} for start in starts), fields)
