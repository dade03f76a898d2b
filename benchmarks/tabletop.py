"""ARI, SC and mSC on unseen UOR or UOT scenes, beside plane removal with clustering.

python benchmarks/tabletop.py uor --model spair3d-uor
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import tyro
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

import evobj
from evobj.draw.spread import check_plot_path, write_spread
from evobj.metrics.partition import TITLES, compare, mean_with_interval
from evobj.simulate.tabletop import Kind, Scene, Variant, make_scene, touching

TEST_SEED, TUNING_SEED = 1_000_039, 1_000_081
THICKNESSES = (0.005, 0.01, 0.02, 0.05)
DISTANCES = (0.14, 0.155, 0.17, 0.185, 0.2, 0.25, 0.3)
SMALLEST = (15, 40, 65)
BASELINE = "planes and clusters"


def off_planes(points: np.ndarray, thickness: float) -> np.ndarray:
    """The indices of the points that are left once RANSAC has removed each plane that holds 6% of the scene."""
    rng, left = np.random.default_rng(0), np.arange(len(points))
    while len(left) > 0.06 * len(points):
        rest = points[left]
        a, b, c = rest[rng.integers(len(rest), size=(3, 200))]
        normals = np.cross(b - a, c - a)
        lengths = np.linalg.norm(normals, axis=1)
        normals, a = normals[lengths > 1e-6] / lengths[lengths > 1e-6, None], a[lengths > 1e-6]
        best = (np.abs(rest[::8] @ normals.T - (a * normals).sum(1)) < thickness).sum(0).argmax()
        on_plane = np.abs((rest - a[best]) @ normals[best]) < thickness
        if on_plane.sum() < 0.06 * len(points):
            break
        left = left[~on_plane]
    return left


def cluster(points: np.ndarray, left: np.ndarray, distance: float, smallest: int) -> np.ndarray:
    """(N,) objects, from joining the points `left` within `distance`.

    Crumbs under `smallest` points join the nearest cluster, and one nearly as wide as the scene is a curved wall.
    """
    instance, rest = np.full(len(points), -1), points[left]
    pairs = KDTree(rest).query_pairs(distance, output_type="ndarray")
    _, group = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(rest),) * 2), directed=False)
    large = np.bincount(group)[group] >= smallest
    if large.any():
        gap, nearest = KDTree(rest[large]).query(rest[~large])
        group[~large] = np.where(gap < 1, group[large][nearest], -1)
        for k in np.unique(group[large]):
            if np.ptp(rest[group == k, :2], axis=0).min() > 0.7 * np.ptp(points[:, :2], axis=0).min():
                group[group == k] = -1
        instance[left] = group
    return instance


def tuned_baseline(scenes: Sequence[Scene]) -> Callable[[np.ndarray], np.ndarray]:
    """The baseline with the settings that give the highest sum of the three scores on these labelled scenes."""
    totals = dict.fromkeys(product(THICKNESSES, DISTANCES, SMALLEST), 0.0)
    for scene in scenes:
        left = {thickness: off_planes(scene.points, thickness) for thickness in THICKNESSES}
        for setting in totals:
            totals[setting] += sum(compare(scene.instance, cluster(scene.points, left[setting[0]], *setting[1:])))
    thickness, distance, smallest = max(totals, key=totals.__getitem__)
    print(f"{BASELINE}, tuned on {len(scenes)} other scenes: {thickness=}, {distance=}, {smallest=}")
    return lambda points: cluster(points, off_planes(points, thickness), distance, smallest)


def model_instance(segmenter: "evobj.Segmenter", points: np.ndarray) -> np.ndarray:
    return segmenter.segment(points, up="+z", units="m").instance


def scores_text(scores: np.ndarray, form: str = ".3f") -> str:
    """The means of (S, 3) scores with their 95% intervals."""
    columns = zip(TITLES, *mean_with_interval(scores), strict=True)
    return ", ".join(f"{title} {mean:{form}} ({low:{form}} to {high:{form}})" for title, mean, low, high in columns)


def main(
    kind: Kind,
    /,
    model: tuple[str, ...] = (),
    variant: Variant = "standard",
    count: int = 500,
    tuning: int = 100,
    plot: Path | None = None,
) -> None:
    """Score the baseline and each model. Each is also compared, scene by scene, with those before it.

    Args:
        kind: The set of scenes.
        model: Model folders or shipped models.
        variant: Its variant.
        count: How many scenes are scored.
        tuning: How many other scenes of the same variant the baseline is tuned on.
        plot: A PNG file for the spread of the scores.
    """
    if plot:
        check_plot_path(plot)
    models = {name: partial(model_instance, evobj.Segmenter.load(name)) for name in model}
    methods = {BASELINE: tuned_baseline([make_scene(kind, (TUNING_SEED, i), variant) for i in range(tuning)])} | models
    scenes = [make_scene(kind, (TEST_SEED, i), variant) for i in range(count)]
    scores = {}
    for name, method in methods.items():
        method(scenes[0].points)  # compiles kernels
        start = time.perf_counter(), time.process_time()
        found = [method(scene.points) for scene in scenes]
        wall, cpu = np.subtract((time.perf_counter(), time.process_time()), start) * 1000 / count
        print(f"{name}: {wall:.1f} ms a scene ({cpu:.1f} ms of CPU)", flush=True)
        scores[name] = np.array([compare(scene.instance, ids) for scene, ids in zip(scenes, found, strict=True)])

    touch = np.array([touching(scene.points, scene.instance) for scene in scenes])
    for title, chosen in (("all", np.ones(count, bool)), ("with touching objects", touch)):
        print(f"\n{kind} {variant}, {title}: {chosen.sum()} scenes")
        for k, name in enumerate(scores if chosen.any() else ()):
            print(f"  {name}: {scores_text(scores[name][chosen])}")
            for other in list(scores)[:k]:
                print(f"    less {other}: {scores_text((scores[name] - scores[other])[chosen], '+.3f')}")
    if plot:
        write_spread(plot, TITLES, scores)


if __name__ == "__main__":
    tyro.cli(main)
