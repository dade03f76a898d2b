"""How well the Chamfer error tells real objects from other things, as AUROC: python benchmarks/reward.py DATA"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import tyro
from common import real_rooms, true_masks

from evobj.envs.reward import Judge
from evobj.envs.sites import Site
from evobj.inference.model import Model
from evobj.ranks import pick_device
from evobj.settings import RewardSettings


def main(data: Path, /, model: str = "chair") -> None:
    """Score true masks, other labelled objects, and fragments (a random 30 to 60% of a true mask, cut by a plane)."""
    opened, device, rng = Model.open(model), pick_device(), np.random.default_rng(0)
    judge, segmenter = Judge.load(opened, RewardSettings(), device), opened.load("segmenter", device)
    cases, accepted = defaultdict(list), []
    for room in (room for rooms in real_rooms(data).values() for room in rooms):
        site, targets = Site.of(room.rooms(), segmenter), room.labels.targets(opened.category)
        things = [("target", mask) for mask in true_masks(room.labels, opened.category)]
        things += [
            ("other object", mask)
            for mask, name in zip(room.labels.members, room.labels.classes, strict=True)
            if name not in ("floor", "wall", "ceiling") and (targets[mask] < 0).all()
        ]
        for kind, mask in things:
            own = np.setdiff1d(site.of_point[mask], [-1])
            if len(own) < 60:
                continue
            rows, points = site.crop(site.points[own, :2].mean(0), 1.15 * judge.limits.max_radius)
            if (inside := np.isin(rows, own)).sum() >= 60:
                cases[kind].append((points, inside))
            if kind == "target":
                accepted.append(judge.assess([points])[0].outcome)
                along = points @ rng.normal(size=3)
                cases["fragment"].append((points, inside & (along < np.quantile(along[inside], rng.uniform(0.3, 0.6)))))
    errors = {kind: judge.errors(*zip(*pairs, strict=True)) for kind, pairs in cases.items()}
    print({kind: len(pairs) for kind, pairs in cases.items()})
    for rule, positive in errors["target"].items():
        areas = {kind: (positive[:, None] < errors[kind][rule]).mean() for kind in ("other object", "fragment")}
        print(f"{rule}: " + ", ".join(f"{kind} {area:.3f}" for kind, area in areas.items()))
    print("A crop on each target:", {outcome: accepted.count(outcome) for outcome in sorted(set(accepted))})


if __name__ == "__main__":
    tyro.cli(main)
