"""Reading a folder of meshes: its layout, its up axis and its real size."""

import hashlib
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evobj.errors import UserError
from evobj.simulate.generators import FAMILIES
from evobj.simulate.parts import THIN, Mesh, rotation

SUFFIXES = (".obj", ".off", ".ply", ".stl", ".glb")
MAX_TARGETS = 1000  # meshes read of the target category
MAX_OTHERS = 50  # and of each other category

_SYNSETS = {
    "02691156": "airplane", "02747177": "bin", "02773838": "bag", "02801938": "basket", "02808440": "bathtub",
    "02818832": "bed", "02828884": "bench", "02871439": "bookshelf", "02876657": "bottle", "02880940": "bowl",
    "02933112": "cabinet", "02958343": "car", "03001627": "chair", "03085013": "keyboard", "03207941": "dishwasher",
    "03211117": "monitor", "03337140": "file_cabinet", "03467517": "guitar", "03636649": "lamp", "03642806": "laptop",
    "03691459": "loudspeaker", "03761084": "microwave", "03797390": "mug", "03928116": "piano", "03938244": "pillow",
    "03991062": "flower_pot", "04004475": "printer", "04256520": "sofa", "04330267": "stove", "04379243": "table",
    "04401088": "telephone", "04554684": "washer",
}  # fmt: skip
_KIND_OF_WORD = {
    "armchair": "chair", "seat": "chair", "recliner": "chair", "desk": "table", "couch": "sofa", "loveseat": "sofa",
    "bookshelf": "shelf", "bookcase": "shelf", "shelves": "shelf", "dresser": "cabinet", "wardrobe": "cabinet",
    "cupboard": "cabinet", "night_stand": "nightstand", "trash_can": "bin", "trashcan": "bin", "wastebasket": "bin",
    "display": "monitor", "tv": "monitor", "screen": "monitor", "keyboard": "laptop", "bag": "backpack",
    "cushion": "pillow", "fridge": "appliance", "refrigerator": "appliance", "stove": "appliance",
    "washer": "appliance", "dishwasher": "appliance", "microwave": "printer", "flower_pot": "plant", "bike": "bicycle",
    "luggage": "suitcase", "bottle": "trinket", "bowl": "trinket", "cup": "trinket", "mug": "trinket",
    "book": "trinket", "vase": "trinket", "carton": "box", "trolley": "cart", "pillar": "column",
} | {family.kind: family.kind for family in FAMILIES.values()}  # fmt: skip
# The longest side of a typical object, in metres.
_TYPICAL_SIZE = {
    "chair": 0.9, "table": 1.35, "desk": 1.45, "sofa": 2.0, "bed": 2.05, "stool": 0.65, "bench": 1.5, "toilet": 0.78,
    "bathtub": 1.6, "cabinet": 1.2, "bookshelf": 1.7, "dresser": 1.15, "night_stand": 0.6, "wardrobe": 2.0,
    "monitor": 0.55, "bin": 0.5, "laptop": 0.36,
}  # fmt: skip
_UPRIGHT = {
    "+z": np.eye(3),
    "-z": rotation(pitch=math.pi),
    "+y": rotation(pitch=-math.pi / 2),
    "-y": rotation(pitch=math.pi / 2),
    "+x": rotation(pitch=-math.pi / 2) @ rotation(math.pi / 2),
    "-x": rotation(pitch=math.pi / 2) @ rotation(math.pi / 2),
}


@dataclass(frozen=True)
class Collection:
    """Meshes in metres, Z up, by category, with a digest of the geometry as it is used."""

    meshes: dict[str, list[Mesh]]
    digest: str


def plain_name(name: str) -> str:
    """Return a category or folder name in lower case, singular where we know the word, and without synset ids."""
    name = _SYNSETS.get(name, "_".join(re.findall(r"[^\W_]+", name.lower())))
    for singular in (name, name.removesuffix("s"), name.removesuffix("es")):
        if {singular, singular.rpartition("_")[2]} & _KIND_OF_WORD.keys():
            return singular
    return name


def kind_of(name: str) -> str:
    """Return the broad kind that a plain name belongs to: "chair" for "office_chair", "table" for "desk"."""
    return _KIND_OF_WORD.get(name) or _KIND_OF_WORD.get(name.rpartition("_")[2], name)


def turn_upright(up: str) -> np.ndarray:
    """Return the (3, 3) rotation that takes an axis such as "+y" to +Z."""
    up = up.lower() if up.startswith(("+", "-")) else f"+{up.lower()}"
    if up not in _UPRIGHT:
        raise UserError(f"--shapes-up is not an axis. Use one of {', '.join(_UPRIGHT)}.")
    return _UPRIGHT[up]


def mesh_files(folder: Path) -> list[Path]:
    """Return the mesh files at any depth in a folder, by name, without hidden ones."""
    return [
        path
        for path in sorted(folder.rglob("*"), key=Path.as_posix)
        if path.suffix.lower() in SUFFIXES
        and not any(step.startswith((".", "__MACOSX")) for step in path.relative_to(folder).parts)
    ]


