"""What the benchmarks share: labelled rooms, scores with intervals, and a measure of memory."""

import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import evobj
from evobj.agents.ppo import Agent
from evobj.checkpoints import load_checkpoint
from evobj.data.datasets import Dataset, open_dataset
from evobj.envs.batched import DiscoveryVectorEnv
from evobj.envs.rules import Rules
from evobj.envs.sites import Site
from evobj.inference.model import Model
from evobj.inference.rooms import Rooms
from evobj.metrics.ap import ScanMatches, gain_interval, index_iou, interval, match_scan, summarize
from evobj.metrics.labels import Labels
from evobj.ranks import pick_device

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


def match_model(model: str | Path, dataset: Dataset) -> list[ScanMatches]:
    """Segment each scan of a data set, and match the objects with its labels."""
    segmenter, matches = evobj.Segmenter.load(model), []
    for i in range(len(dataset)):
        found = segmenter.segment(dataset.scan(i).points, min_score=0, **UPRIGHT)
        masks = [*map(found.indices, range(len(found)))]
        matches.append(match_scan(masks, found.score, dataset.labels(i), segmenter.categories[0]))
    return matches


def trained_agent(run: Model, rules: Rules, episodes: int) -> Agent:
    """A run's agent, frozen, under these rules."""
    agent = Agent(DiscoveryVectorEnv(episodes, rules=rules), 8, 0.0, pick_device())
    agent.restore(load_checkpoint(run.checkpoint("discovery"))["run"]["agent"])
    return agent


def site_ious(site: Site, masks: Sequence[np.ndarray], truth: Sequence[np.ndarray]) -> np.ndarray:
    """The IoU (masks, true objects) of masks of a site's rows with true index lists."""
    table = [[index_iou(own, true) for true in truth] for own in map(site.scan_indices, masks)]
    return np.array(table).reshape(len(masks), len(truth))


def ap_text(matches: Sequence[ScanMatches]) -> str:
    """AP with its 95% interval, and AP50."""
    scores, (low, high) = summarize(matches), interval(matches)
    return f"AP {scores.ap:.1f} ({low.ap:.1f} to {high.ap:.1f}), AP50 {scores.ap50:.1f}"


def gain_text(before: Sequence[ScanMatches], after: Sequence[ScanMatches]) -> str:
    """The change in AP, with a 95% interval from drawing the same rooms for both."""
    low, high = gain_interval(before, after)
    return f"{summarize(after).ap - summarize(before).ap:+.1f} ({low.ap:+.1f} to {high.ap:+.1f})"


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
