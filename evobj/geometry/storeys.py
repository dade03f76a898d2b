"""Find the floor of each storey in an upright cloud. Lengths are metres."""

import numpy as np

from evobj.geometry.survey import cell_keys

UNDER_FLOOR = 0.15  # points this far under a floor still belong to its storey
_BIN = 0.025
_LEVEL = 0.06  # half the thickness of a level surface, noise and warp included
_LOWEST_STOREY = 2.1
_THICKEST_SLAB = 0.4  # a thicker one is told by the void inside it


def find_floors(points: np.ndarray, spacing: float) -> tuple[np.ndarray, bool]:
    """Find floors to within a few centimetres.

    Args:
        points: (3, n) upright points, spread evenly over the surfaces.
        spacing: The distance between neighbouring points.

    Returns:
        The (S,) rising floor heights, and whether the lowest floor was scanned. If it was not, its height is where
        walls and legs end.
    """
    heights = np.sort(points[2])
    levels, counts = _find_levels(heights)
    areas = counts * spacing**2
    lowest = _lowest_floor(heights, levels, areas)
    floors = [_bottom(heights) if lowest is None else lowest]
    large = areas >= max(1.0, 0.04 * areas.max(initial=0))
    levels, areas = levels[large], areas[large]
    last = np.array([_ends_at(heights, level, 1) for level in levels], bool)
    for level, area in zip(levels, areas, strict=True):
        if level < floors[-1] + _LOWEST_STOREY or level > heights[-1] - 0.6:
            continue
        rise = levels - level
        slab_top = (rise > 0) & (rise <= _THICKEST_SLAB) & (areas > 0.15 * area)
        low_ceiling = (rise > 0) & (rise < 1.9) & (areas > 0.4 * area) & last
        if not (slab_top | low_ceiling).any() and _is_stood_on(points, level, max(2 * spacing, 0.3)):
            floors.append(level)
    return np.array(floors), lowest is not None


def fit_floors(points: np.ndarray, floors: np.ndarray, *, sloped: bool) -> tuple[np.ndarray, np.ndarray]:
    """Fit parallel planes to the floors of (3, n) upright points, robustly, starting from their rough heights.

    Returns:
        The (S,) heights at x = y = 0, and the (2,) rise per metre along x and y, which is 0 unless `sloped`.
    """
    storey = np.searchsorted((floors[1:] + floors[:-1]) / 2, points[2])
    near = np.abs(points[2] - floors[storey]) < 0.25
    storey, (x, y, z) = storey[near], points.compress(near, axis=1)
    slope = np.zeros(2)
    for width in (0.12, 0.1, 0.08, 0.06, 0.05, 0.05, 0.05, 0.05):
        error = z - floors[storey] - slope[0] * x - slope[1] * y
        weight = np.maximum(1 - (error / width) ** 2, 0) ** 2
        total = np.bincount(storey, weight, len(floors)) + 1e-9
        means = np.array([np.bincount(storey, weight * row, len(floors)) / total for row in (x, y, error)])
        step = np.zeros(2)
        if sloped:
            plan = np.array([x - means[0, storey], y - means[1, storey]])
            step = np.linalg.solve((plan * weight) @ plan.T + 1e-3 * total.sum() * np.eye(2), plan @ (weight * error))
        floors, slope = floors + means[2] - step @ means[:2], slope + step
    return floors, slope


def count_between(heights: np.ndarray, low: float, high: float) -> int:
    """How many of the sorted heights lie in [low, high)."""
    return int(heights.searchsorted(high) - heights.searchsorted(low))


