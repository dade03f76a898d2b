"""SPAIR3D's latent variables: their posteriors, samples and KL divergences from the priors."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid


class Gaussian(NamedTuple):
    """Diagonal posteriors and one draw from each, all (B, D)."""

    mean: Tensor
    log_spread: Tensor
    value: Tensor

    @classmethod
    def of(cls, code: Tensor, sample: bool, least: float = -5.0) -> "Gaussian":
        """Read a network's output (B, 2 D), with log spreads from `least` to 0. Without `sample`, draw the mean."""
        mean, raw = code.chunk(2, 1)
        log_spread = raw.tanh() * (-least / 2) + least / 2
        return cls(mean, log_spread, mean + log_spread.exp() * torch.randn_like(mean) if sample else mean)

    def divergence(self, mean: float = 0.0, spread: float = 1.0) -> Tensor:
        """The KL divergence (B,) from an isotropic prior."""
        ratio = self.log_spread - math.log(spread)
        return (0.5 * (((self.mean - mean) / spread).square() + (2 * ratio).exp() - 1) - ratio).sum(1)


def relaxed_presence(logit: Tensor, temperature: float) -> Tensor:
    """Draw log z_pres (G,) from the relaxed Bernoulli distribution."""
    return logsigmoid((logit + torch.rand_like(logit).logit(1e-6)) / temperature)


def presence_divergence(logit: Tensor, prior: float) -> Tensor:
    """The KL divergence (G,) of Bernoulli posteriors from the prior with this probability."""
    present = logit.sigmoid()
    return present * (logsigmoid(logit) - math.log(prior)) + (1 - present) * (logsigmoid(-logit) - math.log1p(-prior))
