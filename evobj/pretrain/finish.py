"""The thresholds that a model needs beside its weights, found in simulated rooms."""

from collections.abc import Sequence

import numpy as np
import torch

from evobj.envs.calibration import calibrate
from evobj.envs.reward import NETWORKS, Judge
from evobj.inference.model import Model
from evobj.inference.search import VIEWS, find_in_room
from evobj.metrics.ap import ScanMatches, match_scan, summarize
from evobj.metrics.labels import Labels
from evobj.models.mask_transformer import MaskTransformer
from evobj.settings import RewardSettings
from evobj.simulate.rooms import Room


def match_rooms(net: MaskTransformer, rooms: Sequence[Room], views: int = VIEWS) -> list[ScanMatches]:
    """Segment simulated rooms, and match the objects with the true ones."""
    results = [find_in_room(net, room.points, views) for room in rooms]
    return [
        match_scan([item.index for item in found], [item.score for item in found], Labels.from_instances(room.instance))
        for room, found in zip(rooms, results, strict=True)
    ]


def set_min_score(model: Model, rooms: Sequence[Room], device: torch.device) -> None:
    """Set the default score for the segmenter as stored, if the model has or can borrow one."""
    holder = model.holder("segmenter")
    if holder is model:
        matches, scores = match_rooms(model.load("segmenter", device), rooms), np.arange(20, 85, 5) / 100
        f1 = np.nan_to_num([summarize(matches, score).f1 for score in scores])
        model.min_score = float(scores[f1 >= f1.max() - 1].min())  # the plateau's low end, as real objects score less
    elif holder:
        model.min_score = holder.min_score


def set_calibration(model: Model, rooms: Sequence[Room], device: torch.device) -> None:
    """Set the reward's thresholds for the networks as stored, if the model has or can borrow all three."""
    if all(map(model.holder, NETWORKS)):
        thresholds = calibrate(Judge.load(model, RewardSettings(), device), rooms)
        model.calibration = {"digest": model.digest(*NETWORKS), "thresholds": thresholds}
