"""Thresholds for the reward, from simulated positives and negatives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evobj.envs.reward import Judge
from evobj.errors import UserError
from evobj.geometry.voxels import voxelize
from evobj.simulate.crops import Crop, draw_crop, hide_part, pick_object
from evobj.simulate.library import Library
from evobj.simulate.rooms import Room, make_room

_CHECK_SEED = 1_000_033  # pretraining's seeds are longer tuples, so it never sees these rooms
_MARGIN = 1.1  # real objects are redrawn less well than simulated ones


def check_rooms(library: Library, count: int, voxel: float) -> list[Room]:
    """The fixed simulated rooms for calibration and checks, thinned to one point a half-size voxel as scans are."""
    rooms = []
    for index in range(count):
        room = make_room(library, (_CHECK_SEED, index), size=(3, 5), top=library.limits.top)
        keep = np.unique(voxelize(room.points, voxel / 2).of_point, return_index=True)[1]
        rooms.append(replace(room, points=room.points[keep], instance=room.instance[keep], thing=room.thing[keep]))
    return rooms


def check_crops(judge: Judge, rooms: Sequence[Room]) -> list[Crop]:
    """A fixed set of crops from those rooms."""
    rng = np.random.default_rng(0)
    return [draw_crop(room, judge.limits, rng) for room in rooms for _ in range(5)]


def calibrate(judge: Judge, rooms: Sequence[Room]) -> dict[str, float]:
    """Find each rule's threshold.

    Positives are whole targets. Negatives are other objects, halves of targets, and targets with their surroundings.
    A lost positive costs twice what an accepted negative does, as the discerner stops most negatives first.
    """
    rng = np.random.default_rng(0)
    cases: list[tuple[np.ndarray, np.ndarray, bool]] = []
    for crop in check_crops(judge, rooms):
        if crop.whole > 0.9 and crop.target.sum() > 100:
            spoiled = crop.target.copy()
            spoiled[crop.target] = ~hide_part(crop.points[crop.target], rng, 0.6)
            spoiled = spoiled if rng.random() < 0.5 else crop.points[:, 2] > 0.05
            cases += [(crop.points, crop.target, True), (crop.points, spoiled, False)]
    for room in [*rooms, *rooms]:
        if (other := pick_object(room, rng, target=False)) is not None:
            offset = room.points - np.append(room.points[other, :2].mean(0), 0).astype(np.float32)
            near = np.hypot(offset[:, 0], offset[:, 1]) < 1.2 * judge.limits.max_radius
            cases.append((offset[near], other[near], False))
    cases = [case for case in cases if case[1].any()]
    positive = np.array([case[2] for case in cases], bool)
    if not positive.any() or positive.all():
        raise UserError("the simulated rooms hold too few whole objects to calibrate the reward. Raise check_rooms")
    thresholds = {}
    for rule, errors in judge.errors([case[0] for case in cases], [case[1] for case in cases]).items():
        passed = errors <= errors[:, None]
        best = np.argmax(2 * passed[:, positive].mean(1) - passed[:, ~positive].mean(1))
        thresholds[rule] = _MARGIN * float(errors[best])
    return thresholds
