"""A tiny room of boxes, and stand-ins for the networks that find its two seats by position."""

import numpy as np

from evobj.geometry.frame import infer_frame
from evobj.inference.found import Found

SEATS = np.array([[1.0, 1.0], [3.0, 2.0]])


def box_surface(random, low, high, density):
    low, sides = np.array(low, float), np.subtract(high, low)
    faces = []
    for axis in range(3):
        face = random.random((int(2 * density * sides.prod() / sides[axis]), 3))
        face[:, axis] = face[:, axis].round()
        faces.append(low + face * sides)
    return np.concatenate(faces)


def room(seed=0, density=100):
    """A closed 5 x 4 x 2.6 m room with two seats: (N, 3) points and (N,) instance."""
    random = np.random.default_rng(seed)
    parts = [box_surface(random, [0, 0, 0], [5, 4, 2.6], density)]
    parts += [box_surface(random, [x - 0.25, y - 0.25, 0.1], [x + 0.25, y + 0.25, 0.6], 400) for x, y in SEATS]
    return np.concatenate(parts), np.repeat([-1, 0, 1], list(map(len, parts))).astype(np.int32)


def building(count):
    """`count` rooms, 3 m above each other."""
    return np.concatenate([room(level)[0] + [0, 0, 3 * level] for level in range(count)])


def found_from(points, masks, scores, frame, category="chair", **more):
    instance = np.full(len(points), -1, np.int32)
    boxes, storey = np.full((len(masks), 7), np.nan), np.full(len(masks), -1, np.int32)
    for k in np.argsort(scores):
        if len(masks[k]):
            instance[masks[k]] = k
            boxes[k] = *points[masks[k]].mean(axis=0), *np.ptp(points[masks[k]], axis=0), 0.5
            storey[k] = frame.to_rooms(points[masks[k]])[1][0]
    joined = np.concatenate([np.empty(0, int), *masks]).astype(np.int32)
    offsets = np.cumsum([0, *map(len, masks)])
    return Found(instance, np.float32(scores), joined, offsets, boxes, (category,) * len(masks), storey, frame, **more)


class FakeNetworks:
    """Both a Segmenter and a Refiner. It notes how it was called."""

    def __init__(self):
        self.calls = []

    def load(self, *models, device):
        self.identity = [{"name": name, "category": name, "digest": name.encode().hex()} for name in models]
        self.device = device
        return self

    def segment(self, points, *, min_score, up, units, surface):
        self.calls.append({"min_score": min_score, "up": up, "units": units})
        frame = infer_frame(points, "z", units or "m")
        metres = (points - np.nanmin(points, axis=0)) * frame.scale
        masks = [
            np.flatnonzero((abs(metres - [x, y, 3 * level + 0.35]) < 0.3).all(axis=1))
            for level in range(len(frame.floors))
            for x, y in SEATS
        ]
        scores = [score for score in 0.9 * 0.5 ** np.arange(len(masks)) if score >= (min_score or 0)]
        return found_from(points, masks[: len(scores)], scores, frame, self.identity[0]["category"])

    def refine(self, points, masks, scores=None, *, up, units, surface):
        """Remove the floor from each mask."""
        self.calls.append({"up": up, "units": units})
        kept = [mask[points[mask, 2] > 0.05] for mask in masks.indices]
        first = [[other.tolist() for other in kept].index(mask.tolist()) for mask in kept]
        duplicate_of = np.array([-1 if k == j else j for k, j in enumerate(first)], np.int32)
        status = tuple(
            "duplicate" if j >= 0 else "refined" if len(after) < len(before) else "unchanged"
            for j, after, before in zip(duplicate_of, kept, masks.indices, strict=True)
        )
        scores = 0.8 * 0.5 ** np.arange(len(kept)) if masks.scores is None else masks.scores
        frame = infer_frame(points, "z", "m")
        return found_from(points, kept, scores, frame, status=status, duplicate_of=duplicate_of)


def rough_masks(points, instance):
    """(4, N) bool: a seat with the floor under it, a clean seat, the first seat again, and nothing."""
    under = (np.linalg.norm(points[:, :2] - SEATS[0], axis=1) < 0.7) & (points[:, 2] == 0)
    return np.stack([(instance == 0) | under, instance == 1, instance == 0, instance == 9])


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
