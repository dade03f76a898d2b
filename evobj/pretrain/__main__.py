"""The `pretrain` command."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from evobj.command import run
from evobj.errors import UserError
from evobj.settings import Backbone, Prior


def pretrain(
    stage: Literal["discern", "complete", "reconstruct", "segment", "all", "spair3d"],
    /,
    shapes: Path | None = None,
    category: str | None = None,
    out: Path | None = None,
    config: str | None = None,
    seed: int | None = None,
    steps: int | None = None,
    shapes_up: str | None = None,
    shapes_size: float | None = None,
    without: tuple[str, ...] = (),
    scanner: Literal["handheld", "tripod", "tablet", "laser"] | None = None,
    backbone: Backbone | None = None,
    prior: Prior | None = None,
    data: Path | None = None,
    scenes: Literal["uor", "uot"] | None = None,
    up: str | None = None,
    units: str | None = None,
    device: str = "auto",
) -> None:
    """Learn an object from shapes, in simulated rooms. Repeat the command to resume it.

    Options that are left out are those of the earlier stages in the same --out.

    Args:
        stage: The network to train, or all four. Or spair3d, which learns any objects on a floor or table.
        shapes: A folder of meshes of the object, or one with a subfolder for each category.
        category: The object to learn. The default is chair.
        out: The model folder. The default is models/CATEGORY, or models/spair3d.
        config: A TOML recipe, or the name of a shipped one.
        seed: The default is 0.
        steps: Steps for each network, in place of the recipe's. More steps extend a finished stage.
        shapes_up: The meshes' up axis, such as +y.
        shapes_size: The typical longest side of the object, in metres.
        without: Families of generated shapes to leave out.
        scanner: Simulate only this kind of scanner. The default mixes all.
        backbone: The discerner's, in place of the recipe's. The default is sparse-unet.
        prior: The reconstructor's, in place of the recipe's. The default is vae.
        data: For spair3d, a folder of scenes. Labels are never read.
        scenes: For spair3d without --data, the simulated set. The default is uor.
        up: The up axis of the scenes in --data, such as +y, or a vector.
        units: Their unit: m, cm, mm, ft, in, or the metres in one unit. The default is the file's, or m.
        device: auto, cpu, cuda or cuda:N.
    """
    from evobj.pretrain.run import run_pretraining
    from evobj.pretrain.stages import STAGES

    if seed is not None and seed < 0:
        raise UserError("--seed must not be negative")
    options = {
        "shapes": shapes and str(shapes.resolve()),
        "shapes_up": shapes_up,
        "shapes_size": shapes_size,
        "without": list(without) or None,
        "scanner": scanner,
        "backbone": backbone,
        "prior": prior,
    }
    of_scenes = {"data": data and str(data.resolve()), "scenes": scenes, "up": up, "units": units}
    for name, value in (options | {"category": category} if stage == "spair3d" else of_scenes).items():
        if value is not None:
            raise UserError(f"--{name.replace('_', '-')} is not an option of `pretrain {stage}`")
    common = {"config": str(Path(config).resolve()) if config and Path(config).is_file() else config, "seed": seed}
    if stage == "spair3d":
        from evobj.pretrain.run_spair3d import run_spair3d

        if data and scenes:
            raise UserError("pass --data or --scenes, not both")
        run_spair3d(out or Path("models", stage), of_scenes | common, steps, device)
        return
    out = out or Path("models", Path(category or "chair").name)
    run_pretraining(list(STAGES) if stage == "all" else [stage], out, category, options | common, steps, device)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    return run("pretrain", pretrain, argv)


if __name__ == "__main__":
    sys.exit(main())
