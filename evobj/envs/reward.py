"""The judge of candidates: discern, complete, reconstruct, and compare by Chamfer distance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from evobj.envs.undiscerned import mark_by_prior
from evobj.geometry.chamfer import chamfer, nearest_distance
from evobj.geometry.neighbours import farthest_points, resample, spaced
from evobj.inference.model import Model
from evobj.models.completer import Completer
from evobj.models.discerner import Discerner
from evobj.models.reconstructor import Reconstructor
from evobj.settings import Limits, RewardSettings

NETWORKS = ("discerner", "completer", "reconstructor")
MIN_QUALITY = 0.6
_FEWEST_POINTS = 40
_UNSEEN_WEIGHT = 0.3
_AT_ONCE = 64


@dataclass(frozen=True)
class Verdict:
    """What the judge made of one crop of N points.

    Attributes:
        chance: (N,) the discerner's foreground probability. The candidate is where it is above a half.
        quality: The IoU that the discerner expects of the candidate.
        error: The Chamfer error, as a share of the candidate's longest side. Infinite if a gate stopped it first.
        outcome: "accepted", or why not: "empty", "no object", "wrong size" or "error too high".
    """

    chance: np.ndarray
    quality: float
    error: float
    outcome: str


@dataclass
class Judge:
    """The three networks behind the reward, in eval mode, with the `RewardSettings` that they follow."""

    discerner: Discerner
    completer: Completer
    reconstructor: Reconstructor
    limits: Limits
    rule: str
    threshold: float
    discern: bool = True
    complete: bool = True

    @classmethod
    def load(cls, model: Model, settings: RewardSettings, device: torch.device) -> "Judge":
        """Read a model's networks. The threshold is NaN unless it is set, or was calibrated for these weights."""
        discerner, completer, reconstructor = (model.load(network, device) for network in NETWORKS)
        stored = model.calibration
        holds = stored and stored["digest"] == model.digest(*NETWORKS) and settings.complete
        threshold = settings.threshold or (stored["thresholds"][settings.rule] if stored and holds else np.nan)
        stages = settings.discern, settings.complete
        return cls(discerner, completer, reconstructor, model.limits, settings.rule, threshold, *stages)

    def assess(self, crops: Sequence[np.ndarray]) -> list[Verdict]:
        """Judge crops (N, 3), centred on their axes, in one pass through each network."""
        verdicts = [Verdict(np.zeros(len(crop), np.float32), 0.0, np.inf, "empty") for crop in crops]
        filled, plausible = [i for i, crop in enumerate(crops) if len(crop) >= _FEWEST_POINTS], []
        if filled:
            some = [crops[i] for i in filled]
            marks = self.discerner.predict(some) if self.discern else mark_by_prior(self.reconstructor, some)
            for i, chance, quality in zip(filled, *marks, strict=True):
                verdicts[i] = Verdict(chance, float(quality), np.inf, self._gate(crops[i][chance > 0.5], quality))
                plausible += [i] * (not verdicts[i].outcome)
        errors = self.errors([crops[i] for i in plausible], [verdicts[i].chance > 0.5 for i in plausible])
        for i, error in zip(plausible, errors[self.rule].tolist(), strict=True):
            outcome = "accepted" if error <= self.threshold else "error too high"
            verdicts[i] = Verdict(verdicts[i].chance, verdicts[i].quality, error, outcome)
        return verdicts

    def errors(self, crops: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """The Chamfer errors (B,) of candidates under each rule, from crops (N, 3) and non-empty masks (N,)."""
        parts = [self._errors(crops[i : i + _AT_ONCE], masks[i : i + _AT_ONCE]) for i in range(0, len(crops), _AT_ONCE)]
        observed, paper = np.concatenate([np.zeros((2, 0)), *parts], 1)
        return {"observed": observed, "paper": paper}

    @torch.inference_mode()
    def redraw(self, candidates: Sequence[np.ndarray]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return B non-empty candidates (N, 3) as sampled, as completed and as reconstructed, each (B, points, 3)."""
        observed = resample(candidates, self.completer.sizes.points).to(self.reconstructor.seeds.device)
        completed = self.completer(observed).fine if self.complete else observed
        count = min(self.reconstructor.sizes.points, completed.shape[1])
        redrawn = self.reconstructor(completed.take_along_dim(farthest_points(completed, count)[..., None], 1))[0]
        return observed, completed, redrawn

    def _gate(self, candidate: np.ndarray, quality: float) -> str:
        if len(candidate) < _FEWEST_POINTS or quality < MIN_QUALITY:
            return "no object"
        radius = np.hypot(*np.ptp(candidate[:, :2], axis=0)) / 2  # up to 1.42 times the true one
        return "" if 0.6 * self.limits.min_radius <= radius <= 1.6 * self.limits.max_radius else "wrong size"

    def _errors(self, crops: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> np.ndarray:
        observed, completed, redrawn = self.redraw([crop[mask] for crop, mask in zip(crops, masks, strict=True)])
        others = torch.from_numpy(np.stack([*map(_surroundings, crops, masks)])).to(observed.device)

        # A redrawn point far from the candidate counts in full if the scan has a surface there that the mask left out.
        # If the scan has nothing there, the scanner may not have seen it.
        missing, nearest_other = nearest_distance(redrawn, observed), nearest_distance(redrawn, others)
        weight = torch.where(nearest_other < missing.clamp(max=0.08 * self.limits.max_radius), 1.0, _UNSEEN_WEIGHT)
        tied = nearest_distance(observed, redrawn).mean(1) + (weight * missing).mean(1)
        side = (observed.amax(1) - observed.amin(1)).amax(1).clamp(min=1e-3)
        return (torch.stack([tied, chamfer(completed, redrawn)]) / side).cpu().numpy()


def _surroundings(crop: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A fixed number of the crop's other points, above the floor; or far away, if there are none."""
    others = crop[~mask & (crop[:, 2] > 0.05)]
    return spaced(others, 1024).astype(np.float32) if len(others) else np.full((1024, 3), 1e3, np.float32)
