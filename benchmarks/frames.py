"""How often a scan's frame is inferred rightly, refused or wrong, under the changes that real scans show.

    python benchmarks/frames.py [FOLDER...] [--simulated N] [--changes NAME...] [--verbose]

Every `coord.npy` under the folders must be one storey, Z up, in metres. Where `segment.npy` (S3DIS) or `segment20.npy`
(ScanNet) lies beside it, the labels give the true floor and the chairs; otherwise those changes are skipped.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from evobj.errors import UserError
from evobj.geometry.frame import infer_frame
from evobj.geometry.upright import AXES, UNITS, rotation_to_z
from evobj.simulate.library import Library
from evobj.simulate.rooms import make_room
from evobj.simulate.scanners import SCANNERS

LABELS = {"segment.npy": (1, 8), "segment20.npy": (1, 4)}  # the classes of floor and chair
SURVEY_OFFSET = np.array([512_345.678, 5_812_345.678, 312.5])
FLOOR_TOLERANCE = 0.08  # metres


@dataclass
class Room:
    """(N, 3) level points with the floor at 0, (N,) masks of the floor and chairs, and the file's (3, 3) tilt."""

    name: str
    points: np.ndarray
    floor: np.ndarray
    chair: np.ndarray
    delivered: np.ndarray


@dataclass
class Case:
    """Upright points in metres, and how they are written to a scan. `same` cases must keep their local coordinates."""

    points: np.ndarray
    turn: np.ndarray = field(default_factory=lambda: np.eye(3))
    scale: float = 1.0
    offset: np.ndarray | float = 0.0
    junk: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    floors: tuple[float, ...] = (0.0,)
    same: bool = True


def load_rooms(folder: Path) -> Iterator[Room]:
    for path in sorted(folder.rglob("coord.npy")):
        points = np.load(path).astype(np.float64)
        floor = chair = np.zeros(len(points), bool)
        for name, (floor_class, chair_class) in LABELS.items():
            if (path.parent / name).exists():
                labels = np.load(path.parent / name).ravel()
                floor, chair = labels == floor_class, labels == chair_class
        yield level_room(str(path.parent.relative_to(folder)), points, floor, chair)


