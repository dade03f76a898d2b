"""Pictures of a room and the objects in it."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFont

from evobj.draw import colors, raster
from evobj.draw.cutaway import ceiling_cut, hiding_walls, wall_heading
from evobj.draw.thin import sample, sample_objects

Circle = tuple[float, float, float, float, str | tuple[int, int, int]]

_INK = (40, 44, 52)
_CAPTION = 28  # pixels
_LEVELS, _LEVEL = 128, 0.02  # the room's colour codes, and the metres of height in each
_PALETTE = np.full((256, 3), 255, np.uint8)  # the last code is the empty pixel's
_PALETTE[:_LEVELS] = colors.room_colors(np.arange(_LEVELS) * _LEVEL)
_PALETTE[_LEVELS : _LEVELS + len(colors.OBJECTS)] = colors.OBJECTS


def draw_room(
    points: np.ndarray,
    instance: np.ndarray | None = None,
    *,
    labels: Sequence[str] | None = None,
    circles: Iterable[Circle] = (),
    size: tuple[int, int] = (800, 600),
    view: Literal["oblique", "top"] = "oblique",
    cut_ceiling: bool = True,
) -> Image.Image:
    """Draw a room without its ceiling and near walls. Objects are never cut, and show faintly through what hides them.

    The camera depends on `points`, `size` and `view` alone, so pictures of one room make an animation.

    Args:
        points: (N, 3) in metres, Z up, with the floor at zero. Rows that are not finite are left out.
        instance: (N,) each point's object, or -1.
        labels: The text to write on each object, by its number. Where labels would overlap, lower numbers win.
        circles: Upright cylinders on the floor, as (x, y, radius, height, colour).
        size: Width and height in pixels.
        view: From above at an angle, or a plan with a scale bar.
        cut_ceiling: False for points whose ceiling is already off.

    Returns:
        An RGB image.
    """
    points = np.asarray(points)
    instance = np.broadcast_to(np.int32(-1), len(points)) if instance is None else np.asarray(instance)
    budget = size[0] * size[1] // 4
    index = _finite(points, sample(len(points), budget))
    room = points.take(index, axis=0).astype(np.float32, copy=False)
    shown = room[:, 2] <= (ceiling_cut(room) if cut_ceiling else np.inf)
    outline = room[shown] if shown.any() else room if len(room) else np.zeros((1, 3), np.float32)
    outline = outline[sample(len(outline), 8000)]
    heading = wall_heading(outline)
    turn, elevation = (0, 90) if view == "top" else (24, 48)
    camera = raster.Camera.fit(outline, heading + np.radians(turn), np.radians(elevation), size)
    shown &= camera.sees(camera.project(room))
    room, index = room.compress(shown, axis=0), index[shown]
    cell = max(0.15, 8 / camera.scale)
    radius = 0.6 * raster.spacing(room, cell)
    grain = float(np.median(radius[::16])) if len(room) else 0.0

    shown = instance[index] < 0
    if view == "oblique" and len(room):
        right = camera.axes[0]
        shown &= ~hiding_walls((np.array([right, np.cross([0, 0, 1], right), [0, 0, 1]], np.float32) @ room.T).T)
    code = np.clip(room[:, 2] / _LEVEL, 0, _LEVELS - 1).astype(np.uint8)
    scene = raster.splat(camera, room.compress(shown, axis=0), radius[shown], code[shown])

    index = _finite(points, sample_objects(instance, budget))
    members, ids = points.take(index, axis=0).astype(np.float32, copy=False), instance[index]
    code = (_LEVELS + ids % len(colors.OBJECTS)).astype(np.uint8)
    objects = raster.splat(camera, members, np.minimum(0.6 * raster.spacing(members, cell), 2 * grain or cell), code)

    image = _paint(scene, objects, camera.scale, grain)
    pen = ImageDraw.Draw(image)
    for circle in circles:
        _draw_cylinder(pen, camera, circle)
    if labels is not None:
        _draw_labels(pen, camera, members, ids, labels)
    if view == "top":
        _draw_scale(pen, camera)
    return image


def sheet(images: Sequence[Image.Image], columns: int, captions: Sequence[str] | None = None) -> Image.Image:
    """Lay images out in rows of `columns`, each under its caption. A caption may run on over empty ones beside it."""
    band = _CAPTION if captions else 0
    width, height = max(image.width for image in images), max(image.height for image in images) + band
    page = Image.new("RGB", (width * min(columns, len(images)), height * -(-len(images) // columns)), "white")
    pen = ImageDraw.Draw(page)
    for k, image in enumerate(images):
        x, y = k % columns * width, k // columns * height
        page.paste(image, (x, y + band))
        if captions and captions[k]:
            pen.rectangle((x, y, page.width, y + band - 1), "white")
            pen.text((x + 10, y + 6), " ".join(captions[k].split()), _INK, _font(16))
    return page


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _finite(points: np.ndarray, index: np.ndarray) -> np.ndarray:
    x, y, z = np.isfinite(points.take(index, axis=0)).T
    return index[x & y & z]


def _paint(scene: np.ndarray, objects: np.ndarray, scale: float, grain: float) -> Image.Image:
    """Colour and light the nearer of two layers of pixels, and blend in the objects that are hidden."""

    def colored(pixels: np.ndarray) -> Image.Image:
        image = Image.fromarray(pixels.astype(np.uint8))
        image.putpalette(_PALETTE.tobytes())
        return image.convert("RGB")

    nearest = np.minimum(scene, objects)
    image = colored(nearest)
    image.paste(colored(objects), mask=Image.fromarray((objects != raster.EMPTY) * np.uint8(90)))
    return ImageChops.multiply(image, Image.fromarray(raster.light(nearest, scale, grain)).convert("RGB"))


def _draw_cylinder(pen: ImageDraw.ImageDraw, camera: raster.Camera, circle: Circle) -> None:
    x, y, radius, height, color = circle
    angles = np.arctan2(camera.axes[0, 1], camera.axes[0, 0]) + np.linspace(0, 2 * np.pi, 49)
    ring = np.stack([x + radius * np.cos(angles), y + radius * np.sin(angles), 0 * angles], axis=1)
    bottom, top = (camera.project(ring + np.array([0, 0, z]))[:2].T for z in (0, height))
    for line in (bottom, top, np.stack([bottom[0], top[0]]), np.stack([bottom[24], top[24]])):
        pen.line(line.ravel().tolist(), color, width=2)


def _draw_labels(
    pen: ImageDraw.ImageDraw, camera: raster.Camera, points: np.ndarray, ids: np.ndarray, labels: Sequence[str]
) -> None:
    """Put a tag above each object. Where that is crowded or objects are tiny, try its first word alone."""
    x, y, _ = camera.project(points)
    counts = np.bincount(ids, minlength=len(labels))
    middle, top = np.bincount(ids, x, len(counts)) / np.maximum(counts, 1), np.full(len(counts), np.inf, np.float32)
    np.minimum.at(top, ids, y)
    taken, font = np.zeros(camera.size, bool), _font(12)
    for k in np.flatnonzero(counts[: len(labels)])[:500]:
        for text in (labels[k], labels[k].partition(" ")[0])[camera.scale < 30 :]:
            width = int(font.getlength(text)) + 8
            left, upper = int(middle[k]) - width // 2, max(int(top[k]) - 16, 0)
            place = taken[max(left, 0) : max(left + width, 0), upper : upper + 16]
            if text and not place.any():
                place[:] = True
                color = tuple(colors.object_colors(k).tolist())
                pen.rounded_rectangle((left, upper, left + width, upper + 15), 4, "white", color, width=2)
                pen.text((left + 4, upper + 1), text, _INK, font)
                break


def _draw_scale(pen: ImageDraw.ImageDraw, camera: raster.Camera) -> None:
    metres = 10 ** np.floor(np.log10(camera.size[0] / 3 / camera.scale))
    end, y = 12 + metres * camera.scale, camera.size[1] - 10
    pen.line([12, y - 4, 12, y, end, y, end, y - 4], _INK)
    pen.text((end + 6, y - 11), f"{metres:g} m", _INK, _font(12))
