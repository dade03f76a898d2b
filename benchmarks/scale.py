"""Time and memory on large inputs: python benchmarks/scale.py {buildings,scans} SCRATCH. Linux only."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pye57
import tyro
from common import UPRIGHT, peak_mib

import evobj
from evobj.data.write import write_ply
from evobj.metrics.ap import match_scan, summarize
from evobj.metrics.labels import Labels
from evobj.simulate.library import Library
from evobj.simulate.rooms import Room, make_room

STOREYS = 3


def placed(rooms: list[Room], points: int) -> Iterator[tuple[Room, np.ndarray]]:
    """Repeat rooms on a grid over three storeys until they hold this many points. Yields each with its shift."""
    count = round(points / np.mean([len(room.points) for room in rooms]))
    side = int(np.ceil(np.sqrt(count / STOREYS)))
    for i in range(count):
        yield (
            rooms[i % len(rooms)],
            np.float32([i // STOREYS % side * 7.7, i // STOREYS // side * 7.7, i % STOREYS * 3.4]),
        )


def buildings(scratch: Path, /, millions: tuple[int, ...] = (1, 10, 50), e57_millions: int = 40) -> None:
    """Run the whole segment command on buildings, and compare the 10-million-point one with its rooms alone."""
    library = Library.load("chair")
    rooms = [make_room(library, (1_000_081, i), scanner="handheld", size=(4, 5.5)) for i in range(40)]

    def run(path: Path) -> None:
        seconds, mib = peak_mib(["-m", "evobj.segment", str(path), "--out", str(scratch / "out"), "--min-score", "0"])
        floors = json.loads((scratch / "out" / f"{path.stem}.json").read_text())["frame"]["floors"]
        print(f"{path.name}: {seconds:.1f} s, {mib:.0f} MiB, {len(floors)} storeys", flush=True)
        path.unlink()

    for size in millions:
        parts = list(placed(rooms, size * 10**6))
        write_ply(path := scratch / f"{size}-million.ply", np.vstack([room.points + shift for room, shift in parts]))
        run(path)
        if size == 10:
            result = np.load(scratch / "out" / f"{path.stem}.npz")
            masks = np.split(result["mask_points"], result["mask_offsets"][1:-1])
            truth = np.concatenate(
                [np.where(r.instance < 0, -1, r.instance + 1000 * i) for i, (r, _) in enumerate(parts)]
            )
            segmenter, alone = evobj.Segmenter.load(), {}
            for room in rooms:
                found = segmenter.segment(room.points, min_score=0, **UPRIGHT)
                indices = [*map(found.indices, range(len(found)))]
                alone[id(room)] = match_scan(indices, found.score, Labels.from_instances(room.instance))
            whole = summarize([match_scan(masks, result["score"], Labels.from_instances(truth))]).ap
            print(f"  AP {whole:.1f} in the building, {summarize([alone[id(room)] for room, _ in parts]).ap:.1f} alone")
    if e57_millions:
        parts = list(placed(rooms, e57_millions * 10**6))
        with pye57.E57(str(path := scratch / f"{e57_millions}-million.e57"), "w") as file:
            for start in range(0, len(parts), 30):
                points = np.vstack([room.points + shift for room, shift in parts[start : start + 30]]).astype(float)
                station = points.mean(0)
                data = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), (points - station).T.copy(), strict=True))
                data |= {f"color{name}": np.full(len(points), 128, np.uint8) for name in ("Red", "Green", "Blue")}
                file.write_scan_raw(data, rotation=np.array([1.0, 0, 0, 0]), translation=station)
        run(path)
    shutil.rmtree(scratch / "out")


def scans(scratch: Path, /, counts: tuple[int, ...] = (120, 1200)) -> None:
    """Peak memory of discovery, in runs of equal length: one pass over the most scans."""
    library, recipe = Library.load("chair"), scratch / "brief.toml"
    for i in range(max(counts)):
        points = make_room(library, (1_000_099, i), top=1.5).points
        for count in counts:
            if i < count:
                write_ply(scratch / f"scans-{count}" / f"{i}.ply", points)
    recipe.write_text(
        "[discovery]\nscans_per_epoch = 8\nscans_per_batch = 8\nsteps = 2\nreplay_rooms = 1\n"
        "evolve_every = 0\ncheck_rooms = 8\ncheckpoint_every = 50\n"
    )
    for count in counts:
        options = [
            "--data",
            str(scratch / f"scans-{count}"),
            "--out",
            str(scratch / f"run-{count}"),
            "--epochs",
            str(max(counts) // 8),
            "--config",
            str(recipe),
        ]
        seconds, mib = peak_mib(["-m", "evobj.train", "--env", "folder", "--up", "z", "--units", "m", *options])
        print(f"{count} scans: {mib:.0f} MiB, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"buildings": buildings, "scans": scans})
