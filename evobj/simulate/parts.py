"""Low-polygon meshes, and the primitives that furniture is assembled from.

Shapes are in metres with Z up, stand on z = 0 and face -Y.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from evobj.simulate.dice import Dice, waves

Vector = Sequence[float]
SIDES = (-1, 1)
CORNERS = ((-1, -1), (1, -1), (1, 1), (-1, 1))
MATERIALS = 5
THIN = 0  # the material of legs and tubes; other parts take turns at the rest
_THIN_RADIUS = 0.028


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles, with no promise about winding or watertightness.

    Attributes:
        vertices: (V, 3) float32.
        faces: (F, 3) int32.
        material: (F,) uint8 below `MATERIALS`. A depth camera may miss all the faces of one material.
    """

    vertices: np.ndarray
    faces: np.ndarray
    material: np.ndarray

    @cached_property
    def size(self) -> tuple[float, float, float]:
        """Width, depth and height of the bounding box."""
        width, depth, height = np.ptp(np.ascontiguousarray(self.vertices.T), axis=1).tolist()
        return width, depth, height

    def moved(self, matrix: np.ndarray, offset: Vector = (0, 0, 0)) -> "Mesh":
        """Return the mesh with each vertex `v` at `matrix @ v + offset`."""
        vertices = self.vertices @ matrix.T.astype(np.float32) + np.asarray(offset, np.float32)
        return Mesh(vertices, self.faces, self.material)

    def grounded(self) -> "Mesh":
        """Return the mesh standing on z = 0, with the centre of its box on the Z axis."""
        columns = np.ascontiguousarray(self.vertices.T)
        low, high = columns.min(1), columns.max(1)
        high[2] = low[2]
        return Mesh(self.vertices - (low + high) / 2, self.faces, self.material)


def rotation(yaw: float = 0.0, pitch: float = 0.0) -> np.ndarray:
    """Return the (3, 3) matrix that leans +Z towards +Y by `pitch`, then turns about Z by `yaw` (radians)."""
    c, s, cp, sp = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    return np.array([[c, -s * cp, -s * sp], [s, c * cp, c * sp], [0, -sp, cp]])


