"""EvObj's synthetic set (section 5.5 of its supplement): partly seen, unit-size objects of six classes in a room."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from evobj.errors import UserError
from evobj.simulate.camera import Camera, View
from evobj.simulate.collection import mesh_files, plain_name, read_mesh, turn_upright
from evobj.simulate.dice import Dice
from evobj.simulate.generators import FAMILIES, Family, devices
from evobj.simulate.parts import Mesh, rotation
from evobj.simulate.tabletop import Scene

Split = Literal["train", "test"]

SYNSETS = {
    "chair": "03001627", "sofa": "04256520", "telephone": "04401088",
    "airplane": "02691156", "rifle": "04090263", "cabinet": "02933112",
}  # fmt: skip
POINTS = 20_000
LENGTH = 4.0
_FEWEST = 256  # points on an object: at the walls' density a rifle would have too few to be scored
_TEST_EVERY = 5
_ATTEMPTS = 1000
_CAMERA = Camera(pixels=200, spread=math.tan(math.radians(20)), cell=0.01)
_FAMILIES = [
    *FAMILIES.values(),
    *(Family(build.__name__, build, 1) for build in (devices.telephone, devices.airplane, devices.rifle)),
]


@dataclass(frozen=True)
class Shapes:
    """The shapes of one split. Make one with `load`.

    Attributes:
        split: Which scenes they are for.
        files: Each class's mesh files, or None to generate every shape afresh.
        up: The files' up axis.
    """

    split: Split
    files: Mapping[str, Sequence[Path]] | None = None
    up: str = "+y"

    @classmethod
    def load(cls, split: Split, folder: Path | None = None, up: str = "+y") -> "Shapes":
        """Use generated shapes, or the meshes in six subfolders, of which every fifth by name is for "test"."""
        if split not in get_args(Split):
            raise UserError(f"There is no split {split!r}. Use train or test.")
        turn_upright(up)
        if folder is None:
            return cls(split)
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. --shapes takes ShapeNet's, or one laid out like it.")
        files = {}
        for name, synset in SYNSETS.items():
            names = (name, f"{name}s", synset)
            paths = [
                path for sub in sorted(folder.iterdir()) if plain_name(sub.name) in names for path in mesh_files(sub)
            ]
            if len(paths) < 2:
                raise UserError(
                    f"{folder} has {len(paths)} {name} meshes, and training and test each need one. "
                    f"Put two or more in a subfolder named {name} or {synset}."
                )
            files[name] = [path for k, path in enumerate(paths) if (k % _TEST_EVERY == 0) == (split == "test")]
        return cls(split, files, up)

    def draw(self, dice: Dice, name: str) -> Mesh:
        """Draw a shape of one class, standing on z = 0 about the Z axis, with a longest side of 1."""
        if self.files is None:
            mesh = dice.pick({family: family.weight for family in _FAMILIES if family.kind == name}).make(dice)
        else:
            mesh = _upright_mesh(dice.choice(self.files[name]), self.up)
        return mesh.moved(np.eye(3) / max(mesh.size))


@lru_cache(maxsize=512)
def _upright_mesh(path: Path, up: str) -> Mesh:
    return read_mesh(path).moved(turn_upright(up)).grounded()


def make_six_class(shapes: Shapes, seed: tuple[int, ...]) -> Scene:
    """Make a room of 20,000 points with 4 to 8 objects, Z up with the floor at 0. Equal arguments give equal rooms."""
    dice = Dice(f"six-class {shapes.split} {[int(part) for part in seed]}")
    places = None
    while places is None:
        floor = np.array([LENGTH, LENGTH * dice(0.6, 1)])
        names = dice.choices(list(SYNSETS), k=dice.randint(4, 8))
        meshes = [shapes.draw(dice, name).moved(rotation(dice.angle())).grounded() for name in names]
        places = _place(np.array([mesh.size[:2] for mesh in meshes]), floor, dice.arrays())
    clouds = [_seen(mesh, dice) + np.append(at, 0) for mesh, at in zip(meshes, places, strict=True)]

    rng, height = dice.arrays(), dice(1.4, 1.6)
    areas = np.array([floor[1] * height] * 2 + [floor[0] * height] * 2 + [floor.prod()])
    seen = np.array([len(cloud) for cloud in clouds]) * _CAMERA.cell**2
    counts = np.maximum(POINTS * seen / (seen.sum() + areas.sum()), _FEWEST).astype(int)
    clouds = [rng.permutation(cloud)[:count] for cloud, count in zip(clouds, counts, strict=True)]
    # Points in the room's unit cube, each pressed onto one of its four sides or its bottom.
    side = rng.choice(len(areas), POINTS - sum(map(len, clouds)), p=areas / areas.sum())
    shell = rng.random((len(side), 3))
    shell[np.arange(len(side)), side // 2] = side % 2
    clouds.insert(0, (shell - (0.5, 0.5, 0)) * (*floor, height))
    instance = np.repeat(np.arange(-1, len(names), dtype=np.int32), [len(cloud) for cloud in clouds])
    order = rng.permutation(POINTS)
    return Scene(np.concatenate(clouds, dtype=np.float32)[order], instance[order], tuple(names))


def _place(sizes: np.ndarray, floor: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Return (K, 2) centres at which boxes of (K, 2) `sizes` lie apart on the floor, or None if one finds no room."""
    places = np.empty_like(sizes)
    for k, size in enumerate(sizes):
        tries = (rng.random((_ATTEMPTS, 2)) - 0.5) * (floor - size)
        free = (np.abs(tries[:, None] - places[:k]) >= (size + sizes[:k]) / 2).any(2).all(1)
        if not free.any():
            return None
        places[k] = tries[free.argmax()]
    return places


def _seen(mesh: Mesh, dice: Dice) -> np.ndarray:
    """Return the (N, 3) points that two to four cameras see, from 2 units away and up to 30 degrees above."""
    centre, views = np.array([0, 0, mesh.size[2] / 2]), []
    for _ in range(dice.randint(2, 4)):
        yaw, pitch = dice.angle(), math.radians(dice(0, 30))
        views.append(View(centre - 2 * rotation(yaw, pitch)[:, 1], yaw, pitch))
    points, _ = _CAMERA.capture(mesh, views, (-0.75, -0.75, -0.005), (0.75, 0.75, 1.005))
    return points if len(points) else mesh.vertices  # wire too fine for any pixel
