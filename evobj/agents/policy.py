"""The policy: cross-attention over the cells of the floor plan, with separate action and value heads."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import MultiInputActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from evobj.envs.rules import CHANNELS, SIDE, STATE
from evobj.envs.sites import BANDS
from evobj.models.layers import Attention, mlp

_WIDTH, _QUERIES = 16, 4
_SUMMARY = _QUERIES * _WIDTH
_PROPOSALS, _LEAN = BANDS + 1, 2.5  # the map's channel, and the logit that a sure proposal adds to its cell


class PlanEncoder(BaseFeaturesExtractor):
    """Makes a token of each cell, and lets queries made from the state attend to them.

    Its output is the summary (B, _SUMMARY), followed by the flattened tokens and the map's proposals.
    """

    def __init__(self, observation_space: spaces.Dict) -> None:
        super().__init__(observation_space, _SUMMARY + SIDE * SIDE * (_WIDTH + 1))
        self.local = nn.Conv2d(CHANNELS, _WIDTH, 3, padding=1)
        self.wider = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=2, dilation=2)
        self.own = nn.Conv2d(CHANNELS, _WIDTH, 1)
        self.place = nn.Parameter(0.02 * torch.randn(SIDE * SIDE, _WIDTH))
        self.queries, self.attention = mlp(STATE, 32, _SUMMARY), Attention(_WIDTH, 2)

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        plan = 3 * observation["map"].unflatten(1, (CHANNELS, SIDE, SIDE))
        local = self.local(plan).relu()
        tokens = (self.own(plan) + local + self.wider(local).relu()).flatten(2).mT + self.place
        queries = self.queries(observation["state"]).unflatten(1, (_QUERIES, _WIDTH))
        parts = queries + self.attention(queries, tokens), tokens, plan[:, _PROPOSALS] / 3
        return torch.cat([part.flatten(1) for part in parts], 1)


class ActionHead(nn.Module):
    """Points at the cell to move to, so that what is learned about one cell holds for all; and picks a resize."""

    def __init__(self, resizes: int) -> None:
        super().__init__()
        self.pointer, self.resize = nn.Linear(_SUMMARY, _WIDTH), nn.Linear(_SUMMARY, resizes)
        for parameter in self.parameters():  # the first policy only leans to the proposals, so that it finds some
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        summary, tokens, proposals = features.split([_SUMMARY, SIDE * SIDE * _WIDTH, SIDE * SIDE], 1)
        cells = (tokens.unflatten(1, (-1, _WIDTH)) @ self.pointer(summary)[..., None])[..., 0]
        return torch.cat([cells + _LEAN * proposals, 0.2 * self.resize(summary)], 1)


class ValueHead(nn.Module):
    """The expected return, from the summary."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = mlp(_SUMMARY, 64, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features[:, :_SUMMARY])


class DiscoveryPolicy(MultiInputActorCriticPolicy):
    """Stable-Baselines3's actor and critic, with our encoder and heads."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options |= {"features_extractor_class": PlanEncoder, "net_arch": []}
        super().__init__(*args, **options)

    def _build(self, lr_schedule: Any) -> None:
        assert isinstance(self.action_space, spaces.MultiDiscrete)
        self._build_mlp_extractor()
        self.action_net, self.value_net = ActionHead(int(self.action_space.nvec[1])), ValueHead()  # type: ignore[assignment]
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-5)
