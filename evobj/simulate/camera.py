"""A depth camera: a z-buffer rasteriser, and the fusing of its images into one cloud."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evobj.geometry.kernels import serial
from evobj.simulate.parts import Mesh, Vector, rotation

_NEAR = 0.05
_OVERLAP = 1e-6  # pixels: keeps rounding from opening cracks between triangles
_STEP = 0.06  # metres: a change of depth between pixels that counts as an edge


class View(NamedTuple):
    """A camera's place. With yaw and pitch 0 it looks along +Y; positive pitch looks down."""

    eye: Vector
    yaw: float
    pitch: float

    @classmethod
    def towards(cls, eye: Vector, spot: Vector) -> "View":
        """Return the view from `eye` that is centred on `spot`."""
        x, y, z = (b - a for a, b in zip(eye, spot, strict=True))
        return cls(eye, math.atan2(-x, y), math.atan2(-z, math.hypot(x, y)))


@dataclass(frozen=True)
class Camera:
    """A sensor with a square image.

    Attributes:
        pixels: The side of the image.
        spread: The tangent of half the field of view.
        cell: The cloud keeps the first point seen in each cube of this side, in metres.
        reach: The greatest depth measured.
        grazing: Surfaces whose cosine to the ray is less than this give no return.
        finest: Things narrower than this against a distant background give no return, in metres.
        swell: How far surfaces appear to stand out along their normals.
        streaks: The share of pixels on an edge that land between the near and the far surface.
    """

    pixels: int
    spread: float
    cell: float
    reach: float = 50.0
    grazing: float = 0.0
    finest: float = 0.0
    swell: float = 0.0
    streaks: float = 0.0

    def projection(self, view: View) -> np.ndarray:
        """Return the (3, 3) matrix from an offset from the eye to (column * depth, row * depth, depth)."""
        focal, centre = self.pixels / 2 / self.spread, (self.pixels - 1) / 2
        return np.array([[focal, centre, 0], [0, centre, focal], [0, 1, 0]]) @ rotation(view.yaw, view.pitch).T

    def render(self, mesh: Mesh, view: View) -> tuple[np.ndarray, np.ndarray]:
        """Return each pixel's inverse depth (float32, 0 for nothing) and face (int32), both (pixels, pixels)."""
        nearness = np.zeros((self.pixels, self.pixels), np.float32)
        face = np.zeros(nearness.shape, np.int32)
        _rasterise(mesh.vertices, mesh.faces, self.projection(view), np.array(view.eye, float), nearness, face)
        return nearness, face

    def capture(self, mesh: Mesh, views: Iterable[View], low: Vector, high: Vector) -> tuple[np.ndarray, np.ndarray]:
        """Scan a mesh within the box from `low` to `high`, and return points (N, 3) float32 and their faces (N,)."""
        corner = np.array(low, float)
        cells = (np.array(high) - corner) / self.cell
        seen = np.zeros(int(np.prod(cells.astype(int) + 1)) // 8 + 1, np.uint8)
        faults = np.array(
            [self.reach, self.grazing, self.finest * self.pixels / 2 / self.spread, self.swell, self.streaks]
        )
        points, faces = [], []
        for view in views:
            rays, eye = np.linalg.inv(self.projection(view)), np.array(view.eye, float)
            new = np.empty((self.pixels**2, 3), np.float32), np.empty(self.pixels**2, np.int32)
            image = self.render(mesh, view)
            count = _fuse(*image, rays, eye, mesh.vertices, mesh.faces, faults, corner, cells, self.cell, seen, *new)
            points.append(new[0][:count].copy())
            faces.append(new[1][:count].copy())
        return np.concatenate(points), np.concatenate(faces)


def outer_surface(mesh: Mesh, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, 3) float32 points spread evenly over what can be seen of a shape from any side."""
    low, high = mesh.vertices.min(0).astype(float), mesh.vertices.max(0).astype(float)
    centre, radius = (low + high) / 2, float(np.linalg.norm(high - low)) / 2
    turn = rng.uniform(0, math.tau)
    views = [View(centre, turn + k * math.tau / 8, 0.55 * (-1) ** k) for k in range(8)]
    views = [view._replace(eye=centre - 4 * radius * rotation(view.yaw, view.pitch)[:, 1]) for view in views]
    margin = radius * 0.01
    points, _ = Camera(64, 0.25, radius / 24).capture(mesh, views, low - margin, high + margin)
    if len(points) == 0:  # wire too fine for any pixel
        points = mesh.vertices
    return points[np.resize(rng.permutation(len(points)), count)]


@serial
def _rasterise(
    vertices: np.ndarray, faces: np.ndarray, matrix: np.ndarray, eye: np.ndarray, nearness: np.ndarray, hit: np.ndarray
) -> None:
    """Fill a z-buffer. Edges are tested in homogeneous coordinates, so triangles behind the eye need no clipping."""
    last = len(nearness) - 1.0
    p = np.empty((len(vertices), 5))
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0] - eye[0], vertices[i, 1] - eye[1], vertices[i, 2] - eye[2]
        for axis in range(3):
            p[i, axis] = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z
        inverse = 1 / max(p[i, 2], 1e-6)
        p[i, 3], p[i, 4] = p[i, 0] * inverse, p[i, 1] * inverse
    edges = np.empty((3, 3))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if max(p[a, 2], p[b, 2], p[c, 2]) < _NEAR:
            continue
        top, bottom, left, right = 0.0, last, 0.0, last
        if min(p[a, 2], p[b, 2], p[c, 2]) > 1e-6:
            top = max(top, np.ceil(min(p[a, 4], p[b, 4], p[c, 4])))
            bottom = min(bottom, np.floor(max(p[a, 4], p[b, 4], p[c, 4])))
            left = max(left, np.ceil(min(p[a, 3], p[b, 3], p[c, 3])))
            right = min(right, np.floor(max(p[a, 3], p[b, 3], p[c, 3])))
            if top > bottom or left > right:
                continue
        for k in range(3):
            edges[k, 0] = p[b, 1] * p[c, 2] - p[b, 2] * p[c, 1]
            edges[k, 1] = p[b, 2] * p[c, 0] - p[b, 0] * p[c, 2]
            edges[k, 2] = p[b, 0] * p[c, 1] - p[b, 1] * p[c, 0]
            a, b, c = b, c, a
        volume = edges[0, 0] * p[a, 0] + edges[0, 1] * p[a, 1] + edges[0, 2] * p[a, 2]
        if abs(volume) < 1e-9:
            continue
        across = (edges[0, 0] + edges[1, 0] + edges[2, 0]) / volume
        down = (edges[0, 1] + edges[1, 1] + edges[2, 1]) / volume
        base = (edges[0, 2] + edges[1, 2] + edges[2, 2]) / volume
        for row in range(int(top), int(bottom) + 1):
            start, stop = left, right
            for k in range(3):
                slope, value = edges[k, 0], edges[k, 1] * row + edges[k, 2]
                if slope * volume > 0:
                    start = max(start, -value / slope - _OVERLAP)
                elif slope * volume < 0:
                    stop = min(stop, -value / slope + _OVERLAP)
                elif value * volume < 0:
                    stop = -1.0
            if start > stop:
                continue
            for column in range(np.uint32(np.ceil(start)), np.uint32(stop) + np.uint32(1)):
                near = np.float32(across * column + down * row + base)
                if near > nearness[row, column]:
                    nearness[row, column], hit[row, column] = near, face


@serial
def _fuse(
    nearness: np.ndarray,
    hit: np.ndarray,
    rays: np.ndarray,
    eye: np.ndarray,
    vertices: np.ndarray,
    faces: np.ndarray,
    faults: np.ndarray,
    corner: np.ndarray,
    cells: np.ndarray,
    cell: float,
    seen: np.ndarray,
    points: np.ndarray,
    owners: np.ndarray,
) -> int:
    """Write the returns that fall in cells not yet in the bit set `seen`, and return how many there are."""
    reach, grazing, finest, swell, streaks = faults[0], faults[1], faults[2], faults[3], faults[4]
    count, last, per_cell = 0, len(nearness) - 1, 1 / cell
    columns, rows = int(cells[0]) + 1, int(cells[1]) + 1
    for row in range(last + 1):
        for column in range(last + 1):
            near = nearness[row, column]
            if near * reach < 1:
                continue
            depth = 1 / near
            if streaks > 0 and column < last and nearness[row, column + 1] > 0:
                gap, luck = 1 / nearness[row, column + 1] - depth, (depth * 7919.0) % 1.0
                if luck < streaks and 2 * _STEP < abs(gap) < 1:
                    depth += gap * luck / streaks
            dx = rays[0, 0] * column + rays[0, 1] * row + rays[0, 2]
            dy = rays[1, 0] * column + rays[1, 1] * row + rays[1, 2]
            dz = rays[2, 0] * column + rays[2, 1] * row + rays[2, 2]
            x, y, z = eye[0] + dx * depth, eye[1] + dy * depth, eye[2] + dz * depth
            i, j, k = (x - corner[0]) * per_cell, (y - corner[1]) * per_cell, (z - corner[2]) * per_cell
            if not (0 <= i < cells[0] and 0 <= j < cells[1] and 0 <= k < cells[2]):
                continue
            index = (int(k) * rows + int(j)) * columns + int(i)
            if seen[index >> 3] & (1 << (index & 7)):
                continue
            if finest > 0:
                span, far = int(finest * near + (depth * 7919.0) % 1.0), 1 / (depth + _STEP)
                sideways = max(nearness[row, max(column - span, 0)], nearness[row, min(column + span, last)])
                upways = max(nearness[max(row - span, 0), column], nearness[min(row + span, last), column])
                if min(sideways, upways) < far:
                    continue
            face = hit[row, column]
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            ux, uy = vertices[b, 0] - vertices[a, 0], vertices[b, 1] - vertices[a, 1]
            vx, vy = vertices[c, 0] - vertices[a, 0], vertices[c, 1] - vertices[a, 1]
            uz, vz = vertices[b, 2] - vertices[a, 2], vertices[c, 2] - vertices[a, 2]
            nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
            length, facing = math.sqrt(nx * nx + ny * ny + nz * nz) + 1e-20, nx * dx + ny * dy + nz * dz
            if facing * facing < (grazing * length) ** 2 * (dx * dx + dy * dy + dz * dz):
                continue
            out = (swell if facing < 0 else -swell) / length
            seen[index >> 3] |= 1 << (index & 7)
            points[count, 0], points[count, 1], points[count, 2] = x + nx * out, y + ny * out, z + nz * out
            owners[count] = face
            count += 1
    return count
