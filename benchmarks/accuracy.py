"""A model on real rooms, turned and thinned, and on harder simulated scans: python benchmarks/accuracy.py DATA"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import tyro
from common import UPRIGHT, Labelled, ap_text, gain_text, real_rooms

import evobj
from evobj.geometry.boxes import turn_about_z
from evobj.metrics.ap import ScanMatches, match_scan, summarize
from evobj.metrics.labels import Labels
from evobj.simulate.library import Library
from evobj.simulate.rooms import make_room


def main(data: Path, /, model: str = "chair", simulated: int = 30) -> None:
    """`simulated` is the number of rooms of each kind."""
    segmenter, rng = evobj.Segmenter.load(model), np.random.default_rng(0)
    (category,), (default,) = segmenter.categories, segmenter.min_scores.values()

    def match(room: Labelled) -> ScanMatches:
        found = segmenter.segment(room.points, min_score=0, **UPRIGHT)
        return match_scan([*map(found.indices, range(len(found)))], found.score, room.labels, category)

    def thin(room: Labelled) -> tuple[ScanMatches, ScanMatches]:
        """Segment all points, and a quarter of them. Both answers are scored on that quarter."""
        keep = rng.random(len(room.points)) < 0.25
        members = [(np.cumsum(keep) - 1)[own[keep[own]]] for own in room.labels.members]
        labels = replace(room.labels, point_count=int(keep.sum()), members=members)
        found = segmenter.segment(room.points, min_score=0, **UPRIGHT)
        whole = match_scan([np.flatnonzero(mask[keep]) for mask in found.masks], found.score, labels, category)
        return whole, match(Labelled(room.points[keep], labels))

    sets = real_rooms(data)
    usual = {env: [*map(match, rooms)] for env, rooms in sets.items()}
    rooms, both = [room for part in sets.values() for room in part], [m for part in usual.values() for m in part]
    for name, matches in (usual | {"both": both}).items():
        print(f"{name}: {ap_text(matches)}, F1 {summarize(matches, default).f1:.1f}", flush=True)
    empty = [(m.scores < default).all() for m in both if not m.targets]
    print(f"no object in {sum(empty)} of the {len(empty)} rooms without one")
    if not simulated:
        return
    turned = [match(replace(room, points=room.points @ turn_about_z(rng.uniform(0, 6.28)))) for room in rooms]
    thinned = zip(*map(thin, rooms), strict=True)
    print(f"turned: {gain_text(both, turned)}; a quarter of the points: {gain_text(*thinned)}")

    library = Library.load(category)
    for kind in ("handheld", "tripod", "tablet", "laser", "no floor", "tight rows"):
        scanner, matches, seed = kind if " " not in kind else None, [], 0
        while len(matches) < (simulated // 3 if kind == "tight rows" else simulated):
            room, seed = make_room(library, (1_000_039, seed), scanner=scanner, size=(4, 6)), seed + 1
            keep = room.points[:, 2] > (0.06 if kind == "no floor" else -np.inf)
            if kind != "tight rows" or len(room.shapes) >= 20:
                matches.append(match(Labelled(room.points[keep], Labels.from_instances(room.instance[keep]))))
        print(f"simulated, {kind}: {ap_text(matches)}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
