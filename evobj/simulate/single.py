"""One object at a time, as EvObj's supplement makes its pretraining data (sections 5.1 and 5.2)."""

import math

import numpy as np

from evobj.simulate.camera import Camera, View, outer_surface
from evobj.simulate.dice import Dice
from evobj.simulate.library import Library
from evobj.simulate.parts import Mesh, rotation
from evobj.simulate.rooms import SHAPE_POINTS, Room

SPACING = 0.01  # between the points of a view, in longest sides of the object
_CAMERA = Camera(pixels=200, spread=math.tan(math.radians(20)), cell=SPACING)
_KEPT = 0.25  # of those points, which is about a room scan's density
_SCALES = (0.8 / 1.15, 1.5 / 1.15)  # the paper's range, about the object's real size


def partly_seen(mesh: Mesh, dice: Dice, views: tuple[int, int]) -> np.ndarray:
    """Return the (N, 3) points that some cameras see of a unit-size mesh, from 2 away and up to 30 degrees above."""
    centre, cameras = np.array([0, 0, mesh.size[2] / 2]), []
    for _ in range(dice.randint(*views)):
        yaw, pitch = dice.angle(), math.radians(dice(0, 30))
        cameras.append(View(centre - 2 * rotation(yaw, pitch)[:, 1], yaw, pitch))
    points, _ = _CAMERA.capture(mesh, cameras, (-0.75, -0.75, -0.005), (0.75, 0.75, 1.005))
    return points if len(points) else mesh.vertices  # wire too fine for any pixel


def make_single(library: Library, seed: tuple[int, ...], views: tuple[int, int]) -> Room:
    """One target fused from a number of `views` in this range, on a patch of floor and beside a patch of wall."""
    dice = Dice(f"single {[int(part) for part in seed]}")
    shape, rng = library.draw(dice, library.kind), dice.arrays()
    assert shape is not None
    side = max(shape.mesh.size)
    mesh = shape.mesh.moved(rotation(dice.angle()) / side).grounded()
    seen = partly_seen(mesh, dice, views)
    seen = rng.permutation(seen)[: math.ceil(_KEPT * len(seen))]

    count, back = round(_KEPT / SPACING**2), mesh.size[1] / 2 + dice(0, 0.15)
    floor = rng.uniform((-0.75, -0.75, 0), (0.75, back, 0), (2 * count, 3))
    wall = rng.uniform((-0.75, back, 0), (0.75, back, 1), (count, 3))
    instance = np.repeat(np.array([0, -1], np.int32), [len(seen), 3 * count])
    scale = np.float32(side * dice(*_SCALES))
    points = np.concatenate([seen, floor, wall], dtype=np.float32) * scale
    return Room(points, instance, instance, outer_surface(mesh, SHAPE_POINTS, rng)[None].astype(np.float32) * scale)
