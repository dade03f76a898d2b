"""What the benchmarks share: labelled rooms, scores with intervals, and a measure of memory."""

import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evobj.data.datasets import open_dataset
from evobj.inference.rooms import Rooms
from evobj.metrics.ap import ScanMatches, gain_interval, interval, summarize
from evobj.metrics.labels import Labels

UPRIGHT = {"up": "+z", "units": "m"}


@dataclass(frozen=True)
class Labelled:
    """A room's points (N, 3) in metres with Z up, and its labels."""

    points: np.ndarray
    labels: Labels

    def rooms(self) -> Rooms:
        """The room as the networks see it."""
        return Rooms.of(self.points, **UPRIGHT)


def real_rooms(data: Path, envs: Sequence[str] = ("scannet", "s3dis")) -> dict[str, list[Labelled]]:
    """Read all rooms of each data set, from the folder of its name in `data`."""
    sets = {env: open_dataset(env, data / env, "all", purpose="evaluate") for env in envs}
    return {env: [Labelled(s.scan(i).points, s.labels(i)) for i in range(len(s))] for env, s in sets.items()}


def ap_text(matches: Sequence[ScanMatches]) -> str:
    """AP with its 95% interval, and AP50."""
    scores, (low, high) = summarize(matches), interval(matches)
    return f"AP {scores.ap:.1f} ({low.ap:.1f} to {high.ap:.1f}), AP50 {scores.ap50:.1f}"


def gain_text(before: Sequence[ScanMatches], after: Sequence[ScanMatches]) -> str:
    """The change in AP, with a 95% interval from drawing the same rooms for both."""
    low, high = gain_interval(before, after)
    return f"{summarize(after).ap - summarize(before).ap:+.1f} ({low.ap:+.1f} to {high.ap:+.1f})"


def iou(a: np.ndarray, b: np.ndarray) -> float:
    """The IoU of two index lists."""
    shared = len(np.intersect1d(a, b))
    return shared / max(len(a) + len(b) - shared, 1)


def true_masks(labels: Labels, category: str) -> list[np.ndarray]:
    """The index lists of the category's scored instances."""
    ids = labels.targets(category)
    return [mask for k in range(ids.max() + 1) if len(mask := np.flatnonzero(ids == k)) >= 100]


def peak_mib(arguments: Sequence[str]) -> tuple[float, float]:
    """Run Python with these arguments, and return its seconds and its peak memory in MiB. Linux only."""
    code = (
        "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    kib = subprocess.check_output([sys.executable, "-c", code, sys.executable, *arguments])
    return time.perf_counter() - start, int(kib) / 1024
