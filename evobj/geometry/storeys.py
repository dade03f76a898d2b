"""Find the floor of each storey in an upright cloud. Lengths are metres."""

import numpy as np

from evobj.geometry.survey import cell_keys

UNDER_FLOOR = 0.15  # points this far under a floor still belong to its storey
_BIN = 0.025
_LEVEL = 0.06  # half the thickness of a level surface, noise included
_WARPED_LEVEL = 0.14  # the same, in a scan that has drifted
_LOWEST_STOREY = 2.1
_THIN_SLAB = 0.33  # a thicker one is told by the void inside it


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
    for half in (_LEVEL, _WARPED_LEVEL):
        levels, counts = _find_levels(heights, half)
        if (lowest := _lowest_floor(points, heights, levels, counts, half, spacing)) is not None:
            break
    areas = counts * spacing**2
    floors = [_bottom(heights) if lowest is None else lowest]
    large = areas >= max(1.0, 0.04 * areas.max(initial=0))
    levels, areas = levels[large], areas[large]
    last = np.array([_is_topmost(heights, level) for level in levels], bool)
    for level, area in zip(levels, areas, strict=True):
        if level < floors[-1] + _LOWEST_STOREY or level > heights[-1] - 0.6:
            continue
        rise = levels - level
        slab_top = (rise > 0) & (rise < 0.9) & (areas > np.where(rise <= _THIN_SLAB, 0.15, 2) * area)
        low_ceiling = (rise > 0) & (rise < 1.9) & (areas > np.where(rise < 1.1, 1.5, 0.4) * area) & last
        if not (slab_top | low_ceiling).any() and _is_stood_on(points, level, max(2 * spacing, 0.3)):
            floors.append(level)
    return np.array(floors), lowest is not None


def fit_floors(points: np.ndarray, floors: np.ndarray, *, sloped: bool) -> tuple[np.ndarray, np.ndarray]:
    """Fit parallel planes to the floors of (3, n) upright points, robustly, starting from their rough heights.

    Returns:
        The (S,) heights at x = y = 0, and the (2,) rise per metre along x and y, which is 0 unless `sloped`.
    """
    storey = np.searchsorted((floors[1:] + floors[:-1]) / 2, points[2])
    near = np.abs(points[2] - floors[storey]) < 0.35
    storey, (x, y, z) = storey[near], points.compress(near, axis=1)
    slope = np.zeros(2)
    for width in (0.2, 0.15, 0.12, 0.1, 0.09, *[0.08] * 7):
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


def fit_feet(points: np.ndarray, bottom: float) -> float:
    """The height of a floor that was not scanned, given (3, n) upright points and where the lowest of them end.

    A warped scan's lowest point is under most of its floor, and many feet are hidden, so this is a low quantile.
    """
    sag = min(0.04 * np.ptp(points[:2], axis=1).max(), 0.35)  # the wider the scan, the more it may be warped
    points = points.compress((points[2] > bottom - 0.02) & (points[2] < bottom + sag), axis=1)
    points = points.take(np.argsort(points[2]), axis=1)
    feet = points[2, np.unique(cell_keys(points[:2], 0.3), return_index=True)[1]]
    return float(np.quantile(feet, 0.25)) if len(feet) else bottom


def _count_between(heights: np.ndarray, low: float, high: float) -> int:
    """How many of the sorted heights lie in [low, high)."""
    return int(heights.searchsorted(high) - heights.searchsorted(low))


