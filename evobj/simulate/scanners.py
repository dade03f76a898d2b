"""Kinds of scanner: where each looks from, what it misses, and how it distorts the rest."""

import math
from dataclasses import dataclass

import numpy as np

from evobj.geometry.kernels import serial
from evobj.simulate.camera import Camera, View
from evobj.simulate.dice import Dice, waves
from evobj.simulate.parts import MATERIALS, THIN, Mesh
from evobj.simulate.stage import Stage

Range = tuple[float, float]


@dataclass(frozen=True)
class Scanner:
    """The ranges from which one scan's settings are drawn. Lengths are in metres.

    Attributes:
        share: How often it is chosen when no scanner is named.
        stations: How many panoramas are taken for each 10 square metres, or None for one carried about.
        density: Points kept for each square metre of surface, unless the scan is one of the thinned ones.
        finest: See `Camera`.
        grazing: See `Camera`.
        swell: See `Camera`.
        streaks: See `Camera`.
        melt: The size of the detail that fusion smooths away.
        ripple: The amplitude of bumps about 25 cm long.
        noise: Independent error of each point.
        dark: How likely a model of furniture is to have large holes, or to lose its thin parts or a cushion.
        ghost: The probability of a second, shifted copy of some surfaces.
    """

    share: float
    stations: Range | None
    density: Range
    finest: Range
    grazing: Range
    swell: Range
    streaks: Range
    melt: Range
    ripple: Range
    noise: Range
    dark: float
    ghost: float


SCANNERS = {
    "handheld": Scanner(
        0.48, None, (600, 2600), (0, 0.035), (0.08, 0.3), (0.003, 0.02), (0, 0), (0.02, 0.045), (0.001, 0.006),
        (0.0005, 0.004), dark=0.3, ghost=0.1,
    ),
    "tripod": Scanner(
        0.3, (1.8, 5), (1300, 3000), (0, 0.05), (0.02, 0.15), (0.002, 0.02), (0, 0), (0.02, 0.055), (0.001, 0.007),
        (0.0005, 0.004), dark=0.3, ghost=0.05,
    ),
    "tablet": Scanner(
        0.12, None, (700, 2600), (0.015, 0.06), (0.05, 0.3), (0.005, 0.026), (0, 0.1), (0.04, 0.075), (0.004, 0.013),
        (0.003, 0.018), dark=0.35, ghost=0.45,
    ),
    "laser": Scanner(
        0.1, (0.7, 2.2), (1500, 5000), (0, 0), (0, 0.08), (0, 0), (0, 0.5), (0, 0), (0, 0), (0.0005, 0.004),
        dark=0.08, ghost=0.0,
    ),
}  # fmt: skip
_THINNED_SHARE = 0.15
_THINNED_DENSITY = (140, 700)


def scan(stage: Stage, scene: Mesh, owner: np.ndarray, scanner: Scanner, top: float) -> tuple[np.ndarray, np.ndarray]:
    """Scan a furnished room up to the height `top`.

    Args:
        stage: The room.
        scene: Everything in it, with its floor and walls.
        owner: (F,) each face's index in `stage.placed`, or -1 for the building.
        scanner: The kind of scan.
        top: In metres.

    Returns:
        (N, 3) float32 points, and (N,) the owner of each.
    """
    d, rng = stage.dice, stage.dice.arrays()
    density = d.log(*(_THINNED_DENSITY if d.chance(_THINNED_SHARE) else scanner.density))
    fused = scanner.melt[1] > 0
    # Cells as large as the spacing give a mesh's even points; smaller ones, thinned, give random samples.
    cell = min(max(d.choice((0.7, 1.0)) / math.sqrt(density), 0.02 if fused else 0.012), 0.028)
    if scanner.stations:
        views, spread = _panoramas(stage, d(*scanner.stations), top > 2), 1.0
        pixels = 3.6 / max(cell, 0.02 if fused else 0.015)
    else:
        views, spread = _walk(stage, top), d(0.6, 0.8)
        pixels = 4.4 * spread / cell
    faults = (d(*bounds) for bounds in (scanner.grazing, scanner.finest, scanner.swell, scanner.streaks))
    camera = Camera(int(pixels), spread, cell, 50.0 if scanner.stations else d(3, 4.5), *faults)
    north, west, south, east = (0.4 if wall else d(-0.05, 0.25) for wall in stage.walls)
    low, high = (-west, -south, -0.1 - d(0, cell)), (stage.width + east, stage.depth + north, top)
    points, faces = camera.capture(scene, views, low, high)

    keep = np.flatnonzero(rng.random(len(points), np.float32) < density * cell**2)
    points, faces = points.take(keep, axis=0), faces[keep]
    keep = np.flatnonzero(_returned(stage, points, owner[faces], scene.material[faces], scanner, rng))
    points, things = points.take(keep, axis=0), owner[faces[keep]]
    return _distorted(points, things, scanner, d, rng) if len(points) else (points, things)


