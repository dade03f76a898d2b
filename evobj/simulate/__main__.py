"""`python -m evobj.simulate`: write simulated scans with their true objects."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from evobj.command import run
from evobj.errors import UserError

if TYPE_CHECKING:
    from evobj.simulate.tabletop import Scene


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
    without: tuple[str, ...] = (),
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
        without: Families of generated shapes to leave out.
        size: The shortest and the longest that a room's side may be, in metres.
        overwrite: Replace files of the same names.
    """
    from rich.progress import track

    from evobj.data.write import write_ply
    from evobj.simulate.library import Library
    from evobj.simulate.rooms import make_room

    paths = _new_paths(out, "room", count, seed, overwrite)
    library, targets = Library.load(category, shapes, up=shapes_up, size=shapes_size, without=without), 0
    for index, path in enumerate(track(paths, "Scanning rooms", transient=True)):
        room = make_room(library, (seed, index), scanner=scanner, size=size)
        write_ply(path, room.points, fields={"scalar_instance": room.instance})
        targets += len(room.shapes)
    print(f"Wrote {count} rooms with {targets} {category} instances to {out}")


def six_class(
    *,
    count: int,
    out: Path,
    seed: int = 0,
    split: Literal["train", "test"] = "train",
    shapes: Path | None = None,
    shapes_up: str = "+y",
    overwrite: bool = False,
) -> None:
    """Write EvObj's walled rooms of chairs, sofas, telephones, airplanes, rifles and cabinets, as PLY clouds with Z up.

    Args:
        count: How many scenes. The paper has 4,000 for training and 1,000 for testing.
        out: The data set's folder. The scenes go into its subfolder train or test.
        seed: Equal seeds and options give equal scenes, whatever the count.
        split: The two splits share no shape.
        shapes: A ShapeNet folder, or any with a subfolder of meshes for each class. By default shapes are generated.
        shapes_up: The meshes' up axis.
        overwrite: Replace files of the same names.
    """
    from evobj.simulate.six_class import make_six_class
    from evobj.simulate.six_shapes import Shapes

    paths = _new_paths(out / split, split, count, seed, overwrite)
    source = Shapes.load(split, shapes, shapes_up)
    _write_scenes(paths, lambda index: make_six_class(source, (seed, index)))


def _tabletop(kind: Literal["uor", "uot"]) -> Callable[..., None]:
    """The command for one of SPAIR3D's two sets."""

    def command(
        *,
        count: int,
        out: Path,
        seed: int = 0,
        variant: Literal["standard", "crowded", "matrix", "walled"] = "standard",
        overwrite: bool = False,
    ) -> None:
        """Write SPAIR3D's scenes as PLY clouds, Z up: solids on a floor (uor) or household objects on a table (uot).

        Args:
            count: How many scenes.
            out: The folder for them. `scalar_instance` numbers the objects, and is -1 on the floor, table and walls.
            seed: Equal seeds and options give equal scenes, whatever the count.
            variant: 2 to 5 objects (standard), 6 to 12 (crowded), 16 in rows (matrix), or 2 to 5 within walls.
            overwrite: Replace files of the same names.
        """
        from evobj.simulate.tabletop import make_scene

        paths = _new_paths(out, kind, count, seed, overwrite)
        _write_scenes(paths, lambda index: make_scene(kind, (seed, index), variant))

    return command


def _write_scenes(paths: Sequence[Path], make: Callable[[int], "Scene"]) -> None:
    from rich.progress import track

    from evobj.data.write import write_ply

    objects = 0
    for index, path in enumerate(track(paths, "Scanning scenes", transient=True)):
        scene = make(index)
        write_ply(path, scene.points, fields={"scalar_instance": scene.instance})
        objects += len(scene.names)
    print(f"Wrote {len(paths)} scenes with {objects} objects to {paths[0].parent}")


def _new_paths(out: Path, stem: str, count: int, seed: int, overwrite: bool) -> list[Path]:
    """Check the options that every set of scenes has, and name its files."""
    if not 1 <= count <= 100_000:
        raise UserError(f"--count {count} is not between 1 and 100,000.")
    if seed < 0:
        raise UserError(f"--seed {seed} is negative. Use 0 or more.")
    if file := next((path for path in (out, *out.parents) if path.exists() and not path.is_dir()), None):
        raise UserError(f"{file} is a file. Give a folder with --out.")
    paths = [out / f"{stem}_{index:05d}.ply" for index in range(count)]
    if not overwrite and (taken := next((path for path in paths if path.exists()), None)):
        raise UserError(f"{taken} exists. Choose another --out, or add --overwrite.")
    return paths


SETS: dict[str, Callable[..., None]] = {
    "rooms": rooms,
    "six-class": six_class,
    "uor": _tabletop("uor"),
    "uot": _tabletop("uot"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Write the set of scenes that the first argument names, and return the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="evobj simulate", description="Write simulated scans with their objects.")
    parser.add_argument("set", choices=SETS, help="what to write; add --help after it for its options")
    name = parser.parse_args(argv[:1]).set
    return run(f"simulate {name}", SETS[name], argv[1:])


if __name__ == "__main__":
    sys.exit(main())
