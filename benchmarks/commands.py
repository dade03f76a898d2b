"""Time each command and public call on a small and a large input: python benchmarks/commands.py. Linux only.

Commands run as new processes, so their figures include the imports. Those take over twice as long where Python has
no cached bytecode, as with PYTHONDONTWRITEBYTECODE. No input here was used for tuning.
"""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from typing import Any

import gymnasium
import numpy as np
from common import peak_mib

import evobj
from evobj.data.write import write_ply
from evobj.metrics.labels import group_points
from evobj.simulate.library import Library
from evobj.simulate.rooms import make_room
from evobj.simulate.tabletop import make_scene

SEED, STEPS = 1_000_121, 50
Cloud = tuple[np.ndarray, np.ndarray]  # points (N, 3) and instance (N,)


def clouds() -> tuple[Cloud, Cloud]:
    """A room of 20,000 points, and a floor of 2 million that is tiled from other rooms."""
    library, rng = Library.load("chair"), np.random.default_rng(SEED)
    first, *rooms = (make_room(library, (SEED, i), scanner="handheld", size=(4, 5.5)) for i in range(13))
    keep = np.sort(rng.permutation(len(first.points))[:20_000])
    points, instances = [], []
    while sum(map(len, points)) < 2_000_000:
        room = rooms[(i := len(points)) % len(rooms)]
        points.append(room.points + np.float32([i % 7 * 7.7, i // 7 * 7.7, 0]))
        instances.append(np.where(room.instance < 0, -1, room.instance + 1000 * i))
    return (first.points[keep], first.instance[keep]), (np.concatenate(points), np.concatenate(instances))


def measure(points: np.ndarray, instance: np.ndarray, scene: np.ndarray, count: int) -> dict[str, str]:
    """One column of the table, for a scan, a SPAIR3D scene and a number of simulated scenes. Writes files here."""
    rough = np.where(points[:, 2] > 0.25, instance, -1)  # the legs are lost
    masks = group_points(rough)[1]
    write_ply("scans/scan.ply", points, fields={"scalar_instance": instance})
    write_ply("scene.ply", scene)
    np.save("rough.npy", rough)
    column = {"Scan": f"{len(points):,} points, {len(masks)} masks", "SPAIR3D scene": f"{len(scene):,} points"}
    column["Simulated scenes"] = str(count)

    def command(name: str, options: str) -> None:
        before = sum(os.times()[2:4])
        seconds, mib = peak_mib(["-m", "evobj", *f"{name} {options}".split()])
        column[f"`{name}`"] = f"{seconds:.1f} s ({sum(os.times()[2:4]) - before:.1f}), {mib:.0f} MiB"

    def call(name: str, work: Callable[[], Any]) -> Any:
        start, cpu = time.perf_counter(), time.process_time()
        answer = work()
        column[name] = f"{1e3 * (time.perf_counter() - start):,.0f} ms ({1e3 * (time.process_time() - cpu):,.0f})"
        return answer

    command("segment", "scans --out found")
    command("segment --model spair3d-uor", "--out objects scene.ply")
    command("refine", "scans --masks rough.npy --out refined")
    command("evaluate", "--env folder --data scans")
    command("evaluate --predictions", "found --env folder --data scans")
    command("view", "refined")
    for kind in ("rooms", "six-class", "uor", "uot"):
        command(f"simulate {kind}", f"--count {count} --seed {SEED} --out {kind}")

    segmenter, refiner = call("`Segmenter.load`", evobj.Segmenter.load), call("`Refiner.load`", evobj.Refiner.load)
    found = call("`Segmenter.segment`", lambda: segmenter.segment(points))
    call("`Refiner.refine`", lambda: refiner.refine(points, masks))
    call("`Found.masks`", lambda: found.masks)
    call("`Found.boxes`", lambda: found.boxes)
    env = call("`gymnasium.make`", lambda: gymnasium.make("evobj/Discovery-v0", scans=points))
    call("The first `reset`", lambda: env.reset(seed=SEED))
    env.action_space.seed(SEED)
    call(f"{STEPS} `step`s", lambda: [env.step(env.action_space.sample())[2] and env.reset() for _ in range(STEPS)])
    return column


def main() -> None:
    """Print the table."""
    small, large = clouds()
    scenes = [make_scene("uor", (SEED, 0), variant).points for variant in ("standard", "matrix")]
    # Compile and load the kernels before anything is timed.
    evobj.Refiner.load().refine(small[0], small[1])
    evobj.Segmenter.load("spair3d-uor").segment(scenes[0])
    gymnasium.make("evobj/Discovery-v0", scans=small[0]).reset(seed=0)
    columns = []
    for cloud, scene, count in zip((small, large), scenes, (2, 40), strict=True):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            columns.append(measure(*cloud, scene, count))
    print("| Time (CPU time) | Small | Large |\n|---|--:|--:|")
    for name in columns[0]:
        print("|", " | ".join([name, *(column[name] for column in columns)]), "|")


if __name__ == "__main__":
    main()
