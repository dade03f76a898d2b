"""Evolution: retrain the discerner and the completer on accepted candidates, behind a guard that needs no labels."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from evobj import ranks
from evobj.envs.calibration import check_crops
from evobj.envs.reward import Judge
from evobj.envs.rules import Step
from evobj.geometry.boxes import turn_about_z
from evobj.geometry.chamfer import chamfer, nearest_distance
from evobj.geometry.neighbours import resample
from evobj.pretrain import complete, discern
from evobj.pretrain.stream import RoomStream, random_turn
from evobj.pretrain.trainer import Losses, Trainer, device_of, rate
from evobj.settings import DiscoverySettings
from evobj.simulate.crops import Crop, hide_part
from evobj.simulate.rooms import Room

_FEWEST, _MOST_HELD_OUT = 4, 48
_TOLERANCE = 0.02  # the share by which a check may fall, which is about its noise

Checks = dict[str, float]  # higher is better


@dataclass(frozen=True)
class Candidate:
    """An accepted crop: points (n, 3) float16 about its axis, and the mask (n,)."""

    points: np.ndarray
    mask: np.ndarray

    @classmethod
    def of(cls, step: Step, outline: np.ndarray) -> "Candidate":
        """Keep a step's crop, with these rows of its site as the mask."""
        points = step.site.points[step.rows] - np.append(step.xy, 0)
        return cls(points.astype(np.float16), np.isin(step.rows, outline))

    def changed(self, rng: np.random.Generator) -> Crop:
        """A harder copy: turned, stretched, off centre, and sometimes thinned or partly hidden."""
        keep = rng.random(len(self.mask)) < (rng.uniform(0.3, 1) if rng.random() < 0.5 else 1)
        if rng.random() < 0.3:
            keep[self.mask] &= hide_part(self.points[self.mask].astype(np.float32), rng, 0.3)
        keep[self.mask.argmax()] = True
        points = self.points[keep].astype(np.float32) @ random_turn(rng) + np.append(rng.normal(0, 0.03, 2), 0)
        return Crop(points, self.mask[keep], 1.0, np.zeros(len(points), np.float32))


def evolve(
    judge: Judge,
    candidates: Sequence[Candidate],
    stream: RoomStream,
    rooms: Sequence[Room],
    settings: DiscoverySettings,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Retrain the judge's networks in place, on one candidate to every three simulated examples.

    Returns:
        For each network, what `guard` returned. Nothing if there are too few candidates.
    """
    if len(candidates) < _FEWEST:
        return {}
    held = list(candidates[::_FEWEST][:_MOST_HELD_OUT])
    taught = [item for i, item in enumerate(candidates) if i % _FEWEST or i >= _FEWEST * _MOST_HELD_OUT]
    few, teacher = max(1, settings.evolve_batch // 4), copy.deepcopy(judge.completer)

    def real() -> list[Candidate]:
        stream.position += 0.5
        return [taught[i] for i in rng.integers(len(taught), size=few)]

    def discerning() -> Losses:
        crops = [item.changed(rng) for item in real()] + discern.simulated_examples(stream, 3 * few, rng)
        return discern.loss(judge.discerner, crops, rng)

    def completing() -> Losses:
        whole, partial = _hidden(real(), judge, rng)
        with torch.no_grad():
            expected = teacher(whole).fine  # says what the scanner never saw
        out = judge.completer(partial).fine
        recovery = (nearest_distance(whole, out).mean() + 0.5 * chamfer(out, expected).mean()) / teacher.scale
        return complete.loss(judge.completer, complete.simulated_examples(stream, 3 * few, rng), rng) | {
            "real": recovery
        }

    report = {}
    for name, loss, check in (("discerner", discerning, _check_discerner), ("completer", completing, _check_completer)):
        if not (judge.discern if name == "discerner" else judge.complete):
            continue
        net = getattr(judge, name)
        before, checks = copy.deepcopy(net.state_dict()), check(judge, rooms, held)
        trainer = Trainer(net, settings.evolve_learning_rate)
        for step in range(settings.evolve_steps):
            trainer.step(loss, rate(step, settings.evolve_steps))
        report[name] = guard(net, before, checks, lambda check=check: check(judge, rooms, held))  # type: ignore[misc]
    return report


def guard(net: nn.Module, weights: dict[str, Any], before: Checks, check: Callable[[], Checks]) -> dict[str, Any]:
    """Put back the old `weights` if any check is clearly worse than `before`. Returns what was measured and decided."""
    before, after = ranks.gather((before, check()))[0]
    kept = all(after[name] >= value - _TOLERANCE * abs(value) for name, value in before.items())
    if not kept:
        net.load_state_dict(weights)
    return {"kept": kept, "before": before, "after": {name: float(np.nan_to_num(v)) for name, v in after.items()}}


def _hidden(candidates: Sequence[Candidate], judge: Judge, rng: np.random.Generator) -> tuple[torch.Tensor, ...]:
    """Candidates as (B, points, 3): as they were seen, and with a part hidden."""
    whole = [item.points[item.mask].astype(np.float32) @ random_turn(rng) for item in candidates]
    partial = [points[hide_part(points, rng, 0.4)] for points in whole]
    net = judge.completer
    return tuple(resample(clouds, net.sizes.points).to(device_of(net)) for clouds in (whole, partial))


def _mean_iou(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> float:
    return float(np.mean([((a & b).sum() + 1) / ((a | b).sum() + 1) for a, b in zip(first, second, strict=True)]))


def _check_discerner(judge: Judge, rooms: Sequence[Room], held: Sequence[Candidate]) -> Checks:
    def marks(crops: Sequence[np.ndarray]) -> list[np.ndarray]:
        parts = (judge.discerner.predict(crops[i : i + 32])[0] for i in range(0, len(crops), 32))
        return [chance > 0.5 for part in parts for chance in part]

    crops = check_crops(judge, rooms)
    turned = [marks([item.points @ turn_about_z(angle) for item in held]) for angle in (1, 3)]
    return {
        "simulated IoU": _mean_iou(marks([crop.points for crop in crops]), [crop.target for crop in crops]),
        "agreement of rotations": _mean_iou(*turned),
    }


@torch.inference_mode()
def _check_completer(judge: Judge, rooms: Sequence[Room], held: Sequence[Candidate]) -> Checks:
    net = judge.completer
    pairs = [(room.points[room.instance == k], shape) for room in rooms for k, shape in enumerate(room.shapes)]
    seen, shapes = zip(*(pair for pair in pairs if len(pair[0])), strict=True)
    filled = net(resample(seen, net.sizes.points).to(device_of(net))).fine
    whole, partial = _hidden(held, judge, np.random.default_rng(0))
    return {
        "simulated Chamfer, negated": -chamfer(filled, torch.from_numpy(np.stack(shapes)).to(filled)).mean().item(),
        "recovery error, negated": -nearest_distance(whole, net(partial).fine).mean().item(),
    }
