"""EvObj's synthetic set (section 5.5 of its supplement): partly seen, unit-size objects of six classes in a room."""

import numpy as np

from evobj.simulate.dice import Dice
from evobj.simulate.parts import rotation
from evobj.simulate.single import SPACING, partly_seen
from evobj.simulate.six_shapes import SYNSETS, Shapes
from evobj.simulate.tabletop import Scene

POINTS = 20_000
LENGTH = 4.0
_FEWEST = 256  # points on an object: at the walls' density a rifle would have too few to be scored
_ATTEMPTS = 1000


def make_six_class(shapes: Shapes, seed: tuple[int, ...]) -> Scene:
    """Make a room of 20,000 points with 4 to 8 objects, Z up with the floor at 0. Equal arguments give equal rooms."""
    dice = Dice(f"six-class {shapes.split} {[int(part) for part in seed]}")
    places = None
    while places is None:
        floor = np.array([LENGTH, LENGTH * dice(0.6, 1)])
        names = dice.choices(list(SYNSETS), k=dice.randint(4, 8))
        meshes = [shapes.draw(dice, name).moved(rotation(dice.angle())).grounded() for name in names]
        places = _place(np.array([mesh.size[:2] for mesh in meshes]), floor, dice.arrays())
    clouds = [partly_seen(mesh, dice, (2, 4)) + np.append(at, 0) for mesh, at in zip(meshes, places, strict=True)]

    rng, height = dice.arrays(), dice(1.4, 1.6)
    areas = np.array([floor[1] * height] * 2 + [floor[0] * height] * 2 + [floor.prod()])
    seen = np.array([len(cloud) for cloud in clouds]) * SPACING**2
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
