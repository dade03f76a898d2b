"""A room being furnished: where things stand, and what space is left."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evobj.geometry.kernels import serial
from evobj.simulate.dice import Dice
from evobj.simulate.library import Library, Shape
from evobj.simulate.parts import Mesh, Parts, rotation

CELL = 0.03  # metres: the step of the occupancy grid, and so about the gap between things that touch
_OVERHANG = 0.25  # how far things may reach past a side that has no wall
_HEADROOM = 2.7
_STILL = np.zeros(3, np.float32)
_SLIM = np.diag([0.88, 0.97, 0.9])


class Pose(NamedTuple):
    """A place on the floor. With yaw 0, an object there faces -Y."""

    x: float
    y: float
    yaw: float

    def at(self, right: float, back: float, turn: float = 0.0) -> "Pose":
        """Return a pose given in this one's own axes."""
        c, s = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(self.x + c * right - s * back, self.y + s * right + c * back, self.yaw + turn)


@dataclass(frozen=True, eq=False)
class Placed:
    """A shape in the room: its pose, the height of its underside, and its mesh in room coordinates."""

    shape: Shape
    pose: Pose
    z: float
    mesh: Mesh


class Stage:
    """The floor from (0, 0) to (width, depth), and the things put on it, which never pass through each other.

    Attributes:
        walls: Whether there is a wall at y = depth, x = 0, y = 0 and x = width. Without one, the room is a part
            of a larger one.
        platforms: Raised parts of the floor.
        quota: How many more targets may be put.
    """

    def __init__(self, library: Library, dice: Dice, width: float, depth: float, walls: list[bool]) -> None:
        self.library, self.dice, self.width, self.depth, self.walls = library, dice, width, depth, walls
        self.placed: list[Placed] = []
        self.platforms: list[Mesh] = []
        self.quota = 0
        north, west, south, east = (CELL if wall else _OVERHANG for wall in walls)
        self._origin = np.array([-west, -south, -CELL / 2], np.float32)
        extent = (width + west + east, depth + south + north, _HEADROOM)
        self._taken = np.zeros([int(side / CELL) for side in extent], bool)

    def draw(self, kind: str, favour: Mapping[str, float] | None = None) -> Shape | None:
        """Draw a shape from the library, unless it would be a target too many."""
        if kind == self.library.kind and self.quota <= 0:
            return None
        return self.library.draw(self.dice, kind, favour)

    def anywhere(self, margin: float = 0.3) -> Pose:
        """Draw a pose on the floor, often square to the walls."""
        d = self.dice
        yaw = d.randrange(4) * math.pi / 2 + d.gauss(0, 0.04) if d.chance(0.6) else d.angle()
        x, y = (side / 2 + d(-1, 1) * max(side / 2 - margin, 0.1) for side in (self.width, self.depth))
        return Pose(x, y, yaw)

    def side(self, index: int) -> tuple[Pose, float]:
        """Return the middle of a side, facing into the room, and that side's length."""
        length, across = (self.depth, self.width) if index % 2 else (self.width, self.depth)
        return Pose(self.width / 2, self.depth / 2, index * math.pi / 2).at(0, across / 2), length

    def by_wall(self, width: float, depth: float) -> Pose:
        """Draw a pose for something of this size with its back to a wall, often in a corner."""
        d = self.dice
        middle, length = self.side(d.pick({index: 1 if wall else 0.12 for index, wall in enumerate(self.walls)}))
        slack = max((length - width) / 2, 0)
        along = d.sign() * slack if d.chance(0.3) else d(-slack, slack)
        return middle.at(along, -depth / 2 - 0.005 - d.maybe(0.5, 0, 0.12))

    def put(
        self,
        shape: Shape | None,
        pose: Pose,
        z: float = 0.0,
        *,
        push: float = 0.0,
        veer: float = 0.0,
        drop: bool = False,
        snug: bool = False,
    ) -> Placed | None:
        """Put a shape if there is room for it.

        Args:
            shape: What to put.
            pose: Where.
            z: The height of its underside.
            push: Then slide it forward by up to this far, until it touches something.
            veer: Turns the direction of the push from forward, in radians.
            drop: Or let it fall until it rests on something.
            snug: Let it graze things at its sides and above, as a chair that was made for its table fits under it.
        """
        if shape is None or (shape.target and self.quota <= 0):
            return None
        mesh, cells = self._posed(shape.mesh, pose, z)
        heading = pose.yaw + veer
        step = np.array((0, 0, -1) if drop else (math.sin(heading), -math.cos(heading), 0), np.float32)
        probe = self._posed(shape.mesh.moved(_SLIM), pose, z)[1] if snug else cells
        steps = _free_steps(self._taken, probe, mesh.faces, step, int((z if drop else push) / CELL))
        if steps < 0:
            return None
        _visit(self._taken, cells, mesh.faces, step * steps, True)
        if steps or drop:
            # Things in neighbouring cells may be two cells apart: close that gap, so that they really touch.
            travel = min((steps + self.dice(0.6, 1.5)) * CELL, z if drop else push)
            mesh = Mesh(mesh.vertices + step * np.float32(travel), mesh.faces, mesh.material)
            pose, z = (pose, z - travel) if drop else (pose.at(travel * math.sin(veer), -travel * math.cos(veer)), z)
        self.placed.append(Placed(shape, pose, z, mesh))
        self.quota -= shape.target
        return self.placed[-1]

    def put_together(self, shape: Shape, poses: list[Pose], z: float = 0.0) -> None:
        """Put those copies for which there is room, without checking them against each other."""
        posed = [(pose, *self._posed(shape.mesh, pose, z)) for pose in poses]
        fitting = [copy for copy in posed if not _visit(self._taken, copy[2], shape.mesh.faces, _STILL, False)]
        for pose, mesh, cells in fitting[: max(self.quota, 0) if shape.target else None]:
            _visit(self._taken, cells, mesh.faces, _STILL, True)
            self.placed.append(Placed(shape, pose, z, mesh))
            self.quota -= shape.target

    def drape(self, shape: Shape, over: Placed) -> None:
        """Add something, given in the frame of `over`, that clings to it and so needs no room of its own."""
        self.placed.append(Placed(shape, over.pose, over.z, self._posed(shape.mesh, over.pose, over.z)[0]))

    def raise_floor(self, middle: Pose, width: float, depth: float, height: float) -> None:
        """Add a platform to the building, under whatever was put at that height."""
        parts = Parts()
        parts.block(0, 0, 0, height, width, depth)
        mesh, cells = self._posed(parts.mesh(), middle, 0)
        _visit(self._taken, cells, mesh.faces, _STILL, True)
        self.platforms.append(mesh)

    def _posed(self, mesh: Mesh, pose: Pose, z: float) -> tuple[Mesh, np.ndarray]:
        """Return a mesh in the room, and its vertices in grid cells."""
        mesh = mesh.moved(rotation(pose.yaw), (pose.x, pose.y, z))
        return mesh, (mesh.vertices - self._origin) / np.float32(CELL)

    def is_bare(self, pose: Pose, width: float, depth: float) -> bool:
        """Tell whether there is nothing at any height over the inner part of a rectangle."""
        spots = np.array([pose.at(i * width, j * depth)[:2] for i in (-0.4, 0, 0.4) for j in (-0.4, 0, 0.4)])
        i, j = ((spots - self._origin[:2]) / CELL).astype(int).clip(0, np.array(self._taken.shape[:2]) - 1).T
        return not self._taken[i, j].any()

    def is_free(self, x: float, y: float, z: float) -> bool:
        """Tell whether a scanner could be held here: with nothing close by, or above it."""
        i, j, k = (max(int(v), 0) for v in (np.array([x, y, z]) - self._origin) / CELL - 5)
        return not self._taken[i : i + 11, j : j + 11, k:].any()