def _standpoint(stage: Stage, low: float, high: float) -> tuple[float, float, float]:
    """Draw a place for the sensor, clear of furniture. It may be outside a side that has no wall."""
    d = stage.dice
    north, west, south, east = (-0.3 if wall else 0.9 for wall in stage.walls)
    for _ in range(12):
        eye = d(-west, stage.width + east), d(-south, stage.depth + north), d(low, high)
        if stage.is_free(*eye):
            break
    return eye


def _walk(stage: Stage, top: float) -> list[View]:
    """Draw the views of someone who carries a camera about, looking mostly at the furniture."""
    d, views = stage.dice, []
    for _ in range(round((4 + stage.width * stage.depth) * d.log(0.5, 1.5) * (1.3 if top > 2 else 1))):
        if stage.placed and d.chance(0.7):
            thing = d.choice(stage.placed)
            spot = thing.pose.x, thing.pose.y, min(thing.z + thing.shape.mesh.size[2] * d(0.2, 0.8), 1.2)
        else:
            spot = d(0, stage.width), d(0, stage.depth), d(0, top * 0.7)
        eyes = [_standpoint(stage, 1.1, 1.8) for _ in range(2)]
        views.append(View.towards(min(eyes, key=lambda eye: abs(math.dist(eye[:2], spot[:2]) - 1.4)), spot))
    return views


def _panoramas(stage: Stage, rate: float, upwards: bool) -> list[View]:
    """Draw stations, and return the faces of a cube around each."""
    d, views = stage.dice, []
    for _ in range(max(1, round(rate * (stage.width * stage.depth / 10) ** 0.7))):
        eye, yaw = _standpoint(stage, 1.15, 1.7), d.angle()
        views += [View(eye, yaw + k * math.pi / 2, 0) for k in range(4)]
        views += [View(eye, yaw, sign * math.pi / 2) for sign in ((1, -1) if upwards else (1,))]
    return views


