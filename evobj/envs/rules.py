"""The rules of Discovery-v0, which the single and the batched environment share. docs/environment.md states them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from evobj.envs.calibration import calibrate, check_rooms
from evobj.envs.reward import Judge, Verdict
from evobj.envs.sites import BANDS, Scans, Site, Sites
from evobj.geometry.superpoints import snap
from evobj.inference.model import Model, library_of
from evobj.inference.rooms import Units, Up
from evobj.ranks import pick_device
from evobj.settings import DiscoverySettings, RewardSettings

SIDE, CHANNELS, STATE = 21, BANDS + 4, 4
MAX_STEPS = 8
REWARDS = {"new": 10.0, "known": 1.0, "failed": -1.0}
_RESIZE = (1.0, 0.8, 1.25)
_FIRST_RADIUS, _LARGEST_RADIUS = 1.15, 1.5  # times the largest object's
_SIMULATED_ROOMS = 64

Observation = dict[str, np.ndarray]


def make_spaces() -> tuple[spaces.Dict, spaces.MultiDiscrete]:
    """The observation and action spaces of one episode."""
    sizes = {"map": CHANNELS * SIDE * SIDE, "state": STATE}
    observation = spaces.Dict({name: spaces.Box(0, 1, (size,), np.float32) for name, size in sizes.items()})
    return observation, spaces.MultiDiscrete([SIDE * SIDE, len(_RESIZE)])


@dataclass
class History:
    """What has happened in one scan: accepted masks as rows of its site, their cells, and the cells that failed."""

    masks: list[np.ndarray] = field(default_factory=list)
    found: set[tuple[int, int]] = field(default_factory=set)
    tried: set[tuple[int, int]] = field(default_factory=set)


@dataclass
class Episode:
    """An upright cylinder in scan number `scan`, with its axis in the middle of `cell` (2,)."""

    scan: int
    site: Site
    cell: np.ndarray
    radius: float
    steps: int = 0
    quality: float = 0.0

    @property
    def xy(self) -> np.ndarray:
        """The axis in the site's coordinates."""
        return (self.cell + 0.5) * self.site.cell


@dataclass(frozen=True)
class Step:
    """One scored crop.

    Attributes:
        scan: The scan's number.
        site: The scan.
        xy: The cylinder's axis.
        radius: Its radius.
        rows: (n,) the site's points inside it.
        mask: The site's points in the candidate.
        verdict: What the judge said.
        result: A key of `REWARDS`.
        ended: Whether the episode is over.
    """

    scan: int
    site: Site
    xy: np.ndarray
    radius: float
    rows: np.ndarray
    mask: np.ndarray
    verdict: Verdict
    result: str
    ended: bool

    def info(self) -> dict[str, Any]:
        """The step as the environments report it."""
        accepted = self.result != "failed"
        return {
            "scan": self.scan,
            "outcome": self.verdict.outcome,
            "is_success": accepted,
            "new": self.result == "new",
            "error": self.verdict.error,
            "quality": self.verdict.quality,
            "mask": self.site.scan_indices(self.mask).tolist() if accepted else [],
        }


