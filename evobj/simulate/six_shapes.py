"""The unit-size shapes of the six-class set, generated or from ShapeNet, in splits that share none."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from evobj.errors import UserError
from evobj.simulate.collection import mesh_files, plain_name, read_mesh, turn_upright
from evobj.simulate.dice import Dice
from evobj.simulate.generators import FAMILIES, Family, devices
from evobj.simulate.parts import Mesh

Split = Literal["train", "test"]

SYNSETS = {
    "chair": "03001627", "sofa": "04256520", "telephone": "04401088",
    "airplane": "02691156", "rifle": "04090263", "cabinet": "02933112",
}  # fmt: skip
_TEST_EVERY = 5
_FAMILIES = [
    *FAMILIES.values(),
    *(Family(build.__name__, build, 1) for build in (devices.telephone, devices.airplane, devices.rifle)),
]


@dataclass(frozen=True)
class Shapes:
    """The shapes of one split. Make one with `load`.

    Attributes:
        split: Which scenes they are for.
        files: Each class's mesh files, or None to generate every shape afresh.
        up: The files' up axis.
    """

    split: Split
    files: Mapping[str, Sequence[Path]] | None = None
    up: str = "+y"

    @classmethod
    def load(cls, split: Split, folder: Path | None = None, up: str = "+y") -> "Shapes":
        """Use generated shapes, or the meshes in six subfolders, of which every fifth by name is for "test"."""
        if split not in get_args(Split):
            raise UserError(f"There is no split {split!r}. Use train or test.")
        turn_upright(up)
        if folder is None:
            return cls(split)
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. --shapes takes ShapeNet's, or one laid out like it.")
        files = {}
        for name, synset in SYNSETS.items():
            names = (name, f"{name}s", synset)
            paths = [
                path for sub in sorted(folder.iterdir()) if plain_name(sub.name) in names for path in mesh_files(sub)
            ]
            if len(paths) < 2:
                raise UserError(
                    f"{folder} has {len(paths)} {name} meshes, and training and test each need one. "
                    f"Put two or more in a subfolder named {name} or {synset}."
                )
            files[name] = [path for k, path in enumerate(paths) if (k % _TEST_EVERY == 0) == (split == "test")]
        return cls(split, files, up)

    def draw(self, dice: Dice, name: str) -> Mesh:
        """Draw a shape of one class, standing on z = 0 about the Z axis, with a longest side of 1."""
        if self.files is None:
            mesh = dice.pick({family: family.weight for family in _FAMILIES if family.kind == name}).make(dice)
        else:
            mesh = _upright_mesh(dice.choice(self.files[name]), self.up)
        return mesh.moved(np.eye(3) / max(mesh.size))

    def source(self) -> dict[str, Any]:
        """The count of each class's "meshes", and a "digest" of their sizes in bytes and their up axis."""
        sizes = {name: [path.stat().st_size for path in paths] for name, paths in (self.files or {}).items()}
        digest = hashlib.sha256(f"{sizes} {self.up}".encode()).hexdigest() if sizes else None
        return {"meshes": {name: len(group) for name, group in sizes.items()}, "digest": digest}


@lru_cache(maxsize=512)
def _upright_mesh(path: Path, up: str) -> Mesh:
    return read_mesh(path).moved(turn_upright(up)).grounded()