def _returned(
    stage: Stage,
    points: np.ndarray,
    things: np.ndarray,
    material: np.ndarray,
    scanner: Scanner,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (N,) bool: false on dark or shiny patches, on parts that were lost, and where nobody scanned."""
    d = stage.dice
    # A point is lost where a random field exceeds its material's level. Copies of one model share their levels.
    models = {}
    for thing in stage.placed:
        if thing.shape not in models:
            model = [d(0.6, 1.6) if d.chance(scanner.dark * 0.5) else d(1.8, 4)] * MATERIALS
            if d.chance(scanner.dark):
                model[THIN] = d(-2.5, 0.3)
            if d.chance(scanner.dark * 0.4):
                model[d.randrange(1, MATERIALS)] = d(-1.5, 0.5)
            models[thing.shape] = model
    building = [d(1.0, 3.0) if d.chance(2 * scanner.dark) else 9.0] * MATERIALS
    levels = np.array([*(models[thing.shape] for thing in stage.placed), building], np.float32)
    field = 0.8 * waves(points, rng, d(0.5, 1.3))[:, 0] + 0.55 * waves(points, rng, d(0.15, 0.35))[:, 0]
    keep = field < levels[things, material]
    if not scanner.stations and d.chance(0.3):  # the scan ends at a ragged edge, through whatever stands there
        edge, _ = stage.side(d.randrange(4))
        outward = np.array([-math.sin(edge.yaw), math.cos(edge.yaw), d(0, 0.5)], np.float32)
        beyond = (points - np.array([edge.x, edge.y, 0], np.float32)) @ outward
        keep &= beyond + 0.25 * waves(points, rng, 1.5)[:, 0] < -d(-0.2, 0.5)
    if d.chance(0.05):
        keep &= points[:, 2] > d(0.02, 0.06)
    if scanner.stations and d.chance(0.5):
        keep &= rng.random(len(points)) < np.exp(d(0.2, 0.6) * (waves(points, rng, d(1.5, 4))[:, 0] - 0.7))
    return keep


def _distorted(
    points: np.ndarray, things: np.ndarray, scanner: Scanner, d: Dice, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    if melt := d(*scanner.melt):
        cells = (points - np.ascontiguousarray(points.T).min(1)) / np.float32(max(melt, 0.03))
        shape = tuple(int(side) + 2 for side in np.ascontiguousarray(cells.T).max(1))
        _melt(points, cells, np.zeros(shape, np.int32), min(melt / 0.05, 1.0))
    if d.chance(scanner.ghost):
        twice = np.flatnonzero(waves(points, rng, 2.5)[:, 0] + rng.random(len(points)) > d(1.0, 1.8))
        shift = (rng.standard_normal(3) * (0.025, 0.025, 0.012)).astype(np.float32)
        points, things = np.concatenate([points, points[twice] + shift]), np.concatenate([things, things[twice]])
    if ripple := d(*scanner.ripple):
        points += waves(points, rng, d(0.15, 0.35), 3) * np.float32(ripple)
        points += waves(points, rng, d(0.8, 2.5), 3) * np.float32(d(0.001, 0.012))
    points += rng.standard_normal(points.shape, np.float32) * np.float32(d.log(*scanner.noise))
    if d.chance(0.3):
        count = int(len(points) * d.log(0.0003, 0.006))
        strays = points[rng.integers(len(points), size=count)] + rng.normal(0, 0.15, (count, 3)).astype(np.float32)
        points, things = np.concatenate([points, strays]), np.concatenate([things, np.full(count, -1, things.dtype)])
    return points, things


@serial
def _melt(points: np.ndarray, cells: np.ndarray, slots: np.ndarray, strength: float) -> None:
    """Move each point towards the mean of its neighbours, which rounds edges and joins close surfaces.

    `cells` are the points in units of the smoothing length, and `slots` is a zeroed grid that covers them.
    """
    sums, used = np.zeros((8 * len(points) + 1, 4), np.float32), 0
    for gather in range(2):
        for n in range(len(points)):
            i, j, k = int(cells[n, 0]), int(cells[n, 1]), int(cells[n, 2])
            u, v, w = cells[n, 0] - i, cells[n, 1] - j, cells[n, 2] - k
            x = y = z = total = 0.0
            for corner in range(8):
                a, b, c = corner >> 2, corner >> 1 & 1, corner & 1
                weight = (u if a else 1 - u) * (v if b else 1 - v) * (w if c else 1 - w)
                slot = slots[i + a, j + b, k + c]
                if slot == 0:
                    used += 1
                    slot = slots[i + a, j + b, k + c] = used
                if gather:
                    x, y, z = x + weight * sums[slot, 0], y + weight * sums[slot, 1], z + weight * sums[slot, 2]
                    total += weight * sums[slot, 3]
                else:
                    for axis in range(3):
                        sums[slot, axis] += weight * points[n, axis]
                    sums[slot, 3] += weight
            if gather:
                points[n, 0] += strength * (x / total - points[n, 0])
                points[n, 1] += strength * (y / total - points[n, 1])
                points[n, 2] += strength * (z / total - points[n, 2])
