"""The colours of objects and of the room around them, the same in pictures, pages and clouds."""

import numpy as np

_HUES = np.array(
    [
        [228, 58, 62], [36, 132, 232], [52, 176, 74], [255, 150, 24], [156, 84, 220], [16, 192, 192],
        [244, 98, 184], [226, 204, 22], [166, 98, 48], [146, 212, 48], [78, 78, 214], [0, 138, 112],
    ]
)  # fmt: skip
OBJECTS = np.concatenate([_HUES, _HUES * 0.62, _HUES * 0.6 + 102]).astype(np.uint8)
_HEIGHTS = [0.03, 0.15, 0.8, 2.0]
_GREYS = np.array([[226, 222, 214], [168, 172, 180], [192, 197, 205], [218, 222, 229]])


def object_colors(ids: np.ndarray | int) -> np.ndarray:
    """(..., 3) uint8 colours for object numbers. They repeat after 36."""
    return OBJECTS[np.asarray(ids) % len(OBJECTS)]


def room_colors(height: np.ndarray) -> np.ndarray:
    """(..., 3) uint8 greys for heights above the floor in metres, which set furniture off from floor and walls."""
    return np.stack([np.interp(height, _HEIGHTS, channel) for channel in _GREYS.T], axis=-1).astype(np.uint8)
