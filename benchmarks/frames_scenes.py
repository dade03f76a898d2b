"""Simulated scenes on which the frame scorer is fitted: rooms with ceilings and doors, parts of them, and buildings."""

from dataclasses import dataclass, replace

import numpy as np

from evobj.simulate.dice import Dice, waves
from evobj.simulate.layout import furnish
from evobj.simulate.library import Library
from evobj.simulate.parts import Parts, rotation
from evobj.simulate.scanners import SCANNERS, scan
from evobj.simulate.stage import Stage


@dataclass(frozen=True)
class Interior:
    """(N, 3) float16 points in metres, Z up, from a corner at the origin, and (N,) each one's object or -1."""

    points: np.ndarray
    thing: np.ndarray
    size: tuple[float, float, float]


def make_interior(library: Library, seed: int) -> Interior:
    """Scan a furnished, nearly bare or bare room or corridor."""
    d = Dice(seed)
    use = d.pick({"furnished": 0.48, "sparse": 0.32, "bare": 0.2})
    width = d.log(*{"furnished": (2.1, 5.5), "sparse": (1.3, 3.6), "bare": (1.0, 3.6)}[use])
    depth = min(width * (1.8 if use == "furnished" else 4) ** (d(0, 1) ** 1.5), 9)
    height = d(3.1, 4.5) if d.chance(0.1) else d.triangular(2.05, 3.3, 2.55)
    corridor = use != "furnished" and d.chance(0.35)
    stage = Stage(library, d, width, depth, [d.chance(0.4 if corridor and k % 2 == 0 else 0.92) for k in range(4)])
    if use != "bare":
        furnish(stage)
    if use == "sparse" or d.chance(0.25):
        standing = [thing for thing in stage.placed if thing.z == 0]
        if use == "sparse" and d.chance(0.5):
            d.shuffle(standing)
        stage.placed[:] = standing[: d.randrange(1, 5) if use == "sparse" else d.randrange(4, 14)]
    parts = Parts()
    for thing in stage.placed:
        parts.add(thing.mesh)
    name = d.pick({"handheld": 4 if use == "furnished" else 3, "tripod": 5, "tablet": 0.7, "laser": 1})
    parts.block(width / 2, depth / 2, -0.1, 0, width + 1, depth + 1)
    for platform in stage.platforms:
        parts.add(platform)
    if d.chance(0.92 if SCANNERS[name].stations else 0.35):
        _add_ceiling(parts, d, width, depth, height)
    for side in np.flatnonzero(stage.walls).tolist():
        middle, length = stage.side(side)
        yaw = middle.yaw + d.maybe(0.06, -0.5, 0.5)
        wall = _wall(d, length, height)
        if use != "bare":
            _add_fittings(wall, d, length, height, min(0.7, 0.3 * width * depth / length))
        parts.add(wall.mesh().moved(rotation(yaw), (middle.x, middle.y, 0)))
    scene, counts = parts.mesh(), [len(thing.mesh.faces) for thing in stage.placed]
    owner = np.repeat(np.array([*range(len(counts)), -1], np.int32), [*counts, len(scene.faces) - sum(counts)])
    density = 32_000 / (1.5 * (width * depth + (width + depth) * height))
    points, thing = scan(stage, scene, owner, replace(SCANNERS[name], density=(density, density)), height + 0.1)
    if len(points) < 2000:
        return make_interior(library, d.randrange(2**32))
    keep = d.arrays().permutation(len(points))[:32_000]
    return Interior(points[keep].astype(np.float16), thing[keep].astype(np.int16), (width, depth, height))