class Rules:
    """Starts, steps and observes any number of episodes, and remembers what they found."""

    def __init__(self, sites: Sites, judge: Judge, superpoints: bool = False) -> None:
        self.sites, self.judge, self.superpoints = sites, judge, superpoints
        self.history: dict[int, History] = {}

    @classmethod
    def load(
        cls,
        scans: Any = None,
        model: Any = "chair",
        reward: RewardSettings | None = None,
        up: Up = None,
        units: Units = None,
        device: str = "auto",
    ) -> "Rules":
        """Set up frozen networks on scans as `Scans.given` takes them, or on simulated rooms."""
        model, reward, place = Model.open(model), reward or RewardSettings(), pick_device(device)
        judge, defaults = Judge.load(model, reward, place), DiscoverySettings()
        if scans is None or np.isnan(judge.threshold):
            library = library_of(model.category, model.shapes["options"])
        if np.isnan(judge.threshold):
            rooms = check_rooms(library, defaults.check_rooms, judge.discerner.voxel)
            judge.threshold = calibrate(judge, rooms)[judge.rule]
        source = Scans.simulated(library, _SIMULATED_ROOMS) if scans is None else Scans.given(scans)
        sites = Sites(source, model.load("segmenter", place), defaults.cached_scans, up, units)
        return cls(sites, judge, reward.superpoints)

    def start(self, scan: int, rng: np.random.Generator) -> Episode:
        """Begin an episode at a random place."""
        site = self.sites[scan]
        self.history.setdefault(scan, History())
        return Episode(scan, site, rng.choice(site.starts), _FIRST_RADIUS * self.judge.limits.max_radius)

    def step(self, episodes: Sequence[Episode], actions: np.ndarray) -> list[Step]:
        """Apply actions (E, 2), and score all the crops in one pass."""
        actions, limits = np.asarray(actions), self.judge.limits
        if actions.shape != (len(episodes), 2) or ((actions < 0) | (actions >= [SIDE * SIDE, len(_RESIZE)])).any():
            raise ValueError(f"an action is (cell below {SIDE * SIDE}, resize below {len(_RESIZE)}), not {actions}")
        for episode, (move, resize) in zip(episodes, actions.astype(int), strict=True):
            moved = episode.cell + divmod(move, SIDE) - SIDE // 2
            episode.cell = moved.clip(0, np.subtract(episode.site.plan.shape[1:], 1))
            radius = episode.radius * _RESIZE[resize]
            episode.radius = min(max(radius, limits.min_radius), _LARGEST_RADIUS * limits.max_radius)
        rows, crops = zip(*(episode.site.crop(episode.xy, episode.radius) for episode in episodes), strict=True)
        return [*map(self._settle, episodes, rows, self.judge.assess(crops))]

    def observe(self, episode: Episode) -> Observation:
        """The floor plan around the cylinder, and the episode's state."""
        view, plan = np.zeros((CHANNELS, SIDE, SIDE), np.float32), episode.site.plan
        corner, history = episode.cell - SIDE // 2, self.history[episode.scan]
        (x0, y0), (x1, y1) = np.maximum(corner, 0), np.minimum(corner + SIDE, plan.shape[1:])
        view[:-2, x0 - corner[0] : x1 - corner[0], y0 - corner[1] : y1 - corner[1]] = plan[:, x0:x1, y0:y1]
        for channel, marked in ((-2, history.found), (-1, history.tried)):
            cells = np.array([*marked], int).reshape(-1, 2) - corner
            view[channel][tuple(cells[((cells >= 0) & (cells < SIDE)).all(1)].T)] = 1
        size = episode.radius / (_LARGEST_RADIUS * self.judge.limits.max_radius)
        state = [size, max(1 - episode.steps / MAX_STEPS, 0), episode.quality, 1 - 1 / (1 + len(history.masks))]
        return {"map": view.ravel(), "state": np.array(state, np.float32)}

    def render(self, episode: Episode) -> np.ndarray:
        """The scan with what was found in it and the cylinder, as (600, 800, 3) uint8."""
        from evobj.draw.picture import draw_room

        instance = np.full(len(episode.site.points), -1, np.int32)
        for number, mask in enumerate(self.history[episode.scan].masks):
            instance[mask] = number
        cylinder = (episode.xy[0], episode.xy[1], episode.radius, self.judge.limits.max_height, "#d62728")
        return np.array(draw_room(episode.site.points, instance, circles=[cylinder], cut_ceiling=False))

    def _settle(self, episode: Episode, rows: np.ndarray, verdict: Verdict) -> Step:
        site, history, mask, result = episode.site, self.history[episode.scan], rows[verdict.chance > 0.5], "failed"
        if verdict.outcome == "accepted":
            if self.superpoints and len(snapped := snap(mask, site.patches)):
                mask = snapped
            result = "known" if any(overlap(mask, known) > 0.5 for known in history.masks) else "new"
        else:
            history.tried.add((episode.cell[0], episode.cell[1]))
        if result == "new":
            history.masks.append(mask)
            history.found.update(map(tuple, np.unique((site.points[mask, :2] / site.cell).astype(int), axis=0)))
        episode.steps, episode.quality = episode.steps + 1, verdict.quality
        ended = result != "failed" or episode.steps >= MAX_STEPS
        return Step(episode.scan, site, episode.xy, episode.radius, rows, mask, verdict, result, ended)


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    """The share of the smaller of two ascending index lists that the other holds too."""
    if a[0] > b[-1] or b[0] > a[-1]:
        return 0.0
    return len(np.intersect1d(a, b, assume_unique=True)) / min(len(a), len(b))
