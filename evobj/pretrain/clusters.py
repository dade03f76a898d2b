"""SPAIR3D's label-free warm start: clusters above the support stand in for objects, and are pushed together.

Points are in object sizes, Z up, with the support at zero.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from evobj.geometry.boxes import turn_about_z, upright_box
from evobj.models.batch import BACKGROUND, UNKNOWN
from evobj.models.spair3d.foreground import RAISED, SPACING, Foreground, components
from evobj.pretrain.stream import random_turn

_CLEARANCE = 0.03  # the least height at which a point counts as an object's
_FEWEST_POINTS, _MOST_POINTS = 20, 2000
_COMPACT, _DENT = 1.7, 0.15  # a cluster this short, or whose outline has no deeper dent, is taken for one object
_SAMPLE = 96


@dataclass(frozen=True)
class Cluster:
    """Connected points above the support, with the support at their feet.

    Attributes:
        points: (N, 3) float32.
        own: (N,) bool, false on the support.
        single: Whether it looks like one object.
    """

    points: np.ndarray
    own: np.ndarray
    single: bool

    @property
    def middle(self) -> np.ndarray:
        """The (3,) point of the support under its centre of mass."""
        return self.points[self.own].mean(0) * np.array([1, 1, 0], np.float32)


@dataclass(frozen=True)
class Clustered:
    """A scene: its clusters, (M, 3) points spread over all of it, and the number of its points."""

    clusters: list[Cluster]
    sample: np.ndarray
    count: int

    @classmethod
    def of(cls, scene: Foreground) -> "Clustered":
        """Cluster a scene. Specks, and clusters too large to learn from, are left out."""
        points, below = scene.points[scene.near], scene.points[:, 2].clip(-RAISED, 0)
        noise = np.sqrt(2 * np.mean(below[below > -RAISED] ** 2)) if (below > -RAISED).any() else 0.0
        raised, clusters = points[points[:, 2] > RAISED], []
        if len(raised):
            number = components(raised, 1.6 * SPACING)[KDTree(raised).query(points)[1]]
            sizes = np.bincount(number)
            for k in np.flatnonzero((sizes >= _FEWEST_POINTS) & (sizes <= _MOST_POINTS)):
                own = points[number == k, 2] > np.clip(3 * noise, _CLEARANCE, RAISED)
                if np.count_nonzero(points[number == k, 2] > 1.2 * RAISED) >= _FEWEST_POINTS // 2:
                    clusters.append(Cluster(points[number == k], own, _looks_single(points[number == k][own])))
        sample = scene.points[np.random.default_rng(len(points)).integers(len(scene.points), size=_SAMPLE)]
        return cls(clusters, sample, len(scene.points))


@dataclass(frozen=True)
class Example:
    """Part of a scene to learn from.

    Attributes:
        points: (N, 3) float32 clusters with the support at their feet.
        owner: (N,) each point's cluster from 0, `BACKGROUND`, or `UNKNOWN` in a cluster that may be several objects.
        sample: (M, 3) float32 points spread over the whole scene.
        count: The number of the whole scene's points.
    """

    points: np.ndarray
    owner: np.ndarray
    sample: np.ndarray
    count: int

    @classmethod
    def of(cls, clusters: list[Cluster], scene: Clustered, rng: np.random.Generator) -> "Example":
        """Join clusters in the place of a scene's own, at a random heading and stretch."""
        owner = [np.where(one.own, k if one.single else UNKNOWN, BACKGROUND) for k, one in enumerate(clusters)]
        turn, shift = random_turn(rng), np.array([*rng.uniform(-1, 1, 2), 0], np.float32)
        points = np.concatenate([one.points for one in clusters])
        if rng.random() < 0.3:
            points = points + rng.normal(0, rng.uniform(0, 0.02), points.shape).astype(np.float32) * (
                points[:, 2:] > 0.06
            )
        return cls(points @ turn + shift, np.concatenate(owner), scene.sample @ turn + shift, scene.count)


def push_together(clusters: list[Cluster], rng: np.random.Generator) -> list[Cluster]:
    """Leave the first cluster in its place, and slide each of the others up to those before it, from any side."""
    placed = clusters[:1]
    for cluster in clusters[1:]:
        side = turn_about_z(rng.uniform(0, 2 * np.pi)).astype(np.float32)
        heading = turn_about_z(rng.uniform(0, 2 * np.pi)).astype(np.float32)
        moved = (cluster.points - cluster.middle) @ heading + placed[rng.integers(len(placed))].middle
        fixed, moving = np.concatenate([one.points[one.own] for one in placed]) @ side, moved[cluster.own] @ side
        across, facing = KDTree(fixed[:, 1:]).query(moving[:, 1:], 6, distance_upper_bound=0.6 * SPACING)
        ahead = (np.append(fixed[:, 0], -np.inf)[facing] - moving[:, :1]).max()
        if np.isfinite(across).any():
            gap = rng.uniform(-0.1, 0.06) if rng.random() < 0.7 else rng.uniform(0.06, 0.6)
            placed = _meet(placed, replace(cluster, points=moved + np.float32(ahead + gap) * side[:, 0]), rng)
    return placed


def _meet(placed: list[Cluster], new: Cluster, rng: np.random.Generator) -> list[Cluster]:
    """Add a cluster, without the points that a scanner would not see in the gap or would pool with the other side's."""
    hidden, met = rng.uniform(0.05, 0.2), []
    for old in placed:
        lost = []
        for one, other in ((old, new), (new, old)):
            distance = KDTree(other.points[other.own]).query(one.points, distance_upper_bound=hidden)[0]
            lost.append(distance < hidden * rng.uniform(0.2, 1, len(distance)))
        feet = KDTree(old.points[~lost[0] & ~old.own]).query(new.points, distance_upper_bound=0.7 * SPACING)[0]
        lost[1] |= np.isfinite(feet) & ~new.own
        if min(np.mean(~gone[one.points[:, 2] > RAISED]) for gone, one in zip(lost, (old, new), strict=True)) < 0.6:
            return placed
        old, new = (Cluster(c.points[~gone], c.own[~gone], c.single) for gone, c in zip(lost, (old, new), strict=True))
        met.append(old)
    return [*met, new]


def _looks_single(points: np.ndarray) -> bool:
    """Whether (N, 3) points are compact or have a convex outline, as objects that touch seldom do."""
    if upright_box(points)[3] < _COMPACT:
        return True
    corners = points[ConvexHull(points[:, :2], qhull_options="QJ").vertices, :2]
    outline = np.linspace(corners, np.roll(corners, 1, 0), 8).reshape(-1, 2)
    return bool(KDTree(points[:, :2]).query(outline)[0].max() < _DENT)
