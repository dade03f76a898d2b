"""A page that shows rooms and their objects in a browser, offline, with plotly."""

import base64
import html
import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from evobj.draw.colors import object_colors, room_colors
from evobj.draw.cutaway import wall_heading
from evobj.geometry.boxes import turn_about_z
from evobj.geometry.normals import NEIGHBOURS, local_normals

MARK = '<meta name="generator" content="evobj view">'  # near the top of every page


@dataclass(frozen=True)
class Shown:
    """One mask on a page.

    Attributes:
        number: Its number in the result, which sets its colour.
        score: What the slider compares.
        notes: Lines of plain text to show under the pointer.
        after: Indices into its storey's points.
        before: The same before refinement.
    """

    number: int
    score: float
    notes: list[str]
    after: np.ndarray
    before: np.ndarray | None = None


@dataclass(frozen=True)
class Storey:
    """(N, 3) points in metres, Z up, with the floor at zero and no ceiling, and the masks among them."""

    points: np.ndarray
    masks: list[Shown]

    def in_painting_order(self) -> list[Shown]:
        """The masks with the best last, so that a shared point gets its colour."""
        return sorted(self.masks, key=lambda mask: (mask.score, -mask.number))


def page(title: str, storeys: Sequence[Storey], *, refined: bool) -> str:
    """The whole HTML text. With `refined`, it has a switch between the masks before and after."""
    from plotly.offline import get_plotlyjs

    data = {"refined": refined, "storeys": [_storey_data(storey) for storey in storeys]}
    return Template(files("evobj.draw").joinpath("page.html").read_text(encoding="utf-8")).substitute(
        mark=MARK,
        title=html.escape(title),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        plotly=get_plotlyjs(),
    )


def shading(points: np.ndarray) -> np.ndarray:
    """(N,) brightness up to 1, from how the surface at each of (N, 3) points faces a light, which plotly lacks."""
    if len(points) < NEIGHBOURS:
        return np.ones(len(points))
    return 0.6 + 0.4 * abs(local_normals(points)[0] @ [0.2, 0.45, 0.87])


def _storey_data(storey: Storey) -> dict[str, Any]:
    points = storey.points
    if len(points):
        points = points @ turn_about_z(wall_heading(points))
    masks = [
        {
            "score": mask.score,
            "color": object_colors(mask.number).tolist(),
            "text": "<br>".join(html.escape(note, quote=False) for note in mask.notes),  # plotly reads tags
            "after": _packed(mask.after, "<u4"),
            "before": _packed(mask.after if mask.before is None else mask.before, "<u4"),
        }
        for mask in storey.in_painting_order()
    ]
    return {
        "points": _packed(points, "<f4"),
        "grey": _packed(room_colors(points[:, 2]), "u1"),
        "light": _packed(255 * shading(points), "u1"),
        "masks": masks,
    }


def _packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
