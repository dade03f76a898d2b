"""The Chamfer Mixture Loss (section 3.3 of the paper), its mixing weights, and the schedules of appendix A."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import scatter

from evobj.geometry.neighbours import nearest_in_clouds
from evobj.models.layers import take

SHARPNESS = 10
TINY = 1e-6


@dataclass(frozen=True)
class Annealed:
    """The hyperparameters at one step.

    Attributes:
        apothem_prior: The mean of the prior of z_apothem.
        presence_prior: The prior probability of z_pres.
        sigma: The spread of the likelihood, in object sizes.
        temperature: That of the relaxed z_pres.
        share: How much of the loss's gradient reaches the mixing weights, from 0 to 1.
    """

    apothem_prior: float
    presence_prior: float
    sigma: float
    temperature: float
    share: float

    @classmethod
    def at(cls, progress: float) -> "Annealed":
        """The paper's tables 3 and 4, where `progress` 1 is its step 20,000. The values stay outside 0 to 1."""

        def ramp(first: float, last: float, start: float, end: float) -> float:
            return float(np.interp(20_000 * progress, (start, end), (first, last)))

        return cls(
            apothem_prior=ramp(2, -1, 10_000, 20_000),
            presence_prior=ramp(0.01, 0.0001, 0, 15_000),
            sigma=ramp(0.1, 0.05, 10_000, 15_000),
            temperature=ramp(2.5, 0.5, 0, 10_000),
            share=ramp(0, 1, 0, 10_000),
        )


def mixing_weights(log_claim: Tensor, point: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Share `count` points among the glimpses and the layout, so that each point's weights sum to one.

    Args:
        log_claim: (E,) the logarithm of z_pres * pi * b, for each membership.
        point: (E,) each membership's point.
        count: N, the number of points.

    Returns:
        The logarithm of alpha for each membership (E,), and for the layout at each point (N,).
    """
    sharp = SHARPNESS * log_claim
    log_alpha = sharp - take(_log_sum(sharp, point, count), point) + log_claim
    return log_alpha, (1 - scatter(log_alpha.exp(), point, dim_size=count) + TINY).clamp(min=TINY / 2).log()


def chamfer_mixture_loss(
    seen: Tensor, glimpse: Tensor, point: Tensor, log_alpha: Tensor, drawn: Tensor, drawn_glimpse: Tensor, sigma: float
) -> tuple[Tensor, Tensor]:
    """The negative logarithms of the forward likelihood and of the backward regularisation, summed over points.

    The layout is a glimpse like the others. Densities are one-dimensional, of the distance, and the normalisers u are
    left out, as in the paper.

    Args:
        seen: (E, 3) each membership's position. Every point has at least one.
        glimpse: (E,) its glimpse, ascending.
        point: (E,) its point.
        log_alpha: (E,) the logarithm of its mixing weight.
        drawn: (D, 3) the reconstructions, each in the frame of its glimpse's `seen`.
        drawn_glimpse: (D,) ascending, with every glimpse present.
        sigma: The Gaussians' standard deviation.
    """

    def log_density(offset: Tensor) -> Tensor:
        return -0.5 * offset.square().sum(1) / sigma**2 - math.log(sigma * math.sqrt(math.tau))

    nearest_drawn = nearest_in_clouds(seen, glimpse, drawn, drawn_glimpse, 1)[:, 0]
    nearest_seen = nearest_in_clouds(drawn, drawn_glimpse, seen, glimpse, 1)[:, 0]
    forward = _log_sum(log_alpha + log_density(seen - take(drawn, nearest_drawn)), point, int(point.max()) + 1)
    backward = take(log_alpha, nearest_seen).exp() * log_density(drawn - take(seen, nearest_seen))
    return -forward.sum(), -backward.sum()


def _log_sum(values: Tensor, group: Tensor, count: int) -> Tensor:
    """The log-sum-exp (count,) of values (E,) in each group."""
    top = values.new_zeros(count).scatter_reduce(0, group, values.detach(), "amax", include_self=False)
    return top + torch.log(scatter((values - take(top, group)).exp(), group, dim_size=count).clamp(min=TINY))
