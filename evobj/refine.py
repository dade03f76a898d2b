"""The `evobj refine` command."""

import sys
from collections.abc import Sequence
from pathlib import Path

import evobj
from evobj.command import run
from evobj.data.masks import MaskFolder, read_masks
from evobj.data.names import unique_names
from evobj.data.read import read_scan
from evobj.errors import UserError
from evobj.inference.results import describe_source
from evobj.inference.results_command import (
    Units,
    Up,
    carry_on,
    check_options,
    report,
    scan_options,
    scans_in,
)
from evobj.inference.results_folder import SCANNET, ResultsFolder


def refine(
    scan: Path,
    /,
    *,
    masks: Path,
    out: Path,
    model: str = "chair",
    scannet: bool = False,
    up: Up = None,
    units: Units = None,
    device: str = "auto",
    overwrite: bool = False,
) -> int:
    """Clean up another segmenter's masks: remove what is not the object, restore missing parts and flag duplicates.

    Args:
        scan: The scan that the masks index, or a folder of scans.
        masks: A mask file, or a folder with a file named after each scan, such as a ScanNet submission.
        out: The folder for the results.
        model: A shipped model or a model folder.
        scannet: Also write the masks in ScanNet's submission format, in OUT/scannet.
        device: auto, cpu, cuda or cuda:N.
        overwrite: Replace results of other scans, masks or models, and other files in the way. Inputs are never
            replaced.
    """
    check_options(up, units)
    paths = scans_in(scan)
    if not masks.exists():
        raise UserError(f"--masks {masks}: no such file or folder.")
    if len(paths) > 1 and not masks.is_dir():
        raise UserError(f"{scan} holds {len(paths)} scans, and {masks} is for one. Name that scan, or a mask folder.")
    if masks.resolve().is_relative_to((out / SCANNET).resolve()):
        raise UserError(f"{masks} is an input, and a result would replace it. Choose another --out.")
    failed: list[Path] = []
    mask_folder = MaskFolder(masks) if masks.is_dir() else None
    jobs = []
    for path, name in zip(paths, unique_names(paths), strict=True):
        with carry_on(path, failed):
            jobs.append((path, name, _mask_file(mask_folder, name, len(paths)) if mask_folder else masks))
    if not jobs:
        return 1
    folder = ResultsFolder(out, [*paths, *(job[2] for job in jobs)], overwrite=overwrite, scannet=scannet)
    refiner = evobj.Refiner.load(model, device=device)

    for path, name, mask_file in jobs:
        with carry_on(path, failed):
            cloud = read_scan(path)
            rough = read_masks(mask_file, len(cloud.points))
            source = describe_source(path, refiner.identity, (mask_file, rough))
            folder.check(name, source)
            found = refiner.refine(cloud.points, rough, **scan_options(cloud, up, units))
            report(path, found, folder.write(name, source, cloud, found, rough))
            del cloud, rough, found  # or two large scans would be in memory at once
    return 1 if failed else 0


def _mask_file(folder: MaskFolder, name: str, scan_count: int) -> Path:
    """A lone scan may take a lone mask file of any name. Among several scans, the names must match."""
    path = folder.pick(name) if scan_count == 1 else folder.find(name)
    if path is None:
        raise UserError(f"{folder.folder} has no masks for {name}. Name each mask file after its scan.")
    return path


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    return run("refine", refine, argv)


if __name__ == "__main__":
    sys.exit(main())
