"""What every reader shares: the size limit, errors that name the file, and gathering chunks into a `Scan`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from evobj.data.scan import Scan
from evobj.errors import UserError

MAX_POINTS = 200_000_000
CHUNK = 1 << 17  # points read or written at a time
AGAIN = "copy or export it again"

Columns = Mapping[str, np.ndarray]

_AXES = [
    rf"(pos|position|point|points|coord|cartesian|vertex|p)?({axis})(coord|coordinate|pos|position)?|points{i}"
    for i, axis in enumerate(("x|east|easting", "y|north|northing", "z|elevation|elev|height|altitude"))
]
_CHANNELS = [rf"(diffuse|color|colour|scalar)?({name}|{name[0]}f?)" for name in ("red", "green", "blue")]
_UNIT = re.compile(r"[\s_(\[/]+(mm|cm|m|ft|in)[)\]]?\s*$", re.IGNORECASE)
_NOT_SCANS = {
    rb"(\xef\xbb\xbf)?\s*<(?i:!doctype|html|head|body|\?xml)": "is a web page, not a scan: download the file itself",
    rb"version https://git-lfs": "is a Git LFS pointer, not a scan: run `git lfs pull`",
    rb"\x80[\x02-\x05]": "holds pickled objects, which could run code: save plain arrays with numpy.save",
    rb"\x1f\x8b": "is compressed with gzip: unpack it first",
}


class BadFile(Exception):
    """What is wrong with the file being read, worded to follow its name."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Check that `path` could be a data file, and turn any failure in the block into one line that names it."""
    try:
        with path.open("rb") as file:
            start = file.read(512)
        if not start:
            raise BadFile(f"is empty: {AGAIN}")
        for pattern, problem in _NOT_SCANS.items():
            if re.match(pattern, start):
                raise BadFile(problem)
        yield
    except BadFile as error:
        raise UserError(f"{path} {error}") from None
    except FileNotFoundError:
        raise UserError(f"{path} does not exist: check the name") from None
    except PermissionError:
        raise UserError(f"{path} may not be read: check its permissions, and close programs that hold it") from None
    except ModuleNotFoundError as error:
        raise UserError(f"{path} needs a package that is not installed: pip install {error.name}") from None
    except MemoryError:
        raise UserError(f"{path} does not fit in memory: split it or thin it") from None
    except Exception as error:  # each library has its own exceptions for a damaged file
        cause = quoted(str(error).strip().partition("\n")[0] or type(error).__name__, 120)
        raise UserError(f"{path} is damaged, cut short or not a {path.suffix} file ({cause}): {AGAIN}") from error


def quoted(text: str, limit: int = 60) -> str:
    """A piece of a file, made short and safe to print."""
    return repr(text.strip()[:limit])


def check_limit(count: int) -> None:
    """Refuse a point count that is negative or past `MAX_POINTS`."""
    if count < 0:
        raise BadFile(f"declares {count:,} points: {AGAIN}")
    if count > MAX_POINTS:
        raise BadFile(f"counts {count:,} points, past the limit of {MAX_POINTS:,}: if that is true, split or thin it")


def check_count(declared: int, held: int, what: str = "points") -> None:
    """Refuse a file that holds another number of things than its header says."""
    if held != declared:
        cause = "is cut short or has a false count" if held < declared else "has a false count"
        raise BadFile(f"{cause}. It declares {declared:,} {what} and holds {held:,}: {AGAIN}")


def bytes_left(file: BinaryIO) -> int:
    """How many bytes of an open file are still unread."""
    return Path(file.name).stat().st_size - file.tell()