class Parts:
    """A mesh under construction."""

    def __init__(self) -> None:
        self._parts: list[tuple[np.ndarray, np.ndarray, int | np.ndarray]] = []

    def add(self, mesh: Mesh) -> None:
        """Add a finished mesh."""
        self._parts.append((mesh.vertices, mesh.faces, mesh.material))

    def _append(self, vertices: np.ndarray, faces: np.ndarray, thin: bool = False) -> None:
        self._parts.append((vertices, faces, THIN if thin else 1 + len(self._parts) % (MATERIALS - 1)))

    def crumple(self, dice: Dice, amount: float) -> None:
        """Make everything added so far lumpy, by about `amount` metres."""
        mesh = self.mesh()
        lumps = waves(mesh.vertices, dice.arrays(), dice(0.25, 0.6), 3)
        self._parts = [(mesh.vertices + amount * lumps, mesh.faces, mesh.material)]

    def mesh(self) -> Mesh:
        """Join the parts, keeping their order."""
        vertices, faces, flags = zip(*self._parts, strict=True)
        joined = np.concatenate(faces)
        material = np.empty(len(joined), np.uint8)
        first_face = first_vertex = 0
        for part_vertices, part_faces, flag in zip(vertices, faces, flags, strict=True):
            span = slice(first_face, first_face + len(part_faces))
            joined[span] += first_vertex
            material[span] = flag
            first_face, first_vertex = span.stop, first_vertex + len(part_vertices)
        return Mesh(np.concatenate(vertices, dtype=np.float32), joined, material)

    def box(
        self,
        at: Vector,
        size: Vector,
        soft: float = 0.0,
        *,
        yaw: float = 0.0,
        pitch: float = 0.0,
        bend: float = 0.0,
        taper: float = 0.0,
    ) -> None:
        """Add a box or superellipsoid.

        Args:
            at: Its centre.
            size: Its full width, depth and height.
            soft: 0 for sharp edges, about 0.4 for a cushion, 1 for an ellipsoid.
            yaw: See `rotation`.
            pitch: See `rotation`.
            bend: How far its left and right edges curl forward, in metres.
            taper: The share by which the top is narrower than the middle.
        """
        unit, faces = _rounded_cube(round(soft, 1), bend != 0)
        vertices = unit * size
        if bend:
            vertices[:, 1] -= 4 * bend * unit[:, 0] ** 2
        if taper:
            vertices[:, 0] *= 1 - 2 * taper * unit[:, 2]
        if yaw or pitch:
            vertices = vertices @ rotation(yaw, pitch).T
        self._append(vertices + at, faces)

    def block(self, x: float, y: float, bottom: float, top: float, width: float, depth: float, soft: float = 0) -> None:
        """Add an upright box between two heights."""
        self.box((x, y, (bottom + top) / 2), (width, depth, top - bottom), soft)

    def slab(
        self, start: Vector, end: Vector, width: float, thick: float, soft: float = 0, bend: float = 0, taper: float = 0
    ) -> None:
        """Add a box that runs between two points of equal x, with its width along X."""
        dy, dz = end[1] - start[1], end[2] - start[2]
        centre = (start[0], start[1] + dy / 2, start[2] + dz / 2)
        self.box(centre, (width, thick, math.hypot(dy, dz)), soft, pitch=math.atan2(dy, dz), bend=bend, taper=taper)

    def skin(self, rings: np.ndarray, thin: bool = False) -> None:
        """Add the closed surface through (R, C, 3) rings, each a loop of C points."""
        self._append(rings.reshape(-1, 3), _skin_faces(*rings.shape[:2]), thin)

    def rod(self, start: Vector, end: Vector, radius: float, end_radius: float | None = None) -> None:
        """Add a straight bar: square in section if thin, round if thick."""
        dx, dy, dz = end[0] - start[0], end[1] - start[1], end[2] - start[2]
        across = rotation(math.atan2(-dx, dy), math.atan2(math.hypot(dx, dy), dz))[:, :2]
        loop = _circle(4 if radius < 0.035 else 10) @ across.T
        rings = np.array([loop * radius + start, loop * (end_radius or radius) + end])
        self.skin(rings, radius < _THIN_RADIUS)

    def tube(self, path: Sequence[Vector], radius: float) -> None:
        """Add bars along a polyline."""
        for index in range(len(path) - 1):
            self.rod(path[index], path[index + 1], radius)

    def lathe(self, profile: Sequence[Vector], x: float = 0, y: float = 0, stretch: float = 1, sides: int = 14) -> None:
        """Add the solid made by turning (radius, z) pairs about a vertical axis, stretched along Y."""
        radius, z = np.array(profile).T
        rings = np.empty((len(z), sides, 3))
        rings[..., :2] = radius[:, None, None] * (_circle(sides) * (1, stretch)) + (x, y)
        rings[..., 2] = z[:, None]
        self.skin(rings)


@cache
def _circle(sides: int) -> np.ndarray:
    angle = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    return np.stack([np.cos(angle), np.sin(angle)], axis=1)


def _grid_faces(index: np.ndarray) -> np.ndarray:
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3).astype(np.int32)


@cache
def _skin_faces(rings: int, sides: int) -> np.ndarray:
    index = np.arange(rings * sides).reshape(rings, sides)
    # Each end is closed by a strip from side to side, which also suits the crescent of a curved sheet.
    half = sides // 2
    caps = [_grid_faces(np.stack([loop[:half], loop[::-1][:half]])) for loop in index[[0, -1]]]
    return np.concatenate([_grid_faces(np.concatenate([index, index[:, :1]], axis=1)), *caps])


@cache
def _rounded_cube(soft: float, bendable: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and faces of a unit superellipsoid, with only as many faces as its curves need."""
    ticks = [-1.0, -0.62, 0.62, 1.0] if soft else [-1.0, 1.0]
    along = [-1.0, -0.72, 0.0, 0.72, 1.0] if soft or bendable else ticks
    if soft > 0.5:
        ticks = along = [-1.0, -0.5, 0.0, 0.5, 1.0]
    grid = np.stack(np.meshgrid(along, ticks, ticks, indexing="ij"), axis=-1)
    index = np.arange(grid.size // 3).reshape(grid.shape[:3])
    faces = np.concatenate([_grid_faces(index.swapaxes(0, axis)[end]) for axis in range(3) for end in (0, -1)])
    used, faces = np.unique(faces, return_inverse=True)
    vertices = grid.reshape(-1, 3)[used]
    if soft:
        vertices = vertices / np.linalg.norm(vertices, 2 / soft, axis=1, keepdims=True)
    return vertices / 2, faces.reshape(-1, 3).astype(np.int32)
