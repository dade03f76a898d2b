"""What a result looks like: its pictures, the colours of its cloud, and its count in words."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from evobj.data.scan import Scan
from evobj.draw.colors import object_colors
from evobj.draw.cutaway import ceiling_cut
from evobj.draw.picture import draw_room, sheet
from evobj.draw.thin import sample, sample_objects, union
from evobj.inference.found import Found

_CHUNK = 1 << 20


def storeys(points: np.ndarray, instance: np.ndarray, found: Found) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Thin a scan's (N, 3) points and take the ceilings off, keeping the objects in (N,) `instance` well covered.

    Yields:
        For each storey, ascending indices into the scan, and those points in local coordinates.
    """
    count = len(found.frame.floors)
    budget = min(500_000 * count, 2_000_000)
    index = sample(len(points), budget)
    if len(points) > budget:
        index = union(index, sample_objects(instance, budget // 4))
    local, storey = found.frame.to_rooms(points.take(index, axis=0))
    known = np.array([*(category != "unknown" for category in found.category), False])  # others may be the ceiling
    for level in range(count):
        chosen = np.flatnonzero(storey == level)
        room = local.take(chosen, axis=0)
        shown = (room[:, 2] <= ceiling_cut(room)) | known[instance[index[chosen]]]
        yield index[chosen[shown]], room.compress(shown, axis=0)


def pictures(name: str, points: np.ndarray, found: Found) -> Iterator[tuple[str, Image.Image]]:
    """Draw the result for a scan's (N, 3) points: one picture of it all and, for a building, one of each storey.

    Yields:
        The end of each picture's file name, and the picture.
    """
    mixed = len(set(found.category)) > 1
    labels = [f"{k} {found.category[k] if mixed else ''} {score:.2f}" for k, score in enumerate(found.score)]
    small, captions = [], []
    for level, (index, local) in enumerate(storeys(points, found.instance, found)):
        span = np.ptp(local[sample(len(local), 1000)], axis=0).max() if len(local) else 0
        width = int(np.clip(40 * span, 720, 1600))
        instance, size = found.instance[index], (width, width * 3 // 4)
        oblique = draw_room(local, instance, labels=labels, size=size, cut_ceiling=False)
        top = draw_room(local, instance, labels=labels, size=size, cut_ceiling=False, view="top")
        if len(found.frame.floors) == 1:
            yield ".png", sheet([oblique, top], 2, [f"{name}: {found_summary(found)}", ""])
            return
        captions.append(f"{name}, storey {level}: {found_summary(found, level)}")
        yield f".storey-{level}.png", sheet([oblique, top], 2, [captions[-1], ""])
        small.append(oblique.resize((800, 600), Image.Resampling.BOX if width > 800 else Image.Resampling.BILINEAR))
    yield ".png", sheet(small, int(np.ceil(np.sqrt(len(small)))), captions)


def found_summary(found: Found, storey: int | None = None) -> str:
    """A count such as "3 objects (2 chair, 1 table)" or "2 masks (2 refined)", of one storey or of all."""
    kinds = np.array(found.category if found.status is None else found.status, str)
    kinds = kinds if storey is None else kinds[found.storey == storey]
    parts = ", ".join(f"{count} {kind}" for kind, count in zip(*np.unique(kinds, return_counts=True), strict=True))
    noun = ("object" if found.status is None else "mask") + "s" * (len(kinds) != 1)
    return f"{len(kinds)} {noun} ({parts})" if parts else f"no {noun}"


def cloud_colors(scan: Scan, instance: np.ndarray) -> np.ndarray:
    """(N, 3) uint8: each object in its colour, and the rest in grey, as bright as the scan's own colour."""
    colors = np.full((len(instance), 3), 180, np.uint8)
    for start in range(0, len(instance), _CHUNK):
        part = slice(start, start + _CHUNK)
        if scan.colors is not None:
            colors[part] = (60 + scan.colors[part] @ np.array([0.21, 0.41, 0.08], np.float32))[:, None]
        inside = start + np.flatnonzero(instance[part] >= 0)
        colors[inside] = object_colors(instance[inside])
    return colors