def _add_ceiling(p: Parts, d: Dice, width: float, depth: float, height: float) -> None:
    p.block(width / 2, depth / 2, height, height + 0.1, width + 1, depth + 1)
    for _ in range(d.choice((0, 0, 0, 1, 2, 3))):  # beams, ducts and lowered parts
        drop, across = min(d.log(0.08, 0.7), height - 2), d.log(0.15, 1.5)
        sides = (across, 2 * depth) if d.chance(0.5) else (2 * width, across)
        p.block(d(0, width), d(0, depth), height - drop, height - d.maybe(0.3, 0, 0.6 * drop), *sides)
    drop, sides = min(d.maybe(0.4, 0.1, 0.8), height - 2.05), (d.log(0.15, 0.6), d.log(0.3, 2.4))[:: d.sign()]
    for _ in range(d.choice((0, 0, 1, 2, 3))):  # lamps
        p.block(d(0.2, 0.8) * width, d(0.1, 0.9) * depth, height - drop - d(0.04, 0.15), height - drop, *sides)


def _wall(d: Dice, length: float, height: float) -> Parts:
    """A wall along X, with the room at negative Y."""
    p, end = Parts(), length / 2 + 0.3
    start, lintel = -end, min(d(1.98, 2.2) if d.chance(0.85) else d(2.2, 3), height - 0.01)
    while d.chance(0.6) and start < end - 1.5:
        left = start + d(0.35, max(0.4, end - start - 1.3))
        sill = d.maybe(0.3, 0.5, 1.2)
        right, top = left + (d(0.7, 2.5) if sill or d.chance(0.2) else d(0.75, 1.05)), lintel
        top = d(2, height) if sill else top
        for a, b, low, high in ((start, left, 0, height), (left, right, top, height), (left, right, -0.05, sill)):
            p.block((a + b) / 2, 0.15, low, high, b - a, 0.3)
        if d.chance(0.6):
            p.block((left + right) / 2, d.log(0.04, 0.3), sill, top, right - left, 0.04)
        elif not sill and d.chance(0.4):  # the door stands open
            p.block(left, -0.45, 0, top, 0.05, 0.9)
        start = right
    if start < end:
        p.block((start + end) / 2, 0.15, 0, height, end - start, 0.3)
    if d.chance(0.3):  # a pillar, or the corner of the next room
        p.block(d.choice((-0.5, 0.5, d(-0.5, 0.5))) * length, 0, 0, height, d.log(0.3, 2), d.log(0.15, 1.4))
    if d.chance(0.15):  # a soffit
        p.block(0, 0, min(d(1.8, 2.4), height - 0.1), height, 2 * end, d.log(0.2, 1.5))
    if d.chance(0.08):  # a partition
        p.block(d(-0.3, 0.3) * length, 0, d.maybe(0.4, 0.1, 0.3), min(d(1.2, 3.2), height), d(0.04, 0.15), d(1, 3))
    if d.chance(0.3):
        p.block(0, 0, 0, d(0.07, 0.2), length, d(0.03, 0.07))
    for _ in range(d.choice((0, 0, 1, 2))):  # boards and pictures
        low = d(0.85, 1.5)
        p.block(d(-0.4, 0.4) * length, 0, low, low + d(0.1, 1.1), d(0.3, 1.8), d.log(0.03, 0.2))
    return p


def _add_fittings(p: Parts, d: Dice, length: float, height: float, deepest: float) -> None:
    """Add what is built in along a wall: counters, worktops, cupboards and shelves."""
    x, span, deep = d(-0.3, 0.3) * length, d(0.3, 1.2) * length, 2 * deepest * d(0.7, 1)
    kind = d.pick({"none": 6, "counter": 1.2, "worktop": 1, "tall": 1, "machines": 0.7})
    if kind == "counter":
        p.block(x, 0, d.maybe(0.5, 0.08, 0.15), d(0.8, 0.95), span, deep)
    elif kind == "worktop":
        top = d(0.7, 0.78) if d.chance(0.7) else d(0.85, 0.95)
        p.block(x, 0, top - 0.04, top, span, deep * 1.1)
    for _ in range(d.randrange(1, 4) * (kind in ("tall", "machines"))):
        top = min(d(1.5, 2.5), height) if kind == "tall" else d(0.6, 1.3)
        p.block(d(-0.5, 0.5) * length, 0, 0, top, d(0.5, 1.3), deep * d(0.6, 1.3))
    if d.chance({"counter": 0.7, "worktop": 0.5}.get(kind, 0.15)):
        low = d(1.1, 1.7)
        shelves = [(z, z + d.log(0.03, 0.3)) for z in np.arange(low, d(1.7, 2.3), d(0.3, 0.45))]
        for bottom, top in shelves if d.chance(0.45) else [(low, min(low + d(0.4, 1.2), height))]:
            p.block(x, 0, bottom, top, span, deep * 0.6)


