"""Devices, and the few things that ranks under torchrun do together. With one process, each is a plain call."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, distributed

from evobj.errors import UserError

T = TypeVar("T")


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Resolve "auto", "cpu", "cuda" or "cuda:N". Under torchrun, each rank gets its own GPU."""
    name = str(name)
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    known = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in known:
        raise UserError(f"there is no device {name} here. Give --device one of: auto, {', '.join(known)}")
    return torch.device(name)


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Join the other ranks, if torchrun started any."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or distributed.is_initialized():
        yield
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def count() -> int:
    """The number of ranks."""
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    """This process's rank. Rank 0 alone writes files and prints."""
    return distributed.get_rank() if count() > 1 else 0


def gather(value: T) -> list[T]:
    """Every rank's value, in rank order, on every rank. Also a barrier."""
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return values


def average(tensors: Iterable[Tensor]) -> None:
    """Replace floating-point tensors, in place, by their means over the ranks."""
    if count() == 1 or not (floats := [tensor for tensor in tensors if tensor.is_floating_point()]):
        return
    flat = torch.cat([tensor.flatten() for tensor in floats]) / count()
    distributed.all_reduce(flat)
    for tensor, part in zip(floats, flat.split([tensor.numel() for tensor in floats]), strict=True):
        tensor.copy_(part.view_as(tensor))


def average_gradients(parameters: Iterable[Tensor]) -> None:
    """Average gradients over the ranks. A missing one counts as zero, so a rank with nothing to learn joins in."""
    if count() > 1:
        gradients = []
        for parameter in parameters:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            gradients.append(parameter.grad)
        average(gradients)
