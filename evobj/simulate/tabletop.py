"""Objects on a square floor (UOR) or a round table (UOT), after SPAIR3D's section 4.1 and appendix D.

Lengths are the paper's world units, in which an attention cell has side 1. Z is up, and the floor or table top is at 0.
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.spatial import KDTree

from evobj.errors import UserError
from evobj.geometry.voxels import voxelize
from evobj.simulate.camera import Camera, View
from evobj.simulate.dice import Dice
from evobj.simulate.generators.props import IRREGULAR, REGULAR
from evobj.simulate.parts import CORNERS, Mesh, Parts, rotation

Kind = Literal["uor", "uot"]
Variant = Literal["standard", "crowded", "matrix", "walled"]

POOL = 0.15  # the side of the pooling grid's cells
VIEWS = 10
# The paper gives no size for the ground. These give its share of objects with a neighbour's centre within 2 units.
HALF_FLOOR, TABLE_RADIUS = 5.0, 5.6
WALL_HEIGHT = 2.0
_MARGIN = 1.0  # between an object's centre and the ground's edge
_CLOSEST = 1.0  # between two objects' centres
_MATRIX = (-3.0, -1.0, 1.0, 3.0)
_CAMERA = Camera(pixels=112, spread=0.8, cell=POOL / 2, reach=20.0)
_FAR = 200.0
_GAUGE = Camera(pixels=96, spread=1.4 / _FAR, cell=POOL)  # so distant that its rays are as good as parallel


@dataclass(frozen=True)
class Scene:
    """A scanned scene of K objects, centred on the Z axis.

    Attributes:
        points: (N, 3) float32.
        instance: (N,) int32: 0 to K - 1 on objects, and -1 on the layout.
        names: Each object's type, such as "sphere" or "kettle".
    """

    points: np.ndarray
    instance: np.ndarray
    names: tuple[str, ...]


class Placed(NamedTuple):
    """An object's type, its turned mesh about the Z axis, and the (x, y) where that stands."""

    name: str
    mesh: Mesh
    at: np.ndarray


def make_scene(kind: Kind, seed: tuple[int, ...], variant: Variant = "standard") -> Scene:
    """Place objects and scan them from ten sides. Equal arguments give equal scenes.

    Args:
        kind: "uor" has regular solids on a square floor, and "uot" household objects on a round table.
        seed: Non-negative integers.
        variant: "standard" has 2 to 5 objects, "crowded" 6 to 12, and "matrix" 16 in rows. "walled" is the standard
            scene of the same seed with a wall around it.
    """
    for value, choices in ((kind, get_args(Kind)), (variant, get_args(Variant))):
        if value not in choices:
            raise UserError(f"There are no {value!r} scenes. Use one of {', '.join(choices)}.")
    dice = Dice(int(np.random.SeedSequence([get_args(Kind).index(kind), *seed]).generate_state(1, np.uint64)[0]))
    objects = arrange(kind, variant, dice)
    meshes = [_layout(kind, variant == "walled"), *(one.mesh.moved(np.eye(3), (*one.at, 0)) for one in objects)]
    parts = Parts()
    for mesh in meshes:
        parts.add(mesh)
    owner = np.repeat(np.arange(len(meshes)), [len(mesh.faces) for mesh in meshes])
    points, label = _scan(parts.mesh().moved(rotation(dice.angle())), owner, dice)
    return Scene(points, label.astype(np.int32) - 1, tuple(one.name for one in objects))


def touching(points: np.ndarray, instance: np.ndarray, gap: float = 1.5 * POOL) -> bool:
    """Say whether two objects come within `gap` of each other. The default is the spacing of points on one surface.

    Args:
        points: (N, 3).
        instance: (N,) each point's object, or -1 for the layout.
        gap: In the points' units.
    """
    on_object = instance >= 0
    pairs = instance[on_object][KDTree(points[on_object]).query_pairs(gap, output_type="ndarray")]
    return bool((pairs[:, 0] != pairs[:, 1]).any())