def by_name(records: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of a structured array."""
    return {name: records[name] for name in records.dtype.names or ()}


def binary_chunks(file: BinaryIO, dtype: np.dtype, count: int) -> Iterator[Columns]:
    """Read `count` fixed-size records."""
    check_count(count, min(count, bytes_left(file) // dtype.itemsize))
    for start in range(0, count, CHUNK):
        yield by_name(np.frombuffer(file.read(min(CHUNK, count - start) * dtype.itemsize), dtype))


def text_chunks(file: BinaryIO, dtype: np.dtype, count: int) -> Iterator[Columns]:
    """Read `count` lines of numbers. Floats become float64, since text can hold more digits than its header says."""
    wide = np.dtype([(name, "f8" if dtype[name].kind == "f" else dtype[name]) for name in dtype.names or ()])
    lines = filter(bytes.strip, file)
    for start in range(0, count, CHUNK):
        batch = list(islice(lines, wanted := min(CHUNK, count - start)))
        if len(batch) < wanted:
            check_count(count, start + len(batch))
        yield by_name(np.loadtxt(batch, wide, ndmin=1))


def _find(patterns: Sequence[str], names: Iterable[str]) -> list[str] | None:
    """The name that matches each pattern, the shortest where several do, or None if one is missing."""
    plain = {name: re.sub(r"[(\[].*|[\W_]", "", _UNIT.sub("", name).lower()) for name in names}
    ranked = sorted(plain, key=lambda name: len(plain[name]))
    found = [name for p in patterns for name in islice((n for n in ranked if re.fullmatch(p, plain[n])), 1)]
    return found if len(found) == len(patterns) else None


def find_axes(names: Iterable[str]) -> list[str] | None:
    """The names of the x, y and z columns, however they are spelled: `X`, `pos_x`, `Easting (m)`..."""
    return _find(_AXES, names)


def named_units(axes: Sequence[str]) -> str | None:
    """The unit in column names such as `X [mm]`."""
    units = {match[1].lower() for name in axes if (match := _UNIT.search(name))}
    if len(units) > 1:
        raise BadFile(f"gives its axes in different units ({', '.join(sorted(units))}): export it in one unit")
    return next(iter(units), None)


def positional_names(sample: np.ndarray, color_starts: Sequence[int] = (3, 4, 6)) -> list[str]:
    """Name the columns of (N, C) rows that start with x, y, z: the first three that look like it are the colour."""
    names = ["x", "y", "z", *(f"column{i + 1}" for i in range(3, sample.shape[1]))]
    for start in color_starts:
        block = sample[:, start : start + 3].astype(float)
        if block.shape[1] == 3 and block.size and block.min() >= 0 and block.max() <= 255:
            normals = np.allclose(np.linalg.norm(block, axis=1), 1, atol=0.01)
            if not normals and (block.max() <= 1 or (block % 1 == 0).all()):
                names[start : start + 3] = "red", "green", "blue"
                break
    return names


def to_colors(values: np.ndarray) -> np.ndarray | None:
    """(N, 3) colours in 0-1, 0-255 or 0-65535 as uint8. None if all are zero, which is how files say "no colour"."""
    top = np.fmax.reduce(values, axis=None, initial=0)
    if top == 0 or values.dtype == np.uint8:
        return values if top else None
    scale = 255 if top <= 1 and values.dtype.kind == "f" else 1 if top < 256 else 255 / 65535
    colors = np.empty(values.shape, np.uint8)
    for start in range(0, len(values), CHUNK):
        colors[start : start + CHUNK] = np.nan_to_num(values[start : start + CHUNK] * scale).round().clip(0, 255)
    return colors


class Growing:
    """An array that grows in place, so that memory follows the data that arrives and never a count in a header."""

    def __init__(self) -> None:
        self._bytes = bytearray()
        self._like: np.ndarray | None = None

    def add(self, rows: np.ndarray) -> None:
        """Append rows. The first call fixes the dtype and the shape of a row."""
        if self._like is None:
            self._like = np.empty((0, *rows.shape[1:]), rows.dtype.newbyteorder("="))
        self._bytes += np.ascontiguousarray(rows, self._like.dtype).reshape(-1).data

    def array(self) -> np.ndarray:
        """All rows, without a copy."""
        if self._like is None:
            raise BadFile(f"holds no points: {AGAIN}")
        return np.frombuffer(self._bytes, self._like.dtype).reshape(-1, *self._like.shape[1:])


def gather(path: Path, chunks: Iterable[Columns], fields: bool) -> Scan:
    """Join chunks that all have the same named (n,) columns. Keep the further columns only if `fields`."""
    points, colors = Growing(), Growing()
    others: dict[str, Growing] = {}
    axes = channels = None
    count = 0
    for chunk in chunks:
        if axes is None:
            axes, channels = find_axes(chunk), _find(_CHANNELS, chunk)
            if axes is None:
                raise BadFile(f"has no x, y and z, only {quoted(', '.join(chunk))}: export it with coordinates")
            others = {name: Growing() for name in chunk if fields and name not in axes + (channels or [])}
        xyz = np.stack([chunk[name] for name in axes], axis=1)
        check_limit(count := count + len(xyz))
        points.add(xyz.astype(np.result_type(xyz, np.float32), copy=False))
        if channels:
            rgb = np.stack([chunk[name] for name in channels], axis=1)
            colors.add(rgb.astype(np.float32) if rgb.dtype.kind == "f" else rgb)
        for name, column in others.items():
            column.add(chunk[name])
    return Scan(
        path,
        points.array(),
        to_colors(colors.array()) if channels else None,
        {name: column.array() for name, column in others.items()},
        units=named_units(axes or ()),
    )
