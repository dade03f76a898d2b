"""Cylinders cut from simulated rooms, and rough masks in them: what the discerner learns from and is checked on."""

from dataclasses import dataclass

import numpy as np

from evobj.settings import Limits
from evobj.simulate.rooms import Room

_FEWEST_POINTS = 20


@dataclass(frozen=True)
class Crop:
    """The points of an upright cylinder, centred on its axis, in metres with the floor at zero.

    Attributes:
        points: (N, 3) float32.
        target: (N,) bool, the object to mark. All False if there is none.
        whole: The share of that object's points that the cylinder holds.
        hint: (N,) 1 inside a rough mask and -1 outside, or all 0.
    """

    points: np.ndarray
    target: np.ndarray
    whole: float
    hint: np.ndarray


def draw_crop(room: Room, limits: Limits, rng: np.random.Generator, hinted: bool = False) -> Crop:
    """Cut a cylinder near a target, near another object or anywhere.

    Without a hint, the object to mark is the target whose centre is nearest the axis, if that is within
    `centred(limits)`. With one, it is the target that the hint overlaps most.
    """
    choice = rng.random()
    subject = pick_object(room, rng, target=choice < 0.68) if choice < 0.93 else None
    if subject is None:
        subject = ball(
            room.points, room.points[rng.integers(len(room.points))], rng.uniform(0.5, 1.2) * limits.max_radius
        )
    own = room.points[subject]
    anchor = own[rng.integers(len(own)), :2] if np.ptp(own[:, :2], axis=0).max() > 2.5 * limits.max_radius else None
    spread = limits.max_radius * rng.choice([0.1, 0.2, 0.35], p=[0.5, 0.35, 0.15]) * (0.5 if hinted else 1)
    axis = (own[:, :2].mean(0) if anchor is None else anchor) + rng.normal(0, spread, 2)
    radius = limits.max_radius * (rng.uniform(1.05, 1.3) if hinted or rng.random() < 0.5 else rng.uniform(0.6, 1.5))
    centred_points = room.points - np.append(axis, 0).astype(np.float32)
    distance = centred_points[:, 0] ** 2 + centred_points[:, 1] ** 2
    index = np.flatnonzero((distance <= max(radius**2, distance.min())) & (room.points[:, 2] <= limits.top))
    points, instance = centred_points[index], room.instance[index]

    labelled = room.instance >= 0
    sizes = np.bincount(room.instance[labelled], minlength=1)
    hint = np.zeros(len(points), np.float32)
    if hinted and subject[index].any():
        rough = roughen(points, subject[index], room.thing[index], limits, rng)
        shared = np.bincount(instance[rough] + 1, minlength=len(sizes) + 1)[1:]
        merit, hint = shared / (sizes + rough.sum() - shared + 1) - 0.12, 2 * rough.astype(np.float32) - 1
    else:
        sums = [np.bincount(room.instance[labelled], centred_points[labelled, a], len(sizes)) for a in (0, 1)]
        merit = centred(limits) - np.hypot(*sums) / np.maximum(sizes, 1)
    merit[sizes < _FEWEST_POINTS] = -1
    target = (instance == merit.argmax()) & (merit.max() > 0)
    return Crop(points, target, target.sum() / max(sizes[merit.argmax()], 1), hint)


def centred(limits: Limits) -> float:
    """How far from a crop's axis, in metres, an object's centre may be for it to count as the one at the centre."""
    return 0.5 * limits.max_radius


def pick_object(room: Room, rng: np.random.Generator, target: bool) -> np.ndarray | None:
    """The (N,) mask of a random target, or of another object (large ones are likelier). None if there is none."""
    sizes = np.bincount(room.thing[(room.thing >= 0) & ((room.instance >= 0) == target)], minlength=1)
    odds = (sizes >= _FEWEST_POINTS) * (1.0 if target else np.sqrt(sizes))
    return room.thing == rng.choice(len(odds), p=odds / odds.sum()) if odds.any() else None


def ball(points: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    """The (N,) mask of the points within `radius` of `centre`."""
    offset = points - centre
    return np.einsum("ij,ij->i", offset, offset) <= radius**2


def hide_part(points: np.ndarray, rng: np.random.Generator, most: float = 0.5) -> np.ndarray:
    """The (N,) mask of what is left of an object when up to `most` of it is cut away by a plane or a ball."""
    if rng.random() < 0.6:
        order = points @ ([0, 0, rng.choice([-1, 1, 1])] if rng.random() < 0.5 else rng.normal(size=3))
    else:
        order = np.linalg.norm(points - points[rng.integers(len(points))], axis=1)
    return order >= np.quantile(order, rng.uniform(0.1, 1) * most)


def roughen(
    points: np.ndarray, mask: np.ndarray, thing: np.ndarray, limits: Limits, rng: np.random.Generator
) -> np.ndarray:
    """Spoil a mask (N,) as other segmenters do, with lost parts, floor, neighbours and speckle; or leave it exact."""
    rough, own, size = mask.copy(), points[mask], limits.max_radius
    if rng.random() < 0.15:
        return rough
    if rng.random() < 0.55:
        rough[mask] = hide_part(own, rng, 0.55)
    if rng.random() < 0.3:  # the floor beneath
        rough |= (points[:, 2] < 0.05) & ball(points[:, :2], own[:, :2].mean(0), rng.uniform(0.3, 1) * size)
    if rng.random() < 0.25:  # a neighbour, whole or in part
        other = thing == thing[rng.integers(len(thing))]
        rough |= other & ball(points, own.mean(0), rng.uniform(0.5, 1.6) * size)
    for _ in range(rng.integers(1, 5) if rng.random() < 0.4 else 0):
        rough |= ball(points, own[rng.integers(len(own))] + rng.normal(0, 0.1 * size, 3), rng.uniform(0.1, 0.4) * size)
    if rng.random() < 0.15:
        margin = rng.uniform(-0.03, 0.15) * size
        rough |= ((points > own.min(0) - margin) & (points < own.max(0) + margin)).all(1)
    if rng.random() < 0.3:
        rough = np.where(
            rough, rng.random(len(rough)) > 0.4 * rng.random(), rng.random(len(rough)) < 0.08 * rng.random()
        )
    return rough
