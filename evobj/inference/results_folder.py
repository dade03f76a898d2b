"""A folder of results: which files a scan gets, which may be replaced, and writing them."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from evobj.data.masks import Masks
from evobj.data.scan import Scan
from evobj.data.submission import write_scannet
from evobj.data.write import write_las, write_ply
from evobj.errors import UserError
from evobj.files import write_json
from evobj.inference.found import Found
from evobj.inference.results import Record, describe, digest, read_record, write_arrays
from evobj.inference.results_pictures import cloud_colors, pictures
from evobj.inference.results_table import Inventory

SCANNET = "scannet"  # the subfolder for masks in the benchmark's format
_REMEDY = "Choose another --out, or add --overwrite to replace it."


class ResultsFolder:
    """Writes results without losing anything else.

    A result's JSON file lists the digests of its other files. A file counts as ours only while it matches, so one that
    the user has edited is as safe as a stranger's.

    Args:
        path: The folder. It is made now, so that a place that cannot be written fails before the slow work.
        inputs: The files that the call reads. They are never replaced, under any name.
        overwrite: Whether to replace results of other scans or models, and files that are not ours.
        scannet: Whether to write masks in ScanNet's format too.
    """

    def __init__(self, path: Path, inputs: Iterable[Path], *, overwrite: bool = False, scannet: bool = False) -> None:
        if path.exists() and not path.is_dir():
            raise UserError(f"--out {path} is a file. Name a folder.")
        self.path, self.overwrite, self.scannet = path, overwrite, scannet
        self._inputs = {_identity(file) for file in inputs if file.exists()}
        self._inventory = Inventory(path)
        self._refuse_inputs([self._inventory.path])
        if self._inventory.edited() and not overwrite:
            raise UserError(f"{self._inventory.path} was edited, or not written by evobj. {_REMEDY}")
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._staging().cleanup()
        except OSError as error:
            raise UserError(f"--out {path} cannot be written: {error.strerror}. Name another folder.") from error

    def check(self, name: str, source: Record, files: Iterable[str] = ()) -> list[Path]:
        """Raise UserError unless a result may be written, and return the files of the earlier one that it replaces.

        Args:
            name: The stem of the files.
            source: From `describe_source`.
            files: Its exact files within the folder, once they are known.
        """
        path = self.path / f"{name}.json"
        suffixes = ".json", ".npz", ".ply", ".png", _las_suffix(Path(source["scan"]["path"]))
        names = [*(name + suffix for suffix in suffixes if suffix), *files]
        names += filter(re.compile(rf"{re.escape(name)}\.storey-\d+\.png").fullmatch, os.listdir(self.path))
        if self.scannet:
            names.append(f"{SCANNET}/{_scannet_name(name)}.txt")
        targets = [self.path / each for each in names if (self.path / each).exists()]
        self._refuse_inputs(targets)

        earlier = read_record(path)
        ours = [path, *_intact_files(path, earlier)] if earlier else []
        if not self.overwrite:
            if earlier and (what := _difference(earlier, source)):
                raise UserError(f"{path} is the result of {what}. {_REMEDY}")
            owned = set(map(_identity, ours))
            for file in targets:
                if _identity(file) not in owned:
                    raise UserError(f"{file} was edited, or not written by evobj. {_REMEDY}")
        return [file for file in ours if _identity(file) not in self._inputs]

    def write(self, name: str, source: Record, scan: Scan, found: Found, masks: Masks | None = None) -> Path:
        """Write one scan's result. Files are made aside and then moved in, so a failure keeps the earlier result.

        Args:
            name: The stem of the files.
            source: From `describe_source`.
            scan: The scan.
            found: What was found in it.
            masks: The masks that went into refinement.

        Returns:
            The result's JSON file.
        """
        with self._staging() as temporary:
            staging = Path(temporary)
            self._write_files(staging, name, scan, found, masks)
            files = {
                file.relative_to(staging).as_posix(): digest(file)
                for file in sorted(staging.rglob("*"))
                if file.is_file()
            }
            write_json(staging / f"{name}.json", describe(source, found, masks) | {"files": files})
            # In this order, a kill at any step leaves only files and table rows that the JSON on disk accounts for.
            for file in reversed(self.check(name, source, files)):
                file.unlink()
            self._inventory.write()
            for relative in (f"{name}.json", *files):
                (self.path / relative).parent.mkdir(parents=True, exist_ok=True)
                os.replace(staging / relative, self.path / relative)
        self._inventory.write()
        return self.path / f"{name}.json"

    def _write_files(self, folder: Path, name: str, scan: Scan, found: Found, masks: Masks | None) -> None:
        write_arrays(folder / f"{name}.npz", found, masks)
        fields = {"scalar_instance": found.instance}
        write_ply(folder / f"{name}.ply", scan.points, cloud_colors(scan, found.instance), fields)
        if suffix := _las_suffix(scan.path):
            write_las(folder / f"{name}{suffix}", scan.path, found.instance)
        for ending, picture in pictures(name, scan.points, found):
            picture.save(folder / f"{name}{ending}", compress_level=1)
        if self.scannet:
            indices = [found.indices(k) for k in range(len(found))]
            refined = Masks(indices, found.score, None if masks is None else masks.label_ids)
            write_scannet(folder / SCANNET, _scannet_name(name), refined, len(scan.points), found.category)

    def _staging(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix=".partial-", dir=self.path)

    def _refuse_inputs(self, targets: list[Path]) -> None:
        for file in targets:
            if file.exists() and _identity(file) in self._inputs:
                raise UserError(f"{file} is an input, and a result would replace it. Choose another --out.")
            if file.is_dir():
                raise UserError(f"{file} is a folder, and a result needs its name. Choose another --out.")


def _identity(path: Path) -> tuple[int, int | str]:
    """The same for every name of one file: links, and other letter case where the disk ignores it."""
    status = path.stat()
    return status.st_dev, status.st_ino or str(path.resolve())  # some network drives number no files


def _las_suffix(scan: Path) -> str | None:
    return scan.suffix.lower() if scan.suffix.lower() in (".las", ".laz") else None


def _scannet_name(name: str) -> str:
    """The benchmark knows the mesh scene0011_00_vh_clean_2.ply as scene0011_00."""
    return name.removesuffix("_vh_clean_2")


def _difference(earlier: Record, source: Record) -> str | None:
    """What else an earlier result was made from, if anything."""
    # A model's digest joins those of the networks used, and stored results of `refine` may name only the first.
    old, new = (sorted(f"{model['digest']}-" for model in record["models"]) for record in (earlier, source))
    same = {
        "another scan": earlier["scan"]["digest"] == source["scan"]["digest"],
        "another command": earlier["command"] == source["command"],
        "another model": len(old) == len(new) and all(map(str.startswith, new, old)),
        "other masks": earlier.get("masks", {}).get("digest") == source.get("masks", {}).get("digest"),
    }
    return next((what for what, equal in same.items() if not equal), None)


def _intact_files(path: Path, record: Record) -> list[Path]:
    """The files of the result at `path` that are still as they were written. It can own no file elsewhere."""
    pattern = re.compile(rf"{re.escape(path.stem)}\.[\w.-]+|{SCANNET}/(predicted_masks/)?[^/\\:]+", re.IGNORECASE)
    listed = {path.parent / name: value for name, value in record["files"].items() if pattern.fullmatch(name)}
    return [file for file, value in listed.items() if file.is_file() and digest(file) == value]
