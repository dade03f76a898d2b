"""The optimiser of the four networks."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024) for weight matrices, and Adam for the rest, at one learning rate.

    torch's own Muon takes only 2D weights and works in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.03) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Update each parameter that has a gradient."""
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:
                    state.update(count=0, mean=torch.zeros_like(weight))
                state["count"] += 1
                mean = state["mean"].lerp_(weight.grad, 0.1)
                if weight.ndim > 1 and min(weight.flatten(0, -2).shape) >= 16:
                    update = _orthogonalize(weight.grad.lerp(mean, 0.9).flatten(0, -2))
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.add_(update.view_as(weight), alpha=-group["lr"] * 0.2 * max(update.shape) ** 0.5)
                else:
                    square = state.setdefault("square", torch.zeros_like(weight)).lerp_(weight.grad.square(), 0.01)
                    correction = (1 - 0.99 ** state["count"]) ** 0.5 / (1 - 0.9 ** state["count"])
                    weight.addcdiv_(mean, square.sqrt().add_(1e-8), value=-group["lr"] * correction)


def _orthogonalize(matrix: Tensor) -> Tensor:
    """Push the singular values towards 1. The Newton-Schulz steps run on the small Gram matrix alone."""
    if matrix.shape[0] < matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix.T @ matrix
    total = eye = torch.eye(len(gram), device=gram.device)
    for _ in range(5):
        factor = 3.4445 * eye + gram @ (2.0315 * gram - 4.775 * eye)
        total, gram = total @ factor, factor @ gram @ factor
    return matrix @ total