def read_collection(folder: Path, category: str, up: str | None, size: float | None) -> Collection:
    """Read the meshes of `category` (a plain name) and of the other categories beside it.

    Raises:
        UserError: If there are none, one is unreadable, or the up axis or size is neither given nor evident.
    """
    if size is not None and not 0.05 <= size <= 5:
        raise UserError(f"--shapes-size {size} is not between 0.05 and 5. Give the typical longest side in metres.")
    if up is not None:
        turn_upright(up)
    files = _find(folder, category)
    raw = {name: [read_mesh(path) for path in paths] for name, paths in files.items()}
    paths = [path.absolute() for group in files.values() for path in group]
    shapenet = all(path.name in ("model.obj", "model_normalized.obj") for path in paths)
    modelnet = all(path.suffix.lower() == ".off" and path.parent.name in ("train", "test") for path in paths)
    gltf = all(path.suffix.lower() == ".glb" for path in paths)
    upright = turn_upright(up or ("+y" if shapenet or gltf else "+z" if modelnet else _resting_axis(folder, raw)))

    sides = {name: np.array([max(mesh.size) for mesh in group]) for name, group in raw.items()}
    unitless = shapenet or modelnet
    metric = not unitless and _in_metres(sides, gltf)
    meshes, digest = {}, hashlib.sha256()
    for name, group in raw.items():
        typical = _TYPICAL_SIZE.get(name) or _TYPICAL_SIZE.get(kind_of(name))
        wanted = size if size and name == category else None if metric else typical
        if name == category and not (wanted or metric):
            raise UserError(
                f"{folder}: the real size of these {category} meshes is not evident. "
                "Give their typical longest side in metres with --shapes-size."
            )
        ratio = sides[name] / np.median(sides[name])
        ratio[unitless | (ratio < 1 / 2.5) | (ratio > 2.5)] = 1  # in other units than the rest
        longest = sides[name] if metric and not wanted else ratio * (wanted or 0.5)
        if unitless and kind_of(name) == "table" and wanted == typical:  # a small table is not a tall one
            heights = np.array([mesh.moved(upright).size[2] for mesh in group])
            longest = np.minimum(longest, 0.8 * sides[name] / heights.clip(1e-9))
        meshes[name] = [
            _with_materials(_facing_front(_simplified(mesh.moved(upright * (new / old)).grounded()), kind_of(name)))
            for mesh, new, old in zip(group, longest, sides[name], strict=True)
        ]
        digest.update(f"{name} {upright.round().astype(int).tolist()} {longest.round(3).tolist()}".encode())
        for mesh in group:
            digest.update(mesh.vertices.tobytes() + mesh.faces.tobytes())
    return Collection(meshes, digest.hexdigest())


