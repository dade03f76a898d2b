"""Stable-Baselines3's PPO on the batched environment, in a form that resumes exactly and runs on several ranks."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from evobj import ranks
from evobj.agents.policy import DiscoveryPolicy
from evobj.envs.batched import DiscoveryVectorEnv
from evobj.envs.rules import Step

_REWARD_SCALE = 0.1  # keeps values near 1, so that the critic does not swamp the shared encoder
_DIAGNOSTICS = (
    "approx_kl",
    "clip_fraction",
    "entropy_loss",
    "explained_variance",
    "policy_gradient_loss",
    "value_loss",
)


class Agent:
    """Explores scans and learns, one rollout at a time. It keeps nothing between rollouts but what `state` returns."""

    def __init__(self, env: DiscoveryVectorEnv, steps: int, learning_rate: float, device: torch.device) -> None:
        self._env = _Adapter(env)
        self.ppo = PPO(
            DiscoveryPolicy,
            self._env,
            learning_rate,
            n_steps=steps,
            batch_size=steps * env.num_envs,
            n_epochs=4,
            gamma=0.7,
            gae_lambda=0.5,
            ent_coef=0.01,
            normalize_advantage=False,  # in a rollout with no find it would blow up the critic's noise
            device=device,
        )
        self.ppo.set_logger(Logger(None, []))
        self.ppo.policy.optimizer.register_step_pre_hook(self._before_update)

    def explore(self, scans: list[int], rng: np.random.Generator) -> tuple[list[Step], dict[str, float]]:
        """Run one rollout in these scans, as if for the first time, and update the policy.

        Returns:
            Every scored crop, and PPO's diagnostics.
        """
        self._env.begin(scans, int(rng.integers(2**31)))
        np.random.seed(rng.integers(2**31))  # PPO shuffles with the global generator
        self.ppo.learn(self.ppo.n_steps * self.ppo.n_envs)
        logged = self.ppo.logger.name_to_value
        return self._env.steps, {name: float(logged[f"train/{name}"]) for name in _DIAGNOSTICS}

    def state(self) -> dict[str, Any]:
        """The policy's weights and its optimiser's state."""
        return {"weights": self.ppo.policy.state_dict(), "optimizer": self.ppo.policy.optimizer.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to what `state` returned."""
        self.ppo.policy.load_state_dict(state["weights"])
        self.ppo.policy.optimizer.load_state_dict(state["optimizer"])

    def _before_update(self, *_: Any) -> None:
        """Share gradients here, as a DDP wrapper would miss PPO's calls. Drop them if they are not finite."""
        parameters = list(self.ppo.policy.parameters())
        ranks.average_gradients(parameters)
        if not torch.nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None]).isfinite():
            self.ppo.policy.zero_grad()


class _Adapter(VecEnv):
    """The batched environment as Stable-Baselines3 wants it, with a record of its steps."""

    def __init__(self, env: DiscoveryVectorEnv) -> None:
        self._env, self._reset = env, dict[str, Any]()
        self.steps: list[Step] = []
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def begin(self, scans: list[int], seed: int) -> None:
        self._reset, self.steps = {"seed": seed, "options": {"scan": scans}}, []

    def reset(self) -> Any:
        return self._env.reset(**self._reset)[0]

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observation, rewards, ended, _, _ = self._env.step(self._actions)
        self.steps += self._env.last_steps
        return observation, _REWARD_SCALE * rewards, ended, [{} for _ in ended]  # no episode is ever truncated

    def close(self) -> None:
        self._env.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self._env, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
