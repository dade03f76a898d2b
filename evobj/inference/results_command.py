"""What the commands that read scans share: their options, and going through scans one by one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import tyro

from evobj.command import complain
from evobj.data.read import SUFFIXES, find_scans
from evobj.data.scan import Scan
from evobj.errors import UserError
from evobj.geometry.frame import parse_units, parse_up
from evobj.inference.found import Found
from evobj.inference.results_pictures import found_summary

Up = Annotated[
    str | None,
    tyro.conf.arg(
        metavar="AXIS",
        help="The up direction: a signed axis such as z or -y, or a vector such as 0,1,0.",
        help_behavior_hint="(default: what the file declares, else inferred)",
    ),
]
Units = Annotated[
    str | None,
    tyro.conf.arg(
        metavar="UNIT",
        help="The unit of the coordinates: m, cm, mm, ft, in, or the metres in one unit.",
        help_behavior_hint="(default: what the file declares, else inferred)",
    ),
]


def check_options(up: str | None, units: str | None) -> None:
    """Refuse a wrong --up or --units once, and not for each scan."""
    if up is not None:
        parse_up(up)
    if units is not None:
        parse_units(units)


def check_min_score(min_score: float | None) -> None:
    """Refuse a --min-score that a model's scores cannot have."""
    if min_score is not None and not 0 <= min_score <= 1:
        raise UserError(f"--min-score is {min_score:g}, but scores run from 0 to 1.")


def scans_in(path: Path) -> list[Path]:
    """The scan that `path` names, or the scans in that folder."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder.")
    if not (scans := find_scans([path])):
        raise UserError(f"{path}: name a scan, or a folder that holds {' '.join(SUFFIXES)}")
    return scans


def scan_options(scan: Scan, up: Any, units: Any) -> dict[str, Any]:
    """Keywords for `Segmenter.segment` and `Refiner.refine`. An option beats what the file declares."""
    return {
        "up": scan.up if up is None else up,
        "units": scan.units if units is None else units,
        "surface": scan.surface,
    }


@contextmanager
def carry_on(path: Path, failed: list[Path]) -> Iterator[None]:
    """Turn a problem with one input into one line that names it, and add the input to `failed`."""
    try:
        yield
    except (UserError, OSError, MemoryError) as error:
        problem = "out of memory. Split the scan or close other programs." if isinstance(error, MemoryError) else error
        complain(problem if str(path) in str(problem) else f"{path}: {problem}")
        failed.append(path)


def report(path: Path, found: Found, record: Path) -> None:
    """Print what was found in a scan, in which frame, and where the result is."""
    print(f"{path}: {found_summary(found)} -> {record}\n  {found.frame.summary()}", flush=True)
