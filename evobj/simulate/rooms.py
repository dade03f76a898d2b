"""Whole simulated scans, with the truth about every point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evobj.errors import UserError
from evobj.simulate.camera import outer_surface
from evobj.simulate.dice import Dice
from evobj.simulate.layout import furnish
from evobj.simulate.library import Library
from evobj.simulate.parts import Parts, rotation
from evobj.simulate.scanners import SCANNERS, scan
from evobj.simulate.stage import Stage

SHAPE_POINTS = 1024
REVISION = 2  # raise it with any change that gives a seed another room


@dataclass(frozen=True)
class Room:
    """A simulated scan, in metres, with Z up, the floor at about 0 and the room's middle on the Z axis.

    Attributes:
        points: (N, 3) float32.
        instance: (N,) int32: 0 to K - 1 on targets, each of which has a point, and -1 elsewhere.
        thing: (N,) int32: a number for each object, target or not; -1 on the building and on stray points.
        shapes: (K, 1024, 3) float32 samples of each target's whole outer surface, seen or not.
    """

    points: np.ndarray
    instance: np.ndarray
    thing: np.ndarray
    shapes: np.ndarray


def make_room(
    library: Library,
    seed: int | Sequence[int],
    *,
    scanner: str | None = None,
    size: tuple[float, float] = (2.4, 4.0),
    top: float | None = None,
) -> Room:
    """Furnish a room and scan it. Equal arguments give equal rooms.

    Args:
        library: The shapes, and which are targets.
        seed: One or more non-negative integers.
        scanner: "handheld", "tripod", "tablet" or "laser". None takes the library's, or draws one;
            the furniture is the same either way.
        size: The range of the room's sides, in metres. A room grows if no target would fit in it.
        top: Leave out what is higher than this. None gives full walls, and sometimes a ceiling.
    """
    scanner = scanner or library.scanner
    if scanner is not None and scanner not in SCANNERS:
        raise UserError(f"There is no scanner {scanner!r}. Use one of {', '.join(SCANNERS)}.")
    if not 1.5 <= size[0] <= size[1] <= 20:
        raise UserError(f"Room sides of {size[0]} to {size[1]} m are not a range within 1.5 to 20 m.")
    d = Dice(int(np.random.default_rng(seed).integers(2**63)))
    width, depth = (max(d(*size), 2 * library.limits.min_radius + 0.8) for _ in range(2))
    # A small room mostly stands for a part of a larger one, and so lacks some walls.
    walled = 0.95 if top is None and min(width, depth) >= 4 else 0.55
    stage = Stage(library, d, width, depth, [d.chance(walled) for _ in range(4)])
    furnish(stage)

    parts, height = Parts(), d(2.45, 3.1)
    for thing in stage.placed:
        parts.add(thing.mesh)
    _building(parts, stage, height, ceiling=d.chance(0.35) and top is None)
    scene = parts.mesh()
    counts = [len(thing.mesh.faces) for thing in stage.placed]
    owner = np.repeat(np.array([*range(len(counts)), -1], np.int32), [*counts, len(scene.faces) - sum(counts)])
    drawn = d.pick({name: kind.share for name, kind in SCANNERS.items()})
    turn = rotation(d.angle(), d.maybe(0.5, 0, 1) ** 2 * math.radians(1.5) * min(1, 4 / size[1])) @ rotation(d.angle())
    shift = (0, 0, d.gauss(0, 0.045 if d.chance(0.2) else 0.012)) - turn @ (width / 2, depth / 2, 0)
    for _ in range(4):  # again if the sensor stood where it could see next to nothing
        points, things = scan(stage, scene, owner, SCANNERS[scanner or drawn], top or height + 0.1)
        if len(points) > 100 * width * depth:
            break
    points = points @ turn.T.astype(np.float32) + shift.astype(np.float32)
    if top is not None:
        low = np.flatnonzero(points[:, 2] <= top)
        points, things = points.take(low, axis=0), things[low]

    visible = np.bincount(things + 1, minlength=len(counts) + 1)[1:] > 0
    targets = [index for index, thing in enumerate(stage.placed) if thing.shape.target and visible[index]]
    number = np.full(len(counts) + 1, -1, np.int32)
    number[targets] = np.arange(len(targets))
    shapes, surfaces, rng = np.empty((len(targets), SHAPE_POINTS, 3), np.float32), {}, d.arrays()
    for k, thing in enumerate(stage.placed[index] for index in targets):
        if thing.shape not in surfaces:
            surfaces[thing.shape] = outer_surface(thing.shape.mesh, SHAPE_POINTS, rng)
        in_room = surfaces[thing.shape] @ rotation(thing.pose.yaw).T + (thing.pose.x, thing.pose.y, thing.z)
        shapes[k] = in_room @ turn.T + shift
    return Room(points, number[things], things, shapes)


def _building(p: Parts, stage: Stage, height: float, ceiling: bool) -> None:
    """Add the floor and the walls, with openings, ledges and boards."""
    d = stage.dice
    for z in (-0.05, height + 0.05) if ceiling else (-0.05,):
        p.box((stage.width / 2, stage.depth / 2, z), (stage.width + 1, stage.depth + 1, 0.1))
    for platform in stage.platforms:
        p.add(platform)
    if d.chance(0.15):
        rug = stage.anywhere(1.2)
        p.box((rug.x, rug.y, 0), (d(1, 2.2), d(0.8, 1.6), d(0.02, 0.05)), yaw=rug.yaw)
    for side in np.flatnonzero(stage.walls).tolist():
        middle, length = stage.side(side)
        end, wall = length / 2 + 0.3, Parts()
        half = d.maybe(0.45, 0.4, 0.9)
        centre = d(-1, 1) * max(length / 2 - half, 0)
        sill, lintel = d.maybe(0.55, 0.5, 1.1), d(2.0, 2.3)
        for left, right, bottom, top in (
            (-end, centre - half, 0, height),
            (centre + half, end, 0, height),
            (centre - half, centre + half, lintel, height),
            (centre - half, centre + half, -0.05, sill),
        ):
            wall.block((left + right) / 2, 0.1, bottom, top, right - left, 0.2)
        if half and d.chance(0.6):
            wall.block(centre, d(0.06, 0.2), sill, lintel, 2 * half, 0.04)
        if d.chance(0.3):
            wall.block(0, 0, 0, d(0.07, 0.2), length, d(0.03, 0.07))
        for _ in range(d.randrange(3)):
            z = d(0.85, 1.5)
            wall.block(d(-0.4, 0.4) * length, 0, z, z + d(0.1, 0.9), d(0.3, 1.4), d.log(0.03, 0.2))
        p.add(wall.mesh().moved(rotation(middle.yaw), (middle.x, middle.y, 0)))