def simulate_rooms(count: int) -> Iterator[Room]:
    """Rooms of both sizes from each scanner in turn."""
    library = Library.load()
    for seed in range(count):
        scanner, size = list(SCANNERS)[seed // 2 % len(SCANNERS)], ((2.4, 4.0), (4.0, 7.0))[seed % 2]
        room = make_room(library, seed, scanner=scanner, size=size)
        floor = (room.thing < 0) & (np.abs(room.points[:, 2]) < 0.12)
        floor &= floor.mean() > 0.06  # otherwise these are only the feet of the walls
        yield level_room(f"{scanner} {seed}", room.points.astype(np.float64), floor, room.instance >= 0)


def level_room(name: str, points: np.ndarray, floor: np.ndarray, chair: np.ndarray) -> Room:
    """Some rooms are delivered with a tilt of over 10 degrees, so the truth is the labelled floor's plane."""
    normal, height = largest_plane(points[floor]) if floor.any() else (AXES["+z"], np.quantile(points[:, 2], 0.005))
    turn = rotation_to_z(normal)
    return Room(name, points @ turn.T - [0, 0, height], floor, chair, turn.T)


def largest_plane(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The upward normal and offset of the plane that holds most points, by RANSAC. Some floors have steps."""
    rng = np.random.default_rng(0)
    points, (a, b, c) = rng.choice(points, 4000), rng.choice(points, (3, 200))
    normals = np.cross(b - a, c - a)
    near = np.abs(points @ normals.T - (a * normals).sum(1)) < 0.05 * np.linalg.norm(normals, axis=1)
    points = points[near[:, near.sum(0).argmax()]]
    normal = np.linalg.eigh(np.cov(points.T))[1][:, 0]
    normal *= np.sign(normal[2])
    return normal, float(np.median(points @ normal))


def tilt(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return Rotation.from_rotvec(np.array([np.cos(angle), np.sin(angle), 0]) * rng.uniform(2, 7), True).as_matrix()


def junk(room: Room, rng: np.random.Generator) -> np.ndarray:
    count = len(room.points) // 100
    strays = rng.normal(size=(count, 3))
    strays *= 10 ** rng.uniform(1.7, 5, (count, 1)) / np.linalg.norm(strays, axis=1, keepdims=True)
    return np.vstack([strays, np.full((5 * count, 3), np.nan)])


def part(room: Room, keep: np.ndarray) -> Case | None:
    return Case(room.points[keep], same=False) if keep.sum() > 300 else None


def near_chair(room: Room, rng: np.random.Generator, radius: float) -> np.ndarray:
    if not room.chair.any():
        return room.chair
    return np.linalg.norm(room.points[:, :2] - rng.choice(room.points[room.chair])[:2], axis=1) < radius


def building(rooms: list[Room], rng: np.random.Generator, sides: tuple[float, float], top: float = np.inf) -> Case:
    """Three storeys of random rooms in rows, cut at `top`, with 0.25 m from the tallest ceiling to the next floor."""
    parts, floors, step = [], [0.0], max(3, int(sides[0] / 2))
    for _ in range(3):
        x = y = deepest = tallest = 0.0
        while y < sides[1]:
            points = rooms[rng.integers(len(rooms))].points[::step]
            points = points[points[:, 2] < top]
            low, high = points.min(0), points.max(0)
            parts.append(points + np.array([x - low[0], y - low[1], floors[-1]]))
            x, deepest = x + high[0] - low[0] + 0.2, max(deepest, high[1] - low[1])
            tallest = max(tallest, np.quantile(points[:, 2], 0.99))
            if x > sides[0]:
                x, y, deepest = 0.0, y + deepest + 0.2, 0.0
        floors.append(floors[-1] + max(3.0, tallest + 0.25))
    return Case(np.vstack(parts), floors=tuple(floors[:-1]), same=False)


def changes(rooms: list[Room]) -> dict[str, Callable[[Room, np.random.Generator], Case | None]]:
    def to(axis: str) -> np.ndarray:
        return rotation_to_z(AXES[axis]).T

    def stacked(room: Room, rng: np.random.Generator, **change: np.ndarray | float) -> Case:
        return replace(building([room], rng, (0.1, 0.1)), **change)

    def large(room: Room, rng: np.random.Generator, top: float, **change: np.ndarray | float) -> Case | None:
        return replace(building(rooms, rng, (40, 60), top), **change) if any(room is r for r in rooms[:3]) else None

    return {
        "as delivered": lambda room, rng: Case(room.points, room.delivered),
        "shuffled": lambda room, rng: Case(room.points, junk=np.full((1, 3), np.nan)),
        "survey coordinates": lambda room, rng: Case(room.points, offset=SURVEY_OFFSET),
        "NaNs and strays": lambda room, rng: Case(room.points, junk=junk(room, rng)),
        "tilted 2 to 7 degrees": lambda room, rng: Case(room.points, tilt(rng)),
        **{
            unit: lambda room, rng, unit=unit: Case(room.points, scale=UNITS[unit]) for unit in ("mm", "cm", "ft", "in")
        },
        "+y up": lambda room, rng: Case(room.points, to("+y")),
        "-y, -z or x up": lambda room, rng: Case(room.points, to(rng.choice(["-y", "-z", "+x", "-x"]))),
        "+y, mm, tilt, strays": lambda room, rng: Case(room.points, to("+y") @ tilt(rng), 0.001, 9e3, junk(room, rng)),
        "no floor": lambda room, rng: part(room, ~room.floor & room.floor.any()),
        "no ceiling": lambda room, rng: part(room, room.points[:, 2] < 2),
        "half a room": lambda room, rng: part(room, room.points[:, 0] < np.median(room.points[:, 0])),
        "2 m round a chair": lambda room, rng: part(room, near_chair(room, rng, 1.0) & (room.points[:, 2] < 1.5)),
        "chair on floor": lambda room, rng: part(room, near_chair(room, rng, 0.8) & (room.chair | room.floor)),
        "3 storeys of one room": stacked,
        "3 storeys, +y, cm": lambda room, rng: stacked(room, rng, turn=to("+y"), scale=0.01),
        "3 storeys of 12 x 12 m": lambda room, rng: building(rooms, rng, (12, 12)) if rng.random() < 0.15 else None,
        "40 x 60 m": lambda room, rng: large(room, rng, np.inf),
        "40 x 60 m, no ceilings": lambda room, rng: large(room, rng, 2.0),
        "40 x 60 m, +y, mm": lambda room, rng: large(room, rng, np.inf, turn=to("+y"), scale=0.001),
        "40 x 60 m, no ceilings, +y, mm": lambda room, rng: large(room, rng, 2.0, turn=to("+y"), scale=0.001),
    }


def judge(case: Case, reference: np.ndarray | None, rng: np.random.Generator) -> tuple[str, str, float]:
    """The verdict, what was inferred, and how far the local coordinates moved from `reference`, in metres."""
    points = np.vstack([case.points, case.junk])
    order = rng.permutation(len(points)) if len(case.junk) else slice(None)
    scan = points @ case.turn.T / case.scale + case.offset
    try:
        frame = infer_frame(scan[order])
    except UserError as error:
        return "refused", str(error), np.nan
    if frame.scale != case.scale or frame.rotation[2] @ case.turn[:, 2] < np.cos(np.radians(4)):
        return "wrong", frame.summary(), np.nan
    local, storey = frame.to_rooms(scan[: len(case.points)])
    # Real floors slope and sag, so compare each with the points that truly lie at its height.
    errors = []
    for index, floor in enumerate(case.floors):
        gap = np.abs(case.points[:, 2] - floor)
        on = gap <= max(0.03, np.partition(gap, 20)[20])
        error = np.median(local[on, 2] - (case.points[on, 2] - floor))
        errors.append(error if np.median(storey[on]) == index else np.inf)
    if len(frame.floors) != len(case.floors) or np.abs(errors).max() > FLOOR_TOLERANCE or (storey < 0).any():
        return "wrong floor", f"{frame.summary()}; off by {np.round(errors, 2)}", np.nan
    moved = np.abs(local - reference).max() if case.same and reference is not None else np.nan
    return "right", frame.summary(), float(moved)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--simulated", type=int, default=0, help="add this many simulated rooms")
    parser.add_argument("--changes", nargs="+", help="run only the changes whose names hold one of these words")
    parser.add_argument("--verbose", action="store_true", help="name each failure")
    args = parser.parse_args()
    rooms = [room for folder in args.folders for room in load_rooms(folder)]
    rooms += simulate_rooms(args.simulated)
    if not rooms:
        parser.error("no coord.npy under these folders")
    references = [infer_frame(room.points, "z", "m").to_rooms(room.points)[0] for room in rooms]
    print("| Change | Right | Refused | Wrong up or units | Wrong floor | Right, of rooms with chairs | Moved, mm |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, change in changes(rooms).items():
        if args.changes and not any(word in name for word in args.changes):
            continue
        verdicts, with_chairs, moves = Counter[str](), [], []
        for index, (room, reference) in enumerate(zip(rooms, references, strict=True)):
            rng = np.random.default_rng(index)
            if case := change(room, rng):
                verdict, detail, moved = judge(case, reference, rng)
                verdicts[verdict] += 1
                with_chairs += [verdict == "right"] * bool(room.chair.any())
                moves += [1000 * moved] * bool(np.isfinite(moved))
                if args.verbose and (verdict != "right" or moved > 0.025):
                    chairs = " (chairs)" * bool(room.chair.any())
                    print(f"    {room.name}{chairs}: {verdict}: {detail}" + f"; moved {moved:.2f} m" * (moved > 0))
        counts = " | ".join(str(verdicts[key]) for key in ("right", "refused", "wrong", "wrong floor"))
        spread = " / ".join(f"{value:.1f}" for value in np.quantile(moves, [0.5, 0.95, 1])) if moves else ""
        print(f"| {name} | {counts} | {sum(with_chairs)} of {len(with_chairs)} | {spread} |")
    rng = np.random.default_rng(0)
    times = []
    for room in rooms[::4]:
        points = rng.choice(room.points, 240_000) + rng.normal(0, 0.002, (240_000, 3))
        start = time.process_time()
        with suppress(UserError):
            infer_frame(points).to_rooms(points)
        times.append(1000 * (time.process_time() - start))
    print(f"\n240,000 points, infer_frame and to_rooms: median {np.median(times):.0f} ms, most {max(times):.0f} ms")


if __name__ == "__main__":
    main()
