"""Our speed beside each peer, in one run on a quiet machine: python benchmarks/speed.py [PART ...]

Needs the dev and bench extras. Each comparison first checks that the answers agree.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import gymnasium
import numpy as np
import open3d
import torch
import tyro
from common import peak_mib
from peers import PlainUNet, SpconvUNet
from scipy.spatial import KDTree
from stable_baselines3.common.vec_env import DummyVecEnv

import evobj
from evobj.data.read import read_scan
from evobj.data.write import write_ply
from evobj.envs.rules import CHANNELS, Rules
from evobj.geometry.chamfer import chamfer
from evobj.geometry.neighbours import farthest_points
from evobj.geometry.voxels import voxelize
from evobj.inference.model import Model
from evobj.models.batch import VoxelBatch
from evobj.models.sparse_conv import Pyramid, sparse_conv
from evobj.pretrain.stages import STAGES
from evobj.pretrain.stream import RoomStream
from evobj.pretrain.trainer import Trainer, seeded
from evobj.settings import Settings
from evobj.simulate.crops import draw_crop
from evobj.simulate.library import Library
from evobj.simulate.rooms import make_room

CPU, LIBRARY, MODEL = torch.device("cpu"), Library.load("chair"), Model.open("chair")


def timed(work: Callable[[], Any], threads: int = 2, seconds: float = 0.3, least: int = 3) -> float:
    """The best time of several calls, after one to warm up."""
    torch.set_num_threads(threads)
    work()
    times: list[float] = []
    while len(times) < least or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def show(name: str, ours: float, peer: str, theirs: float) -> None:
    """Print one comparison."""
    print(f"{name}: {1000 * ours:.3f} ms; {peer} {1000 * theirs:.3f} ms; {theirs / ours:.1f}x", flush=True)


def matmul_peak(threads: int) -> float:
    """FLOP a second, by the faster of torch's and NumPy's BLAS on one thread, times the threads."""
    code = (
        "import numpy as np, torch, timeit; a = np.ones((1536, 1536), 'f4'); t = torch.from_numpy(a);"
        "print(min(timeit.repeat(lambda: a @ a, number=1) + timeit.repeat(lambda: t @ t, number=1)))"
    )
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS")} | {"OMP_NUM_THREADS": "1"}
    return threads * 2 * 1536**3 / float(subprocess.check_output([sys.executable, "-c", code], env=environment))


def room_points(scan: Path | None, chairs: range = range(6, 100)) -> np.ndarray:
    """240,000 points of a simulated room, or the given scan. The first with any number of chairs is an auditorium."""
    if scan:
        return read_scan(scan).points
    rooms = (make_room(LIBRARY, (5, seed), scanner="handheld", size=(6, 7)) for seed in range(1000))
    points = next(room.points for room in rooms if len(room.points) >= 240_000 and len(room.shapes) in chairs)
    return np.random.default_rng(0).permutation(points)[:240_000]


def unet(points: np.ndarray) -> None:
    """The default U-Net, and one convolution."""
    net, rng = MODEL.load("segmenter", CPU).unet, np.random.default_rng(0)
    cut = np.sort(voxelize(points, 0.05).centroids[:, 0])[:40_000][-1]
    crops = [draw_crop(make_room(LIBRARY, i), LIBRARY.limits, rng).points for i in range(64)]
    batches = {
        "room": VoxelBatch.of([points[points[:, 0] < cut]], 0.05, CPU),
        "64 crops": VoxelBatch.of(crops, 0.05, CPU),
    }
    for name, batch in batches.items():
        args, name = (batch.features, batch.voxels.keys), f"U-Net, {name}, {len(batch.cloud)} voxels"
        spconv, plain = SpconvUNet(net.eval()), PlainUNet(net)
        with torch.no_grad():
            theirs = timed(partial(spconv, *args), threads=1)
            for peer in (spconv, plain):
                torch.testing.assert_close(net(*args), peer(*args), atol=2e-3, rtol=2e-3)
            for threads in (1, 2):
                show(f"{name}, forward, {threads} threads", timed(partial(net, *args), threads), "spconv", theirs)
        net.train()
        ours, theirs = (timed(lambda f=f, args=args: f(*args).square().mean().backward()) for f in (net, plain))
        show(f"{name}, forward and backward", ours, "plain torch", theirs)
    wiring, peak = Pyramid.build(batches["room"].voxels.keys, 1, CPU).same[0], matmul_peak(2)
    for width in (32, 64, 96):
        x, weight = torch.randn(wiring.table.shape[1], width), torch.randn(27, width, width)
        rate = 2 * width**2 * int((wiring.table >= 0).sum()) / timed(partial(sparse_conv, x, weight, wiring))
        print(
            f"Convolution, {width} channels: {rate / 1e9:.0f} GFLOP/s, {rate / peak:.0%} of matmul's {peak / 1e9:.0f}"
        )


def distances(_: np.ndarray) -> None:
    """Chamfer distance. With gradients, a search gives the indices and torch does the rest."""

    def by_cdist(a: torch.Tensor, b: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        table = torch.cdist(a, b)
        return table.argmin(1), table.argmin(0)

    def by_scipy(a: torch.Tensor, b: torch.Tensor) -> list[torch.Tensor]:
        return [torch.from_numpy(KDTree(q).query(p, workers=1 + (len(p) > 1024))[1]) for p, q in ((a, b), (b, a))]

    def with_gradients(search: Callable[..., Any], a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        ab, ba = (torch.stack(part)[..., None] for part in zip(*map(search, a.detach(), b.detach()), strict=True))
        return (a - b.take_along_dim(ab, 1)).norm(dim=2).mean(1) + (b - a.take_along_dim(ba, 1)).norm(dim=2).mean(1)

    def plain_cdist(a: torch.Tensor, b: torch.Tensor) -> float:
        table = torch.cdist(a, b)
        return float(table.amin(1).mean() + table.amin(0).mean())

    def plain_scipy(a: torch.Tensor, b: torch.Tensor) -> float:
        return sum(KDTree(q).query(p, workers=1 + (len(p) > 1024))[0].mean() for p, q in ((a, b), (b, a)))

    def plain_open3d(a: torch.Tensor, b: torch.Tensor) -> float:
        p, q = (as_open3d(cloud.numpy()) for cloud in (a, b))
        return (
            np.asarray(p.compute_point_cloud_distance(q)).mean() + np.asarray(q.compute_point_cloud_distance(p)).mean()
        )

    peak = matmul_peak(2)
    for pairs, size in ((1, 256), (16, 256), (256, 256), (1, 1024), (256, 1024), (1, 4096), (256, 4096)):
        a, b = (torch.nn.functional.normalize(torch.randn(pairs, size, 3), dim=2) for _ in range(2))
        name, expected = f"Chamfer, {pairs} pairs of {size}", chamfer(a, b)
        some = min(pairs, 16)  # the peers take one pair at a time, so their time for the rest follows
        peers = {"cdist": plain_cdist, "SciPy": plain_scipy, "Open3D": plain_open3d}
        assert all(abs(peer(a[0], b[0]) - expected[0]) < 1e-3 for peer in peers.values())
        times = {key: timed(lambda f=f, a=a[:some], b=b: [*map(f, a, b)], seconds=0.1) for key, f in peers.items()}
        best, ours = min(times, key=times.__getitem__), timed(partial(chamfer, a, b), least=2)
        show(name, ours, best, times[best] * pairs / some)
        slopes, times = {}, {}
        searches = {"cdist": partial(with_gradients, by_cdist), "SciPy": partial(with_gradients, by_scipy)}
        for key, function in {"ours": chamfer, **searches}.items():
            p, q = (cloud[: pairs if key == "ours" else some].clone().requires_grad_() for cloud in (a, b))
            work = partial(lambda f, p, q: torch.autograd.grad(f(p, q).sum(), (p, q)), function, p, q)
            times[key], slopes[key] = timed(work, seconds=0.1, least=2) * pairs / len(p), work()[0][0]
        assert (slopes["ours"] - slopes["SciPy"]).abs().mean() * size < 1e-2
        best = min(searches, key=times.__getitem__)
        show(f"{name}, with gradients", times["ours"], best, times[best])
    share = 16 * pairs * size**2 / ours / peak
    print(f"Chamfer, as all pairs at 8 FLOP a distance: {share:.0%} of matmul's {peak / 1e9:.0f} GFLOP/s")


def as_open3d(points: np.ndarray) -> Any:
    """An Open3D cloud."""
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(np.float64)))


def sampling(points: np.ndarray) -> None:
    """Farthest-point sampling and voxelising."""
    for size, count in ((1024, 256), (20_000, 1024)):
        some = points[:: len(points) // size][:size].astype(np.float32)
        cloud, tensor = as_open3d(some), torch.from_numpy(some)[None]
        theirs = partial(cloud.farthest_point_down_sample, count)
        picked = some[farthest_points(tensor, count)[0]]
        assert (KDTree(np.asarray(theirs().points)).query(picked)[0] < 1e-6).mean() > 0.99
        show(
            f"Farthest points, {count} of {size}",
            timed(partial(farthest_points, tensor, count)),
            "Open3D",
            timed(theirs),
        )
    for size in (10_000, len(points)):
        some = (points[:size] - points[:size].min(0) + 0.025).astype(np.float32)  # where Open3D puts its grid
        theirs = partial(as_open3d(some).voxel_down_sample, 0.05)
        assert (KDTree(np.asarray(theirs().points)).query(voxelize(some, 0.05).centroids)[0] < 1e-4).mean() > 0.99
        show(f"Voxelising {size} points", timed(partial(voxelize, some, 0.05)), "Open3D", timed(theirs))


def environment(_: np.ndarray) -> None:
    """Crops through all three networks. Every action goes to the best proposal, so that nearly all crops get there."""
    rules, count = Rules.load(device="cpu"), 32
    scans = [index for index in range(12) if rules.sites[index].plan[-1].max() > 0.9][:4]
    batched = gymnasium.make_vec("evobj/Discovery-v0", count, rules=rules)
    dummy = DummyVecEnv([partial(gymnasium.make, "evobj/Discovery-v0", rules=rules)] * count)
    dummy.set_options([{"scan": scans[i % 4]} for i in range(count)])
    seconds = {}
    for env, observation in ((batched, batched.reset(seed=0, options={"scan": scans})[0]), (dummy, dummy.reset())):
        scored, start = 0, 0.0
        for step in range(12):
            if step == 2:
                scored, start = 0, time.perf_counter()
            moves = observation["map"].reshape(count, CHANNELS, -1)[:, -3].argmax(1)
            observation, *_, infos = env.step(np.stack([moves, 0 * moves], 1))
            scored += np.isfinite(infos["error"] if env is batched else [info["error"] for info in infos]).sum()
        seconds[env is batched] = (time.perf_counter() - start) / scored
    show(
        f"A crop in {count} environments ({1 / seconds[True]:.0f} a second)",
        seconds[True],
        "DummyVecEnv",
        seconds[False],
    )


def segment(points: np.ndarray) -> None:
    """The Python call, also on a simulated room with a usual number of chairs, and the whole command."""
    for cloud in (points, room_points(None, range(6, 13))):
        work = partial(evobj.Segmenter.load(device="cpu").segment, cloud)
        theirs = timed(lambda cloud=cloud: KDTree(cloud).query(cloud, 16))
        show(f"Segmenter.segment, {len(cloud)} points, {len(work())} objects", timed(work), "SciPy", theirs)
    with tempfile.TemporaryDirectory() as folder:
        write_ply(Path(folder, "room.ply"), points)
        command = ["-m", "evobj.segment", f"{folder}/room.ply", "--out", f"{folder}/out"]
        ours, theirs = (
            timed(partial(subprocess.check_output, [sys.executable, *c])) for c in (command, ["-c", "import torch"])
        )
        print(
            f"The segment command: {ours:.2f} s, {ours / theirs:.1f}x importing torch, {peak_mib(command)[1]:.0f} MiB"
        )


def simulation(_: np.ndarray) -> None:
    """The share of each pretraining stage that goes on making rooms."""
    each = timed(lambda: [make_room(LIBRARY, i, top=LIBRARY.limits.top + 0.15) for i in range(40)], least=1) / 40
    for name, stage in STAGES.items():
        net, stream, batch = MODEL.load(stage.network, CPU), RoomStream(LIBRARY, (0,)), getattr(Settings(), name).batch
        stream.position, trainer, steps = 160, Trainer(net, 1e-5), []
        for step in range(7):
            examples = stage.task.simulated_examples(stream, batch, seeded(step))
            start = time.perf_counter()
            trainer.step(partial(stage.task.loss, net, examples, seeded(step)))
            steps.append(time.perf_counter() - start)
        making = each * batch / stage.reuse
        print(f"{name}: {making / (making + np.mean(steps[1:])):.0%} on rooms of {1000 * each:.0f} ms each")


def main(
    parts: tuple[Literal["unet", "distances", "sampling", "environment", "segment", "simulation"], ...] = (),
    /,
    scan: Path | None = None,
) -> None:
    """Run the named parts, or all. `scan` replaces the simulated room; it must be in metres with Z up."""
    points = room_points(scan)
    for part in (unet, distances, sampling, environment, segment, simulation):
        if not parts or part.__name__ in parts:
            torch.set_num_threads(2)
            part(points)


if __name__ == "__main__":
    tyro.cli(main)
