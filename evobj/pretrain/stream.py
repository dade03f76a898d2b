"""An endless, repeatable supply of simulated rooms, and random changes to them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from evobj.geometry.boxes import turn_about_z
from evobj.simulate.library import Library
from evobj.simulate.rooms import Room, make_room
from evobj.simulate.single import make_single

T = TypeVar("T")
_WINDOW = 160


class Stream(Generic[T]):
    """Draws from a window that slides along a seeded sequence of rooms, so that each room is made once and used often.

    What is drawn depends only on `position` and the generator, so a resumed run draws what an unbroken one would.

    Attributes:
        position: The number of rooms that have left the window. The caller moves it forward.
    """

    def __init__(self, make: Callable[[int], T]) -> None:
        self._make, self.position = make, 0.0
        self._rooms: dict[int, T] = {}

    def draw(self, rng: np.random.Generator, ahead: int = 0) -> T:
        """Return one room of the window, which opens gradually so that a short run makes few rooms."""
        last = int(self.position) + 4 + ahead
        first = max(0, last - _WINDOW)
        index = int(rng.integers(first, last))
        if index not in self._rooms:
            self._rooms = {i: room for i, room in self._rooms.items() if i >= first}
            self._rooms[index] = self._make(index)
        return self._rooms[index]


class RoomStream(Stream[Room]):
    """Simulated rooms with a library's shapes, or with a range of `views`, single objects fused from that many."""

    def __init__(self, library: Library, seed: tuple[int, ...], views: tuple[int, int] | None = None) -> None:
        def make(index: int) -> Room:
            if views:
                return make_single(library, (*seed, index), views)
            return make_room(library, (*seed, index), top=library.limits.top + 0.15)

        super().__init__(make)
        self.library, self.seed = library, seed

    def draw_with_objects(self, rng: np.random.Generator) -> Room:
        """Return a room that holds an object, looking past the window if it has none."""
        ahead = 0
        while not len((room := self.draw(rng, ahead // 8)).shapes):
            ahead += 1
        return room


def random_turn(rng: np.random.Generator) -> np.ndarray:
    """A (3, 3) matrix that turns points about Z, mirrors them half the time and stretches them by up to a tenth."""
    turn = turn_about_z(rng.uniform(0, 2 * np.pi))
    stretch = rng.uniform(0.94, 1.06) * rng.uniform(0.96, 1.04, 3) * [rng.choice([-1, 1]), 1, 1]
    return (stretch[:, None] * turn).astype(np.float32)


def augment(room: Room, rng: np.random.Generator) -> Room:
    """Turn, stretch and shift a room, and sometimes thin it, misjudge its floor or lose parts of its objects."""
    turn = random_turn(rng)
    lift = rng.normal(0, 0.06 if rng.random() < 0.1 else 0.015)
    shift = np.array([*rng.uniform(-1, 1, 2), lift], np.float32)
    keep = np.flatnonzero(~_lost_parts(room, rng))
    if rng.random() < 0.35 and len(keep) > 4000:
        keep = keep[rng.random(len(keep)) < max(0.05 ** rng.random(), 1500 / len(keep))]
    points, shapes = room.points[keep] @ turn + shift, room.shapes @ turn + shift
    return replace(room, points=points, instance=room.instance[keep], thing=room.thing[keep], shapes=shapes)


def _lost_parts(room: Room, rng: np.random.Generator) -> np.ndarray:
    """Mark (N,) the lower part of a few objects, which real scans often lack."""
    lost = np.zeros(len(room.points), bool)
    for k in np.flatnonzero(rng.random(len(room.shapes)) < 0.08):
        own = np.flatnonzero(room.instance == k)
        if len(own):
            height = room.points[own] @ np.array([*rng.normal(0, 0.3, 2), 1])
            lost[own] = height < np.quantile(height, rng.uniform(0.3, 0.7))
    return lost
