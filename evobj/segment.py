"""The `evobj segment` command."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import tyro

import evobj
from evobj.command import run
from evobj.data.names import unique_names
from evobj.data.read import read_scan
from evobj.errors import UserError
from evobj.inference.results import describe_source
from evobj.inference.results_command import (
    Units,
    Up,
    carry_on,
    check_min_score,
    check_options,
    report,
    scan_options,
    scans_in,
)
from evobj.inference.results_folder import ResultsFolder

# `--model a b` and `--model a --model b` are the same.
Models = Annotated[
    tuple[tuple[str, ...], ...],
    tyro.conf.UseAppendAction,
    tyro.conf.arg(metavar="MODEL [MODEL ...]", help_behavior_hint="(default: chair)"),
]


def segment(
    scans: Annotated[list[Path], tyro.conf.arg(metavar="SCAN [SCAN ...]", help_behavior_hint="(required)")],
    /,
    *,
    out: Path,
    model: Models = (),
    min_score: Annotated[float | None, tyro.conf.arg(metavar="S", help_behavior_hint="(default: the model's)")] = None,
    up: Up = None,
    units: Units = None,
    device: str = "auto",
    overwrite: bool = False,
) -> int:
    """Find the objects in scans, and write masks, a coloured cloud, a picture and a table.

    Args:
        scans: Scan files, or folders of them.
        out: The folder for the results.
        model: Shipped models or model folders, one for each kind of object.
        min_score: Leave out objects that score lower, from 0 to 1.
        device: auto, cpu, cuda or cuda:N.
        overwrite: Replace results of other scans or models, and other files in the way. Inputs are never replaced.
    """
    if not scans:
        order = " before --model, which takes all the words after it" if model else ""
        raise UserError(f"name at least one scan{order}, as in: evobj segment room.ply --out results")
    check_min_score(min_score)
    check_options(up, units)
    failed: list[Path] = []
    listed: list[Path] = []
    for path in scans:
        with carry_on(path, failed):
            listed += scans_in(path)
    paths = list({path.resolve(): path for path in listed}.values())
    if not paths:
        return 1
    folder = ResultsFolder(out, paths, overwrite=overwrite)
    models = [name for group in model for name in group] or ["chair"]
    segmenter = evobj.Segmenter.load(*models, device=device)

    jobs = []
    for path, name in zip(paths, unique_names(paths), strict=True):
        with carry_on(path, failed):
            source = describe_source(path, segmenter.identity)
            folder.check(name, source)
            jobs.append((path, name, source))
    for path, name, source in jobs:
        with carry_on(path, failed):
            scan = read_scan(path)
            found = segmenter.segment(scan.points, min_score=min_score, **scan_options(scan, up, units))
            report(path, found, folder.write(name, source, scan, found))
            del scan, found  # or two large scans would be in memory at once
    return 1 if failed else 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    return run("segment", segment, argv)


if __name__ == "__main__":
    sys.exit(main())