def make_scene(rooms: list[Interior], seed: int) -> np.ndarray:
    """(N, 3) points in metres, Z up: a room, a part of one, a hall or a building, with a scan's usual faults."""
    d, room = Dice(f"scene {seed}"), rooms[seed % len(rooms)]
    rng, points = d.arrays(), room.points.astype(np.float32)
    kind = d.pick({"room": 5.5, "part": 1.5, "object": 0.8, "stack": 0.5, "building": 1.1, "hall": 0.7})
    if seed % 17 < 2:
        points, kind = _model(room, d), "room"
    else:
        _reshape(points, room, d, stairs=seed % 17 == 2)
    if kind == "part":
        along = points @ rotation(d.maybe(0.5, 0, 6.3))[d.randrange(2)] * d.sign()
        points = points[along < np.quantile(along, d(0.3, 0.8))]
    elif kind == "object" and (room.thing >= 0).any():
        index = rng.choice(np.flatnonzero(room.thing >= 0))
        near = np.linalg.norm(points[:, :2] - points[index, :2], axis=1) < d(0.6, 1.5)
        alone = (room.thing == room.thing[index]) | (points[:, 2] < d.choice((0.05, 0.05, -1)))
        points = points[near & (alone if d.chance(0.5) else points[:, 2] < d(1.1, 2.2))]
        points = np.tile(points, (d.choice((1, 2)), 1))
        points += rng.normal(0, 0.004, points.shape)
    elif kind == "stack":
        rise = max(points[:, 2].max(), d(2.4, 3)) + d.log(0.15, 1)
        points = np.vstack([points + np.array([0, 0, k * rise]) for k in range(d.randrange(2, 5))])
    elif kind in ("building", "hall"):
        points = _building(rooms, d, open_plan=kind == "hall")
    if kind in ("room", "part") and d.chance(0.25):
        points = points[points[:, 2] < d(1.2, 2.5) + d.maybe(0.6, 0, 0.5) * waves(points, rng, 3)[:, 0]]
    if d.chance(0.13):
        points = points[points[:, 2] > d(0.02, 0.1)]
    elif d.chance(0.2):  # some of the floor, or of anything, was missed
        missed = waves(points, rng, d(2, 6))[:, 0] > d(-0.2, 1)
        points = points[~missed | (points[:, 2] > d.choice((0.08, 0.08, 99)))]
    if d.chance(0.12):
        points = points[rng.random(len(points)) < d.log(0.1, 0.7)]
    if len(points) < 500:
        return make_scene(rooms, d.randrange(2**32))
    points = points.astype(np.float32)
    points[:, 2] += d.maybe(0.35, 0, 1) ** 2 * 0.1 * waves(points, rng, d(7, 20))[:, 0]  # drift
    return points @ rotation(d.maybe(0.5, 0, 6.3), d.maybe(0.5, 0, 0.04)).T * d(0.96, 1.04)