def _find_levels(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The heights of level surfaces, and how many points each holds beyond what the walls through it explain."""
    grid = heights[0] + _BIN * np.unique(np.rint((heights - heights[0]) / _BIN))
    under, low, high, over = heights.searchsorted(grid + _LEVEL * np.array([[-3], [-1], [1], [3]]))
    inside = high - low
    # The emptier side is the background, because a slab has a second surface close by. At the ends it is the void.
    excess = inside - np.minimum(low - under, over - high)
    peaks = (excess > 0.4 * inside) & (excess > 3 * inside**0.5) & (inside >= np.maximum(low - under, over - high) / 4)
    found: list[tuple[float, int]] = []
    for index in sorted(np.flatnonzero(peaks), key=lambda index: -inside[index])[:2000]:
        level = heights[(low[index] + high[index]) // 2]
        around = max(low[index] - under[index], over[index] - high[index])
        if all(abs(level - other) > 2 * _LEVEL for other, _ in found) and _stands_out(heights, level, around):
            found.append((level, excess[index]))
    levels, counts = np.array(sorted(found)).reshape(-1, 2).T
    return levels, counts


def _stands_out(heights: np.ndarray, level: float, around: int) -> bool:
    """Whether `level` is a peak, not just the end of the walls or the skirt of a larger peak."""
    inside = count_between(heights, level - _LEVEL, level + _LEVEL)
    core = count_between(heights, level - _LEVEL / 3, level + _LEVEL / 3)
    return inside > 1.4 * around + 2 * inside**0.5 or core > 0.55 * inside + inside**0.5


def _ends_at(heights: np.ndarray, level: float, direction: int) -> bool:
    """Whether the scan mostly stops at `level`, going up (1) or down (-1)."""
    below, above = (count_between(heights, level + start, level + start + 0.25) for start in (-0.4, 0.15))
    return above <= 0.4 * below if direction > 0 else below <= 0.5 * above


def _lowest_floor(heights: np.ndarray, levels: np.ndarray, areas: np.ndarray) -> float | None:
    """The lowest sizeable level at which the scan begins. Under a table top or a bed, walls and legs go on."""
    early = heights.searchsorted(levels - UNDER_FLOOR) < 0.12 * len(heights)
    for level, area in zip(levels[early], areas[early], strict=True):
        rival = areas[early & (np.abs(levels - level) > 0.3)].max(initial=0)
        nearby = areas[np.abs(levels - level) <= 0.3].max()
        if area >= max(0.2, 0.15 * rival, 0.5 * nearby) and _ends_at(heights, level, -1):
            return float(level)
    return None


def _bottom(heights: np.ndarray) -> float:
    """Where walls and legs end: going down from the body of the scan, the first stretch that is next to empty."""
    body = heights[: len(heights) // 8 + 1]
    few = max(1, len(heights) // 1500)
    sparse = np.flatnonzero(body[few:] - body[:-few] > 0.12)
    return float(heights[min(sparse[-1] + few, len(body) - 1) if len(sparse) else few // 2])


def _is_stood_on(points: np.ndarray, level: float, side: float) -> bool:
    """Whether walls and furniture rise from the level. From a ceiling they hang, even if the next room is taller."""
    points = points.compress(np.abs(points[2] - level) < 1.0, axis=1)
    rise = points[2] - level
    keys, first, column = np.unique(cell_keys(points[:2], side), return_index=True, return_inverse=True)
    on_level = np.bincount(column, np.abs(rise) < _LEVEL)
    beside = np.bincount(column, np.abs(np.abs(rise) - 0.5) < 0.4) * (2 * _LEVEL / 1.6)
    covered = points[:2, first[on_level > 2 * beside]]
    steps = side * np.mgrid[-1:2, -1:2].reshape(2, 9, 1)
    nearby = np.isin(keys, cell_keys((covered[:, None] + steps).reshape(2, -1), side))  # takes in the walls
    rise = np.sort(rise[nearby[column]])
    standing = min(count_between(rise, 0.12, 0.37) / 0.25, count_between(rise, 0.4, 0.9) / 0.5)
    hanging = count_between(rise, -1.0, -0.5) / 0.5
    return standing > max(0.6 * hanging, 0.02 * count_between(rise, -_LEVEL, _LEVEL))