def _find(folder: Path, category: str) -> dict[str, list[Path]]:
    """Group mesh files by category. All kinds of the target are put under its name, or left out if it is narrower."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. --shapes takes a folder of meshes ({', '.join(SUFFIXES)}).")
    groups: dict[str, list[Path]] = {}
    for path in mesh_files(folder):
        steps = path.relative_to(folder).parts
        groups.setdefault(plain_name(steps[0]) if len(steps) > 1 else "", []).append(path)
    if not groups:
        raise UserError(f"{folder} holds no meshes. --shapes reads {', '.join(SUFFIXES)} files.")
    kind, own = kind_of(category), plain_name(folder.resolve().name)
    akin = [name for name in groups if name and kind_of(name) == kind]
    foreign = [name for name in (*groups, own) if kind_of(name) != kind and _is_category(name)]
    # A flat folder may be split into train and test, or keep each model in a folder of its own.
    flat = groups.keys() <= {"", "train", "test", "val"} or all(len(paths) == 1 for paths in groups.values())
    if flat and not foreign and category not in groups:
        return {category: _spread([path for paths in groups.values() for path in paths], MAX_TARGETS)}
    targets = [path for name in akin if category in (name, kind) for path in groups[name]]
    if not targets:
        names = foreign if flat else sorted(filter(None, groups))
        raise UserError(
            f"{folder} has no meshes of {category!r}; it has {', '.join(names[:20])}. "
            "Name one with --category, or give a folder that holds only the target's meshes."
        )
    others = {name: _spread(paths, MAX_OTHERS) for name, paths in groups.items() if name and name not in akin}
    return {category: _spread(targets, MAX_TARGETS)} | others


def _is_category(name: str) -> bool:
    return kind_of(name) in _KIND_OF_WORD or name in _SYNSETS.values()


def _spread(paths: list[Path], limit: int) -> list[Path]:
    return paths if len(paths) <= limit else [paths[k * len(paths) // limit] for k in range(limit)]


def read_mesh(path: Path) -> Mesh:
    """Read one mesh file in its own frame and units, without its finest detail."""
    import trimesh

    try:
        mesh = trimesh.load_mesh(path, process=False, skip_materials=True)
        vertices, faces = np.asarray(mesh.vertices, np.float32), np.asarray(mesh.faces, np.int32)
        usable = len(faces) > 0 and np.isfinite(vertices[faces]).all() and mesh.area > 0
    except Exception as error:  # trimesh's parsers raise many types on damaged files
        raise UserError(f"{path} cannot be read as a mesh ({error}). Export it again, or remove it.") from error
    if not usable:
        raise UserError(f"{path} has no surface: it is empty, damaged or a point cloud. Use a mesh, or remove it.")
    return _simplified(Mesh(vertices, faces, np.ones(len(faces), np.uint8)), cells=400)


def _simplified(mesh: Mesh, cells: int = 64) -> Mesh:
    """Drop unused vertices and, in a detailed mesh, merge those in each of `cells` steps along the longest side."""
    used, faces = np.unique(mesh.faces, return_inverse=True)
    vertices, faces = mesh.vertices[used], faces.reshape(-1, 3)
    if len(faces) > 1500:
        cell = ((vertices - vertices.min(0)) * (cells / np.ptp(vertices, axis=0).max())).astype(np.int64)
        _, group, count = np.unique(cell @ (1 << 20, 1 << 10, 1), return_inverse=True, return_counts=True)
        vertices = np.stack([np.bincount(group, column) / count for column in vertices.T], axis=1)
        faces = np.sort(group[faces], axis=1)
        faces = faces[(faces[:, 0] < faces[:, 1]) & (faces[:, 1] < faces[:, 2])]
        faces = faces[np.unique(faces @ (1 << 42, 1 << 21, 1), return_index=True)[1]]
    return Mesh(vertices.astype(np.float32), faces.astype(np.int32), np.ones(len(faces), np.uint8))


def _resting_axis(folder: Path, raw: dict[str, list[Mesh]]) -> str:
    """Return the one axis on whose zero plane nearly all the meshes stand."""
    lows = np.array([mesh.vertices.min(0) / max(mesh.size) for group in raw.values() for mesh in group])
    resting = (np.abs(lows) < 0.01).mean(0) >= 0.9
    if resting.sum() != 1 or resting[0]:
        raise UserError(f"{folder}: the meshes' up axis is not evident. Give it with --shapes-up, such as +y or +z.")
    return "+y" if resting[1] else "+z"


def _in_metres(sides: dict[str, np.ndarray], declared: bool) -> bool:
    """Tell whether the sizes are real ones: not normalised, and about right for each category that we know."""
    every = np.concatenate(list(sides.values()))
    if len(every) > 1 and every.std() < 0.02 * every.mean():
        return False
    ratios = [sides[name] / _TYPICAL_SIZE[name] for name in sides if name in _TYPICAL_SIZE]
    if not ratios:
        return declared and bool(every.min() > 0.03 and every.max() < 5)
    return all(0.6 < np.median(ratio) < 1.6 and ratio.max() < 5 for ratio in ratios)


def _facing_front(mesh: Mesh, kind: str) -> Mesh:
    """Turn a seat so that its back is at +Y, and a table or cabinet so that its long side lies along X."""
    width, depth, height = mesh.size
    if kind in ("chair", "sofa", "toilet", "bed"):
        x, y, _ = mesh.vertices[mesh.vertices[:, 2] > 0.8 * height].mean(0)
        quarters = round(math.atan2(x * depth, y * width) / (math.pi / 2))
    else:
        quarters = int(depth > width)
    return mesh.moved(rotation(quarters * math.pi / 2)).grounded()


def _with_materials(mesh: Mesh) -> Mesh:
    """Divide a mesh into its top, its bottom, and thin legs: low parts where a level cut has a short outline."""
    corners = mesh.vertices[mesh.faces]
    area = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    low, high, step = corners[..., 2].min(1)[:, None], corners[..., 2].max(1)[:, None] + 1e-4, 0.04
    levels = np.arange(0, mesh.size[2] + step, step)
    share = (np.minimum(high, levels + step) - np.maximum(low, levels)).clip(0) / (high - low)
    band = 1 + (low[:, 0] > 0.55 * mesh.size[2])
    slender = (area @ share / step < 0.9) & (levels < 0.6 * mesh.size[2]) & (mesh.size[2] > 0.5)
    return Mesh(mesh.vertices, mesh.faces, np.where(share @ slender > 0.5, THIN, band).astype(np.uint8))


def has_backrest(mesh: Mesh) -> bool:
    """Tell whether a seat's largest level surface lies well below its top."""
    corners = mesh.vertices[mesh.faces]
    level_area = np.abs(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2])
    share = corners[..., 2].mean(1) / mesh.size[2]
    area, edges = np.histogram(share, bins=15, range=(0.25, 1.001), weights=level_area)
    return bool((1 - edges[area.argmax() + 1]) * mesh.size[2] > 0.08)
