"""The mask memory: what discovery knows about each scan, and the labels that it makes for the segmenter."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evobj.envs.reward import Judge
from evobj.envs.rules import Step, overlap
from evobj.envs.sites import Site, Sites
from evobj.models.batch import BACKGROUND, UNKNOWN
from evobj.simulate.crops import centred

_SAME_OBJECT, _AGREED = 0.3, 0.6  # shares of the smaller mask, and of the union
_SURE = 0.9  # the quality that an object needs if the segmenter saw nothing of it
_CROP, _SLACK = 1.15, 1.2  # in re-scoring: times the largest radius, and times the threshold


@dataclass(frozen=True)
class Stored:
    """An accepted mask as packed rows of its site, its centre on the floor, and the judge's figures."""

    rows: np.ndarray
    x: float
    y: float
    quality: float
    error: float


@dataclass
class Knowledge:
    """One scan's accepted masks, and its packed rows that are clearly on no object."""

    masks: list[Stored] = field(default_factory=list)
    background: np.ndarray = field(default_factory=lambda: pack(np.zeros(0, int)))


def pack(rows: np.ndarray) -> np.ndarray:
    """Compress ascending rows to a few hundred bytes, so that a thousand scans take little memory."""
    flags = np.zeros(rows.max(initial=0) + 1, bool)
    flags[rows] = True
    return np.frombuffer(zlib.compress(np.packbits(flags).tobytes()), np.uint8).copy()


def unpack(packed: np.ndarray) -> np.ndarray:
    """The rows that `pack` was given."""
    return np.flatnonzero(np.unpackbits(np.frombuffer(zlib.decompress(packed.tobytes()), np.uint8)))


def trusted_outline(step: Step) -> np.ndarray | None:
    """The rows to learn from, or None if the step failed or the frozen segmenter casts doubt on it.

    The agent tries an object many times, so a fragment or a look-alike passes the judge in the end. Where the segmenter
    agrees, its mask is taken, as it has seen more context from several sides. Both networks tend to leave
    out unfamiliar parts, so what only the discerner marks is added.
    """
    if step.result == "failed":
        return None
    site, mask = step.site, step.mask
    shared = np.bincount(site.proposal[mask] + 1, minlength=2)[1:]
    proposed = np.flatnonzero(site.proposal == shared.argmax())
    if shared.max() > _AGREED * (len(mask) + len(proposed) - shared.max()):
        return np.union1d(proposed, mask[site.proposal[mask] < 0])
    return mask if step.verdict.quality >= _SURE and site.belief[mask].mean() < 0.1 else None


def learned_from(steps: Sequence[tuple[Step, np.ndarray | None]], judge: Judge, snapped: bool) -> dict[int, Knowledge]:
    """What steps with their trusted outlines show about each scan. Masks `snapped` to superpoints stay as they are.

    A point is background only where the discerner and the frozen segmenter both see nothing, and where the discerner
    had reason to look: beside an accepted mask, or at the centre of a crop that it firmly rejected.
    """
    news: dict[int, Knowledge] = {step.scan: Knowledge() for step, _ in steps}
    background: dict[int, list[np.ndarray]] = {scan: [np.zeros(0, int)] for scan in news}
    for step, outline in steps:
        verdict = step.verdict
        clear = (verdict.chance < 0.2) & (step.site.belief[step.rows] < 0.1)
        if outline is not None:
            (x, y), outline = step.site.points[outline, :2].mean(0).tolist(), step.mask if snapped else outline
            news[step.scan].masks.append(Stored(pack(outline), x, y, verdict.quality, verdict.error))
            background[step.scan].append(step.rows[clear])
        elif verdict.quality < 0.05:
            central = np.linalg.norm(step.site.points[step.rows, :2] - step.xy, axis=1) < centred(judge.limits)
            background[step.scan].append(step.rows[clear & central])
    for scan, parts in background.items():
        news[scan].background = pack(np.concatenate(parts))
    return news


class MaskMemory:
    """Keeps the best mask of each object that has been found."""

    def __init__(self) -> None:
        self.scans: dict[int, Knowledge] = {}

    def __len__(self) -> int:
        return sum(len(known.masks) for known in self.scans.values())

    def add(self, news: dict[int, Knowledge]) -> None:
        """Merge what `learned_from` returned."""
        for scan, new in news.items():
            known = self.scans.setdefault(scan, Knowledge())
            known.background = pack(np.append(unpack(known.background), unpack(new.background)))
            known.masks = _best(known.masks + new.masks)

    def rescore(self, sites: Sites, judge: Judge, scans: Sequence[int]) -> dict[int, list[Stored]]:
        """Judge the stored masks of these scans again, and return those that still pass, with their new errors.

        They get some slack, since this is one try and each was accepted as the best of many.
        """
        passed, radius = {}, _CROP * judge.limits.max_radius
        for scan in scans:
            masks = self.scans[scan].masks
            cuts = [sites[scan].crop(np.array([mask.x, mask.y]), radius) for mask in masks]
            inside = [np.isin(rows, unpack(mask.rows)) for (rows, _), mask in zip(cuts, masks, strict=True)]
            errors = judge.errors([points for _, points in cuts], inside)[judge.rule].tolist()
            passed[scan] = [
                Stored(**vars(mask) | {"error": error})
                for mask, error in zip(masks, errors, strict=True)
                if error <= _SLACK * judge.threshold
            ]
        return passed

    def example(self, scan: int, site: Site, side: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A round window of width `side` about one of a scan's masks, as points (n, 3) and labels (n,)."""
        known, labels = self.scans[scan], np.full(len(site.points), UNKNOWN, np.int32)
        labels[unpack(known.background)] = BACKGROUND
        for number, mask in reversed(list(enumerate(known.masks))):
            labels[unpack(mask.rows)] = number
        chosen = known.masks[rng.integers(len(known.masks))]
        rows, points = site.crop(np.array([chosen.x, chosen.y]) + rng.uniform(-0.15, 0.15, 2) * side, side / 2)
        return points, labels[rows]

    def state(self) -> dict[int, Any]:
        """The memory as arrays and plain data."""
        return {
            scan: {"masks": [vars(mask) for mask in known.masks], "background": known.background}
            for scan, known in self.scans.items()
        }

    def restore(self, state: dict[int, Any]) -> None:
        """Go back to what `state` returned."""
        self.scans = {
            scan: Knowledge([Stored(**mask) for mask in known["masks"]], known["background"])
            for scan, known in state.items()
        }


def _best(masks: list[Stored]) -> list[Stored]:
    """Keep the best of overlapping masks, best first. Containment favours neither the larger nor the smaller."""
    kept: list[tuple[Stored, np.ndarray]] = []
    for mask in sorted(masks, key=lambda mask: mask.error - mask.quality):
        rows = unpack(mask.rows)
        if all(overlap(rows, other) < _SAME_OBJECT for _, other in kept):
            kept.append((mask, rows))
    return [mask for mask, _ in kept]
