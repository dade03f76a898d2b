"""Built-in shape generators, by family."""

from collections.abc import Callable
from typing import NamedTuple

from evobj.simulate.dice import Dice
from evobj.simulate.generators import chairs, clutter, furniture, tables
from evobj.simulate.parts import Mesh, Parts

Builder = Callable[[Parts, Dice], None]


class Family(NamedTuple):
    """A generator, the kind of object that it makes, and how common it is within that kind."""

    kind: str
    build: Builder
    weight: float

    def make(self, dice: Dice) -> Mesh:
        """Generate one shape, standing on z = 0 about the Z axis and facing -Y."""
        parts = Parts()
        self.build(parts, dice)
        return parts.mesh().grounded()


_KINDS: dict[str, dict[Builder, float]] = {
    "chair": {
        chairs.wooden: 13,
        chairs.stacking: 10,
        chairs.cantilever: 6,
        chairs.shell: 9,
        chairs.office: 22,
        chairs.folding: 2.5,
        chairs.tablet_arm: 1.5,
        chairs.tub: 5,
        chairs.armchair: 12,
        chairs.modular: 3.5,
        chairs.recliner: 4,
        chairs.framed_armchair: 7,
        chairs.lounger: 3,
        chairs.saucer: 1,
        chairs.auditorium: 2,
        chairs.beam: 1,
    },
    "table": {
        tables.dining_table: 4,
        tables.conference_table: 1,
        tables.round_table: 2,
        tables.desk: 4,
        tables.workstation: 1,
        tables.coffee_table: 1.5,
        tables.side_table: 1.5,
        tables.console: 0.8,
    },
    "sofa": {furniture.sofa: 4, furniture.corner_sofa: 1},
    "lamp": {clutter.floor_lamp: 1, clutter.table_lamp: 1},
    "bin": {clutter.waste_bin: 1},
    "box": {clutter.boxes: 1},
}
_OWN_KIND: tuple[Builder, ...] = (
    *(furniture.ottoman, furniture.bench, furniture.stool, furniture.toilet, furniture.sink, furniture.bathtub),
    *(furniture.bed, furniture.cabinet, furniture.nightstand, furniture.shelf, furniture.counter, furniture.appliance),
    *(furniture.radiator, furniture.stairs, furniture.door, furniture.column, furniture.partition, furniture.curtain),
    *(clutter.backpack, clutter.suitcase, clutter.pillow, clutter.pile, clutter.plant, clutter.fan, clutter.monitor),
    *(clutter.laptop, clutter.printer, clutter.trinket, clutter.cart, clutter.ladder, clutter.bicycle),
    *(clutter.person, clutter.assembly, clutter.jumble, clutter.coats, clutter.cleaner, furniture.fixture),
)

FAMILIES: dict[str, Family] = {
    **{build.__name__: Family(kind, build, share) for kind, group in _KINDS.items() for build, share in group.items()},
    **{build.__name__: Family(build.__name__, build, 1) for build in _OWN_KIND},
}
