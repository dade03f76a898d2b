"""Find the objects in a scan."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from evobj.errors import UserError
from evobj.inference.found import Found
from evobj.inference.model import SPAIR3D, Model
from evobj.inference.rooms import Rooms, Units, Up
from evobj.inference.search import cells_for, find_objects
from evobj.inference.support import support_frame
from evobj.ranks import pick_device


class Segmenter:
    """The segmenter networks of one or more models, or one SPAIR3D model.

    Attributes:
        categories: What each model finds.
        min_scores: The default `min_score` of each category.
        identity: Each model's name, category and digest.
    """

    def __init__(self, models: Sequence[Model], device: torch.device) -> None:
        self.categories = tuple(model.category for model in models)
        if len(set(self.categories)) < len(models):
            raise UserError(f"give one model a category, not {', '.join(self.categories)}")
        self.min_scores = {model.category: model.min_score for model in models}
        self._network = SPAIR3D if any(SPAIR3D in model.sizes for model in models) else "segmenter"
        if self._network == SPAIR3D and len(models) > 1:
            raise UserError("a SPAIR3D model splits the whole scene, so it cannot be combined with other models")
        self.identity = [model.identity(self._network) for model in models]
        self._nets = [model.load(self._network, device) for model in models]

    @classmethod
    def load(cls, model: str | Path = "chair", *more: str | Path, device: str | torch.device = "auto") -> "Segmenter":
        """Open model folders or shipped models, on CUDA if there is one."""
        return cls([Model.open(name) for name in (model, *more)], pick_device(device))

    def segment(
        self,
        points: Any,
        *,
        min_score: float | None = None,
        up: Up = None,
        units: Units = None,
        surface: np.ndarray | None = None,
    ) -> Found:
        """Find objects, numbered by falling score.

        Args:
            points: An (N, 3) array, tensor or Open3D cloud, in any frame. NaNs are background.
            min_score: Leave out objects that score less. The default is each model's own.
            up: A signed axis such as "+y", or a vector. Inferred if None.
            units: "m", "cm", "mm", "ft", "in", or the metres in one unit. Inferred if None; SPAIR3D takes metres.
            surface: (M, 3) more points to look at, such as samples on a mesh's large faces. Masks do not hold them.
        """
        if min_score is not None and not 0 <= min_score <= 1:
            raise UserError(f"min_score must be from 0 to 1, not {min_score}")
        if self._network == SPAIR3D:
            from evobj.inference.decompose import decompose

            rooms, category = Rooms.of(points, up, units, surface, support_frame), self.categories[0]
            least = self.min_scores[category] if min_score is None else min_score
            return decompose(self._nets[0], rooms, least, category)
        rooms = Rooms.of(points, up, units, surface)
        objects = [
            (item, category)
            for net, category in zip(self._nets, self.categories, strict=True)
            for item in find_objects(net, rooms.local, cells_for(net, rooms.local, rooms.storey))
            if item.score >= (self.min_scores[category] if min_score is None else min_score)
        ]
        objects.sort(key=lambda pair: -pair[0].score)
        scores = np.array([item.score for item, _ in objects])
        return rooms.found([item.index for item, _ in objects], scores, [category for _, category in objects])
