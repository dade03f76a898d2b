"""A scan's true instances, and which of its points each protocol leaves out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from evobj.errors import UserError
from evobj.metrics.classes import SCANNET18, canonical

Protocol = Literal["strict", "scannet", "paper"]


def group_points(ids: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct values of (N,) `ids` that are not negative, ascending, and the ascending points of each."""
    points = np.flatnonzero(ids >= 0)
    points = points[np.argsort(ids[points], kind="stable")]
    values, starts = np.unique(ids[points], return_index=True)
    return values, np.split(points, starts)[1:]


@dataclass(frozen=True)
class Labels:
    """The true instances of one scan.

    Attributes:
        point_count: The scan's N.
        members: The point indices of each instance. Instances may overlap.
        classes: Each instance's class name, "" for a class that the files do not name. None where every instance
            is a target, whatever the category.
        known: The class names that these labels can hold, or None if they can hold any.
        kinds: The broader category of a class, where it has one: {"office chair": "chair"}.
        complete: Whether a point in no instance is known to be background. If not, nobody labelled it.
        room: Scans of one room share this, and intervals resample them together.
    """

    point_count: int
    members: Sequence[np.ndarray]
    classes: Sequence[str] | None = None
    known: Collection[str] | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    complete: bool = False
    room: str | None = None

    @classmethod
    def from_instances(cls, instance: np.ndarray, room: str | None = None) -> "Labels":
        """Labels from (N,) ids of the targets alone. A negative id is background, where a prediction is wrong."""
        return cls(len(instance), group_points(np.asarray(instance))[1], complete=True, room=room)

    def targets(self, category: str) -> np.ndarray:
        """(N,) int32 ids of the category's instances, from 0, and -1 elsewhere. The smaller wins a shared point."""
        if self.known is not None and not any(self._is(name, {canonical(category)}) for name in self.known):
            raise UserError(
                f"the labels have no class {category!r}. Pass --category with one of: "
                + ", ".join(sorted(filter(None, set(self.known))))
            )
        members = self._members_of({canonical(category)})
        ids = np.full(self.point_count, -1, np.int32)
        for k in sorted(range(len(members)), key=lambda k: -len(members[k])):
            ids[members[k]] = k
        return ids

    def void(self, category: str, protocol: Protocol) -> np.ndarray:
        """(N,) bool: the points on which a prediction of `category` is neither right nor wrong."""
        if protocol not in get_args(Protocol):
            raise UserError(f"there is no protocol {protocol!r}. Choose from {', '.join(get_args(Protocol))}")
        if protocol == "paper":
            counted = self._members_of({canonical(category)})
        elif self.complete:
            return np.zeros(self.point_count, bool)
        elif protocol == "scannet":
            counted = self._members_of({canonical(category), *SCANNET18})
        else:
            counted = self.members
        void = np.ones(self.point_count, bool)
        for points in counted:
            void[points] = False
        return void

    def _is(self, name: str, categories: set[str]) -> bool:
        return canonical(name) in categories or self.kinds.get(name) in categories

    def _members_of(self, categories: set[str]) -> Sequence[np.ndarray]:
        if self.classes is None:
            return self.members
        return [points for points, name in zip(self.members, self.classes, strict=True) if self._is(name, categories)]
