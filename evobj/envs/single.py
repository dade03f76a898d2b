"""Discovery-v0: move and resize a cylinder until it holds an object."""

from typing import Any, ClassVar

import gymnasium
import numpy as np

from evobj.envs.rules import REWARDS, Episode, Observation, Rules, make_spaces

_EPISODES_A_VISIT = 16


class Itinerary:
    """Picks the scan of each episode: always the given one, or else a random one, which it stays in for a while."""

    def __init__(self, rules: Rules, scan: int | None = None) -> None:
        if scan is not None and not 0 <= scan < len(rules.sites):
            raise ValueError(f"there is no scan {scan}: they are numbered 0 to {len(rules.sites) - 1}")
        self._rules, self._fixed, self._scan, self._episodes = rules, scan is not None, int(scan or 0), 0

    def start(self, rng: np.random.Generator) -> Episode:
        """Begin the next episode."""
        if not self._fixed and self._episodes % _EPISODES_A_VISIT == 0:
            self._scan = int(rng.integers(len(self._rules.sites)))
        self._episodes += 1
        return self._rules.start(self._scan, rng)


class DiscoveryEnv(gymnasium.Env):
    """One episode at a time. docs/environment.md gives the spaces, the reward, the endings and `info`.

    Attributes:
        rules: The scans and networks.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 2}  # type: ignore[misc]

    def __init__(self, render_mode: str | None = None, rules: Rules | None = None, **options: Any) -> None:
        """Take the options of `Rules.load`, or ready `rules`."""
        self.render_mode, self.rules = render_mode, rules or Rules.load(**options)
        self.observation_space, self.action_space = make_spaces()
        self._itinerary = Itinerary(self.rules)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        """Start an episode. A seed forgets what was found; `options={"scan": i}` picks the scan until the next seed."""
        super().reset(seed=seed)
        scan = (options or {}).get("scan")
        if seed is not None:
            self.rules.history.clear()
        if seed is not None or scan is not None:
            self._itinerary = Itinerary(self.rules, scan)
        self._episode = self._itinerary.start(self.np_random)
        return self.rules.observe(self._episode), {"scan": self._episode.scan}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict]:
        """Move and resize the cylinder, and score what it holds."""
        (step,) = self.rules.step([self._episode], np.asarray(action)[None])
        return self.rules.observe(self._episode), REWARDS[step.result], step.ended, False, step.info()

    def render(self) -> Any:
        """A picture of the scan, what was found in it and the cylinder."""
        return self.rules.render(self._episode) if self.render_mode else None
