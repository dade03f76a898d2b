"""Find objects in 3D room scans, with no labelled scans."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from evobj.errors import UserError

if TYPE_CHECKING:
    from evobj.inference.found import Found
    from evobj.inference.refiner import Refiner
    from evobj.inference.segmenter import Segmenter

__all__ = ["Found", "Refiner", "Segmenter", "UserError"]

gymnasium.register(
    "evobj/Discovery-v0",
    entry_point="evobj.envs.single:DiscoveryEnv",
    vector_entry_point="evobj.envs.batched:DiscoveryVectorEnv",
)


def __getattr__(name: str) -> Any:
    """Import the classes that need torch on first use."""
    if name in __all__:
        return getattr(import_module(f"evobj.inference.{name.lower()}"), name)
    raise AttributeError(f"module 'evobj' has no attribute {name!r}")
