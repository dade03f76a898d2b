"""How scores spread over scenes, as sorted curves (SPAIR3D's figure 4)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from evobj.draw.colors import object_colors
from evobj.draw.picture import sheet
from evobj.errors import UserError
from evobj.files import atomic

_FINE = 2  # panels are drawn this much larger and then shrunk, which smooths the lines
_SIZE = (420 * _FINE, 340 * _FINE)
_LEFT, _TOP, _RIGHT, _BOTTOM = (_FINE * pixels for pixels in (44, 12, 396, 292))


def check_plot_path(path: Path) -> None:
    """Refuse, before the scores are made, a place where the plot cannot go."""
    if path.suffix.lower() != ".png" or path.is_dir():
        raise UserError(f"--plot {path} is not the name of a PNG file. Give one such as spread.png")
    if blocked := next((parent for parent in path.parents if parent.is_file()), None):
        raise UserError(f"--plot {path} cannot be written, since {blocked} is a file. Choose another place")


def write_spread(path: Path, titles: Sequence[str], series: Mapping[str, np.ndarray]) -> None:
    """Write a PNG with one panel for each of C scores, in which each series' scenes run from worst to best.

    Args:
        path: The file.
        titles: The name of each score.
        series: By name, the (S, C) scores of S scenes. The axis is from 0 to 1; lower scores are drawn at 0, NaNs not.
    """
    panels = [_panel({name: scores[:, k] for name, scores in series.items()}) for k in range(len(titles))]
    with atomic(path) as partial:
        sheet(panels, len(panels), titles).save(partial, "PNG")


def _panel(series: Mapping[str, np.ndarray]) -> Image.Image:
    image = Image.new("RGB", _SIZE, "white")
    pen, font, gap = ImageDraw.Draw(image), ImageFont.load_default(12 * _FINE), 8 * _FINE
    for share in np.linspace(0, 1, 6):
        x, y = _pixels(share, share)
        pen.line((x, _TOP, x, _BOTTOM), "gainsboro", _FINE)
        pen.line((_LEFT, y, _RIGHT, y), "gainsboro", _FINE)
        pen.text((_LEFT - gap, y), f"{share:.1f}", "black", font, "rm")
        pen.text((x, _BOTTOM + gap), f"{share:.0%}", "black", font, "mt")
    pen.text(((_LEFT + _RIGHT) / 2, _BOTTOM + 3 * gap), "scenes, from worst to best", "black", font, "mt")
    for k, (name, scores) in enumerate(series.items()):
        values = np.sort(scores[~np.isnan(scores)])
        if not len(values):
            continue
        # Each scene is a step of equal width, so that a single one shows too.
        across = np.linspace(0, 1, len(values) + 1).repeat(2)[1:-1]
        colour = tuple(object_colors(k).tolist())
        pen.line([*map(_pixels, across, values.clip(0).repeat(2))], colour, 2 * _FINE, "curve")
        place = (_RIGHT - gap, _BOTTOM - gap * (2 * (len(series) - k) - 1))
        pen.text(place, f"{name}: mean {values.mean():.3f} of {len(values):,}", colour, font, "rb")
    return image.reduce(_FINE)


def _pixels(across: float, score: float) -> tuple[float, float]:
    return _LEFT + across * (_RIGHT - _LEFT), _BOTTOM - score * (_BOTTOM - _TOP)
