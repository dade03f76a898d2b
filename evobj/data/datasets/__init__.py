"""Data sets of scans, in the layouts that people have them in."""

import os
from itertools import pairwise
from pathlib import Path
from typing import Literal

from evobj.data.datasets import folder, s3dis, scannet, scannetpp
from evobj.data.datasets.base import Dataset, Entry, choose_split
from evobj.errors import UserError

__all__ = ["Dataset", "Env", "open_dataset"]

Env = Literal["scannet", "s3dis", "scannetpp", "folder", "simulated"]


def open_dataset(
    env: Env, data: Path | None = None, split: str | None = None, *, purpose: Literal["train", "evaluate"]
) -> Dataset:
    """List a data set's scans, without reading them.

    Args:
        env: Which data set. "simulated" is a folder that `evobj simulate` wrote.
        data: Its folder, one of its split folders, or the folder that holds it. By default `data/<env>`.
        split: A name, several with commas, "all", or a .txt file that lists scans. By default "train" or "val",
            according to `purpose`; where the folder has one split only, that one.
        purpose: What the scans are for.
    """
    root = Path("data", env) if data is None else Path(data)
    entries, layouts = _find(env, Path(os.path.abspath(root)))
    if not entries:
        problem = f"holds no {env} scans" if root.exists() else "does not exist"
        raise UserError(f"{root} {problem}. Put the scans there, or pass --data DIR. Layouts accepted:\n{layouts}")
    entries.sort(key=lambda entry: entry.name)
    for first, second in pairwise(entries):
        if first.name == second.name:
            raise UserError(f"{first.path} and {second.path} are both {first.name}. Point --data at one copy")
    return choose_split(root, entries, split, "train" if purpose == "train" else "val")


def _find(env: Env, root: Path) -> tuple[list[Entry], str]:
    """The entries under `root`, and a description of the layouts that were looked for."""
    if env in ("folder", "simulated"):
        return folder.find(root) if root.exists() else [], folder.HELP
    benchmark = {"scannet": scannet, "s3dis": s3dis, "scannetpp": scannetpp}[env]
    return benchmark.find(root, "") or benchmark.find(root, "*/") or benchmark.find(root, "*/*/"), benchmark.HELP
