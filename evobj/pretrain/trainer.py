"""The one trainer behind pretraining, evolution and the segmenter's steps in discovery."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evobj import ranks
from evobj.errors import UserError
from evobj.pretrain.optimizer import Muon

Losses = dict[str, Tensor]
_MOST_FAILURES = 10


def device_of(net: nn.Module) -> torch.device:
    """The device that holds a network."""
    return next(net.parameters()).device


def seeded(*key: int) -> np.random.Generator:
    """A generator that depends only on `key` and the rank. It seeds torch too, so a step needs no stored state."""
    rng = np.random.default_rng([*key, ranks.rank()])
    torch.manual_seed(int(rng.integers(2**63)))
    return rng


def rate(step: int, steps: int) -> float:
    """The share of the full learning rate: a short rise, a plateau, and a straight fall over the second half."""
    return min((step + 1) / min(100, 1 + steps // 10), 1, 2 * (steps - step) / steps)


class Trainer:
    """Takes optimiser steps on one network, with all ranks together. Between steps the network is in eval mode."""

    def __init__(self, net: nn.Module, learning_rate: float) -> None:
        self.net, self.learning_rate, self._failures = net, learning_rate, 0
        self.optimizer = Muon(net.parameters(), learning_rate)

    def step(self, loss: Callable[[], Losses], rate: float = 1.0) -> dict[str, float]:
        """Descend the sum of the losses, and return them. A step that is not finite changes nothing and returns {}."""
        buffers = [buffer.clone() for buffer in self.net.buffers()]
        self.net.train()
        losses = loss()
        total = torch.stack(list(losses.values())).sum()
        total.backward()
        self.net.eval()
        ranks.average_gradients(self.net.parameters())
        ranks.average([total := total.detach(), *self.net.buffers()])
        norm = nn.utils.clip_grad_norm_(self.net.parameters(), 2.0)
        if finite := math.isfinite(norm + total):
            self.optimizer.param_groups[0]["lr"] = self.learning_rate * rate
            self.optimizer.step()
        else:
            for buffer, before in zip(self.net.buffers(), buffers, strict=True):
                buffer.copy_(before)
        self.net.zero_grad()
        self._failures = 0 if finite else self._failures + 1
        if self._failures == _MOST_FAILURES:
            raise UserError(
                f"the loss was not finite for {_MOST_FAILURES} steps in a row. The last checkpoint keeps good weights. "
                "Try a lower learning rate, with another --out"
            )
        return {name: value.item() for name, value in losses.items()} if finite else {}

    def state(self) -> dict[str, Any]:
        """The weights and the optimiser's state, for a checkpoint."""
        return {"weights": self.net.state_dict(), "optimizer": self.optimizer.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to what `state` returned."""
        self.net.load_state_dict(state["weights"])
        self.optimizer.load_state_dict(state["optimizer"])
