"""A scan as its file holds it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Scan:
    """Points in the file's own order, coordinates and units.

    Attributes:
        path: The file or folder that was read.
        points: (N, 3) float32 or float64, whichever keeps the file's values exact. May hold NaN.
        colors: (N, 3) uint8, if the file has colour.
        fields: Other values of each point, (N,) each, by name. Only read on request.
        surface: (M, 3) samples on a mesh's large faces. The networks see them; results index `points` only.
        up: The up axis that the format or data set declares, such as "+y".
        units: The unit that the format or data set declares, such as "m".
    """

    path: Path
    points: np.ndarray
    colors: np.ndarray | None = None
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    surface: np.ndarray | None = None
    up: str | None = None
    units: str | None = None
