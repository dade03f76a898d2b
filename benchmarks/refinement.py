"""What refinement does to true, rough and classical masks: python benchmarks/refinement.py DATA (needs Open3D)"""

import time
from collections import Counter
from pathlib import Path

import numpy as np
import tyro
from classical import clusters
from common import UPRIGHT, ap_text, gain_text, real_rooms, true_masks
from scipy.spatial import KDTree

import evobj
from evobj.metrics.ap import index_iou, match_scan


def rough(points: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spoil a mask in one of four ways that pretraining does not use."""
    own, way = points[mask], rng.integers(4)
    if way == 0:  # grown by 8 to 15 cm
        return np.flatnonzero(KDTree(own).query(points, distance_upper_bound=rng.uniform(0.08, 0.15))[0] < 1)
    if way == 1:  # shifted by 12 cm, as by a bad registration
        shift = rng.normal(size=3)
        moved = own + 0.12 * shift / np.linalg.norm(shift)
        return np.flatnonzero(KDTree(moved).query(points, distance_upper_bound=0.08)[0] < 1)
    block = np.floor(points / 0.25 + rng.random(3)).astype(int) @ [1, 1009, 1009**2]
    blocks = np.unique(block[mask])
    if way == 2:  # whole 25 cm blocks, a quarter of them lost
        return np.flatnonzero(np.isin(block, blocks[rng.random(len(blocks)) > 0.25]))
    return mask[np.isin(block[mask], blocks[rng.random(len(blocks)) > 0.4])]  # moth-eaten


def classical(points: np.ndarray) -> tuple[list[np.ndarray], list[float]]:
    """The classical pipeline's masks, scored by how near a chair's size they are."""
    masks = clusters(points, thickness=0.03, planes=8, gap=0.08)
    return masks, [float(np.exp(-np.abs(np.ptp(points[mask], axis=0) - [0.65, 0.65, 0.8]).sum())) for mask in masks]


def main(data: Path, /, model: str = "chair") -> None:
    """Input scores are kept throughout."""
    refiner, rng = evobj.Refiner.load(model), np.random.default_rng(0)
    matches = {name: ([], []) for name in ("rough", "classical")}
    kept, untouched, seconds, counts = [], [], Counter(), Counter()
    for room in (room for rooms in real_rooms(data).values() for room in rooms):
        truth, targets = true_masks(room.labels, "chair"), room.labels.targets("chair")
        others = [mask for mask in room.labels.members if (targets[mask] < 0).all()]
        inputs = {"rough": ([rough(room.points, mask, rng) for mask in truth], rng.random(len(truth)))}
        for name, (masks, scores) in (inputs | {"classical": classical(room.points)}).items():
            start = time.perf_counter()
            found = refiner.refine(room.points, masks, scores, **UPRIGHT)
            seconds[name] += (time.perf_counter() - start) * bool(masks)
            counts[name] += len(masks)
            for result, indices in zip(matches[name], (masks, [*map(found.indices, range(len(found)))]), strict=True):
                result.append(match_scan(indices, scores, room.labels))
        found = refiner.refine(room.points, truth + others, **UPRIGHT)
        kept += [index_iou(mask, found.indices(k)) for k, mask in enumerate(truth)]
        untouched += [np.array_equal(mask, found.indices(len(truth) + k)) for k, mask in enumerate(others)]
    for name, (before, after) in matches.items():
        print(f"{name}: {ap_text(before)}; refined: {ap_text(after)}; gain {gain_text(before, after)}")
        print(f"  {1000 * seconds[name] / counts[name]:.1f} ms a mask, with the scan's frame")
    print(f"true masks keep IoU {np.mean(kept):.3f}; {sum(untouched)} of {len(untouched)} other masks are unchanged")


if __name__ == "__main__":
    tyro.cli(main)
