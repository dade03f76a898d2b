"""Small layers that several networks use."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers of the given widths, with ReLU between them."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def take(values: Tensor, index: Tensor) -> Tensor:
    """`values[index]` for rows (N, C), with a gradient that is quick and repeatable on the CPU."""
    return values.index_select(0, index.flatten()).unflatten(0, index.shape)


def turns_about_z(angle: Tensor) -> Tensor:
    """The (B, 3, 3) rotations by (B,) angles in radians, from X towards Y."""
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    return torch.stack([cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1], 1).unflatten(1, (3, 3))


class Attention(nn.Module):
    """Multi-head attention with its own layer norm, to be added to its input."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.query, self.memory, self.out = (
            nn.Linear(width, width),
            nn.Linear(width, 2 * width),
            nn.Linear(width, width),
        )

    def forward(self, x: Tensor, memory: Tensor | None = None, mask: Tensor | None = None) -> Tensor:
        """Let x (B, Q, C) attend to `memory` (B, M, C), or to itself. `mask` is torch's: True or a bias to attend."""
        x = self.norm(x)
        parts = self.query(x), *self.memory(x if memory is None else memory).chunk(2, -1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        return self.out(functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2))


def feed_forward(width: int) -> nn.Sequential:
    """A transformer's feed-forward block, to be added to its input."""
    return nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))