def _reshape(points: np.ndarray, room: Interior, d: Dice, *, stairs: bool) -> None:
    """Now and then, slope or vault the ceiling, take the walls out of square, or put steps in the floor."""
    axis = d.randrange(2)
    across = np.clip(points[:, axis] / room.size[axis], 0, 1)
    if d.chance(0.12):
        profile = (np.abs(across - d(0, 1)) * 1.4) ** d.choice((1, 2))
        points[:, 2] -= np.maximum(points[:, 2] - 1.6, 0) * (profile.clip(0, 1) - 0.4) * d(0.3, 1.2)
    if d.chance(0.08):
        points[:, 1 - axis] *= 1 - across * d(0.1, 0.6)
    if stairs:  # a whole flight, along the room, under a ceiling that may follow it
        steps = np.clip((points[:, 1] - d(0.3, 0.7) * room.size[1]) // 0.28, 0, 12)
        points[:, 2] += d.choice((-0.17, -0.17, 0.12)) * steps * np.clip(1 - points[:, 2] / d.choice((2, 2, 9)), 0, 1)
    elif d.chance(0.06):
        steps = np.clip((across - d(0.4, 0.9)) * room.size[axis] // 0.28, 0, d.randrange(1, 8))
        points[:, 2] += d.sign() * 0.17 * steps * np.clip(1 - points[:, 2] / 2, 0, 1)


def _shell(d: Dice, size: np.ndarray, density: float, pitched: float, rng: np.random.Generator) -> np.ndarray:
    """A plain box without shadows, with `density` times 150 points a square metre. `pitched` is a probability."""
    faces = []
    for axis, end in np.ndindex(3, 2):
        face = rng.random((int(size.prod() / size[axis] * density * d(100, 200)), 3))
        face[:, axis] = end
        if (axis, end) == (2, 1):
            face[:, 2] += d.maybe(pitched, 0.2, 1) * (0.5 - np.abs(face[:, 0] - 0.5))
        if (axis, end) == (2, 0) or d.chance(0.85):
            faces.append(face * size + rng.normal(0, 0.005, face.shape))
    return np.vstack(faces)


def _model(room: Interior, d: Dice) -> np.ndarray:
    """A room as a drawing program exports it: some furniture in a plain box."""
    margin = np.array([d(0, 1.2), d(0, 1.2), 0])
    furniture = room.points[(room.thing >= 0) & (room.thing < d.log(2, 40))]
    size = room.size + 2 * margin
    density = len(room.points) / (300 * (room.size[0] * room.size[1] + sum(room.size[:2]) * room.size[2]))
    return np.vstack([furniture + margin, _shell(d, size, density * d(0.6, 1.2), 0.1, d.arrays())])


def _building(rooms: list[Interior], d: Dice, *, open_plan: bool) -> np.ndarray:
    """Rows of rooms on one or more storeys. An open plan has only their furniture, inside one tall shell."""
    rng, storeys = d.arrays(), d.choice((1, 1, 2) if open_plan else (1, 1, 2, 3, 4))
    width, rows, gap, cut = d.log(6, 40), round(d.log(1, 7)), d.log(0.1, 3), d.choice((9, 9, 9, d(1.3, 2.4)))
    share = min(1, 8 / (storeys * rows * width))
    parts, floor, bare = [], 0.0, open_plan and d.chance(0.25)
    for _ in range(storeys):
        y, tallest = 0.0, d.log(2.6, 10) if open_plan else 2.4
        for _ in range(rows):
            x = deepest = 0.0
            while x < width:
                room = d.choice(rooms)
                points = room.points[: int(share * 350 * room.size[0] * (room.size[1] + 6))].astype(np.float32)
                keep = (room.thing[: len(points)] >= 0) & (not bare) if open_plan else points[:, 2] < cut
                parts.append(points[keep] + (x, y, floor))
                x, deepest = x + room.size[0] + gap, max(deepest, room.size[1])
                tallest = max(tallest, room.size[2])
            y += deepest + gap
        if open_plan:
            shell = _shell(d, np.array([x, y, tallest]), share, 0.3 * (storeys == 1), rng)
            parts.append(shell + np.array([0, 0, floor]))
        floor += tallest + d.log(0.15, 1.4)
    points = np.vstack(parts)
    if d.chance(0.3):  # a fixed scanner's points thin out with distance
        distance = np.linalg.norm(points - rng.choice(points), axis=1)
        points = points[rng.random(len(points)) * distance**2 < np.quantile(distance, d(0.1, 0.5)) ** 2]
    return points
