"""The diffusion prior: it denoises the reconstructor's latent, conditioned on the candidate's own code."""

import math

import torch
from torch import Tensor, nn

from evobj.models.layers import mlp

_STEPS = 6


class LatentDiffusion(nn.Module):
    """A latent at noise angle t, from 0 (clean) to a quarter turn (noise), is `cos(t) * clean + sin(t) * noise`."""

    start: Tensor

    def __init__(self, latent: int) -> None:
        super().__init__()
        self.net = mlp(2 * latent + 2, 8 * latent, 8 * latent, latent)
        self.register_buffer("start", torch.randn(latent))  # fixed, so that rewards repeat

    def forward(self, condition: Tensor) -> Tensor:
        """Draw latents (B, latent) for codes (B, latent) with deterministic DDIM steps."""
        noise, clean = self.start.expand_as(condition), torch.zeros_like(condition)
        for step in range(_STEPS):
            angle = torch.full_like(condition[:, :1], math.pi / 2 * (1 - step / _STEPS))
            noisy = angle.cos() * clean + angle.sin() * noise
            clean = self._denoise(noisy, angle, condition)
            noise = (noisy - angle.cos() * clean) / angle.sin()
        return clean

    def loss(self, clean: Tensor, condition: Tensor) -> Tensor:
        """The mean squared error of recovering latents (B, latent), each at several random angles."""
        clean, condition = clean.repeat(8, 1), condition.repeat(8, 1)
        angle = math.pi / 2 * torch.rand_like(clean[:, :1])
        noisy = angle.cos() * clean + angle.sin() * torch.randn_like(clean)
        return (self._denoise(noisy, angle, condition) - clean).square().mean()

    def _denoise(self, noisy: Tensor, angle: Tensor, condition: Tensor) -> Tensor:
        return condition + self.net(torch.cat([noisy, condition, angle.cos(), angle.sin()], 1))
