"""The batched form of Discovery-v0."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from evobj.envs.rules import REWARDS, Episode, Observation, Rules, Step, make_spaces
from evobj.envs.single import DiscoveryEnv, Itinerary


class DiscoveryVectorEnv(VectorEnv):
    """Episodes that run side by side, share what they find, and have their crops scored in one pass.

    An episode that ends is reset in the same step, as Gymnasium's `SAME_STEP` mode describes.

    Attributes:
        rules: The scans and networks.
        last_steps: The full record of the latest step.
    """

    metadata: ClassVar[dict[str, Any]] = {**DiscoveryEnv.metadata, "autoreset_mode": AutoresetMode.SAME_STEP}  # type: ignore[misc]

    def __init__(
        self, num_envs: int = 8, render_mode: str | None = None, rules: Rules | None = None, **options: Any
    ) -> None:
        """Take the options of `Rules.load`, or ready `rules`."""
        self.num_envs, self.render_mode, self.rules = num_envs, render_mode, rules or Rules.load(**options)
        self.single_observation_space, self.single_action_space = make_spaces()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.last_steps: list[Step] = []
        self._episodes: list[Episode] = []
        self._itineraries: list[Itinerary] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        """Start every episode anew. A seed forgets what was found; `options={"scan": [...]}` picks the scans."""
        super().reset(seed=seed)
        if seed is not None:
            self.rules.history.clear()
        scans = np.resize(np.array((options or {}).get("scan", [None])), self.num_envs)
        self._itineraries = [Itinerary(self.rules, scan) for scan in scans]
        self._episodes = [itinerary.start(self.np_random) for itinerary in self._itineraries]
        return self._observe(), self._infos([{"scan": episode.scan} for episode in self._episodes])

    def step(self, actions: np.ndarray) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict]:
        """Move and resize each cylinder by actions (num_envs, 2), and score the crops."""
        if not self._episodes:
            raise ResetNeeded("call reset before step")
        self.last_steps = steps = self.rules.step(self._episodes, actions)
        infos = [step.info() for step in steps]
        for i, step in enumerate(steps):
            if step.ended:
                infos[i] |= {"final_obs": self.rules.observe(self._episodes[i]), "final_info": dict(infos[i])}
                self._episodes[i] = self._itineraries[i].start(self.np_random)
        rewards, ended = np.array([REWARDS[step.result] for step in steps]), np.array([step.ended for step in steps])
        return self._observe(), rewards, ended, np.zeros_like(ended), self._infos(infos)

    def render(self) -> tuple[np.ndarray, ...] | None:
        """A picture of each episode."""
        return tuple(map(self.rules.render, self._episodes)) if self.render_mode else None

    def _observe(self) -> Observation:
        views = [self.rules.observe(episode) for episode in self._episodes]
        return {name: np.stack([view[name] for view in views]) for name in views[0]}

    def _infos(self, infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
        joined: dict[str, Any] = {}
        for i, info in enumerate(infos):
            self._add_info(joined, info, i)
        return joined