def _find_levels(heights: np.ndarray, half: float) -> tuple[np.ndarray, np.ndarray]:
    """The heights of level surfaces, `2 * half` thick, and how many points each has beyond the walls through it."""
    bins = np.rint((heights - heights[0]) / _BIN)
    grid = heights[0] + _BIN * bins[np.diff(bins, prepend=-1) > 0]
    edges = heights.searchsorted(grid + half * np.array([[-3], [-1], [-1 / 3], [1 / 3], [1], [3]]))
    under, inside, over, core = edges[1] - edges[0], edges[4] - edges[1], edges[5] - edges[4], edges[3] - edges[2]
    # The emptier side is the background, because a slab has a second surface close by.
    excess, noise = inside - np.minimum(under, over), inside**0.5
    # Where walls merely end, one side is empty too. A surface also tops the fuller side, or has a sharp core.
    sharp = (core > 0.55 * inside + noise) & (half == _LEVEL)
    peaks = (
        (excess > 0.4 * inside) & (excess > 3 * noise) & (sharp | (inside > 1.5 * np.maximum(under, over) + 2 * noise))
    )
    middles = heights[(edges[1] + edges[4]) // 2]
    found: list[int] = []
    while peaks.any() and len(found) < 500:
        found.append(int(np.argmax(peaks * inside)))
        peaks &= np.abs(middles - middles[found[-1]]) > 2 * half
    found.sort()
    return middles[found], excess[found]


def _is_topmost(heights: np.ndarray, level: float) -> bool:
    """Whether the scan mostly stops at `level`, as it does at a ceiling."""
    return _count_between(heights, level + 0.15, level + 0.4) <= 0.4 * _count_between(
        heights, level - 0.4, level - 0.15
    )


def _lowest_floor(
    points: np.ndarray, heights: np.ndarray, levels: np.ndarray, counts: np.ndarray, half: float, spacing: float
) -> float | None:
    """The largest level at which the scan begins. Under a table top or a bed, walls and legs go on."""
    beneath = heights.searchsorted(levels - half - 0.02)
    least = np.clip(0.02 * len(heights), 0.2 / spacing**2, 3 / spacing**2) * (1 if half == _LEVEL else 3)
    # Deep under a floor there is next to nothing. A warped one has its own skirts close beneath it.
    deep = heights.searchsorted(levels - 0.25)
    fit = (beneath < 0.12 * len(heights)) & (beneath < counts) & (deep < 0.6 * counts) & (counts >= least)
    for index in np.flatnonzero(fit & (deep > 0.03 * counts)):
        fit[index] = not _has_legs(points, levels[index], max(2 * spacing, 0.3))
    if not fit.any():
        return None
    index = np.argmax(fit * counts)
    # A drifting scan's floor sags at the ends, and shows there as a lesser level just under the main one.
    main = (np.abs(levels - levels[index]) < 0.35) & (counts > 2 * counts[index])
    return float(levels[main.argmax() if main.any() else index])


def _has_legs(points: np.ndarray, level: float, side: float) -> bool:
    """Whether much of a level has something straight under it. A floor's steps and sagging parts lie beside it."""
    rise = points[2] - level
    on, under = (cell_keys(points[:2, chosen], side) for chosen in (np.abs(rise) < _LEVEL, rise < -0.2))
    return bool(np.isin(on, under).mean() > 0.15)


def _bottom(heights: np.ndarray) -> float:
    """Where walls and legs end: going down from the body of the scan, the first stretch that is next to empty."""
    body = heights[: len(heights) // 8 + 1]
    few = max(1, len(heights) // 1500)
    sparse = np.flatnonzero(body[few:] - body[:-few] > 0.12)
    return float(heights[min(sparse[-1] + few, len(body) - 1) if len(sparse) else few // 2])


def _is_stood_on(points: np.ndarray, level: float, side: float) -> bool:
    """Whether walls and furniture rise from the level. From a ceiling they hang, even if the next room is taller."""
    points = points.compress(np.abs(points[2] - level + 0.4) < 1.3, axis=1)
    rise = points[2] - level
    keys, first, column = np.unique(cell_keys(points[:2], side), return_index=True, return_inverse=True)
    on_level = np.bincount(column, np.abs(rise) < _LEVEL)
    beside = np.bincount(column, np.abs(np.abs(rise) - 0.5) < 0.4) * (2 * _LEVEL / 1.6)
    covered = points[:2, first[on_level > 2 * beside]]
    steps = side * np.mgrid[-1:2, -1:2].reshape(2, 9, 1)
    nearby = np.isin(keys, cell_keys((covered[:, None] + steps).reshape(2, -1), side))  # takes in the walls
    rise = np.sort(rise[nearby[column]])
    over, under = np.array([0.1, 0.25, 0.5, 0.9]), np.linspace(-1.7, -0.2, 6)
    standing = np.min(np.diff(rise.searchsorted(over)) / np.diff(over))
    hanging = np.sort(np.diff(rise.searchsorted(under)) / np.diff(under))[1]  # a layer with walls only
    return bool(standing > max(0.6 * hanging, 0.02 * _count_between(rise, -_LEVEL, _LEVEL)))
