"""A point rasteriser on NumPy alone, so that the first picture waits for no compiler.

A pixel is one int32 that holds depth above a one-byte colour code. The nearest point is then the minimum, and growing
points into discs is a minimum filter, whose cost depends on the image and not on the number of points.
"""

from dataclasses import dataclass

import numpy as np

EMPTY = np.iinfo(np.int32).max
DEPTH_STEPS = 16  # a pixel's width
MAX_RADIUS = 6  # pixels
_MIDDLE = 1 << 21


@dataclass(frozen=True)
class Camera:
    """An orthographic camera.

    Attributes:
        axes: (3, 3) rows for right, down and away, as unit vectors.
        scale: Pixels a metre.
        shift: (3,) added last, in pixels.
        size: Width and height in pixels.
    """

    axes: np.ndarray
    scale: float
    shift: np.ndarray
    size: tuple[int, int]

    @classmethod
    def fit(cls, points: np.ndarray, heading: float, elevation: float, size: tuple[int, int]) -> "Camera":
        """Frame (N, 3) points but for strays, with `heading` to the right and looking down by `elevation` radians."""
        right = np.array([np.cos(heading), np.sin(heading), 0])
        away = np.cos(elevation) * np.cross([0, 0, 1], right) - [0, 0, np.sin(elevation)]
        axes = np.stack([right, np.cross(away, right), away])
        low, high = np.quantile(axes @ points.T, [0.001, 0.999], axis=1)
        scale = 0.9 * float((np.array(size) / np.maximum(high - low, 1.0)[:2]).min())
        return cls(axes, scale, np.array([*size, 0]) / 2 - scale * (low + high) / 2, size)

    def project(self, points: np.ndarray) -> np.ndarray:
        """(3, N) float32 column, row and depth of (N, 3) points, all in pixels."""
        return (self.scale * self.axes).astype(np.float32) @ points.T + self.shift[:, None].astype(np.float32)

    def sees(self, pixels: np.ndarray) -> np.ndarray:
        """(N,) bool: which of (3, N) projected points fall in the image."""
        x, y, depth = pixels
        return (x >= 0) & (x < self.size[0]) & (y >= 0) & (y < self.size[1]) & (abs(depth) < _MIDDLE / DEPTH_STEPS)


def spacing(points: np.ndarray, cell: float) -> np.ndarray:
    """(N,) the usual distance between neighbours on the surface near each of (N, 3) points, from counts in voxels."""
    counts = []
    for offset in (0, 0.5):  # a voxel that clips a surface's edge undercounts, which a shifted one seldom does too
        x, y, z = np.floor(points.T / cell + offset).astype(np.int32)
        key = (x * 73856093 + y * 19349663 + z * 83492791) & ((1 << 18) - 1)
        counts.append(np.bincount(key).astype(np.float32)[key])
    return cell / np.sqrt(np.maximum(*counts))


def splat(camera: Camera, points: np.ndarray, radius: np.ndarray, code: np.ndarray) -> np.ndarray:
    """Draw (N, 3) points as discs of (N,) radii in metres and (N,) uint8 codes, into (H, W) int32 pixels."""
    width, height = camera.size
    pixels = camera.project(points)
    level = np.where(camera.sees(pixels), np.minimum(radius * camera.scale + 0.5, MAX_RADIUS), -1).astype(np.int8)
    image = np.full((height, width), EMPTY, np.int32)
    for step in range(level.max(initial=-1), -1, -1):
        chosen = np.flatnonzero(level == step)
        x, y, depth = pixels.take(chosen, axis=1)
        packed = ((depth * DEPTH_STEPS).astype(np.int32) + _MIDDLE) << 8 | code[chosen]
        np.minimum.at(image.ravel(), y.astype(np.int32) * width + x.astype(np.int32), packed)
        if step:
            _grow(image, corners=step % 3 == 2)
    for pick in (np.minimum, np.maximum):  # close the pinholes between discs, without fattening the outline
        for step in range(2 + int(level[::16].mean()) if len(level) else 0):
            _grow(image, step % 3 == 0, pick)
    return image


def _grow(image: np.ndarray, corners: bool, pick: np.ufunc = np.minimum) -> None:
    """Spread each pixel to its four or eight neighbours, in place. A mix of the two makes a disc."""
    source = image.copy()
    pick(image[1:], source[:-1], out=image[1:])
    pick(image[:-1], source[1:], out=image[:-1])
    source = image.copy() if corners else source
    pick(image[:, 1:], source[:, :-1], out=image[:, 1:])
    pick(image[:, :-1], source[:, 1:], out=image[:, :-1])


def light(image: np.ndarray, scale: float, grain: float) -> np.ndarray:
    """Eye-dome lighting: (H, W) uint8 brightness, lower where a pixel lies behind its neighbours.

    Args:
        image: Pixels from `splat`.
        scale: Pixels a metre.
        grain: Steps in depth under this many metres are only the edges of discs, and get no outline.
    """
    filled = image != EMPTY
    depth = (image >> 8).astype(np.float32) / np.float32(DEPTH_STEPS * scale)
    shadow = np.zeros_like(depth)
    for reach, weight in ((1, 0.8), (3, 0.5), (6, 0.4), (12, 0.3)):
        padded = np.pad(depth, reach, mode="edge")
        across = padded[reach:-reach, : -2 * reach], padded[reach:-reach, 2 * reach :]
        down = padded[: -2 * reach, reach:-reach], padded[2 * reach :, reach:-reach]
        for before, after in (across, down):
            step = np.minimum(before, after)
            np.subtract(depth, step, out=step)
            allowed = grain + 0.6 * reach / scale
            np.clip(step, allowed, allowed + 0.25, out=step)
            shadow += weight * (step - allowed)
    return (255 / (1 + 1.5 * shadow * filled)).astype(np.uint8)
