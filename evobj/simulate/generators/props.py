"""The object pools of SPAIR3D's two sets (its tables 13 and 14), in world units."""

import math
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from evobj.simulate.dice import Dice
from evobj.simulate.parts import CORNERS, SIDES, Mesh, Parts, Vector, rotation

_ROUND = 20  # sides of a circle


class Prop(NamedTuple):
    """One row of the paper's tables: a shape, and its smallest and largest (length, width, height)."""

    build: Callable[[Parts], None]
    smallest: Vector
    largest: Vector
    flat: bool = False

    def make(self, dice: Dice) -> Mesh:
        """Draw a size and a heading. The shape stands on z = 0 about the Z axis."""
        mesh, share = _built(self.build, self.flat), dice.random()
        size = np.multiply(self.smallest, 1 - share) + np.multiply(self.largest, share)
        return mesh.moved(rotation(dice.angle()) * (size / mesh.size))


@cache
def _built(build: Callable[[Parts], None], flat: bool) -> Mesh:
    parts = Parts()
    build(parts)
    return parts.mesh().moved(rotation(math.pi / 2, math.pi / 2) if flat else np.eye(3)).grounded()


def _hull(parts: Parts, corners: np.ndarray) -> None:
    faces = ConvexHull(corners).simplices.astype(np.int32)
    parts.add(Mesh(corners.astype(np.float32), faces, np.ones(len(faces), np.uint8)))


def _dome(radius: float, z: float, start: float, stop: float) -> list[Vector]:
    """A lathe's profile along a sphere about height `z`, between two latitudes in degrees."""
    angles = np.radians(np.linspace(start, stop, round((stop - start) / 18) + 1))
    return [(radius * math.cos(angle), z + radius * math.sin(angle)) for angle in angles]


def _capsule(parts: Parts) -> None:
    parts.lathe(_dome(1, 1, -90, 0) + _dome(1, 3, 0, 90), sides=_ROUND)


def _cube(parts: Parts) -> None:
    parts.block(0, 0, 0, 1, 1, 1)


def _cylinder(parts: Parts) -> None:
    parts.lathe([(1, 0), (1, 1)], sides=_ROUND)


def _hexagonal_prism(parts: Parts) -> None:
    parts.lathe([(1, 0), (1, 1)], sides=6)


def _sphere(parts: Parts) -> None:
    parts.lathe(_dome(1, 1, -90, 90), sides=_ROUND)


def _rhombicosidodecahedron(parts: Parts) -> None:
    phi = (1 + math.sqrt(5)) / 2
    roots = np.array([(1, 1, phi**3), (phi**2, phi, 2 * phi), (2 + phi, 0, phi**2)])
    corners = [np.roll(roots * signs, turn, axis=1) for signs in product(SIDES, repeat=3) for turn in range(3)]
    _hull(parts, np.unique(np.concatenate(corners), axis=0))


def _square_antiprism(parts: Parts) -> None:
    _hull(parts, np.array([(math.cos(k * math.pi / 4), math.sin(k * math.pi / 4), k % 2) for k in range(8)]))


def _triangular_prism(parts: Parts) -> None:
    _hull(parts, np.array([(x, y, z) for x, y in ((-1, 1), (1, 1), (0, -1)) for z in (0, 1)], float))


def _chess_piece(parts: Parts) -> None:
    foot = [(0.4, 0), (0.4, 0.14), (0.3, 0.22), (0.33, 0.3), (0.2, 0.45), (0.13, 0.95), (0.29, 1.02), (0.29, 1.08)]
    parts.lathe([*foot, *_dome(0.25, 1.35, -54, 90)])


def _bear(parts: Parts) -> None:
    parts.box((0, 0.1, 0.4), (0.72, 0.62, 0.8), 1)
    parts.box((0, 0.05, 0.95), (0.56, 0.5, 0.48), 1)
    parts.box((0, -0.22, 0.9), (0.22, 0.22, 0.18), 0.5)
    for side in SIDES:
        parts.box((side * 0.24, 0.07, 1.17), (0.2, 0.1, 0.2), 0.5)
        parts.rod((side * 0.25, 0.05, 0.65), (side * 0.6, -0.1, 0.5), 0.12, 0.1)
        parts.rod((side * 0.2, 0, 0.15), (side * 0.42, -0.38, 0.15), 0.15)


def _box(parts: Parts) -> None:
    """An open carton, which the paper finds almost the same as its pot."""
    parts.lathe([(1, 0), (1, 1), (0.94, 1), (0.94, 0.05)], sides=4)


