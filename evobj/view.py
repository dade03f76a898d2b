"""The `evobj view` command."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evobj.command import run
from evobj.data.read import read_scan
from evobj.draw.page import MARK, Shown, Storey, page
from evobj.draw.thin import sample_objects, spread, union
from evobj.draw.window import show
from evobj.errors import UserError
from evobj.files import atomic
from evobj.inference.results import Record, Result, read_result
from evobj.inference.results_pictures import found_summary, storeys

STOREY_POINTS, PAGE_POINTS = 200_000, 1_000_000  # what a browser turns smoothly, and what keeps the file small


def view(result: Path, /, *, out: Path | None = None, window: bool = False, overwrite: bool = False) -> None:
    """Write a result as one HTML page that works offline: turn the room, filter by score, compare before and after.

    Args:
        result: A result's JSON, NPZ or PLY file, or a folder that holds one result.
        out: The page to write. By default it goes beside the result.
        window: Open a desktop window instead, which needs the open3d extra. With --out, do both.
        overwrite: Replace a file that `view` did not write.
    """
    loaded = read_result(result)
    if out is None and not window:
        out = loaded.path.with_suffix(".html")
    if out is not None:
        _check_target(out, overwrite)
    title, rooms = f"{loaded.path.stem}: {found_summary(loaded.found)}", load_storeys(loaded)
    if out is not None:
        with atomic(out) as partial:
            text = page(title, rooms, refined=loaded.input_masks is not None)
            partial.write_text(text, encoding="utf-8", errors="replace")
        print(f"Wrote {out}. Open it in a browser.")
    if window:
        show(title, rooms)


def load_storeys(result: Result) -> list[Storey]:
    """Read a result's cloud and thin it. Objects get up to half of the points, so that small ones stay visible."""
    found, cloud, before = result.found, result.path.with_suffix(".ply"), result.input_masks
    if not cloud.is_file():
        raise UserError(f"{cloud} is missing. Keep it beside {result.path.name}.")
    points = read_scan(cloud).points
    if len(points) != len(found.instance):
        raise UserError(f"{cloud} has {len(points):,} points and its result {len(found.instance):,}. Make it again.")
    marked = found.instance.copy()
    for k, indices in enumerate(before or []):
        marked[indices[marked[indices] < 0]] = k

    budget = min(STOREY_POINTS, PAGE_POINTS // len(found.frame.floors))
    rooms = []
    for level, (index, local) in enumerate(storeys(points, marked, found)):
        objects, rest = sample_objects(marked[index], budget // 2), np.flatnonzero(marked[index] < 0)
        kept = union(objects, rest[spread(local[rest], max(budget - len(objects), budget // 2))])
        place = np.full(len(points), -1, np.int32)
        place[index[kept]] = np.arange(len(kept))
        masks = []
        for k, entry in enumerate(result.record["objects"]):
            after = _present(place[found.indices(k)])
            earlier = None if before is None else _present(place[before[k]])
            if entry["storey"] == level or len(after) or (earlier is not None and len(earlier)):
                after = after[:0] if entry.get("status") == "duplicate" else after
                masks.append(Shown(k, entry["score"], _notes(entry, found.frame.scale), after, earlier))
        rooms.append(Storey(local[kept], masks))
    return rooms


def _present(places: np.ndarray) -> np.ndarray:
    return places[places >= 0]


def _notes(entry: Record, scale: float) -> list[str]:
    notes = [f"{entry['category']} {entry['id']}, score {entry['score']:.2f}", f"{entry['points']:,} points"]
    if entry["box"]:
        notes.append(" x ".join(f"{side * scale:.2f}" for side in entry["box"]["size"]) + " m")
    if "status" in entry:
        status = entry["status"] if entry["duplicate_of"] is None else f"duplicate of {entry['duplicate_of']}"
        notes.append(f"{status}; {entry['input_points']:,} points before")
    return notes


def _check_target(out: Path, overwrite: bool) -> None:
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise UserError(f"--out {out} should name an HTML file, such as room.html.")
    if out.exists() and not overwrite:
        with out.open("rb") as file:
            if MARK.encode() not in file.read(1024):
                raise UserError(f"{out} was not written by evobj. Choose another --out, or add --overwrite.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    return run("view", view, argv)


if __name__ == "__main__":
    sys.exit(main())
