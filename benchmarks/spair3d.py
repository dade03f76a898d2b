"""The studies of the SPAIR3D paper, and two of the warm start. Each trains what it needs in --out, and resumes.

python benchmarks/spair3d.py {cell,presence,mixture,alone,tsne,density}
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import tabletop
import torch
import tyro
from PIL import Image, ImageDraw, ImageFont

import evobj
from evobj.draw.colors import object_colors
from evobj.draw.picture import draw_room, sheet
from evobj.files import atomic
from evobj.geometry.chamfer import chamfer
from evobj.inference.decompose import decompose
from evobj.inference.model import SPAIR3D, Model
from evobj.inference.rooms import Rooms
from evobj.inference.support import support_frame
from evobj.pretrain.run_spair3d import run_spair3d
from evobj.settings import load_recipe
from evobj.simulate.tabletop import Kind, Variant, make_scene

OUT = Path("runs/spair3d")
DENSITIES = (0.5, 0.75, 1.0, 1.25, 1.5)


def train(folder: Path, steps: int, warm_steps: int, anneal_steps: int, cluster_weight: float = 1, **sizes: Any) -> str:
    """Train on UOR with the default recipe but for these values."""
    values = {f"spair3d.{name}": value for name, value in sizes.items()}
    values |= {"spair3d_training.warm_steps": warm_steps, "spair3d_training.anneal_steps": anneal_steps}
    values["spair3d_training.cluster_weight"] = cluster_weight
    with atomic(recipe := folder.with_name(f"{folder.name}.toml")) as partial:
        partial.write_text("".join(f"{name} = {str(value).lower()}\n" for name, value in values.items()))
    run_spair3d(folder, {"config": str(recipe.resolve())}, steps, "auto")
    return str(folder)


def short_run(folder: Path, steps: int, **sizes: Any) -> str:
    """A run with the shipped recipe's proportions."""
    return train(folder, steps, steps * 3 // 4, max(1, steps // 8), **sizes)


def cell(out: Path = OUT, steps: int = 200, count: int = 100) -> None:
    """Cells of 0.75, 1 and 1.25 object sizes (the paper's section 4.4)."""
    models = [short_run(out / f"cell-{side:g}", steps, cell=side) for side in (1.0, 0.75, 1.25)]
    tabletop.main("uor", tuple(models), count=count, tuning=20)


def presence(out: Path = OUT, steps: int = 200, count: int = 100) -> None:
    """z_pres with and without the multi-layer PointGNN (section 4.5)."""
    models = short_run(out / "cell-1", steps, cell=1.0), short_run(out / "no-graph", steps, presence_graph=False)
    tabletop.main("uor", models, count=count, tuning=20)


def mixture(out: Path = OUT, count: int = 500, variant: Variant = "standard") -> None:
    """The shipped recipe's warm start, and its two sequels: as many more warm steps, and the Chamfer Mixture Loss."""
    plan = load_recipe("spair3d-uor").spair3d_training
    models = [train(out / "warm", plan.warm_steps, plan.warm_steps, plan.anneal_steps)]
    for name, warm_steps in (("longer-warm", plan.steps), ("mixture", plan.warm_steps)):
        if not (out / name).exists():
            shutil.copytree(out / "warm", out / name)
        models.append(train(out / name, plan.steps, warm_steps, plan.anneal_steps))
    tabletop.main("uor", tuple(models), variant, count)


def alone(out: Path = OUT, count: int = 200) -> None:
    """A warm start of 400 steps, and 200 more with the paper's loss and no teaching by clusters."""
    start = train(out / "short-warm", 400, 400, 100, cluster_weight=0)
    if not (out / "alone").exists():
        shutil.copytree(start, out / "alone")
    tabletop.main("uor", (start, train(out / "alone", 600, 400, 100, cluster_weight=0)), count=count, tuning=20)


def tsne(model: str = "spair3d-uor", kind: Kind = "uor", out: Path = OUT, count: int = 300) -> None:
    """Plot z_what by the objects' true types (section 4.3). Needs the bench extra."""
    from sklearn.manifold import TSNE
    from sklearn.model_selection import cross_val_score
    from sklearn.neighbors import KNeighborsClassifier

    segmenter, codes, names = evobj.Segmenter.load(model), [], []
    for number in range(count):
        scene = make_scene(kind, (tabletop.TEST_SEED, number))
        found = segmenter.segment(scene.points)
        for k in range(len(found)):
            if (true := np.bincount(scene.instance[found.indices(k)] + 1).argmax() - 1) >= 0:
                codes.append(found.z_what[k])
                names.append(scene.names[true])
    types, label = np.unique(names, return_inverse=True)
    right = cross_val_score(KNeighborsClassifier(5), np.array(codes), label).mean()
    print(f"{len(label)} objects of {len(types)} types: five neighbours in z_what name the type of {right:.1%}")
    flat = TSNE(random_state=0).fit_transform(np.array(codes))
    image = Image.new("RGB", (900, 680), "white")
    pen, colours = ImageDraw.Draw(image), [tuple(object_colors(k).tolist()) for k in range(len(types))]
    for place, k in zip(20 + 640 * (flat - flat.min(0)) / np.ptp(flat, axis=0), label, strict=True):
        pen.ellipse([*(place - 3), *(place + 3)], colours[k])
    for k, name in enumerate(types):
        pen.text((680, 20 + 26 * k), name, colours[k], ImageFont.load_default(16))
    save(image, out / f"tsne-{kind}.png")


def density(model: str = "spair3d-uor", kind: Kind = "uor", out: Path = OUT, count: int = 40) -> None:
    """Decode each object with 0.5 to 1.5 times its points (section 4.6)."""
    opened = Model.open(model)
    net = opened.load(SPAIR3D, torch.device("cpu"))
    scenes = [make_scene(kind, (tabletop.TEST_SEED, number)).points for number in range(count)]
    pictures = []
    for share in DENSITIES:
        errors = []
        for points in reversed(scenes):
            found = decompose(net, Rooms.of(points, infer=support_frame), opened.min_score, opened.category, share)
            for k in range(len(found)):
                pair = points[found.indices(k)], found.reconstruction(k)
                errors.append(float(chamfer(*(torch.tensor(cloud[None]).float() for cloud in pair))))
        print(f"{share:g} N: Chamfer distance {np.mean(errors):.3f}, over {len(errors)} objects")
        ground = points[found.instance < 0]
        number = np.repeat(np.arange(-1, len(found)), [len(ground), *np.diff(found.reconstruction_offsets)])
        pictures.append(draw_room(np.vstack([ground, found.reconstruction_points]), number, size=(520, 390)))
    captions = ["input", *(f"{share:g} N" for share in DENSITIES)]
    save(sheet([draw_room(points, found.instance, size=(520, 390)), *pictures], 3, captions), out / "density.png")


def save(image: Image.Image, path: Path) -> None:
    with atomic(path) as partial:
        image.save(partial, "PNG")
    print(f"Wrote {path}")


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict(
        {study.__name__: study for study in (cell, presence, mixture, alone, tsne, density)}
    )
