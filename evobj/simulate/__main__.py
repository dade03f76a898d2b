"""`python -m evobj.simulate`: write simulated scans with their true objects."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from evobj.command import run
from evobj.errors import UserError


def rooms(
    *,
    count: int,
    out: Path,
    seed: int = 0,
    category: str = "chair",
    shapes: Path | None = None,
    shapes_up: str | None = None,
    shapes_size: float | None = None,
    scanner: Literal["handheld", "tripod", "tablet", "laser"] | None = None,
    size: tuple[float, float] = (4.0, 7.0),
    overwrite: bool = False,
) -> None:
    """Write furnished rooms as PLY clouds, in metres with Z up. `scalar_instance` numbers the targets; the rest is -1.

    Args:
        count: How many rooms.
        out: The folder for room_00000.ply and so on.
        seed: Equal seeds and options give equal rooms, whatever the count.
        category: The kind of object that is labelled.
        shapes: A folder of the target's meshes, or one with a subfolder for each category.
        shapes_up: The meshes' up axis, such as +y, where their layout does not tell.
        shapes_size: The typical longest side of a target mesh in metres, where that is not evident.
        scanner: The kind of scan. By default each room draws its own.
        size: The shortest and the longest that a room's side may be, in metres.
        overwrite: Replace files of the same names.
    """
    from rich.progress import track

    from evobj.data.write import write_ply
    from evobj.simulate.library import Library
    from evobj.simulate.rooms import make_room

    paths = _new_paths(out, "room", count, seed, overwrite)
    library, targets = Library.load(category, shapes, up=shapes_up, size=shapes_size), 0
    for index, path in enumerate(track(paths, "Scanning rooms", transient=True)):
        room = make_room(library, (seed, index), scanner=scanner, size=size)
        write_ply(path, room.points, fields={"scalar_instance": room.instance})
        targets += len(room.shapes)
    print(f"Wrote {count} rooms with {targets} {category} instances to {out}")


def _new_paths(out: Path, stem: str, count: int, seed: int, overwrite: bool) -> list[Path]:
    """Check the options that every set of scenes has, and name its files."""
    if not 1 <= count <= 100_000:
        raise UserError(f"--count {count} is not between 1 and 100,000.")
    if seed < 0:
        raise UserError(f"--seed {seed} is negative. Use 0 or more.")
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Give a folder with --out.")
    paths = [out / f"{stem}_{index:05d}.ply" for index in range(count)]
    if not overwrite and (taken := next((path for path in paths if path.exists()), None)):
        raise UserError(f"{taken} exists. Choose another --out, or add --overwrite.")
    return paths


SETS: dict[str, Callable[..., None]] = {"rooms": rooms}


def main(argv: Sequence[str] | None = None) -> int:
    """Write the set of scenes that the first argument names, and return the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="evobj simulate", description="Write simulated scans with their objects.")
    parser.add_argument("set", choices=SETS, help="what to write; add --help after it for its options")
    name = parser.parse_args(argv[:1]).set
    return run(f"simulate {name}", SETS[name], argv[1:])


if __name__ == "__main__":
    sys.exit(main())