@serial
def _visit(taken: np.ndarray, vertices: np.ndarray, faces: np.ndarray, shift: np.ndarray, mark: bool) -> bool:
    """Mark the cells that a shifted mesh passes through, or tell whether any is taken or outside the grid."""
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ab = bc = ca = 0.0
        for axis in range(3):
            ab += (vertices[a, axis] - vertices[b, axis]) ** 2
            bc += (vertices[b, axis] - vertices[c, axis]) ** 2
            ca += (vertices[c, axis] - vertices[a, axis]) ** 2
        # Walk from the corner opposite the longest edge, so that slivers take few steps.
        if ab >= bc and ab >= ca:
            a, b, c, ab, ca = c, a, b, ca, bc
        elif ca >= bc:
            a, b, c, ab, ca = b, c, a, bc, ab
        rows, columns = int(math.sqrt(ab)) + 1, int(math.sqrt(ca)) + 1
        for row in range(rows + 1):
            u = row / rows
            for column in range(int(columns * (1 - u)) + 1):
                v = column / columns
                w = 1 - u - v
                x = w * vertices[a, 0] + u * vertices[b, 0] + v * vertices[c, 0] + shift[0]
                y = w * vertices[a, 1] + u * vertices[b, 1] + v * vertices[c, 1] + shift[1]
                z = w * vertices[a, 2] + u * vertices[b, 2] + v * vertices[c, 2] + shift[2]
                if not (0 <= x < taken.shape[0] and 0 <= y < taken.shape[1]):
                    if not mark:
                        return True
                elif 0 <= z < taken.shape[2]:
                    if mark:
                        taken[int(x), int(y), int(z)] = True
                    elif taken[int(x), int(y), int(z)]:
                        return True
    return False


@serial
def _free_steps(taken: np.ndarray, vertices: np.ndarray, faces: np.ndarray, step: np.ndarray, limit: int) -> int:
    """Return how many steps a mesh can take, up to `limit`, or -1 if it does not fit where it is."""
    if _visit(taken, vertices, faces, step * np.float32(0), False):
        return -1
    done = 0
    for stride in (2, 1):
        while done + stride <= limit and not _visit(taken, vertices, faces, step * np.float32(done + stride), False):
            done += stride
    return done
