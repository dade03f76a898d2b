"""Checkpoints, which hold tensors and plain data only, and the folders that runs keep them in."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from evobj import ranks
from evobj.errors import UserError
from evobj.files import atomic

FORMAT, VERSION = "evobj-checkpoint", 1


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    """Write nested dicts, lists, tensors, arrays and scalars as one safetensors file, atomically."""
    tensors: dict[str, torch.Tensor] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, torch.Tensor | np.ndarray):
            name = str(len(tensors))
            tensors[name] = torch.as_tensor(value).detach().cpu().clone(memory_format=torch.contiguous_format)
            return {"array" if isinstance(value, np.ndarray) else "tensor": name}
        if isinstance(value, dict):
            return {"dict": [[key, encode(item)] for key, item in value.items()]}  # keys may be integers
        if isinstance(value, list | tuple):
            return {"tuple" if isinstance(value, tuple) else "list": [encode(item) for item in value]}
        return value.item() if isinstance(value, np.generic) else value

    metadata = {"format": FORMAT, "version": str(VERSION), "state": json.dumps(encode(state))}
    with atomic(path) as partial:
        partial.write_bytes(save(tensors, metadata))


def load_checkpoint(path: Path) -> dict[str, Any]:
    """Read what `save_checkpoint` wrote, onto the CPU."""

    def decode(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind in ("array", "tensor"):
            tensor = file.get_tensor(content).clone()  # the copy frees the file, which will be replaced
            return tensor.numpy() if kind == "array" else tensor
        if kind == "dict":
            return {key: decode(item) for key, item in content}
        return (tuple if kind == "tuple" else list)(map(decode, content))

    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            check_format(path, metadata, FORMAT, VERSION)
            return decode(json.loads(metadata["state"]))
    except SafetensorError as error:
        raise UserError(f"{path}: this checkpoint is damaged ({error}). Start again with another --out") from error


def check_format(path: Path, header: Any, name: str, newest: int) -> None:
    """Refuse a file whose `header` names another format, or a version that this release does not know."""
    if not isinstance(header, dict) or header.get("format") != name:
        raise UserError(f"{path}: not an {name} file")
    if str(header.get("version")) not in map(str, range(1, newest + 1)):
        raise UserError(f"{path}: format version {header.get('version')} is newer than this evobj. Upgrade evobj")


def check_unchanged(folder: Path, before: dict[str, Any], now: dict[str, Any]) -> None:
    """Refuse to resume the run in `folder` if anything that defines it differs, and name what does."""
    changes = list(_changes(before, now, ""))
    if changes:
        listed = "; ".join(changes[:5]) + (f"; and {len(changes) - 5} more" if len(changes) > 5 else "")
        raise UserError(f"{folder} holds another run: {listed}. Repeat that run's command, or give another --out")


def check_empty(folder: Path, besides: str = "") -> None:
    """Refuse to start a run among files that it did not write."""
    if any(path.name != besides and (path.is_file() or any(path.glob("[!.]*"))) for path in folder.glob("[!.]*")):
        raise UserError(f"{folder} holds other files, and no run to resume. Give a new or empty folder as --out")


def _changes(before: dict[str, Any], now: dict[str, Any], prefix: str) -> Iterator[str]:
    for key in {**before, **now}:
        if key not in before or key not in now:
            yield f"{prefix}{key} {'is new' if key in now else 'is gone'}"
        elif isinstance(before[key], dict) and isinstance(now[key], dict):
            yield from _changes(before[key], now[key], f"{prefix}{key}.")
        elif before[key] != now[key]:
            yield f"{prefix}{key} was {before[key]} and is now {now[key]}"


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Hold a run's folder against other live runs. The system frees it when the process dies."""
    if folder.resolve().is_relative_to(Path(__file__).resolve().parent):
        raise UserError(f"{folder} is inside the evobj package, whose models are never overwritten. Give another --out")
    if ranks.rank():
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"another run is live in {folder}. Wait for it, or give another --out") from None
    with lock:
        for partial in [*folder.glob(".partial-*"), *folder.glob("checkpoints/.partial-*")]:  # left by a killed run
            partial.unlink()
        yield