def _car(parts: Parts) -> None:
    parts.block(0, 0, 0.12, 0.47, 1.6, 0.85, 0.3)
    parts.box((-0.1, 0, 0.58), (0.8, 0.72, 0.32), 0.3, taper=0.2)
    for x, y in CORNERS:
        parts.rod((x * 0.5, y * 0.32, 0.18), (x * 0.5, y * 0.5, 0.18), 0.18)


def _cup(parts: Parts) -> None:
    parts.lathe([(0.3, 0), (0.38, 0.2), (0.4, 1), (0.36, 1), (0.33, 0.1)])
    parts.tube([(0.38, 0, 0.82), (0.56, 0, 0.78), (0.56, 0, 0.4), (0.37, 0, 0.27)], 0.045)


def _kettle(parts: Parts) -> None:
    parts.lathe([(0.36, 0), (0.4, 0.1), (0.38, 0.45), (0.27, 0.7), (0.06, 0.78), (0.06, 0.86)])
    parts.rod((0.3, 0, 0.35), (0.56, 0, 0.72), 0.1, 0.05)
    parts.tube([(-0.28, 0, 0.65), (-0.3, 0, 1), (-0.14, 0, 1.14), (0.14, 0, 1.14), (0.3, 0, 1), (0.28, 0, 0.65)], 0.04)


def _pot(parts: Parts) -> None:
    parts.lathe([(0.45, 0), (0.5, 0.08), (0.5, 0.9), (0.46, 0.9), (0.45, 0.06)])
    for side in SIDES:
        parts.block(side * 0.54, 0, 0.72, 0.79, 0.14, 0.32)


def _tissue(parts: Parts) -> None:
    parts.block(0, 0, 0, 0.95, 1.15, 1.05)
    parts.box((0, 0, 1.12), (0.45, 0.1, 0.36), yaw=0.4, pitch=0.2, bend=0.12, taper=-0.4)


def _toaster(parts: Parts) -> None:
    parts.block(0, 0, 0, 0.58, 0.68, 1.1, 0.2)
    for x in (-0.26, 0, 0.26):  # the ribs beside two slots
        parts.block(x, 0, 0.5, 0.7, 0.13, 0.98)
    parts.block(0, -0.59, 0.42, 0.49, 0.2, 0.12)


_UNIT = (0.75, 0.75, 0.75), (1.25, 1.25, 1.25)
_TALL = (0.75, 0.75, 1.5), (1.25, 1.25, 2.5)
_LONG = (1.5, 0.75, 0.75), (2.5, 1.25, 1.25)
_PRISM = (0.75, 0.75, 0.75), (1.5, 1.5, 1.5)

# Each type of object, with the ways in which it can lie.
REGULAR: dict[str, tuple[Prop, ...]] = {
    "capsule": (Prop(_capsule, *_TALL), Prop(_capsule, *_LONG, flat=True)),
    "cube": (Prop(_cube, *_UNIT),),
    "cylinder": (Prop(_cylinder, *_TALL), Prop(_cylinder, *_LONG, flat=True)),
    "hexagonal prism": (Prop(_hexagonal_prism, (0.87, 1, 0.5), (1.15, 1.33, 0.83)),),
    "sphere": (Prop(_sphere, *_UNIT),),
    "rhombicosidodecahedron": (Prop(_rhombicosidodecahedron, *_UNIT),),
    "square antiprism": (Prop(_square_antiprism, (1, 1, 0.67), (1.5, 1.5, 1)),),
    "triangular prism": (Prop(_triangular_prism, *_PRISM), Prop(_triangular_prism, *_PRISM, flat=True)),
}
IRREGULAR: dict[str, tuple[Prop, ...]] = {
    "chess piece": (Prop(_chess_piece, (0.69, 0.69, 1.43), (0.86, 0.86, 1.8)),),
    "bear": (Prop(_bear, (1.1, 0.71, 1.06), (1.46, 0.95, 1.41)),),
    "box": (Prop(_box, (0.98, 0.98, 0.67), (1.23, 1.23, 0.84)),),
    "car": (Prop(_car, (1.17, 0.74, 0.7), (1.96, 1.24, 0.78)),),
    "cup": (Prop(_cup, (0.87, 0.7, 0.92), (1.1, 0.87, 1.16)),),
    "kettle": (Prop(_kettle, (0.85, 0.69, 1.01), (1.13, 0.91, 1.35)),),
    "pot": (Prop(_pot, (1.06, 0.88, 0.8), (1.42, 1.17, 1.07)),),
    "tissue": (Prop(_tissue, (1.05, 0.95, 1.16), (1.31, 1.18, 1.44)),),
    "toaster": (Prop(_toaster, (0.58, 1.01, 0.61), (0.78, 1.36, 0.81)),),
}
