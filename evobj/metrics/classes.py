"""The class names of the benchmarks, and how a category's name is compared with them."""

import re

# Position in this tuple is the NYU40 id. ScanNet's spelling is used where it differs.
NYU40 = (
    "", "wall", "floor", "cabinet", "bed", "chair", "sofa", "table", "door", "window", "bookshelf", "picture",
    "counter", "blinds", "desk", "shelves", "curtain", "dresser", "pillow", "mirror", "floor mat", "clothes",
    "ceiling", "books", "refrigerator", "television", "paper", "towel", "shower curtain", "box", "whiteboard",
    "person", "night stand", "toilet", "sink", "lamp", "bathtub", "bag", "otherstructure", "otherfurniture",
    "otherprop",
)  # fmt: skip
SCANNET20 = tuple(NYU40[i] for i in (*range(1, 13), 14, 16, 24, 28, 33, 34, 36, 39))
SCANNET18 = SCANNET20[2:]
S3DIS = (
    "ceiling", "floor", "wall", "beam", "column", "window", "door", "table", "chair", "sofa", "bookcase", "board",
    "clutter",
)  # fmt: skip

_SYNONYMS = {
    "board": "whiteboard",
    "bookcase": "bookshelf",
    "couch": "sofa",
    "fridge": "refrigerator",
    "nightstand": "night stand",
    "shelf": "shelves",
    "tv": "television",
}


def canonical(name: str) -> str:
    """The form in which two names of one class are equal: "Couch" and "sofa", "floor_mat" and "floor mat"."""
    name = re.sub(r"[\s_]+", " ", name).strip().casefold()
    return _SYNONYMS.get(name, name)