def arrange(kind: Kind, variant: Variant, dice: Dice) -> list[Placed]:
    """Draw objects and their places. One that lands in another slides out until the two just touch."""
    pool, placed = REGULAR if kind == "uor" else IRREGULAR, list[Placed]()
    spots = list(product(_MATRIX, repeat=2))
    count = len(spots) if variant == "matrix" else dice.randint(*((6, 12) if variant == "crowded" else (2, 5)))
    for name in dice.choices(list(pool), k=count):
        while True:
            mesh = dice.choice(pool[name]).make(dice)
            at = np.array(spots[len(placed)] if variant == "matrix" else [dice(-1, 1) * TABLE_RADIUS for _ in "xy"])
            if any(math.dist(at, other.at) < _CLOSEST for other in placed):
                continue
            if variant != "matrix":
                at = at + sum(_way_out(mesh, at, other) for other in placed)
            if _on_ground(kind, mesh, at) and all(math.hypot(*_way_out(mesh, at, other)) < 1e-3 for other in placed):
                placed.append(Placed(name, mesh, at))
                break
    return placed


def _on_ground(kind: Kind, mesh: Mesh, at: np.ndarray) -> bool:
    norm, half = (np.inf, HALF_FLOOR) if kind == "uor" else (2, TABLE_RADIUS)
    return bool(
        np.linalg.norm(at, norm) <= half - _MARGIN
        and np.linalg.norm(mesh.vertices[:, :2] + at, norm, axis=1).max() < half
    )


def _way_out(mesh: Mesh, at: np.ndarray, other: Placed) -> np.ndarray:
    """Return the (2,) move directly away from `other` that frees a mesh from it: zero if they do not meet."""
    distance = math.dist(at, other.at)
    if distance > (math.hypot(*mesh.size[:2]) + math.hypot(*other.mesh.size[:2])) / 2:
        return np.zeros(2)
    direction = (at - other.at) / distance
    contact = (_relief(other.mesh, direction) + _relief(mesh, -direction)[:, ::-1]).max()
    return direction * max(contact - distance, 0)


def _relief(mesh: Mesh, direction: np.ndarray) -> np.ndarray:
    """Return an image of how far a mesh stands out from its axis in a level direction; -inf where there is none."""
    nearness, _ = _GAUGE.render(mesh, View.towards((*(direction * _FAR), 1.3), (0, 0, 1.3)))
    with np.errstate(divide="ignore"):
        return _FAR - 1 / nearness


def _layout(kind: Kind, walled: bool) -> Mesh:
    """The ground, with a wall of no thickness along its edge if asked."""
    angles = np.linspace(0, math.tau, 32, endpoint=False)
    edge = HALF_FLOOR * np.array(CORNERS) if kind == "uor" else TABLE_RADIUS * np.c_[np.cos(angles), np.sin(angles)]
    sides = len(edge)
    faces = [(0, k, k + 1) for k in range(1, sides - 1)]
    if walled:
        for a, b in zip(range(sides), [*range(1, sides), 0], strict=True):
            faces += [(a, b, b + sides), (a, b + sides, a + sides)]
    vertices = np.c_[np.tile(edge, (2, 1)), np.repeat([0, WALL_HEIGHT], sides)]
    return Mesh(vertices.astype(np.float32), np.array(faces, np.int32), np.ones(len(faces), np.uint8))


def _scan(mesh: Mesh, owner: np.ndarray, dice: Dice) -> tuple[np.ndarray, np.ndarray]:
    """Pool each view's points, merge them and pool again. Returns points, and the commonest `owner` of their faces."""
    clouds, faces = [], []
    for k in range(VIEWS):
        angle = k * math.tau / VIEWS
        view = View.towards((7 * math.cos(angle), 7 * math.sin(angle), 3.5 if k % 2 else 6.0), (0, 0, -0.5))
        cloud, face = _CAMERA.capture(mesh, [view], (-7.2, -7.2, -POOL / 4), (7.2, 7.2, 2.6))
        clouds.append(cloud)
        faces.append(face)
    # The grid's place is arbitrary, except that rounding must not split the ground between two layers.
    shift = POOL * np.array([dice(0, 1), dice(0, 1), dice(0.05, 0.95)], np.float32)
    each = voxelize(np.concatenate(clouds) + shift, POOL, np.repeat(np.arange(VIEWS), [len(c) for c in clouds]))
    merged = voxelize(each.centroids, POOL)
    owners = int(owner.max()) + 1
    ballots = merged.of_point[each.of_point] * owners + owner[np.concatenate(faces)]
    votes = np.bincount(ballots, minlength=len(merged.keys) * owners).reshape(-1, owners)
    return merged.centroids - shift, votes.argmax(1)
