"""The shapes that rooms are furnished with, and which of them are the target."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from evobj.errors import UserError
from evobj.settings import Limits
from evobj.simulate.collection import has_backrest, kind_of, plain_name, read_collection
from evobj.simulate.dice import Dice
from evobj.simulate.generators import FAMILIES
from evobj.simulate.parts import Mesh
from evobj.simulate.six_shapes import SYNSETS, Shapes

MESH_SHARE = 0.35  # of draws, where there is both a generator and a folder of meshes
_VARIANTS = 160  # shapes kept of each background family; targets are generated afresh
_LARGEST_PROP = 2.2  # metres; meshes of unknown categories are shrunk to fit a room
_BESIDE_SIX = frozenset({"waste_bin", "floor_lamp", "plant", "radiator", "curtain", "column"})  # like none of the six


@dataclass(frozen=True, eq=False)
class Shape:
    """A mesh standing on z = 0 about the Z axis and facing -Y, and whether it is of the target category."""

    mesh: Mesh
    target: bool


@dataclass(frozen=True, eq=False)
class Library:
    """Generators and meshes, by kind. Make one with `load`.

    Attributes:
        category: The name of the target.
        kind: The broad kind that the target belongs to. Every shape of this kind is a target.
        families: The names of the generators in use.
        meshes: Meshes by kind. Those of kinds that rooms have no place for are under "prop".
        source: Plain data that identifies the shapes, with no paths.
        scanner: The one kind of scanner that its rooms get by default. None mixes all kinds.
        six: The targets of the category "six-class", in place of families and meshes.
    """

    category: str
    kind: str
    families: frozenset[str]
    meshes: dict[str, list[Mesh]]
    source: dict[str, Any]
    scanner: str | None = None
    six: Shapes | None = None

    @classmethod
    def load(
        cls,
        category: str = "chair",
        shapes: Path | None = None,
        *,
        up: str | None = None,
        size: float | None = None,
        without: tuple[str, ...] = (),
    ) -> "Library":
        """Gather the shapes for one target category.

        Args:
            category: The target. Without `shapes`, it must have a built-in generator, or be "six-class".
            shapes: A folder of target meshes, or one with a subfolder for each category.
            up: The meshes' up axis, such as "+y", where their layout does not tell.
            size: The typical longest side of a target mesh in metres, where that is not evident.
            without: Names of generator families to leave out.

        Raises:
            UserError: If there are no target shapes, or the meshes cannot be used as they are.
        """
        if unknown := sorted(set(without) - FAMILIES.keys()):
            raise UserError(f"There is no shape family {unknown[0]!r}. The families are {', '.join(FAMILIES)}.")
        name = plain_name(category)
        if not name:
            raise UserError(f"--category {category!r} is not a name. Use a word such as chair.")
        if name == "six_class":
            if size is not None:
                raise UserError("Every shape of six-class has a longest side of 1. Leave out --shapes-size.")
            six = Shapes.load("train", shapes, up or "+y")
            return cls(
                category, name, _BESIDE_SIX - {*without}, {}, six.source() | {"without": sorted(without)}, six=six
            )
        kind, kinds = kind_of(name), {family.kind for family in FAMILIES.values()}
        # A target narrower than its kind ("desk") has only its own shapes: the rest could be neither class.
        families = frozenset(
            key
            for key, family in FAMILIES.items()
            if key not in without and (family.kind != kind or name in (kind, key))
        )
        meshes: dict[str, list[Mesh]] = {}
        source: dict[str, Any] = {"meshes": {}, "digest": None, "without": sorted(without)}
        if shapes is not None:
            collection = read_collection(Path(shapes), name, up, size)
            for label, group in collection.meshes.items():
                if kind == "chair" and kind_of(label) == "stool":
                    group = [mesh for mesh in group if not has_backrest(mesh)]
                if group:
                    meshes.setdefault(kind_of(label) if kind_of(label) in kinds | {kind} else "prop", []).extend(group)
                    source["meshes"][label] = len(group)
            source["digest"] = collection.digest
        if kind not in meshes and not any(FAMILIES[key].kind == kind for key in families):
            raise UserError(f"There are no built-in shapes of {category!r}. Give a folder of meshes with --shapes.")
        return cls(category, kind, families, meshes, source)

    def draw(self, dice: Dice, kind: str, favour: Mapping[str, float] | None = None) -> Shape | None:
        """Draw a shape, stretched and mirrored at random, or None if the library has none of this kind.

        Args:
            dice: Decides the shape.
            kind: Such as "chair".
            favour: Factors on the weights of families, with "*" for all others and "meshes" for the folder's.
        """
        favour = favour or {}
        weights = {
            key: weight
            for key, usual in self._weights.get(kind, {}).items()
            if (weight := usual * favour.get(key, favour.get("*", 1))) > 0
        }
        meshes, target = self.meshes.get(kind), kind == self.kind
        if target and self.six:
            mesh, scale, stretch = self.six.draw(dice, dice.choice(list(SYNSETS))), 1.0, 0.08
        elif meshes and (not weights or dice.chance(MESH_SHARE * favour.get("meshes", 1))):
            mesh, stretch = dice.choice(meshes), 0.12
            scale = min(1.0, dice(0.4, 1) * _LARGEST_PROP / max(mesh.size)) if kind == "prop" else 1.0
        elif weights:
            key, scale = dice.pick(weights), dice.triangular(0.86, 1.08, 1.0)
            mesh = FAMILIES[key].make(dice) if target else _variant(key, dice.randrange(_VARIANTS))
            stretch = 0.04 if target else 0.08
        else:
            return None
        wide, deep, tall = (dice(-stretch, stretch) for _ in range(3))
        factors = np.array([(1 + wide) * dice.sign(), 1 + deep, 1 + tall * 0.6]) * scale
        return Shape(mesh.moved(np.diag(factors)), target)

    @cached_property
    def limits(self) -> Limits:
        """The sizes that all but the most extreme 2% of target shapes lie between."""
        dice = Dice(0)
        meshes = [shape.mesh for _ in range(400) if (shape := self.draw(dice, self.kind))]
        radii = [np.linalg.norm(mesh.vertices[:, :2], axis=1).max() for mesh in meshes]
        heights = [mesh.size[2] for mesh in meshes]
        return Limits(*(round(float(end), 3) for values in (radii, heights) for end in np.percentile(values, (1, 99))))

    @cached_property
    def _weights(self) -> dict[str, dict[str, float]]:
        weights: dict[str, dict[str, float]] = {}
        for key, family in FAMILIES.items():
            if key in self.families:
                weights.setdefault(family.kind, {})[key] = family.weight
        return weights


@cache
def _variant(family: str, number: int) -> Mesh:
    return FAMILIES[family].make(Dice(f"{family} {number}"))
